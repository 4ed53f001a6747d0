import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
import yaml

import evenlex
from assessment.invented import LANGUAGES, array, lines, project, write
from commands import check, check_warnings, invoke
from internals import Profile, check_survey, evaluate_sampling, load_config, misaligned, survey


def test_the_command_maps_files_to_languages_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(project(tmp_path)))
    write(tmp_path / "dev/spare.txt", ["no corpus"])
    printed = invoke("check", "config.yaml").stdout
    row = next(line.split() for line in printed.splitlines() if line.startswith("ccc_Deva"))
    words = sum(len(line.split()) + 1 for line in lines("ccc_Deva", 100, "dev"))
    assert row[1:4] == ["corpus/ccc_Deva.txt", "dev/ccc_Deva.txt", "Devanagari"]
    assert row[-1] == f"{words / 100:.1f}"
    assert "Dev sets without a corpus: spare." in printed
    assert "No problems found" in printed
    assert not (tmp_path / "run").exists()


def test_duplicates_and_copied_test_lines(tmp_path):
    config = project(tmp_path)
    write(tmp_path / "corpus/aaa_Latn.txt", lines("aaa_Latn", 400, "corpus") * 4)
    copied = [line for line in lines("bbb_Latn", 100, "test") if len(line) > 40][:7]
    write(tmp_path / "corpus/bbb_Latn.txt", lines("bbb_Latn", 400, "corpus") + copied)
    duplicates, copies = check_warnings(config)
    assert duplicates.startswith("75% of the sample of aaa_Latn is copies")
    assert copies.startswith("7 of the 100 lines in the evaluation text of bbb_Latn")


@pytest.mark.parametrize("mixed", [False, True])
def test_a_small_sample_tells_the_size_of_the_whole(tmp_path, monkeypatch, mixed):
    monkeypatch.setattr(evaluate_sampling, "SAMPLE_BYTES", 200_000)
    texts = {name: lines(name, 4000, "corpus") for name in LANGUAGES[2:4]}
    rows = [{"text": texts[name][i], "lang": name} for i in range(4000) for name in texts]
    write(tmp_path / "all.jsonl", (json.dumps(row, ensure_ascii=False) for row in rows))
    for name, text in texts.items():
        write(tmp_path / f"{name}.txt", text)
    source = {"path": f"{tmp_path}/{{language}}.txt"}
    if mixed:
        source = {"path": f"{tmp_path}/all.jsonl", "language_column": "lang"}
    found = survey(load_config({"output": tmp_path, "corpus": source}))
    assert found.warnings == []
    for name in texts:
        size = (tmp_path / f"{name}.txt").stat().st_size
        assert found.languages[name].nbytes == pytest.approx(size, rel=0.2)


def test_documents_longer_than_the_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(evaluate_sampling, "SAMPLE_BYTES", 40_000)
    write(tmp_path / "books.txt", [" ".join(lines("ddd_Cyrl", 500, topic)) for topic in "abc"])
    row = check({"output": tmp_path, "corpus": f"{tmp_path}/books.txt"}).splitlines()[1].split()
    assert (row[0], row[3]) == ("und", "Cyrillic")


def test_ready_counts(tmp_path):
    words = Counter(" ".join(lines("ddd_Cyrl", 400, "corpus")).split())
    write(tmp_path / "counts.jsonl", [json.dumps({"word": w, "n": n}) for w, n in words.items()])
    source = {"path": f"{tmp_path}/counts.jsonl", "count_column": "n", "language": "ccc_Deva"}
    [warning] = check_warnings({"output": tmp_path, "corpus": source})
    assert "is in Cyrillic script" in warning


def test_training_that_will_not_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(check_survey, "free_memory", lambda: 10**8)
    [warning] = check_warnings(project(tmp_path))
    assert "trainer.memory" in warning


def test_rules_without_a_fast_path(tmp_path):
    config = project(tmp_path) | {"tokenizer": {"pre_tokenizer": {"type": "UnicodeScripts"}}}
    assert "no fast path" in check_warnings(config)[-1]


def test_an_empty_corpus_is_refused(tmp_path):
    config = project(tmp_path)
    write(tmp_path / "corpus/aaa_Latn.txt", [])
    with pytest.raises(evenlex.UserError, match="aaa_Latn has no words"):
        survey(load_config(config))


def test_lines_of_one_length_say_nothing_about_alignment():
    assert (
        misaligned({"a": array(["xxxxxxxx", "xxxxxxxxx"] * 30), "b": array(["yyyyyyyy"] * 60)})
        == {}
    )


@pytest.mark.slow
def test_one_fault_among_two_thousand_languages(tmp_path):
    names = [f"l{index:04}_{('Latn', 'Cyrl', 'Deva', 'Arab')[index % 4]}" for index in range(2000)]
    config = project(tmp_path, names, corpus=60, parallel=25, vocab_size=8000)
    write(tmp_path / f"corpus/{names[0]}.txt", lines(names[4], 60, "other"))
    found = survey(load_config(config))
    assert list(found.languages) == names
    [warning] = found.warnings
    assert f"of {names[0]} " in warning
    assert f"corpus reads like {names[4]}" in warning


def test_a_language_column_with_a_cap_and_a_misspelt_name(tmp_path):
    texts = {name: lines(name, count, "corpus") for name, count in (("a", 900), ("b", 300))}
    rows = [{"text": line, "lang": name} for name, text in texts.items() for line in text]
    write(tmp_path / "all.jsonl", map(json.dumps, rows))
    source = {"path": tmp_path / "all.jsonl", "language_column": "lang", "max_bytes": 50_000}
    found = survey(load_config({"output": tmp_path, "corpus": source | {"include": list("abc")}}))
    sizes = {name: language.nbytes for name, language in found.languages.items()}
    assert sizes == {"a": 50_000, "b": len("".join(texts["b"]).encode())}
    assert "has c, which include names" in found.warnings[-1]


def test_a_corpus_that_its_quota_makes_tiny(tmp_path):
    config = project(tmp_path, groups={"g": {"languages": ["aaa_Latn"], "max_bytes": 600}})
    assert "of aaa_Latn is tiny" in check_warnings(config)[0]


def test_json_lines_named_as_text(tmp_path):
    write(tmp_path / "a.txt", (json.dumps({"text": line}) for line in lines("a", 400, "corpus")))
    config = {"output": tmp_path, "corpus": tmp_path / "a.txt", "trainer": {"vocab_size": 600}}
    [warning] = check_warnings(config)
    assert "format: jsonl" in warning


def test_a_language_that_the_evaluation_text_calls_otherwise(tmp_path):
    config = project(tmp_path)
    (tmp_path / "test/ccc_Deva.txt").rename(tmp_path / "test/cc.txt")
    [warning] = evenlex.train(config).manifest["warnings"]
    assert "evaluation text lacks ccc_Deva" in warning


def test_the_order_of_a_table_s_rows_changes_no_profile():
    counts = Counter(" ".join(lines("aaa_Latn", 2000, "corpus")).split())
    table = pa.table({"word": array(list(counts)), "count": list(counts.values())})
    profile, turned = Profile(table), Profile(table.take(np.arange(len(table))[::-1]))
    assert vars(profile) == vars(turned)
    commonest, count = counts.most_common(1)[0]
    drawn = profile.sample.split("\0").count(commonest)
    assert drawn == pytest.approx(1200 * count / counts.total(), abs=1)
    assert profile.sample_words == pytest.approx(1200, rel=0.1)
