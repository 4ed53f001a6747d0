import re
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evenlex
from assessment.invented import LANGUAGES, array, lines, project, write
from evenlex.evaluate.compare import compare
from evenlex.report import cost_chart
from evenlex.sweep import sweep
from internals import (
    PER_LINE,
    Encoder,
    Merges,
    Model,
    curve_sizes,
    gini,
    growth,
    halvings,
    language_name,
    merge_tree,
    pieces,
    readable,
    report_vocabulary,
    round_ticks,
    tally_texts,
)
from trained import cut

SECTIONS = {"cost", "growth", "shares", "rare", "vocabulary", "sentences", "figures"}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return project(tmp_path_factory.mktemp("report"))


@pytest.fixture(scope="module")
def run(config):
    return evenlex.train(config)


def sections(run):
    return {
        name for name in SECTIONS if f'<section id="{name}"'.encode() in run.files["report.html"]
    }


def model_of(run):
    tokens = sorted(run.tokenizer.get_vocab(), key=run.tokenizer.token_to_id)
    columns = (run.merges[name].to_list() for name in ("left", "right", "count", "language"))
    return Model(tokens, Merges(*columns))


def test_the_baseline_is_standard_bpe_from_the_same_counts(config, run, tmp_path):
    standard = evenlex.train(config | {"output": tmp_path, "trainer": {"vocab_size": 600}})
    assert run.metrics["baseline"] == standard.metrics
    assert run.metrics["gini"] != standard.metrics["gini"]
    assert sections(run) == sections(standard) == SECTIONS


def test_the_same_bytes_wherever_and_however_it_runs(config, run, tmp_path):
    again = evenlex.train(config | {"output": tmp_path, "workers": 1})
    for name in ("metrics.json", "report.html"):
        assert again.files[name] == run.files[name]


@pytest.mark.parametrize("preset", ["o200k", "metaspace"])
@pytest.mark.parametrize("kind", ["wordpiece", "wordlevel", "unigram"])
def test_other_models_get_all_but_the_growth(config, tmp_path, kind, preset):
    trainer = {"type": kind, "vocab_size": 700}
    changes = {"output": tmp_path, "trainer": trainer, "tokenizer": {"preset": preset}}
    run = evenlex.train(config | changes)
    assert sections(run) == SECTIONS - {"growth"}
    assert run.metrics["baseline"]["vocab_size"] == run.metrics["vocab_size"] == 700


def test_a_vocabulary_too_small_for_bpe_goes_without_a_baseline(config, tmp_path):
    trainer = {"type": "wordlevel", "vocab_size": 20}
    changes = {"output": tmp_path, "trainer": trainer, "tokenizer": {"preset": "whitespace"}}
    run = evenlex.train(config | changes)
    assert "baseline" not in run.metrics
    assert b"could not be trained for comparison" in run.files["report.html"]


def test_no_merges_and_one_language(tmp_path):
    config = project(tmp_path, ["eng_Latn"]) | {"trainer": {"num_merges": 0}}
    assert sections(evenlex.train(config)) == {"cost", "vocabulary", "sentences", "figures"}


def test_an_extended_tokenizer_is_compared_with_the_standard_extension(config, run, tmp_path):
    trainer = config["trainer"] | {"extend": run.url, "vocab_size": 700}
    extended = evenlex.train(config | {"output": tmp_path, "trainer": trainer})
    assert extended.metrics["baseline"]["vocab_size"] == 700
    assert sections(extended) == SECTIONS
    assert b"of 100</b> learned tokens" in extended.files["report.html"]


def test_growth_equals_encoding_with_cut_tokenizers(run):
    texts = {name: lines(name, 20, "test") for name in LANGUAGES}
    tallies = tally_texts(Encoder(run.tokenizer), {k: array(v) for k, v in texts.items()}, 1)
    tree = merge_tree(model_of(run), "")
    curves = growth(tree, tallies, PER_LINE, curve_sizes([tree]))
    assert (curves["size"][0], curves["size"][-1]) == (256, 600)
    for size, *figures in list(zip(*curves.values(), strict=True))[::4]:
        smaller = cut(run.tokenizer, size)
        costs = [np.mean([len(e) for e in smaller.encode_batch(text)]) for text in texts.values()]
        spread = pl.select(gini(pl.lit(pl.Series(costs)))).item()
        assert figures == pytest.approx([np.mean(costs), max(costs), spread])


def test_shares_are_the_languages_that_merges_were_chosen_for(run):
    owned = report_vocabulary.owners(pl.DataFrame(), merge_tree(model_of(run), ""))
    shares = report_vocabulary.shares(owned, list(LANGUAGES))
    assert {share["owner"]: share["tokens"] for share in shares} == Counter(run.merges["language"])
    assert np.sum([share["timeline"] for share in shares], axis=0) == pytest.approx(1)


def test_a_group_gets_its_members_merges(config, tmp_path):
    trainer = config["trainer"] | {"groups": {"latin": ["aaa_Latn", "bbb_Latn"]}}
    page = evenlex.train(config | {"output": tmp_path, "trainer": trainer}).files["report.html"]
    shares = page.decode().partition('id="shares"')[2].partition("</section>")[0]
    assert set(re.findall("<bdi>(.*?)</bdi>", shares)) == {"latin", *LANGUAGES[2:]}


