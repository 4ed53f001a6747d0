"""Bad input is refused with the file, the place and the fix."""

import os

import pyarrow as pa
import pytest

import evenlex
from evenlex import UserError
from internals import formats_checks, formats_streams, formats_text, sources_read
from sources.corpora import DOCUMENTS, NAMES, encoded, load, plan, read, save, skipped


def with_bad_row(name, row):
    if name.endswith((".txt", ".jsonl")):
        rows = encoded(name, DOCUMENTS).splitlines(keepends=True)
        rows[row] = rows[row].replace("ö".encode(), b"\xf6")
        return save(name, b"".join(rows))
    rows = [b"\xf6" if i == row else text.encode() for i, text in enumerate(DOCUMENTS)]
    return save(name, {"text": pa.array(rows).view(pa.string())})


@pytest.mark.parametrize("shard_bytes", [700, 1 << 20])
@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.parquet", "a.arrow"])
def test_invalid_utf8(name, shard_bytes):
    with_bad_row(name, 211)
    with pytest.raises(UserError, match=rf"{name}, (line|row) 212: .*UTF-8.*skip_invalid"):
        load(name, shard_bytes)
    shards = plan(name, shard_bytes, skip_invalid=True)
    assert read(shards) == {"und": DOCUMENTS[:211] + DOCUMENTS[212:]}
    assert skipped(shards) == 1


def test_a_character_split_between_rows():
    save("a.parquet", {"text": [b"a\xc3", b"\xb6"]})
    with pytest.raises(UserError, match="row 1"):
        load("a.parquet")


def test_invalid_in_another_encoding():
    save("a.txt", b"caf\xe9\n\x81\nok\n")
    with pytest.raises(UserError, match="line 2: the text is not valid CP1252"):
        load("a.txt", encoding="cp1252")
    assert load("a.txt", encoding="cp1252", skip_invalid=True) == {"und": ["café\n", "ok\n"]}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_is_not_mistaken_for_utf8(encoding):
    save("a.txt", "plain English text\n".encode(encoding))
    with pytest.raises(UserError, match=rf"encoding: {encoding}\.$"):
        load("a.txt", skip_invalid=True)


@pytest.mark.parametrize("shard_bytes", [1, 1 << 20])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "cut of', "invalid JSON"),
        ('{"text": 12}', "text holds 12"),
        ('{"text": {"a": "b"}}', "its fields are text.a"),
        ('{"text": "\\ud800"}', "surrogate"),
        ('{"text": "\\udc00"}', "surrogate"),
        ('{"text": "x"} {"text": "y"}', "invalid JSON"),
        ('[{"text": "x"}]', "JSON object"),
        ("null", "JSON object"),
    ],
)
def test_bad_json(line, message, shard_bytes):
    save("a.jsonl", f'{{"text": "a"}}\n\n{line}\n{{"text": "b"}}\n'.encode())
    with pytest.raises(UserError, match=f"a.jsonl, line 3: .*{message}"):
        load("a.jsonl", shard_bytes)
    shards = plan("a.jsonl", shard_bytes, skip_invalid=True)
    assert (read(shards), skipped(shards)) == ({"und": ["a", "b"]}, 1)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("a.txt", "a.jsonl")])
@pytest.mark.parametrize("kept", [0, 0.5, 0.97])
def test_truncated_files_are_refused_even_when_skipping(name, kept):
    data = encoded(name, DOCUMENTS)
    save(name, data[: int(len(data) * kept)])
    with pytest.raises(UserError, match=f"{name}: .*truncated"):
        load(name, 900, skip_invalid=True)


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.txt.gz", "a.jsonl.zst"])
def test_a_file_that_is_not_what_its_name_says(name):
    with pytest.raises(UserError, match=f"{name}: it is not (parquet|Arrow|gzip|zstd)"):
        load(save(name, b"<html>Please sign in</html>"))


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.jsonl"])
def test_missing_columns(name):
    save(name, {"texts": ["a"], "id": [1]})
    with pytest.raises(UserError, match=r"only texts, id\. Did you mean texts\? Set text_column"):
        load(name)
    with pytest.raises(UserError, match=r"no column lang, .*Set language_column"):
        load(name, text_column="texts", language_column="lang")
    with pytest.raises(UserError, match="id holds"):
        load(name, text_column="id")


