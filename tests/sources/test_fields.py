"""JSON in any layout, and text and languages in nested fields and lists."""

import json

import pyarrow as pa
import pytest
from datasets import Dataset

from evenlex import UserError
from internals import formats_jsonl
from sources.corpora import DOCUMENTS, compressed, load, plan, read, save, skipped

RECORDS = [{"n": float("nan"), "text": text} for text in DOCUMENTS]
LAYOUTS = {
    "one line": json.dumps(RECORDS),
    "indented": json.dumps(RECORDS, indent=2, ensure_ascii=False),
    "from Windows": "\ufeff\r\n" + json.dumps(RECORDS, indent="\t").replace("\n", "\r\n"),
    "concatenated": json.dumps(RECORDS[:9]) + json.dumps(RECORDS[9:]),
    "an array of arrays": json.dumps([RECORDS[:9], [], RECORDS[9:]]),
    "a comma after each line": "".join(f"{json.dumps(record)},\n" for record in RECORDS),
    "strings": json.dumps(DOCUMENTS),
    "as jq prints": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("buffer", [1, 1 << 17])
def test_layouts(layout, buffer, monkeypatch):
    monkeypatch.setattr(formats_jsonl, "PROBE_BYTES", buffer)
    text = LAYOUTS[layout]
    assert load(save("a.json", text.encode()), 700) == {"und": DOCUMENTS}
    assert load(save("a.json.xz", compressed(text.encode(), "xz"))) == {"und": DOCUMENTS}
    assert load(save("a.json", text.encode("utf-16")), encoding="utf-16") == {"und": DOCUMENTS}


@pytest.mark.parametrize("indent", [None, 1])
def test_an_array_inside_an_object(indent):
    save("a.json", json.dumps({"version": 1, "data": RECORDS}, indent=indent).encode())
    assert load("a.json", 700, text_column="data.text") == {"und": DOCUMENTS}
    with pytest.raises(UserError, match=r"no column text, only version, data\.n, data\.text"):
        load("a.json")


@pytest.mark.parametrize("end", ["", ",", ', {"text": "b', ', {"text" "b"}]', "]]", "] x"])
def test_a_broken_array_is_refused_even_when_skipping(end):
    with pytest.raises(UserError, match=r"a\.json, line 2: invalid or truncated JSON"):
        load(save("a.json", f'[\n{{"text": "a"}}{end}'.encode()), skip_invalid=True)


@pytest.mark.parametrize(
    ("item", "message"),
    [(b"12", "JSON object"), (b'{"text": "\xff"}', "UTF-8"), (b'{"text": "\\ud800"}', "surrogate")],
)
def test_a_bad_item(item, message):
    save("a.json", b'[{"text": "a"}, ' + item + b', {"text": "b"}]')
    with pytest.raises(UserError, match=f"a.json, record 2: .*{message}"):
        load("a.json")
    shards = plan("a.json", skip_invalid=True)
    assert (read(shards), skipped(shards)) == ({"und": ["a", "b"]}, 1)


CHATS = {
    "meta": [{"lang": "en", "title": "A"}, {"lang": "fr", "title": "B"}, None],
    "messages": [
        [{"content": "a", "lang": "x"}, {"content": "b", "lang": "y"}],
        [],
        [{"content": None, "lang": "x"}, {"content": "c", "lang": "y"}],
    ],
    "pair": [
        {"language": ["x", "y"], "text": ["d", "e"]},
        {"language": ["y"], "text": ["f"]},
        {"language": [], "text": []},
    ],
    "grid": [[["g"], ["h", "i"]], [["j"]], None],
    "tags": [["en"], ["fr"], []],
    "meta.title.x": ["k", "l", "m"],
    "packed": ['{"lang": "en"}', '{"lang": "fr"}', "{}"],
}


@pytest.fixture(params=["a.parquet", "a.arrow", "a.feather", "a.jsonl", "array", "Dataset"])
def chats(request):
    if request.param == "Dataset":
        return {"dataset": Dataset.from_dict(CHATS)}
    if request.param == "array":
        return {"path": save("a.json", json.dumps(pa.table(CHATS).to_pylist()).encode())}
    return {"path": save(request.param, CHATS, group=2)}


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("meta.title", "meta.lang", {"en": ["A"], "fr": ["B"], "und": []}),
        ("messages.content", "meta.lang", {"en": ["a", "b"], "fr": [], "und": ["c"]}),
        ("messages.content", "messages.lang", {"x": ["a"], "y": ["b", "c"], "und": []}),
        ("messages.1.content", None, {"und": ["b", "c"]}),
        ("pair.text", "pair.language", {"x": ["d"], "y": ["e", "f"], "und": []}),
        ("grid", "tags", {"en": ["g", "h", "i"], "fr": ["j"], "und": []}),
        ("meta.title.x", "pair.language.0", {"x": ["k"], "y": ["l"], "und": ["m"]}),
        ("meta.title.x", "packed.lang", {"en": ["k"], "fr": ["l"], "und": ["m"]}),
    ],
)
def test_nested_fields_and_lists(chats, text, language, expected):
    for shard_bytes in (4, 1 << 20):
        found = load(shard_bytes=shard_bytes, text_column=text, language_column=language, **chats)
        assert found == expected


@pytest.mark.parametrize(
    ("text", "language", "message"),
    [
        ("messages.contnt", None, r"Did you mean messages\.content\? Set text_column"),
        ("meta.title", "meta.language", r"Did you mean meta\.lang\? Set language_column"),
        ("messages", None, r"messages\.content"),
        ("meta.title", "pair.language", r" 1: pair\.language has 2 values for 1 text"),
    ],
)
def test_mistaken_names(chats, text, language, message):
    with pytest.raises(UserError, match=message):
        load(text_column=text, language_column=language, **chats)


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
def test_maps_and_other_kinds_of_list(name):
    columns = {
        "map": pa.array([[("en", "a"), ("value", "b")]], pa.map_(pa.string(), pa.string())),
        "fixed": pa.array([["c", "d"]], pa.list_(pa.string(), 2)),
        "large": pa.array([[b"e"]], pa.large_list(pa.binary())),
        "json": pa.array(['{"a": ["f"]}'], pa.json_()),
    }
    save(name, columns)
    found = [load(name, text_column=c) for c in ("map.en", "map.value", "fixed", "large", "json.a")]
    assert [one["und"] for one in found] == [["a"], ["b"], ["c", "d"], ["e"], ["f"]]


def test_invalid_text_in_a_list():
    values = pa.array([b"a", b"\xff", b"c"]).view(pa.string())
    save("a.parquet", {"text": pa.ListArray.from_arrays([0, 1, 2, 3], values)})
    with pytest.raises(UserError, match=r"row 2: .*UTF-8"):
        load("a.parquet")
    assert load("a.parquet", skip_invalid=True) == {"und": ["a", "c"]}