def test_otherwise_use_decides_and_steps_to_longer_tokens_are_rare():
    tokens = ["a", "b", "ab", "abb", "ba", "bb"]
    merges = Merges(["a", "ab", "b", "b"], ["b", "b", "a", "b"], [9] * 4, [None] * 4)
    tree = merge_tree(Model(tokens, merges), "")
    used = {"language": [None] * 3 + ["large", "small", None], "uses": [0, 0, 0, 960, 107, 33]}
    rows = pl.DataFrame(
        {"id": range(6), "token": tokens, "text": tokens, "kind": "subword", **used}
    )
    assert report_vocabulary.owners(rows, tree)["owner"].to_list() == [None, "large", "small", None]
    rarity = report_vocabulary.rarity(rows, tree)
    assert (rarity.examples, rarity.learned) == ([("ab", 0)], 4)
    assert [count for _, count in rarity.bands] == [1, 0, 1, 2, 0, 0]


def test_tokens_are_made_readable():
    assert readable("ĠÃ©Ċà¤", True) == r"␣é\n\xe0\xa4"
    assert readable("a\u202eb", False) == r"a\u202eb"


def test_every_token_of_a_sentence_is_visible(run):
    text = "a é\u0301\u200d字😀"
    found = pieces(run.tokenizer, Encoder(run.tokenizer), text)
    assert len(found) == len(run.tokenizer.encode(text))
    assert all(piece.strip() and piece.isprintable() for piece in found)


@pytest.mark.parametrize("kind", ["bpe", "parity_bpe"])
def test_superwords_and_each_language_s_gain(config, tmp_path, kind):
    trainer = {"type": kind, "vocab_size": 1500, "superwords": 0.3}
    run = evenlex.train(config | {"output": tmp_path, "trainer": trainer})
    assert run.metrics["baseline"]["vocab_size"] == 1500
    stage = run.manifest["model"]["superwords"]
    page = (
        run.files["report.html"].decode().partition('id="superwords"')[2].partition("<section")[0]
    )
    assert f"<b>{stage['tokens']}</b>" in page
    shown = re.findall("<span><bdi>(.*?)</bdi><small>(.*?)<", page)
    assert shown and all("␣" in token.strip("␣") for token, _ in shown)
    assert int(shown[0][1]) >= 10
    first_stage = cut(run.tokenizer, stage["first_id"])
    for name in LANGUAGES:
        before = sum(map(len, first_stage.encode_batch(lines(name, 100, "test")))) / 100
        after = run.metrics["languages"][name]["cost"]
        cells = f"<td>{before:.1f}</td><td>{after:.1f}</td><td>{1 - after / before:.1%}</td>"
        assert re.search(f"{name}.*{re.escape(cells)}", page)
    assert b"not the figures of a smaller run" in run.files["report.html"]


def test_cut_figures_are_not_passed_off_as_a_smaller_run(config, run, tmp_path):
    notice = b"not the figures of a smaller run"
    assert notice in run.files["report.html"]
    standard = evenlex.train(config | {"output": tmp_path, "trainer": {"vocab_size": 800}})
    page = standard.files["report.html"]
    half = evenlex.train(config | {"output": tmp_path / "half", "trainer": {"vocab_size": 400}})
    assert notice not in page
    assert f"<th>400</th><td>{half.metrics['mean_cost']:.1f}</td>".encode() in page


@pytest.mark.parametrize(
    ("code", "name"),
    [("tir_Ethi", "Tigrinya"), ("pt-BR", "Portuguese"), ("und", ""), ("code", ""), ("", "")],
)
def test_names_of_languages(code, name):
    assert language_name(code) == name


def test_notebooks_show_a_summary_and_the_main_chart(config, run, tmp_path):
    compared = compare({"<b>ours": run.tokenizer}, config["evaluate"])
    swept = sweep(config, [f"output={tmp_path}", "trainer.vocab_size=400,600"])
    for shown, chart in [(run, "Cost per"), (compared, "Cost per"), (swept, "Mean cost against")]:
        root = ElementTree.fromstring(shown._repr_html_())
        assert root.find("{*}svg").get("aria-label").startswith(chart)
        assert f"{run.metrics['gini']:.3f}" in "".join(root[0].itertext())
    plain = evenlex.train({"output": tmp_path / "plain", "corpus": config["corpus"]})
    assert "5 languages" in plain._repr_html_()


@given(st.lists(st.integers(0, 10**7).map(lambda n: n / 1000), min_size=1, max_size=4))
def test_ticks_enclose_the_values(values):
    ticks = round_ticks(values)
    assert 2 <= len(ticks) <= 8
    assert ticks[0] - 1e-9 <= min(values) and max(values) <= ticks[-1] + 1e-9


@given(st.integers(1, 10**6), st.integers(1, 10**6))
def test_a_logarithmic_axis_has_few_ascending_ticks(low, more):
    ticks = halvings(low, low + more)
    assert ticks == sorted(set(ticks)) and len(ticks) <= 6
    assert halvings(256, 4000) == [256, 500, 1000, 2000, 4000]


def test_the_cost_chart_stands_alone(run):
    chart = ElementTree.fromstring(cost_chart(run.metrics, "<ours> & co"))
    assert chart.tag == "{http://www.w3.org/2000/svg}svg"
    assert {*LANGUAGES} <= {text.strip() for text in chart.itertext()}
    assert "<ours> & co" in "".join(chart.itertext())


def test_warnings_are_shown_as_text(tmp_path):
    config = project(tmp_path, [*LANGUAGES, "<b>"])
    write(tmp_path / "corpus/<b>.txt", lines("<b>", 20, "corpus"))
    page = evenlex.train(config).files["report.html"].decode()
    assert "The corpus of &lt;b&gt; is tiny" in page


def test_a_huge_token_is_shown_by_its_start():
    assert readable("Ġa" * 10**6, True) == "␣a" * 60 + "…"
