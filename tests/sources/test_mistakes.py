"""Files as people have them and mistakes as people make them, through whole runs."""

import json
import shutil
from pathlib import Path

import pytest
from datasets import Dataset

import evenlex
from commands import check
from evenlex import UserError
from evenlex.evaluate.compare import compare
from sources.corpora import DOCUMENTS, load, plan, save

INPUTS = Path(__file__).parent / "inputs"  # each holds the same 54 model-written lines
LINES = (INPUTS / "lines.txt").read_text().splitlines()


def config(corpus, **settings):
    settings = {"output": "out", "trainer": {"vocab_size": 280}, "engine": "local", **settings}
    return {"corpus": corpus, **settings}


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("array.json", "text"),
        ("table.tsv", "sentence"),
        ("long-window.jsonl.zst", "text"),
        ("translation.parquet", "translation.en"),
    ],
)
def test_as_corpus_dev_and_test_text(name, column):
    def trained(source, output):
        trainer = {"type": "parity_bpe", "vocab_size": 280, "dev": source}
        return evenlex.train(config(source, output=output, trainer=trainer, evaluate=source))

    source = {"path": str(INPUTS / name), "text_column": column, "language": "en"}
    clean = {"path": save("clean.jsonl", LINES), "language": "en"}
    assert load(**source) == {"en": LINES}
    run, expected = trained(source, "a"), trained(clean, "b")
    assert run.manifest["languages"]["en"]["rows"] == 54
    assert run.tokenizer.to_str() == expected.tokenizer.to_str()
    assert run.metrics == expected.metrics
    assert compare("a", source).results == compare("a", clean).results


@pytest.mark.parametrize("command", [evenlex.train, check])
def test_most_rows_lack_the_text_field(command):
    with pytest.raises(UserError, match="53 of its first 54 rows have no text, only content"):
        command(config(str(INPUTS / "other-field.jsonl")))


@pytest.mark.parametrize("shard_bytes", [50_000, 1 << 24])
def test_the_text_moves_to_another_field_late_in_a_file(shard_bytes):
    def with_rows(having, lacking):
        line = '{{"id": "1", "{}": "some words in a line"}}\n'
        save("a.jsonl", (line.format("text") * having + line.format("body") * lacking).encode())
        return load("a.jsonl", shard_bytes)["und"]

    assert len(with_rows(9000, 1000)) == 9000
    with pytest.raises(UserError, match="1,001 of its 10,001 rows have no text, but have body"):
        with_rows(9000, 1001)
    assert len(load("a.jsonl", shard_bytes, skip_invalid=True)["und"]) == 9000


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.jsonl", "a.csv"])
def test_most_rows_are_null_and_have_their_text_elsewhere(name):
    text, ids = ["a", *[None] * 9], list("0123456789")
    assert load(save(name, {"id": ids, "text": text})) == {"und": ["a"]}
    save(name, {"id": ids, "text": text, "content": [None, *"bcdefghij"]})
    with pytest.raises(UserError, match="9 of its 10 rows have no text, but have content"):
        load(name)


def test_a_table_from_before_arrays_were_read_is_not_reused():
    [shard] = plan(str(INPUTS / "array.json"), skip_invalid=True)
    [strict] = plan(str(INPUTS / "array.json"))
    assert shard.identity != strict.identity | {"skip_invalid": True}


@pytest.fixture(params=["names", "hive", "a.parquet", "a.jsonl.gz", "a.csv", "Dataset"])
def languages(request):
    """Russian has one row, the last."""
    rows = {"lang": ["eng_Latn"] * 20_000 + ["rus_Cyrl"], "text": ["words of a line"] * 20_001}
    if request.param in ("names", "hive"):
        for language in set(rows["lang"]):
            save(f"d/lang={language}/a.jsonl")
        if request.param == "names":
            return {"path": "d/lang={language}"}
        return {"path": "d", "language_column": "lang"}
    if request.param == "Dataset":
        return {"dataset": Dataset.from_dict(rows), "language_column": "lang"}
    return {"path": save(request.param, rows, group=5000), "language_column": "lang"}


