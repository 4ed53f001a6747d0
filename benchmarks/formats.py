"""Time reading and counting each source format, beside pyarrow's read alone plus the counting.

    formats.py CORPUS [--work FOLDER] [--bucket s3://NAME] [--only FORMAT...]

CORPUS holds `<language>.txt` or `<language>/*.parquet`, and must fit in memory. Its lines are
written once in each format. Both sides use one core, and the best of five runs counts. With
--bucket the files are read from S3, at AWS_ENDPOINT_URL if that is set.
"""

import argparse
import json
import os
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.fs
import pyarrow.json
import pyarrow.parquet as pq

from evenlex import storage
from evenlex.config.source import Source
from evenlex.config.tokenizer import TokenizerConfig
from evenlex.sources.plan import plan_shards
from evenlex.sources.read import read_shard
from evenlex.text.counter import WordCounter
from evenlex.text.rules import TextRules
from measure import text_files

FORMATS = ["parquet", "arrow", "txt", "txt.gz", "txt.zst", "jsonl", "jsonl.gz", "jsonl.zst"]


def batches(paths):
    shards = plan_shards([Source(path=path) for path in paths])
    return (batch.documents for shard in shards for batch in read_shard(shard))


def count(documents):
    counter = WordCounter(TextRules.from_config(TokenizerConfig(), ()))
    for batch in documents:
        counter.add(batch)


def write(file, documents):
    table = pa.table({"text": pa.chunked_array(documents)})
    if file.suffix == ".parquet":
        return pq.write_table(table, file, row_group_size=max(1, len(table) // 32))
    with pa.output_stream(file) as out:  # compresses as the name says
        if file.suffix == ".arrow":
            with pa.ipc.new_stream(out, table.schema) as stream:
                return stream.write_table(table)
        for batch in documents:
            lines = batch.to_pylist()
            if ".jsonl" in file.name:
                lines = [json.dumps({"text": line}, ensure_ascii=False) + "\n" for line in lines]
            out.write("".join(lines).encode())
    return None


def pyarrow_read(disk, path):
    if path.endswith(".parquet"):
        pq.ParquetFile(disk.open_input_file(path)).read(use_threads=False)
    elif path.endswith(".arrow"):
        pa.ipc.open_stream(disk.open_input_stream(path, buffer_size=8 << 20)).read_all()
    else:
        stream = disk.open_input_stream(path, buffer_size=8 << 20)
        if ".jsonl" in path:
            pa.json.read_json(stream, pa.json.ReadOptions(use_threads=False, block_size=4 << 20))
        while stream.read_buffer(1 << 20).size:
            pass


def best(function):
    def once():
        start = time.perf_counter()
        function()
        return time.perf_counter() - start

    return min(once() for _ in range(5))


def compare(file, bucket, counting):
    url, disk = str(file.absolute()), pa.fs.LocalFileSystem()
    if bucket:
        url = storage.join(bucket, file.name)
        storage.write_bytes(url, file.read_bytes())
        disk = pa.fs.S3FileSystem(endpoint_override=os.environ.get("AWS_ENDPOINT_URL"))
    ours = best(lambda: count(batches([url])))
    floor = best(lambda: pyarrow_read(disk, url.removeprefix("s3://"))) + counting
    name = file.name.partition(".")[2] + (", S3" if bucket else "")
    print(f"| {name} | {ours:.2f} s | {floor:.2f} s | {ours / floor:.2f}x |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks/formats"))
    parser.add_argument("--bucket")
    parser.add_argument("--only", nargs="+", choices=FORMATS, default=FORMATS)
    job = parser.parse_args()
    job.work.mkdir(parents=True, exist_ok=True)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # pyarrow reads ahead on a thread
    documents = list(batches(text_files(job.corpus, job.work / "text")))
    counting = best(lambda: count(documents))
    print("| Format | Read and count | pyarrow's read, plus counting | Ratio |\n|---|---|---|---|")
    for name in job.only:
        file = job.work / f"corpus.{name}"
        if not file.exists():
            write(file, documents)
        compare(file, job.bucket, counting)


if __name__ == "__main__":
    main()
