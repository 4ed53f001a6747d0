"""The pages as a reader gets them: from a file, in two browsers, on a phone and on a desktop."""

import json
import math
from collections import Counter
from itertools import combinations, product

import pytest
from tokenizers import Tokenizer

import evenlex
from assessment.browsers import DESKTOP, PHONE, Reader, start, webdriver
from assessment.invented import lines, project, reference_tokenizer, write
from commands import invoke
from evenlex.sweep import sweep
from trained import cut

pytestmark = pytest.mark.slow

Keys = webdriver.Keys
NAMES = ["eng_Latn", "hin_Deva", "tir_Ethi"]
MARKUP = "<img><b>&lt;bold"
SCRIPT = "</span></td></title></script><script>alert(1)</script>&amp;"


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browser(request):
    driver, errors = start(request.param), []
    driver.script.add_javascript_error_handler(errors.append)
    yield driver
    driver.quit()
    assert errors == []


@pytest.fixture(params=[PHONE, DESKTOP])
def reader(browser, request):
    return Reader(browser, request.param)


def made(function):
    """A fixture that gives a new folder, and what `function` returns after filling it."""

    def fixture(tmp_path_factory):
        folder = tmp_path_factory.mktemp(function.__name__)
        return folder, function(folder)

    return pytest.fixture(fixture, scope="module", name=function.__name__)


def evaluate(folder, *models):
    texts = ["--text", f"{folder}/test/{{language}}.txt", "--also", f"{folder}/dev/eng_Latn.txt"]
    command = ["evaluate", *map(str, models), *texts, "--report", f"{folder}/compared.html"]
    return json.loads(invoke(*command, "--json").stdout)


@made
def three(folder):
    run = evenlex.train(project(folder, NAMES, vocab_size=1200))
    reference_tokenizer("wordpiece").save(f"{folder}/wordpiece.json")
    cut(run.tokenizer, 400).save(f"{folder}/small.json")
    return run, evaluate(folder, folder / "small.json", run.url, folder / "wordpiece.json")


@made
def many(folder):
    names = [f"l{index:03}_{('Latn', 'Cyrl', 'Deva')[index % 3]}" for index in range(300)]
    return evenlex.train(project(folder, names, corpus=40, parallel=10, vocab_size=4000))


@made
def thirty(folder):
    return evenlex.train(project(folder, [f"l{n}_Latn" for n in range(30)], 100, 10))


@made
def swept(folder):
    sizes = "trainer.vocab_size=400,401,402,403,900"  # the first four nearly coincide
    return sweep(project(folder, NAMES), [sizes, "trainer.variant=base,window"])


@made
def large(folder):
    words = ["".join(letters) for letters in product("abcdefghijklmnopqrstuvw", repeat=4)]
    config = project(folder, NAMES)
    write(folder / "corpus/eng_Latn.txt", words)
    trainer = {"type": "wordlevel", "vocab_size": 256_000}
    return evenlex.train(config | {"trainer": trainer, "tokenizer": {"preset": "whitespace"}})


@made
def hostile(folder):
    config = project(folder, [MARKUP, "eng_Latn", "rtl_Arab"], special_tokens=[SCRIPT + "!"])
    write(folder / f"corpus/{MARKUP}.txt", [*lines(MARKUP, 5, "corpus"), *["<!-->"] * 200])
    sentences = {MARKUP: SCRIPT, "eng_Latn": MARKUP, "rtl_Arab": lines("rtl_Arab", 1, "test")[0]}
    for language, sentence in sentences.items():
        write(folder / f"test/{language}.txt", [sentence])
    run = evenlex.train(config)
    reference_tokenizer("bpe").save(other := f"{folder}/{MARKUP}.json")
    evaluate(folder, run.url, other)
    sweep(config | {"output": f"{folder}/sweep"}, [f"trainer.special_tokens=[],['{MARKUP}']"])
    return list(sentences.values())