@pytest.mark.parametrize("count", [-1, None, 1.5, "many"])
def test_bad_counts(count):
    with pytest.raises(UserError, match="column n must hold whole numbers"):
        load(save("a.parquet", {"word": ["a"], "n": [count]}), count_column="n")


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz", "a.parquet"])
@pytest.mark.parametrize("shard_bytes", [1000, 1 << 20])
def test_the_limit_on_a_document(name, shard_bytes, monkeypatch):
    for module in (formats_checks, formats_text):
        monkeypatch.setattr(module, "MAX_DOCUMENT_BYTES", 50_000)
    fitting = ["a\n", "x" * 49_999 + "\n"]
    assert load(save(name, fitting), shard_bytes) == {"und": fitting}
    for length in (50_000, 3_000_000):
        with pytest.raises(UserError, match=r"(line|row) 2: a document is longer than"):
            load(save(name, ["a\n", "x" * length + "\n"]), shard_bytes)


@pytest.mark.parametrize("name", ["a.txt", "a.parquet", "a.jsonl.gz"])
def test_a_file_that_changes_after_the_plan(name):
    shards = plan(save(name))
    os.utime(save(name, DOCUMENTS[::-1]), ns=(1, 1))
    with pytest.raises(UserError, match="has changed since"):
        read(shards)
    save(name, b"\xff")
    with pytest.raises(UserError, match="has changed since"):
        read(shards)
    os.remove(name)
    with pytest.raises(UserError, match="is gone"):
        read(shards)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "either path or dataset"),
        ({"path": "a", "split": "train"}, "belongs to a dataset"),
        ({"path": ["a", "b"]}, "several sources"),
        ({"path": "{language}.txt", "language": "en"}, "only one of"),
        ({"path": "a", "include": ["en"]}, "include and exclude need"),
        ({"path": "a", "encoding": "base64"}, "unknown encoding"),
        ({"path": "s3://key:hunter2@bucket/a.txt"}, "credentials in the environment"),
        ({"path": "https://host/a.txt?token=hunter2"}, "credentials in the environment"),
    ],
)
def test_settings(settings, message):
    with pytest.raises(UserError, match=message) as refusal:
        evenlex.count({"output": "run", "corpus": [settings]})
    assert "hunter2" not in str(refusal.value)


def test_a_pipe():
    os.mkfifo("a.txt")
    with pytest.raises(UserError, match="is a pipe"):
        load("a.txt")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (encoded("a.txt.gz", DOCUMENTS), "gzip"),
        (encoded("a.txt.zst", DOCUMENTS), "zstd"),
        (encoded("a.parquet", DOCUMENTS), "parquet"),
        ("".join(DOCUMENTS).encode("utf-32"), "UTF-32"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0a\nsize 9\n", "a Git LFS"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("name", ["a.txt", "a.jsonl"])
def test_other_things_named_as_lines_are_not_skipped_through(name, content, cause):
    with pytest.raises(UserError, match=f"{name}: it is {cause}"):
        load(save(name, content), skip_invalid=True)


@pytest.mark.parametrize("name", ["n\udce5", "a\x1b[2J"])
def test_an_unprintable_language_in_a_file_name(name):
    save(f"d/{name}.txt"), save("d/fine.txt")
    with pytest.raises(UserError, match="cannot name a language") as refusal:
        plan("d/{language}.txt")
    assert str(refusal.value).isprintable()
    assert list(load("d/{language}.txt", include="fine")) == ["fine"]


def test_a_language_column_that_holds_documents():
    save("a.parquet", {"text": DOCUMENTS, "lang": ["a\nb"] * 300})
    with pytest.raises(UserError, match="language_column picks out"):
        load("a.parquet", language_column="lang")


def test_reading_ahead_keeps_the_order_and_the_refusal(monkeypatch, tmp_path):
    for module in (sources_read, formats_streams):
        monkeypatch.setattr(module, "REQUEST_BYTES", 1000)
    url = f"memory://{tmp_path.name}/a.txt"
    assert load(save(url)) == {"und": DOCUMENTS}
    with pytest.raises(UserError, match="line 212"):
        load(with_bad_row(url, 211))


def test_json_that_is_nested_beyond_the_stack():
    with pytest.raises(UserError, match=r"a\.jsonl, line 2: .*nested too deeply"):
        load(save("a.jsonl", b'{"text": "a"}\n' + b"[" * 10**6 + b"\n"))
