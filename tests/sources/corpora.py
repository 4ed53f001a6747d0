"""Writing documents in each format, and reading them back through a plan."""

import csv
import io
import json
import lzma
import zipfile
from collections import defaultdict

import pyarrow as pa
import pyarrow.parquet as pq

from internals import Source, plan_shards, read_shard
from places import write_file

DOCUMENTS = [f"{i} größer नदी 村子 🙂{' x' * (i % 7)}\n" for i in range(300)]
NAMES = [
    *("a.parquet", "a.parquet.gz", "a.arrow", "a.arrow.zst", "a.feather"),
    *("a.txt", "a.txt.gz", "a.txt.zst", "a.txt.bz2", "a.jsonl", "a.json.gz", "a.jsonl.zst"),
    *("a.txt.xz", "a.jsonl.lz4", "a.parquet.xz", "a.csv.zip", "a.tsv.gz", "a.feather.gz"),
]


def compressed(data, codec):
    if codec == "xz":
        return lzma.compress(data)
    if codec == "zip":
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("data", data)
            archive.writestr("__MACOSX/._data", b"\0")
        return packed.getvalue()
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, codec) as stream:
        stream.write(data)
    return sink.getvalue().to_pybytes()


def encoded(name, columns, group=50):
    """A file's bytes in the format that its name implies. A list stands for the text column."""
    columns = columns if isinstance(columns, dict) else {"text": columns}
    stem, _, extension = name.lower().rpartition(".")
    if extension in ("gz", "zst", "bz2", "xz", "lz4", "zip"):
        codec = {"gz": "gzip", "zst": "zstd"}.get(extension, extension)
        return compressed(encoded(stem, columns, group), codec)
    if extension == "txt":
        return "".join(columns["text"]).encode()
    if extension in ("csv", "tsv"):
        writer = csv.writer(text := io.StringIO(), "excel" if extension == "csv" else "excel-tab")
        writer.writerow(["n", *columns])
        writer.writerows(zip(range(10**9), *columns.values(), strict=False))
        return text.getvalue().encode()
    if extension in ("json", "jsonl"):
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
    table, sink = pa.table(columns), pa.BufferOutputStream()
    if extension == "parquet":
        pq.write_table(table, sink, row_group_size=group)
    else:
        new = pa.ipc.new_file if extension == "feather" else pa.ipc.new_stream
        with new(sink, table.schema) as writer:
            writer.write_table(table, group)
    return sink.getvalue().to_pybytes()


def save(url, content=DOCUMENTS, group=50):
    data = content if isinstance(content, bytes) else encoded(url, content, group)
    write_file(url, data)
    return url


def plan(path=None, shard_bytes=1 << 20, **settings):
    return plan_shards([Source(path=path, **settings)], shard_bytes)


def read(shards):
    found = defaultdict(list)
    for shard in shards:
        for batch in read_shard(shard):
            assert batch.documents.type == pa.large_string()
            batch.documents.validate(full=True)
            found[batch.language] += batch.documents.to_pylist()
    return dict(found)


def load(path=None, shard_bytes=1 << 20, **settings):
    return read(plan(path, shard_bytes, **settings))


def skipped(shards):
    return sum(batch.skipped for shard in shards for batch in read_shard(shard))
