"""Reports as a reader gets them: in Chromium, from a file."""

import json
import shutil

import pytest

import evenlex
from assessment.invented import lines, project, write
from evenlex.sweep import sweep

pytestmark = pytest.mark.slow

MARKUP = "<img><b>&lt;bold"
SCRIPT = "</span></td></title><script>alert(1)</script>&amp;"
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    page, trouble = browser.new_page(viewport={"width": 1200, "height": 900}), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request))

    def visit(path):
        page.goto(path.as_uri())
        assert page.locator("img").count() == 0
        assert page.locator("script").count() == 1
        assert page.evaluate("document.documentElement.scrollWidth") <= 1200
        return page

    yield visit
    assert trouble == []
    page.close()


def test_markup_is_shown_as_text(tmp_path, visit):
    config = project(tmp_path, [MARKUP, "eng_Latn", "rtl_Arab"], special_tokens=[SCRIPT + "!"])
    write(tmp_path / f"corpus/{MARKUP}.txt", [*lines(MARKUP, 5, "corpus"), *["<!-->"] * 200])
    sentences = {MARKUP: SCRIPT, "eng_Latn": MARKUP, "rtl_Arab": lines("rtl_Arab", 1, "test")[0]}
    for language, sentence in sentences.items():
        write(tmp_path / f"test/{language}.txt", [sentence])
    evenlex.train(config)
    page = visit(tmp_path / "run/report.html")

    for section in ("warnings", "cost", "shares", "sentences", "figures"):
        assert MARKUP in page.locator(f"#{section}").text_content()
    assert "<!" in page.locator("#rare .chips").inner_text()
    assert json.dumps(SCRIPT + "!") in page.locator("footer").inner_text()
    cells = page.locator("td.tokens")
    assert cells.all_inner_texts()[::2] == list(sentences.values())
    directions = cells.evaluate_all("cells => cells.map(cell => getComputedStyle(cell).direction)")
    assert directions[::2] == ["ltr", "ltr", "rtl"]


def test_three_hundred_languages_are_all_named_and_sort(tmp_path, visit):
    names = [f"l{index:03}_{('Latn', 'Cyrl', 'Deva')[index % 3]}" for index in range(300)]
    run = evenlex.train(project(tmp_path, names, corpus=40, parallel=10, vocab_size=4000))
    page = visit(tmp_path / "run/report.html")

    labels = page.locator("#cost g > text > title").all_text_contents()
    assert sorted(labels) == names
    assert page.evaluate("document.documentElement.scrollHeight") < 9000
    table = page.locator("#figures details[open] table")
    for _ in range(2):
        table.get_by_role("button", name="Cost").click()
    costs = [float(cell) for cell in table.locator("tbody td:nth-child(2)").all_inner_texts()]
    assert costs == sorted(costs, reverse=True)
    assert costs[0] == round(run.metrics["worst_cost"], 1)


def test_a_sweep(tmp_path, visit):
    sweep(project(tmp_path), [f"trainer.special_tokens=[],['{MARKUP}']"])
    page = visit(tmp_path / "run/sweep.html")
    assert MARKUP in page.locator("#trade-off table").inner_text()
    assert page.locator("#trade-off circle").count() == page.locator("#trade-off tbody tr").count()
