"""A config's `evaluate`: lists of texts, and whether each is held out."""

import json

import pytest

import evenlex
from assessment.invented import LANGUAGES, lines, project, write
from commands import check_warnings
from evenlex.evaluate.compare import compare
from internals import evaluate_sampling

PROGRAMS = [f"def f{n}(x):\n    return x * {n} + len('{'ab' * n}')" for n in range(40)]


@pytest.fixture
def config(tmp_path):
    return project(tmp_path)


@pytest.fixture
def code(tmp_path):
    write(tmp_path / "code.jsonl", (json.dumps({"text": program}) for program in PROGRAMS))
    return {"path": f"{tmp_path}/code.jsonl", "language": "code"}


def cost_per_byte(tokenizer):
    return sum(map(len, tokenizer.encode_batch(PROGRAMS))) / sum(map(len, PROGRAMS))


def test_further_texts_leave_the_first_one_as_it_is(config, code, tmp_path):
    alone = evenlex.train(config).metrics
    texts = [config["evaluate"], code, config["trainer"]["dev"]]
    run = evenlex.train(config | {"output": tmp_path / "list", "evaluate": texts})
    metrics = json.loads(run.files["metrics.json"])
    (on_code, on_dev), of_baseline = metrics.pop("texts"), metrics["baseline"].pop("texts")
    assert metrics == alone
    assert on_dev == alone["dev"]
    assert (on_code["cost_unit"], list(on_code["languages"])) == ("tokens per byte", ["code"])
    assert on_code["mean_cost"] == pytest.approx(cost_per_byte(run.tokenizer))
    assert [text["cost_unit"] for text in of_baseline] == ["tokens per byte", "tokens per line"]
    assert b"Text 2: code" in run.files["report.html"]

    found = compare(run.url, config["evaluate"], also=[code])
    assert found.results[run.url]["texts"] == [on_code | {"held_out": None}]
    assert "Cost on text 2" in str(found)


def test_the_first_text_need_not_be_parallel(config, code):
    run = evenlex.train(config | {"evaluate": [code, config["evaluate"]]})
    assert run.metrics["cost_unit"] == "tokens per byte"
    assert run.metrics["mean_cost"] == pytest.approx(cost_per_byte(run.tokenizer))
    assert list(run.metrics["texts"][0]["languages"]) == list(LANGUAGES)
    assert f"<th>600</th><td>{run.metrics['mean_cost']:.3f}<".encode() in run.files["report.html"]


def test_a_lost_line_is_refused_alone_and_named_in_a_list(config, tmp_path):
    write(tmp_path / "test/eng_Latn.txt", lines("eng_Latn", 100, "test")[1:])
    with pytest.raises(evenlex.UserError, match="eng_Latn has 99 lines"):
        evenlex.train(config)
    run = evenlex.train(config | {"evaluate": [config["evaluate"]]})
    assert run.metrics["cost_unit"] == "tokens per byte"
    assert "eng_Latn has 99 lines" in run.manifest["warnings"][0]


def test_a_changed_further_text_makes_another_run(config, code, tmp_path):
    config["evaluate"] = [config["evaluate"], code]
    assert evenlex.train(config).manifest == evenlex.train(config).manifest
    write(tmp_path / "code.jsonl", [json.dumps({"text": "pass"})])
    with pytest.raises(evenlex.UserError, match="overwrite"):
        evenlex.train(config)


def test_a_missing_further_text_is_refused_before_counting(config, tmp_path):
    with pytest.raises(evenlex.UserError, match="absent"):
        evenlex.train(config | {"evaluate": [config["evaluate"], f"{tmp_path}/absent.txt"]})
    assert not (tmp_path / "run/counts").exists()


def test_the_training_text_is_not_held_out(config):
    config["evaluate"] = [config["corpus"], config["evaluate"]]
    run = evenlex.train(config)
    assert run.metrics["held_out"] is run.metrics["baseline"]["held_out"] is False
    assert run.metrics["texts"][0]["held_out"] is True
    assert b"The text is not held out" in run.files["report.html"]
    assert "evaluation text of aaa_Latn are also in" in str(check_warnings(config))


def test_one_language_copied_into_another_s_corpus_is_not_held_out(config, tmp_path):
    copied = lines("eng_Latn", 100, "test")[:20]
    write(tmp_path / "corpus/aaa_Latn.txt", [*lines("aaa_Latn", 400, "corpus"), *copied])
    assert evenlex.train(config).metrics["held_out"] is False


def test_a_small_sample_finds_the_training_text_but_clears_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(evaluate_sampling, "SAMPLE_BYTES", 1)
    config = project(tmp_path, LANGUAGES[:2], corpus=3000)
    run = evenlex.train(config | {"evaluate": [config["evaluate"], config["corpus"]]})
    assert (run.metrics["held_out"], run.metrics["texts"][0]["held_out"]) == (None, False)
    assert b"could not be told" in run.files["report.html"]


def test_the_text_behind_counts_or_a_base_is_unknown(config, tmp_path):
    base = evenlex.train(config)
    trainer = {"extend": base.url, "vocab_size": 700}
    extended = evenlex.train(config | {"output": tmp_path / "extended", "trainer": trainer})
    write(tmp_path / "counts.jsonl", [json.dumps({"word": "some", "n": 5})])
    counts = {"path": tmp_path / "counts.jsonl", "count_column": "n"}
    counted = evenlex.train(config | {"output": tmp_path / "c", "corpus": counts, "trainer": {}})
    assert [run.metrics["held_out"] for run in (base, extended, counted)] == [True, None, None]
