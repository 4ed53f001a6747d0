"""What `tokenize` reads, how it cuts that into shards, and what it does to its folder."""

import gzip
import json
import random

import pytest

import evenlex
from cluster.corpora import finish, saved, sentences, start, write_corpus
from evenlex import UserError
from internals import shards_tasks, sources_sampling
from shards.reading import config, contents, documents, expected, saved_model, shards, write_rows
from trained import trained

FILES = (("ell", 1), ("eng", 8), ("rus", 2))


@pytest.fixture
def tokenize(tmp_path):
    """Tokenizes a corpus of text files, unless it is given another."""
    write_corpus(tmp_path / "corpus", FILES)
    model = saved_model(tmp_path / "model")

    def call(to="shards", settings=(), **options):
        options = {"model": model, "shard_size": "20kB"} | options
        return evenlex.tokenize(config(tmp_path, **dict(settings)), tmp_path / to, **options)

    return call


def lines(language):
    files = range(dict(FILES)[language])
    return [f"{line}\n" for index in files for line in sentences(language, 100, index)]


@pytest.mark.parametrize("format", ["megatron", "datatrove", "parquet"])
def test_all_rows_in_order_and_the_same_bytes(tmp_path, tokenize, format, monkeypatch):
    source = {"path": config(tmp_path)["corpus"], "weight": 0.1, "max_bytes": 1000}
    manifest = tokenize(settings={"corpus": source}, format=format)
    for language, _ in FILES:
        ids = expected(trained("o200k"), lines(language))
        assert documents(tmp_path / "shards" / language) == ids
        assert manifest["languages"][language] == {
            "documents": len(ids),
            "tokens": sum(map(len, ids)),
            "bytes": len("".join(lines(language)).encode()),
            "skipped_rows": 0,
        }
    assert len(shards(tmp_path / "shards/eng")) == 3 and not manifest["sampled"]
    assert json.loads((tmp_path / "shards/manifest.json").read_bytes()) == manifest
    monkeypatch.setattr(shards_tasks, "BLOCK_BYTES", 1)
    tokenize("again", {"workers": 7}, format=format)
    assert contents(tmp_path / "again") == contents(tmp_path / "shards")


def test_a_stream_of_mixed_languages_is_cut_by_its_text(tmp_path, tokenize):
    chance, folders = random.Random(0), {"en": "en", "../x": "%2E%2E%2Fx", "中文": "中文"}
    rows = [{"text": text, "lang": chance.choice([*folders])} for text in lines("eng")]
    write_rows(plain := tmp_path / "rows", [*rows, {"text": None, "lang": "en"}])
    (tmp_path / "rows.jsonl.gz").write_bytes(gzip.compress(plain.read_bytes()))
    source = {"path": f"{tmp_path}/rows.jsonl.gz", "language_column": "lang"}
    manifest = tokenize(settings={"corpus": source}, shard_size=5000)
    for language, folder in folders.items():
        texts = [row["text"] for row in rows if row["lang"] == language]
        assert documents(tmp_path / "shards" / folder) == expected(trained("o200k"), texts)
    parts = {}
    for shard in manifest["shards"]:
        parts.setdefault(min(shard["files"]).partition("/")[2], []).append(shard["bytes"])
    assert all(abs(sum(sizes) - 5000) < 100 for sizes in list(parts.values())[:-1])
    assert manifest["skipped_rows"] == 1 and not (tmp_path / "x").exists()
    with pytest.raises(UserError, match=r"No row of .* has fr"):
        tokenize("other", {"corpus": source | {"include": ["en", "fr"]}})


@pytest.mark.parametrize("in_windows", [False, True])
def test_a_sample_is_that_of_training_in_the_source_s_order(
    tmp_path, tokenize, monkeypatch, in_windows
):
    """Most of the files' bytes are not text, so the sample takes several rounds."""
    monkeypatch.setattr(sources_sampling, "SMALL_LANGUAGE", 0 if in_windows else 10**9)
    texts = [f"{n} {text}" for n, text in enumerate(lines("eng"))]
    rows = [{"text": text, "other": "x" * 400 * (n > 20)} for n, text in enumerate(texts)]
    for index in range(20):
        write_rows(tmp_path / f"rows/{index:02}.jsonl", rows[index * 40 : index * 40 + 40])
    monkeypatch.setattr(sources_sampling, "FILES_PROBED", 100)
    settings = {"corpus": {"path": f"{tmp_path}/rows/*", "language": "eng", "max_bytes": 9000}}
    manifest = tokenize(settings=settings, sample=True)
    kept = trained("o200k").decode_batch(documents(tmp_path / "shards/eng"))
    assert kept == [text for text in texts if text in kept]
    counted = evenlex.count(config(tmp_path, **settings))["languages"]["eng"]
    assert (manifest["bytes"], manifest["documents"]) == (counted["bytes"], counted["rows"])
    assert manifest["sampled"] and manifest["bytes"] == pytest.approx(9000, rel=0.1)


def test_a_group_s_quota_applies_only_to_a_sample(tokenize):
    groups = {"big": {"languages": ["eng", "rus"], "max_bytes": 20_000}}
    settings = {"trainer": {"type": "parity_bpe", "groups": groups}}
    whole, some = tokenize("a", settings), tokenize("b", settings, sample=True)
    assert whole["documents"] == 1100
    assert some["bytes"] - whole["languages"]["ell"]["bytes"] == pytest.approx(20_000, rel=0.1)


