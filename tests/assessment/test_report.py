import json
import re
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

import evenlex
from assessment.invented import LANGUAGES, array, lines, project, write
from evenlex.encoding import Encoder
from evenlex.evaluate import tally_texts
from evenlex.evaluate.metrics import gini
from evenlex.model import Merges, Model
from evenlex.model.cut import cut
from evenlex.model.vocabulary import token_uses
from evenlex.report import cost_chart, vocabulary
from evenlex.report.charts import round_ticks
from evenlex.report.growth import growth, merge_tree
from evenlex.report.sentences import pieces

SECTIONS = {"cost", "growth", "shares", "rare", "sentences", "figures"}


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
    assert sections(evenlex.train(config)) == {"cost", "sentences", "figures"}


def test_an_extended_tokenizer_is_compared_with_the_standard_extension(config, run, tmp_path):
    trainer = config["trainer"] | {"extend": run.url, "vocab_size": 700}
    extended = evenlex.train(config | {"output": tmp_path, "trainer": trainer})
    assert extended.metrics["baseline"]["vocab_size"] == 700
    assert sections(extended) == SECTIONS
    assert b"of 100</b> learned tokens" in extended.files["report.html"]


def test_growth_equals_encoding_with_cut_tokenizers(run):
    texts = {name: lines(name, 20, "test") for name in LANGUAGES}
    tallies = tally_texts(Encoder(run.tokenizer), {k: array(v) for k, v in texts.items()}, 1)
    curves = growth(merge_tree(model_of(run), ""), tallies)
    assert (curves["size"][0], curves["size"][-1]) == (256, 600)
    for size, *figures in list(zip(*curves.values(), strict=True))[::4]:
        smaller = cut(run.tokenizer, size)
        costs = [np.mean([len(e) for e in smaller.encode_batch(text)]) for text in texts.values()]
        spread = pl.select(gini(pl.lit(pl.Series(costs)))).item()
        assert figures == pytest.approx([np.mean(costs), max(costs), spread])


def test_shares_are_the_languages_that_merges_were_chosen_for(run):
    owned = vocabulary.owners(pl.DataFrame(), merge_tree(model_of(run), ""))
    shares = vocabulary.shares(owned, list(LANGUAGES))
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
    languages = ["large"] * 3 + ["small"] * 2
    usage = pl.DataFrame(
        {"language": languages, "id": [3, 4, 5, 4, 5], "count": [960, 10, 30, 97, 3]}
    )
    assert vocabulary.owners(usage, tree)["owner"].to_list() == ["large", "large", "small", None]
    rarity = vocabulary.rarity(token_uses(usage, tokens), tree, set(), byte_level=False)
    assert (rarity.examples, rarity.learned) == ([("ab", 0)], 4)
    assert [count for _, count in rarity.bands] == [1, 0, 1, 2, 0, 0]


def test_tokens_are_made_readable():
    assert vocabulary.readable("ĠÃ©Ċà¤", byte_level=True) == r"␣é\n\xe0\xa4"
    assert vocabulary.readable("a\u202eb", byte_level=False) == r"a\u202eb"


@given(text=st.text("ab é\u0301字😀", max_size=20))
def test_pieces_spell_the_sentence_and_count_its_tokens(run, text):
    saved = json.loads(run.files["tokenizer.json"]) | {"normalizer": {"type": "NFC"}}
    tokenizer = Tokenizer.from_str(json.dumps(saved))
    found = pieces(tokenizer, text)
    assert "".join(piece.text for piece in found) == text
    assert sum(piece.tokens for piece in found) == len(tokenizer.encode(text))


@given(st.lists(st.integers(0, 10**7).map(lambda n: n / 1000), min_size=1, max_size=4))
def test_ticks_enclose_the_values(values):
    ticks = round_ticks(values)
    assert 2 <= len(ticks) <= 8
    assert ticks[0] - 1e-9 <= min(values) and max(values) <= ticks[-1] + 1e-9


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
    assert vocabulary.readable("Ġa" * 10**6, byte_level=True) == "␣a" * 60 + "…"
