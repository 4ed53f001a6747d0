// Sorting, values on charts, the theme and the search. Text is only ever set as `textContent`.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const commas = (number) => number.toLocaleString("en");

for (const heading of all(".sortable thead th")) {
  heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const body = heading.closest("table").tBodies[0];
    const text = (row) => row.cells[heading.cellIndex].textContent;
    const number = (row) => Number(text(row).replace(/[,%]/g, ""));
    const order = (a, b) =>
      number(a) - number(b) || text(a).localeCompare(text(b), "en", { numeric: true });
    body.append(...[...body.rows].sort((a, b) => sign * order(a, b)));
  });
}

// Shows the values of the point that is pointed at, touched or focused.
const tip = document.getElementById("tip");
function showValues(event) {
  const point = event.target.closest?.(".point");
  tip.hidden = !point;
  if (!point) return;
  tip.textContent = point.getAttribute("aria-label");
  tip.style.left = 0;
  const box = point.getBoundingClientRect();
  const middle = box.left + (box.width - tip.offsetWidth) / 2;
  const room = document.documentElement.clientWidth - tip.offsetWidth - 4;
  const above = box.top - tip.offsetHeight - 6;
  tip.style.left = `${scrollX + Math.max(4, Math.min(middle, room))}px`;
  tip.style.top = `${scrollY + (above > 0 ? above : box.bottom + 6)}px`;
}
for (const type of ["pointermove", "pointerdown", "focusin"]) addEventListener(type, showValues);
addEventListener("keydown", (event) => (tip.hidden ||= event.key === "Escape"));

// A chart is one stop for the tab key, and the arrow keys move within it. Links keep their stops.
for (const chart of all(".chart")) {
  const points = all("g.point", chart);
  points.forEach((point, index) => point.setAttribute("tabindex", index ? -1 : 0));
  chart.addEventListener("keydown", (event) => {
    const at = points.indexOf(event.target);
    const [back, on, last] = [at - 1, at + 1, points.length - 1];
    const keys = { ArrowLeft: back, ArrowUp: back, ArrowRight: on, ArrowDown: on, Home: 0, End: last };
    if (at < 0 || !(event.key in keys)) return;
    event.preventDefault();
    const next = points[keys[event.key]] ?? event.target;
    event.target.setAttribute("tabindex", -1);
    next.setAttribute("tabindex", 0);
    next.focus();
  });
}

document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement.style;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.colorScheme = (root.colorScheme || preferred) === "dark" ? "light" : "dark";
});

document.getElementById("width")?.addEventListener("input", (event) => {
  for (const cell of all("[data-rows]")) {
    cell.textContent = commas(cell.dataset.rows * event.target.value);
  }
});

const search = document.getElementById("vocabulary");
if (search) {
  const FIRST_ROWS = 12, MORE_ROWS = 500;
  const { text, uses, owner } = JSON.parse(search.querySelector("script").textContent);
  const [form, status, body, more] = ["form", "[role=status]", "tbody", ".more"].map((selector) =>
    search.querySelector(selector),
  );
  const fields = form.elements;
  // Final sigma and the marks that stand for a space are alike, whatever the case.
  const fold = (string) => string.toLowerCase().replace(/[ ▁]/g, "␣").replaceAll("ς", "σ");
  let folded, found;

  const addRows = (count) => {
    for (const id of found.slice(body.rows.length, body.rows.length + count)) {
      const row = body.insertRow();
      const token = row.insertCell().appendChild(document.createElement("bdi"));
      token.parentNode.className = "text tokens";
      token.textContent = text[id].replace(/^\p{M}/u, "◌$&");
      const language = owner[id] < 0 ? "-" : fields.owner.options[owner[id] + 2].text;
      for (const value of [id, language, commas(uses[id])]) row.insertCell().textContent = value;
    }
    more.hidden = body.rows.length === found.length;
  };

  // Exact matches come first, with or without a leading space; then the others, by id.
  const find = () => {
    const query = fold(fields.query.value);
    const wantedId = /^\d+$/.test(query) ? Number(query) : -1;
    const wantedOwner = fields.owner.value && Number(fields.owner.value);
    const limit = fields.rare.checked ? Number(fields.rare.value) : Infinity;
    if (query) folded ??= fold(text.join("\n")).split("\n");
    const exact = [], others = [], spaced = `␣${query}`;
    for (let id = 0; id < text.length; id++) {
      if (uses[id] >= limit || (wantedOwner !== "" && owner[id] !== wantedOwner)) continue;
      if (!query) others.push(id);
      else if (id === wantedId || folded[id] === query || folded[id] === spaced) exact.push(id);
      else if (folded[id].includes(query)) others.push(id);
    }
    found = exact.concat(others);
    status.textContent = `${commas(found.length)} of ${commas(text.length)} tokens`;
    body.replaceChildren();
    addRows(FIRST_ROWS);
  };

  form.addEventListener("input", find);
  form.addEventListener("change", (event) => event.target === fields.owner && find());
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => addRows(MORE_ROWS));
  find();
}