def test_the_cost_at_half_the_size_by_pointer_keyboard_and_table(reader, three):
    folder, (run, _) = three
    half, texts = cut(run.tokenizer, 600), [lines(name, 100, "test") for name in NAMES]
    cost = f"{sum(len(e) for text in texts for e in half.encode_batch(text)) / 300:.1f}"
    reader.open(folder / "run/report.html")
    tip = reader.one("#tip")

    reader.point(reader.one('#growth .point[aria-label^="600 tokens"]'), press=False)
    assert tip.text.startswith("600 tokens\n") and f": {cost}\n" in tip.text
    assert tip.rect["x"] >= 0 and tip.rect["x"] + tip.rect["width"] <= reader.width
    shown = tip.text

    reader.open(folder / "run/report.html")
    reader.point(reader.one('nav a[href="#growth"]'))
    reader.until(lambda: 0 <= reader.boxes("#growth")[0]["top"] < 50)
    reader.press(Keys.TAB, Keys.END, *[Keys.LEFT] * 4)
    assert reader.one("#tip").text == shown

    reader.point(reader.one("#growth summary"))
    reader.until(lambda: f"\n600 {cost} " in reader.one("#growth table").text)
    assert "evenlex sweep" in reader.one("#growth .notice").text


def test_the_main_chart_is_readable_and_names_languages(reader, three):
    reader.open(three[0] / "run/report.html")
    assert {"Tigrinya", "tir_Ethi"} <= {*reader.each("#cost text")}
    for box in reader.boxes("#cost text"):
        assert box["height"] >= 11 and box["left"] >= 0 and box["right"] <= reader.width


def test_the_main_chart_is_printed_with_its_heading(browser, thirty):
    reader = Reader(browser, DESKTOP)
    reader.open(thirty[0] / "run/report.html")
    page = next(page for page in reader.on_a4() if "Cost per language" in page)
    assert [name for name in thirty[1].metrics["languages"] if name not in page] == []


def test_each_token_of_a_sentence_can_be_seen_and_counted(reader, three):
    folder, (run, _) = three
    reader.open(folder / "run/report.html")
    hindi = "#sentences .sentence:nth-child(2)"
    count = len(run.tokenizer.encode(reader.each(f"{hindi} blockquote")[0]))
    boxes = reader.boxes(f"{hindi} blockquote + .version .tokens bdi")
    assert len(boxes) == count == int(reader.each(f"{hindi} .count b")[0])
    assert min(box["width"] for box in boxes) >= 12


def test_the_dark_theme(reader, three):
    reader.open(three[0] / "run/report.html")

    def is_dark():
        paper, ink = (
            reader.each("#cost", f"Number(getComputedStyle(e).{key}.match(/\\d+/))")[0]
            for key in ("backgroundColor", "color")
        )
        assert abs(paper - ink) > 150
        return paper < ink

    assert not is_dark()
    reader.point(reader.one("#theme"))
    reader.until(is_dark)


def test_all_of_one_language_s_tokens(reader, three):
    folder, (run, _) = three
    reader.open(folder / "run/report.html")
    reader.one("#vocabulary select").send_keys("tir")
    count = Counter(run.vocabulary["language"])["tir_Ethi"]
    reader.until(lambda: reader.one("[role=status]").text == f"{count} of 1,200 tokens")
    reader.point(reader.one("#vocabulary .more"))
    reader.until(
        lambda: reader.each("#vocabulary td:nth-child(3)") == ["tir_Ethi Tigrinya"] * count
    )


def test_a_search_among_256_000_tokens(reader, large):
    folder, run = large
    reader.open(folder / "run/report.html")
    field, vocabulary = reader.one("#vocabulary [type=search]"), run.tokenizer.get_vocab()
    field.send_keys("Bcd")
    count = sum("bcd" in token for token in vocabulary)
    assert reader.one("[role=status]").text == f"{count} of 256,000 tokens"
    field.clear()
    field.send_keys("255999")
    assert reader.each("#vocabulary td")[:2] == [run.tokenizer.id_to_token(255_999), "255999"]


