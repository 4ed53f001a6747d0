import json
import math
import random
from collections import Counter, defaultdict
from itertools import chain, pairwise

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

import evenlex
from assessment.invented import LANGUAGES, array, lines, project, reference_tokenizer, write
from commands import invoke
from evenlex.evaluate.compare import compare
from internals import Encoder, english, evaluate_package, evaluate_texts, gini, tally


@pytest.fixture(scope="module")
def tokenizer():
    return reference_tokenizer("bpe")


def pattern(folder, texts):
    for language, text in texts.items():
        write(folder / f"{language}.txt", text)
    return f"{folder}/{{language}}.txt"


def slow_figures(tokenizer, text):
    ids = Counter(i for line in text for i in tokenizer.encode(line).ids)
    tokens, size = ids.total(), tokenizer.get_vocab_size()
    entropy = math.log(sum((count / tokens) ** 2.5 for count in ids.values())) / (1 - 2.5)
    return {
        "tokens": tokens,
        "bytes_per_token": sum(len(line.encode()) for line in text) / tokens,
        "tokens_per_word": tokens / sum(len(line.split()) for line in text),
        "vocabulary_used": len(ids) / size,
        "unknown_rate": ids[tokenizer.token_to_id("<unk>")] / tokens,
        "renyi_efficiency": entropy / math.log(size),
    }


def slow_bits(tokenizer, text):
    """The bits and bytes of the second half of the lines, by interpolated Kneser-Ney."""
    half, size = math.ceil(len(text) / 2), tokenizer.get_vocab_size()
    bigrams = [list(pairwise([None, *tokenizer.encode(line).ids])) for line in text]
    after = defaultdict(Counter)
    for first, second in chain(*bigrams[:half]):
        after[first][second] += 1
    continued = Counter(second for counts in after.values() for second in counts)

    def chance(counts, token, lower):
        if not counts:
            return lower
        return (max(counts[token] - 0.75, 0) + 0.75 * len(counts) * lower) / counts.total()

    def bigram(first, second):
        return chance(after[first], second, chance(continued, second, 1 / size))

    assert sum(bigram(None, token) for token in range(size)) == pytest.approx(1)
    bits = -sum(math.log2(bigram(*pair)) for pair in chain(*bigrams[half:]))
    return bits, len("".join(text[half:]).encode())


def slow_gini(costs):
    return sum(abs(a - b) for a in costs for b in costs) / (2 * len(costs) * sum(costs))


@given(st.lists(st.floats(0.01, 1000), min_size=1, max_size=30))
def test_gini_is_the_mean_difference(costs):
    assert pl.select(gini(pl.lit(pl.Series(costs)))).item() == pytest.approx(
        slow_gini(costs), abs=1e-12
    )


@given(st.lists(st.text("aé \t\n字", max_size=8), max_size=6))
def test_words_lie_between_spaces_and_end_with_their_line(tokenizer, text):
    found = tally(Encoder(tokenizer), "a", array(["skipped", *text])[1:])
    assert found.texts["words"].item() == sum(len(line.split()) for line in text)


@given(st.lists(st.text("ab é字", max_size=12), max_size=7))
def test_the_bigram_model_equals_its_slow_twin(tokenizer, text):
    found = tally(Encoder(tokenizer), "a", array(["skipped", *text])[1:]).texts
    bits, scored = slow_bits(tokenizer, text)
    assert found["microbits"].item() / 1e6 == pytest.approx(bits, abs=1e-6)
    assert found["scored_bytes"].item() == scored


def test_shuffled_merges_take_more_bits_than_trained_ones(tmp_path):
    config = project(tmp_path, corpus=1500, parallel=1500, vocab_size=3000)
    run = evenlex.train(config)
    saved = json.loads(run.files["tokenizer.json"])
    random.Random(0).shuffle(saved["model"]["merges"])
    shuffled = Tokenizer.from_str(json.dumps(saved))
    found = compare({"shuffled": shuffled}, config["evaluate"]).results["shuffled"]
    for name, figures in run.metrics["languages"].items():
        assert figures["bits_per_byte"] < found["languages"][name]["bits_per_byte"]


@pytest.mark.parametrize("kind", ["bpe", "wordpiece", "wordlevel", "unigram"])
def test_every_figure_equals_its_definition(tmp_path, kind):
    tokenizer = reference_tokenizer(kind)
    texts = {name: lines(name, 30, "test") for name in LANGUAGES}
    result = compare({"t": tokenizer}, pattern(tmp_path, texts)).results["t"]

    expected = {name: slow_figures(tokenizer, text) for name, text in texts.items()}
    costs = {name: figures["tokens"] / 30 for name, figures in expected.items()}
    scores = {name: slow_bits(tokenizer, text) for name, text in texts.items()}
    for name, cost in costs.items():
        expected[name]["bits_per_byte"] = scores[name][0] / scores[name][1]
        expected[name] |= {"cost": cost, "relative_to_english": cost / costs["eng_Latn"]}
        assert result["languages"][name] == pytest.approx(expected[name])
    overall = slow_figures(tokenizer, [line for text in texts.values() for line in text])
    overall |= {
        "mean_cost": sum(costs.values()) / len(costs),
        "worst_cost": max(costs.values()),
        "gini": slow_gini(costs.values()),
        "bits_per_byte": sum(b for b, _ in scores.values()) / sum(n for _, n in scores.values()),
    }
    assert {key: result[key] for key in overall} == pytest.approx(overall)
    assert costs[result["worst_language"]] == max(costs.values())
    assert result["cost_unit"] == "tokens per line"
    assert result["languages"]["ccc_Deva"]["unknown_rate"] > 0