def test_names_in_exclude_and_aliases_must_match(languages):
    for key, wrong in {"exclude": ["rus_cyrl"], "aliases": {"rus_cyrl": "eng_Latn"}}.items():
        with pytest.raises(UserError, match=f"rus_cyrl, which {key} names. Did you mean rus_Cyrl"):
            plan(**languages, **{key: wrong})
    assert list(load(**languages, exclude=["rus_Cyrl", "zz*"])) == ["eng_Latn"]
    assert list(load(**languages, exclude="ru", aliases={"rus_Cyrl": "ru"})) == ["eng_Latn"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"path": "d\u200b/*.csv"}, r"No file matches d<U\+200B ZERO WIDTH SPACE>/"),
        ({"path": "d/{language}.csv", "exclude": "e\xadn"}, r"language e<U\+00AD SOFT HYPHEN>n"),
        ({"path": "d/en.csv", "text_column": "text\xa0"}, r"column text<U\+00A0 NO-BREAK SPACE>"),
        ({"path": "d/de.csv"}, r"only n, text<U\+2060 WORD JOINER>\."),
        ({"path": "d/fr.csv"}, r"Did you mean TEXT\?"),
    ],
)
def test_names_that_look_alike(source, message):
    for language, column in {"en": "text", "de": "text\u2060", "fr": "TEXT"}.items():
        save(f"d/{language}.csv", {column: ["a"]})
    with pytest.raises(UserError, match=message):
        plan(**source)


def test_an_invisible_character_in_a_language_of_dev_text():
    dev = {
        "path": save("dev.csv", {"lang": ["en\u200b"], "text": ["a"]}),
        "language_column": "lang",
    }
    trainer = {"type": "parity_bpe", "vocab_size": 260, "dev": dev}
    run = evenlex.train(config({"path": save("a.txt"), "language": "en"}, trainer=trainer))
    assert list(run.manifest["languages"]) == ["en"]


def test_numbers_and_nulls_as_languages_to_exclude():
    for name in ("a.parquet", "a.jsonl"):
        save(name, {"m": [{"l": 1}, {"l": 2}, None], "text": ["a", "b", "c"]})
        assert load(name, language_column="m.l", exclude=["2", "und"]) == {"1": ["a"]}


def test_an_alias_where_the_source_has_one_language():
    assert list(load(save("a.txt"), language="en", aliases={"en": "eng"})) == ["eng"]
    with pytest.raises(UserError, match="no language de, which aliases names"):
        plan("a.txt", language="en", aliases={"de": "deu"})


@pytest.mark.parametrize(
    ("corpus", "places"),
    [
        ("data", {"output": "data/out"}),
        ("data", {"output": "data"}),
        ("data/{language}", {"output": "data/out"}),
        ("data/**/*.parquet", {"output": "data/en/out", "counts": "data/tables"}),
    ],
)
def test_outputs_inside_a_corpus_folder_are_not_text(corpus, places):
    save("data/en/a.parquet")
    test = {"path": save("test.txt"), "language": "en"}
    first = evenlex.train(config(corpus, evaluate=test, **places))
    shutil.copytree(first.url, "another", ignore=shutil.ignore_patterns("en"))
    shutil.move("another", "data/another")
    assert evenlex.train(config(corpus, evaluate=test, **places)).manifest == first.manifest
    assert [shard.file.url for shard in plan(corpus)] == [str(Path("data/en/a.parquet").resolve())]


def test_stopped_runs_exports_and_sweeps_are_not_text():
    table = f"counts/en-{'0' * 32}"
    for name in (
        *("run/.writing", "run/merges.parquet", f"run/{table}/{'1' * 64}.partial"),
        *(f"{table}/{'2' * 32}-0-4.receipt", f"counts/shipped-{'3' * 32}/inputs/a.txt"),
        *("gpt2/vocab.json", "gpt2/merges.txt", "sweep/sweep.json", "sweep/sweep.html"),
    ):
        save(f"data/{name}", b"x")
    save("data/merges.txt"), save("data/metrics.json")
    assert load("data") == {"und": DOCUMENTS * 2}


def test_stored_tables_still_serve_as_ready_counts():
    evenlex.count(config(save("a.txt", ["one two two\n"])))
    assert {"one", " two"} <= set(load("out/counts/*/*.parquet", count_column="count")["und"])


def test_builder_options_that_would_change_the_rows():
    save("d/train.csv", {"text": ["a"]})
    assert load(dataset="d") == {"und": ["a"]}
    card = {"configs": [{"config_name": "default", "data_files": "train.csv", "nrows": 1}]}
    save("d/README.md", f"---\n{json.dumps(card)}\n---\n".encode())
    with pytest.raises(UserError, match="sets nrows in its card"):
        plan(dataset="d")
