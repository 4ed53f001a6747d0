"""Every format, as people save it, gives the same documents however it is cut."""

import io
import json
import pickle

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from internals import byte_rows, formats_text, is_utf8, read_shard
from sources.corpora import DOCUMENTS, NAMES, compressed, encoded, load, plan, read, save, skipped

CLEAN = {"und": DOCUMENTS}


@pytest.mark.parametrize("name", [*NAMES, "A.PARQUET", "A.TXT.GZ", "é [1] (copy).JSONL"])
@pytest.mark.parametrize("shard_bytes", [700, 1 << 20])
def test_formats(name, shard_bytes):
    shards = plan(save(name), shard_bytes)
    assert read(pickle.loads(pickle.dumps(shards))) == CLEAN
    assert len({json.dumps(shard.identity) for shard in shards + plan(name)}) == 1
    assert len({json.dumps(shard.part) for shard in shards}) == len(shards)


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.txt", "a.jsonl"])
def test_one_huge_file_or_row_group_is_shared_out(name):
    shares = [read([shard])["und"] for shard in plan(save(name, group=10**6), 1000)]
    assert max(map(len, shares)) <= len(DOCUMENTS) / 4
    assert [document for share in shares for document in share] == DOCUMENTS


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.txt.zst", "a.jsonl"])
def test_batches_stay_small(name):
    save(name, [f"{i:09} " * 1000 + "\n" for i in range(1500)], group=10**6)
    sizes = [batch.documents.nbytes for batch in read_shard(plan(name, 1 << 30)[0])]
    assert sum(sizes) > 15e6 and max(sizes) < 5e6


@settings(max_examples=300)
@given(st.text("\n\r\na村\ufeff\x85\u2028\t", max_size=40), st.integers(1, 12), st.integers(8, 12))
def test_lines_are_those_of_python(text, shard_bytes, block):
    data = text.encode()
    expected = [
        line.removesuffix("\n") + "\n" for line in io.TextIOWrapper(io.BytesIO(data), "utf-8-sig")
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(formats_text, "fetch_size", lambda shard: block)
        assert load(save("a.txt", data), shard_bytes).get("und", []) == expected
        assert load(save("a.txt.gz", compressed(data, "gzip"))).get("und", []) == expected


@settings(max_examples=800)
@given(
    st.lists(
        st.sampled_from(b"a\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xe1\xed\xf0\xf4\xf5"), max_size=5
    ),
    st.integers(0, 70),
    st.integers(0, 70),
)
def test_validation_is_that_of_python(middle, before, after):
    data = b"a" * before + bytes(middle) + b"a" * after
    is_valid = data.decode(errors="ignore").encode() == data
    assert is_utf8(*byte_rows([data])) == is_valid


@given(st.text("aé語😀", max_size=6), st.integers(0, 24))
def test_no_row_may_end_inside_a_character(text, cut):
    rows = [text.encode()[:cut], b"", text.encode()[cut:]]
    is_whole = rows[0].decode(errors="ignore").encode() == rows[0]
    assert is_utf8(*byte_rows(rows)) == is_whole


def test_every_character_is_valid():
    text = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))
    assert is_utf8(*byte_rows([text.encode()]))


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32-be", "gb18030"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(name, encoding, ending):
    text = encoded(name, DOCUMENTS).decode().removesuffix("\n").replace("\n", ending)
    assert load(save(name, text.encode(encoding)), 900, encoding=encoding) == CLEAN


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.jsonl.gz"])
def test_a_very_long_line(name):
    documents = ["a\n", "村" * 2_000_000 + "\n", "b\n"]
    assert load(save(name, documents), 500_000) == {"und": documents}


@pytest.mark.parametrize("codec", ["gz", "zst", "bz2", "xz", "lz4"])
def test_concatenated_archives(codec):
    name = f"a.jsonl.{codec}"
    assert load(save(name, encoded(name, DOCUMENTS[:9]) + encoded(name, DOCUMENTS[9:]))) == CLEAN


@pytest.mark.parametrize("shard_bytes", [1, 1 << 20])
def test_untidy_json_lines(shard_bytes):
    rows = [
        *('{"text": "a", "n": 1}', "", '  {"n": [{}], "text": "b"} ', " \t", '{"text": null}'),
        *('{"n": NaN}', '{"text": ""}', '\ufeff{"text": "\\ud83d\\ude42"}'),
        *('{"text": "c", "n": "\\ud800"}', '{"text": "x", "text": "d"}', '{"text": "\\u0000"}'),
    ]
    shards = plan(save("a.jsonl", "\n".join(rows).encode()), shard_bytes)
    assert read(shards) == {"und": ["a", "b", "", "🙂", "c", "d", "\0"]}
    assert skipped(shards) == 2


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.feather"])
@pytest.mark.parametrize(
    "kind",
    [
        *(pa.string(), pa.large_string(), pa.string_view()),
        *(pa.binary(), pa.large_binary(), pa.binary_view(), pa.dictionary(pa.int8(), pa.string())),
    ],
    ids=str,
)
def test_every_string_type_with_null_and_empty_rows(name, kind):
    text = pa.array(["नदी" * 9, None, "", "a", None]).cast(kind)
    shards = plan(save(name, {"meta": [{"text": 1}] * 5, "text": text}, group=10), 20)
    assert read(shards) == {"und": ["नदी" * 9, "", "a"]}
    assert skipped(shards) == 2


def test_files_without_text():
    save("d/1.parquet", {"text": pa.array([], pa.string())})
    save("d/2.parquet", {"text": pa.nulls(3)})
    pq.write_table(pa.table({}), "d/3.parquet")
    save("d/4.jsonl", b"")
    save("d/5.jsonl", b"\n\n")
    save("d/6.txt", b"")
    save("d/7.txt")
    assert load("d") == CLEAN


def test_format_overrides_the_name():
    assert load(save("part-0", encoded("a.jsonl", DOCUMENTS)), format="jsonl") == CLEAN
    assert load(save("en.gz", encoded("a.txt.gz", DOCUMENTS)), format="text") == CLEAN
    assert load(save("a.parquet.gzip", encoded("a.parquet", DOCUMENTS))) == CLEAN


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.jsonl.zst"])
def test_language_column(name):
    save(name, {"lang": ["no", "zh", None, "xx", "cmn"] * 60, "content": DOCUMENTS})
    rules = {"aliases": {"zh": "cmn"}, "exclude": ["x*"]}
    assert load(name, 900, text_column="content", language_column="lang", **rules) == {
        "no": DOCUMENTS[::5],
        "und": DOCUMENTS[2::5],
        "cmn": [document for i, document in enumerate(DOCUMENTS) if i % 5 in (1, 4)],
    }


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl"])
def test_ready_counts(name):
    save(name, {"word": [" the", None, "é"], "count": [2**40, 5, 0]})
    (batch,) = read_shard(plan(name, count_column="count")[0])
    assert (batch.documents.to_pylist(), batch.counts.tolist()) == ([" the", "é"], [2**40, 0])