def test_three_hundred_languages_are_all_named_and_sort(reader, many):
    folder, run = many
    reader.open(folder / "run/report.html")
    assert {*run.metrics["languages"]} <= {*reader.each("#cost text")}
    assert reader.script("return document.documentElement.scrollHeight") < 10_000
    for order in ("ascending", "descending"):
        reader.point(reader.one("#figures details[open] th:nth-child(2) button"))
        reader.until(lambda order=order: reader.all(f"[aria-sort={order}]"))
    costs = [float(cell) for cell in reader.each("#figures details[open] td:nth-child(2)")]
    assert costs == sorted(costs, reverse=True)
    assert costs[0] == round(run.metrics["worst_cost"], 1)


def test_a_comparison_shows_who_wins_and_each_one_s_sentence(reader, three):
    folder, (run, results) = three
    reader.open(folder / "compared.html")
    winners = reader.each(
        "#winners tbody tr", "[...e.querySelectorAll('bdi')].map(b => b.innerText)"
    )
    costs = {model: each["languages"]["hin_Deva"]["cost"] for model, each in results.items()}
    assert min(costs, key=costs.get).endswith("wordpiece.json")  # one unknown token for a word
    assert {row[0]: row[1:] for row in winners} == {name: [run.url] for name in NAMES}
    assert "cannot win" in reader.one("#winners").text
    other = Tokenizer.from_file(f"{folder}/wordpiece.json")
    counts = [str(len(other.encode(text))) for text in reader.each("#sentences blockquote")]
    assert reader.each("#sentences .version:last-child b") == counts
    assert "comes back as" in reader.each("#health")[0]
    assert "tokens per byte" in reader.one("#text-2").text


def test_a_sweep_s_points_are_apart_and_open_their_runs(reader, swept):
    folder, found = swept
    reader.open(folder / "run/sweep.html")
    centres = [(box["x"], box["y"]) for box in reader.boxes("#trade-off .point circle")]
    assert len(centres) == len(found.results)
    assert min(math.dist(*pair) for pair in combinations(centres, 2)) >= 23
    reports = [f"file://{url}/report.html" for url in found.runs.values()]
    assert reader.each("#trade-off tbody a", "e.href")[:10] == reports

    for link in ("#trade-off a.point", "#trade-off tbody a"):
        reader.open(folder / "run/sweep.html")
        reader.point(reader.all(link)[3])
        reader.until(lambda: reader.driver.current_url == reports[3])
        reader.until(lambda: "401 tokens" in reader.driver.title)


def test_parameters_follow_the_model_s_width(reader, swept):
    reader.open(swept[0] / "run/sweep.html")
    reader.one("#width").clear()
    reader.one("#width").send_keys("1000")
    assert reader.each("#sizes td:nth-child(5)")[:5] == ["-", *["1,000"] * 3, "497,000"]


def test_markup_is_shown_as_text(reader, hostile):
    folder, sentences = hostile
    reader.open(folder / "run/report.html")
    for section in ("warnings", "shares", "vocabulary select", "sentences", "figures"):
        assert MARKUP in reader.each(f"#{section}")[0]
    assert json.dumps(SCRIPT + "!") in reader.one("footer").text
    assert reader.each("blockquote") == sentences
    assert reader.each("blockquote + .version .tokens", "e.dir") == ["ltr", "ltr", "rtl"]
    reader.point(reader.one('#cost .point[aria-label^="<img"]'), press=False)
    assert reader.one("#tip").text.startswith(MARKUP)
    reader.one("#vocabulary [type=search]").send_keys("alert")
    assert reader.each("#vocabulary td")[0] == SCRIPT + "!"

    for page in ("compared.html", "sweep/sweep.html"):
        reader.open(folder / page)
        assert MARKUP in reader.each("#trade-off table")[0]
