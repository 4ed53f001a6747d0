"""Renders the HTML pages, their charts, and summaries for notebooks. All text is escaped."""

import functools
import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import jinja2
import langcodes
import pycountry
from markupsafe import Markup

from evenlex import __version__
from evenlex.evaluate import health, table
from evenlex.evaluate.compare import Comparison
from evenlex.evaluate.metrics import Evaluation
from evenlex.evaluate.sentences import Sentence, readable
from evenlex.outputs import Run
from evenlex.outputs.manifest import summarize
from evenlex.report import charts
from evenlex.report.vocabulary import RARE, Rarity

BASELINE = "Standard BPE"
# Each has enough contrast with white, and with the dark theme's background.
COLOURS = ("#0c857e", "#cb5716", "#566ee0", "#c2449c", "#8f7700", "#1a82b5")
BASELINE_COLOUR = "#727a87"
WIDTH = 4096  # of the model whose embedding parameters are counted
MOST_ROWS = 32  # of languages in one chart, which then fits a printed page


@dataclass(frozen=True)
class Training:
    """The parts of a report that need the training counts or the merges."""

    settings: Mapping[str, str]
    growth: Mapping[str, Any]  # by tokenizer; empty if the model has no merges to undo
    is_standard: bool  # a smaller run would make the same first merges
    shares: list[dict[str, Any]]
    has_merges: bool
    chosen: bool  # the trainer chose merges for languages; otherwise shares are by use
    rarity: Rarity
    superwords: Mapping[str, Any] | None
    vocabulary: Mapping[str, list[Any]]


@dataclass(frozen=True)
class Page:
    """A run's report, a comparison or a sweep. It shows the sections that it has the data for."""

    title: str
    evaluations: Mapping[str, Evaluation]  # a run's own tokenizer comes first
    warnings: Sequence[str] = ()
    sentences: Mapping[str, Sentence] = field(default_factory=dict)
    training: Training | None = None
    links: Mapping[str, str] = field(default_factory=dict)  # by tokenizer, to its run
    sizes: Sequence[Mapping[str, Any]] = ()  # of a sweep

    def html(self) -> bytes:
        return self._render("report.jinja", standalone=False).encode()

    def svg(self) -> str:
        """The chart of cost per language, as a file of its own."""
        return self._render("cost.jinja", standalone=True).strip() + "\n"

    def summary(self, text: str = "") -> str:
        """HTML for a notebook: `text` or else a table, and the main chart."""
        return self._render("summary.jinja", standalone=True, text=text)

    def _render(self, template: str, **values: Any) -> str:
        results = self.evaluations
        colours = {
            name: BASELINE_COLOUR if name.startswith(BASELINE) else COLOURS[index % len(COLOURS)]
            for index, name in enumerate(results)
        }
        # Against a baseline, its order shows best what was evened out.
        column = list(results).index(BASELINE) if BASELINE in results else 0
        values |= {
            "first": (first := next(iter(results.values()), None)),
            "unit": first and first["cost_unit"],
            "ranked": sorted(table.by_language(results).items(), key=lambda row: -row[1][column]),
            "colours": colours,
            "numbers": {name: number for number, name in enumerate(results, 1)},
            "warnings": [*self.warnings, *table.caveats(results)],
        }
        return _environment().get_template(template).render(vars(self) | values)


def with_baseline(name: str, metrics: Evaluation) -> dict[str, Evaluation]:
    """A run's metrics under `name`, then those of its baseline if it has one."""
    return {name: metrics} | ({BASELINE: metrics["baseline"]} if "baseline" in metrics else {})


def comparison_page(found: Comparison) -> Page:
    names = list(found.results)
    title = names[0] if len(names) == 1 else f"{len(names)} tokenizers compared"
    return Page(title, found.results, found.warnings, found.sentences)


def run_summary(run: Run) -> str:
    """HTML for a notebook: what `evenlex show` prints and, if there are metrics, the cost chart."""
    results = with_baseline("This run", cast(Evaluation, run.metrics)) if run.metrics else {}
    return Page("", results).summary(summarize(run))


@functools.cache
def language_name(code: str) -> str:
    """The English name of a language that goes by an ISO 639 code, as in `tir_Ethi`; or nothing."""
    first = re.split("[_-]", code)[0]
    found = pycountry.languages.get(**{"alpha_2" if len(first) == 2 else "alpha_3": first})
    return found.name.partition(" (")[0] if found and found.scope != "S" else ""


def _language_tag(code: str) -> str:
    """The value of a `lang` attribute, by which a browser chooses fonts. It is empty if unknown."""
    return langcodes.standardize_tag(re.split("[_-]", code)[0]) if language_name(code) else ""


def _dotted(token: str) -> str:
    """A token that starts with a combining mark gets a dotted circle to carry it."""
    return f"◌{token}" if token and unicodedata.category(token[0])[0] == "M" else token


def _direction(text: str) -> str:
    """The direction of a text's first letter, in which its tokens are laid out."""
    kinds = (kind for kind in map(unicodedata.bidirectional, text) if kind in ("L", "R", "AL"))
    return "ltr" if next(kinds, "L") == "L" else "rtl"


def _script_json(data: Any) -> Markup:
    """JSON that cannot end or comment out the `<script>` element that holds it."""
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return Markup(text.replace("<", "\\u003c"))


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        cost=table.format_cost,
        short=charts.short,
        commas="{:,}".format,
        percent="{:.1%}".format,
        language_name=language_name,
        language_tag=_language_tag,
        dotted=_dotted,
        direction=_direction,
        visible=functools.partial(readable, maps_bytes=False),
        script_json=_script_json,
    )
    environment.globals.update(
        charts=charts,
        table=table,
        version=__version__,
        BASELINE=BASELINE,
        COLOURS=COLOURS,
        LONG=health.LONG_CHARACTERS,
        MOST_ROWS=MOST_ROWS,
        RARE=RARE,
        WIDTH=WIDTH,
    )
    return environment