def stopped(tokenize, monkeypatch, **options):
    """Run until the last and smallest task fails."""
    run = shards_tasks.TokenizeTask.run
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            shards_tasks.TokenizeTask, "run", lambda *a: run(*a) if a[0].number else 1 / 0
        )
        tokenize(settings={"workers": 1}, **options)


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_stopped_job_resumes(tmp_path, tokenize, monkeypatch, overwrite):
    tokenize("whole")
    stopped(tokenize, monkeypatch)
    lost, kept, *_ = sorted(tmp_path.glob("shards/*/*.bin"))
    lost.write_bytes(b"")
    (lost.parent / ".0123456789abcdef.tmp").touch()
    before = kept.stat().st_mtime_ns, kept.stat().st_ino
    assert not (tmp_path / "shards/manifest.json").exists()
    tokenize(overwrite=overwrite)
    assert contents(tmp_path / "shards") == contents(tmp_path / "whole")
    tokenize()
    assert (kept.stat().st_mtime_ns, kept.stat().st_ino) == before
    kept.unlink()
    with pytest.raises(UserError, match=f"has lost or changed .*{kept.name}"):
        tokenize()


@pytest.mark.parametrize("is_finished", [False, True])
def test_other_shards_go_only_with_overwrite(tmp_path, tokenize, monkeypatch, is_finished):
    first = {"format": "datatrove", "shard_size": 9000}
    tokenize(**first) if is_finished else stopped(tokenize, monkeypatch, **first)
    (tmp_path / "shards/eng/notes.txt").write_bytes(b"mine")
    before = contents(tmp_path / "shards")
    with pytest.raises(UserError, match=r"holds shards of .*--overwrite"):
        tokenize()
    with pytest.raises(UserError, match="no token"):
        tokenize(eos="?!?", overwrite=True)
    assert contents(tmp_path / "shards") == before
    tokenize(overwrite=True), tokenize("fresh")
    assert contents(tmp_path / "shards") == contents(tmp_path / "fresh") | {
        "/eng/notes.txt": b"mine"
    }


def test_mending_a_file_keeps_the_work_on_the_others(tmp_path, tokenize):
    (tmp_path / "corpus/ell/0.txt").write_bytes(b"\xff")
    with pytest.raises(UserError, match="UTF-8"):
        tokenize(settings={"workers": 1})
    before = {file: file.stat().st_mtime_ns for file in tmp_path.glob("shards/eng/*")}
    (tmp_path / "corpus/ell/0.txt").write_text("mended")
    tokenize(overwrite=True), tokenize("fresh")
    assert contents(tmp_path / "shards") == contents(tmp_path / "fresh")
    assert before and before == {file: file.stat().st_mtime_ns for file in before}


def test_a_job_that_is_taken_over_writes_no_more(tmp_path, tokenize, monkeypatch):
    run = shards_tasks.TokenizeTask.run

    def after_another_job(*arguments):
        monkeypatch.undo()
        tokenize(eos=False, overwrite=True)
        return run(*arguments)

    tokenize("fresh", eos=False)
    monkeypatch.setattr(shards_tasks.TokenizeTask, "run", after_another_job)
    with pytest.raises(UserError, match="taken over"):
        tokenize(settings={"workers": 1})
    assert contents(tmp_path / "shards") == contents(tmp_path / "fresh")


def test_changed_text_or_another_tokenizer_is_another_job(tmp_path, tokenize):
    tokenize()
    saved_model(tmp_path / "model", trained("gpt2"))
    with pytest.raises(UserError, match="holds shards of other"):
        tokenize()
    tokenize(overwrite=True)
    (tmp_path / "corpus/ell/0.txt").write_text("new")
    with pytest.raises(UserError, match="holds shards of other"):
        tokenize()


@pytest.mark.parametrize("name", ["eng/00000_tokens.bin", "eng/0.parquet", "manifest.json"])
def test_files_of_other_programs_are_never_replaced(tmp_path, tokenize, name):
    write_rows(tmp_path / "shards" / name, ["theirs"])
    before = contents(tmp_path / "shards")
    with pytest.raises(UserError, match="Choose another folder"):
        tokenize(overwrite=True)
    assert contents(tmp_path / "shards") == before


def test_mistakes(tmp_path, tokenize):
    with pytest.raises(UserError, match="count_column"):
        tokenize(settings={"corpus": {"path": "words.parquet", "count_column": "n"}})
    with pytest.raises(UserError, match="shard_size"):
        tokenize(shard_size="large")
    with pytest.raises(UserError, match="format"):
        tokenize(format="npy")
    assert not (tmp_path / "shards").exists()
    write_rows(tmp_path / "null.jsonl", [{"text": None}])
    with pytest.raises(UserError, match="no documents"):
        tokenize(settings={"corpus": f"{tmp_path}/null.jsonl"})
    assert tokenize()["documents"] == 1100


def test_the_command(tmp_path, tokenize):
    tokenize("called", format="parquet", bos="[UNK]", eos=False)
    options = ["--model", tmp_path / "model", "--format", "parquet", "--shard_size", "20kB"]
    options += ["--to", tmp_path / "shards", "--bos_token", "[UNK]", "--no_eos"]
    out, err = finish(start("tokenize", saved(config(tmp_path), tmp_path), "workers=1", *options))
    assert "1,100 documents and 3 languages" in out and "B/s" in err
    assert contents(tmp_path / "shards") == contents(tmp_path / "called")