@pytest.mark.parametrize("counts", [(60, 45), (60, 60), (900, 3)])
def test_text_that_is_not_parallel_is_costed_per_byte(tmp_path, tokenizer, counts):
    texts = {name: lines(name, n, name) for name, n in zip(LANGUAGES, counts, strict=False)}
    result = compare({"t": tokenizer}, pattern(tmp_path, texts)).results["t"]
    assert result["cost_unit"] == "tokens per byte"
    for name, text in texts.items():
        figures = result["languages"][name]
        assert figures["cost"] == pytest.approx(
            1 / slow_figures(tokenizer, text)["bytes_per_token"]
        )
        assert figures["relative_to_english"] is None


def test_many_shards_add_up(tmp_path, tokenizer, monkeypatch):
    text = pattern(tmp_path, {name: lines(name, 200, "test") for name in LANGUAGES})
    per_line = compare({"t": tokenizer}, text).results["t"]
    monkeypatch.setattr(evaluate_texts, "SMALL_SHARD_BYTES", 3000)
    monkeypatch.setattr(evaluate_package, "BYTES_AT_ONCE", 1000)
    per_byte = compare({"t": tokenizer}, text, "byte").results["t"]
    for key in (
        "tokens",
        "bytes_per_token",
        "tokens_per_word",
        "renyi_efficiency",
        "bits_per_byte",
    ):
        assert per_byte[key] == per_line[key]


def test_cost_per_line_is_refused_on_unequal_text(tmp_path, tokenizer):
    text = pattern(tmp_path, {"a": ["x", "y"], "b": ["x"]})
    with pytest.raises(evenlex.UserError, match="b has 1 lines"):
        compare({"t": tokenizer}, text, "line")


def test_empty_text_is_refused(tmp_path, tokenizer):
    with pytest.raises(evenlex.UserError, match="no text"):
        compare({"t": tokenizer}, pattern(tmp_path, {"a": [""]}))


def test_english_goes_by_several_names():
    assert [english(["deu", name]) for name in ("en", "en-US", "English", "enm_Latn")] == [
        *("en", "en-US", "English"),
        None,
    ]


def test_the_command_compares_a_run_and_a_file(tmp_path, tokenizer):
    config = project(tmp_path)
    run = evenlex.train(config)
    tokenizer.save(file := str(tmp_path / "other.json"))
    command = ["evaluate", config["output"], file, "--text", config["evaluate"]]

    figures = json.loads(invoke(*command, "--json").stdout)
    assert list(figures) == [config["output"], file]
    assert figures[config["output"]]["languages"] == run.metrics["languages"]

    report = tmp_path / "compared.html"
    table = invoke(*command, "--report", str(report)).stdout
    rows = {line.split("  ")[0]: line.split()[-2:] for line in table.splitlines()}
    assert rows["Gini"] == [f"{result['gini']:.3f}" for result in figures.values()]
    assert "tokens per line" in table
    assert table.count("loses text") == table.count(f"{file} loses text") == 1
    assert "Mean cost against Gini" in report.read_text()


def test_dev_figures_are_labelled(tmp_path):
    run = evenlex.train(project(tmp_path) | {"evaluate": None})
    assert run.metrics["held_out"] is False
    assert "baseline" not in run.metrics
    assert "report.html" not in run.files


def test_evaluating_on_the_dev_text_is_not_held_out(tmp_path):
    config = project(tmp_path)
    held_out = evenlex.train(config).metrics
    assert (held_out["held_out"], held_out["dev"]["held_out"]) == (True, False)
    run = evenlex.train(config | {"evaluate": config["trainer"]["dev"]}, overwrite=True)
    assert run.metrics["held_out"] is False
    assert b"not held out" in run.files["report.html"]


@pytest.mark.parametrize("cost", ["line", "byte"])
def test_an_included_language_that_no_row_has(tmp_path, tokenizer, cost):
    write(tmp_path / "a.jsonl", [json.dumps({"text": "one line", "lang": "a"})])
    text = {"path": tmp_path / "a.jsonl", "language_column": "lang", "include": ["a", "b"]}
    with pytest.raises(evenlex.UserError, match="has b in column lang"):
        compare({"ours": tokenizer}, text, cost)


def test_a_report_replaces_only_a_report(tmp_path):
    config = project(tmp_path)
    run = evenlex.train(config)
    assert list(compare(run.url, config["evaluate"]).results) == [run.url]
    command = ["evaluate", run.url, "--text", config["evaluate"], "--report"]
    for name in ("tokenizer.json", "report.html"):
        refused = invoke(*command, f"{run.url}/{name}")
        assert "would replace" in str(refused.exception)
    for _ in range(2):
        assert invoke(*command, f"{run.url}/new.html").exit_code == 0
    assert evenlex.open_run(run.url).files == run.files
