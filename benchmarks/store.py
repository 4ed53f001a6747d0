"""The driver's share of a run on many parquet files in a slow store, and the rate of clean-up.

    PYTHONPATH=tests python benchmarks/store.py [--files 20000] [--workers 64] [--only run]

It starts the tests' MinIO, so `minio` must be on the PATH. The files are hard links to one of 6 MB,
nearly all of which is in a column that is not read. Real text would only add work for the workers.
"""

import argparse
import os
import shutil
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import evenlex
from evenlex import storage
from evenlex.counts.store import Table, commit
from evenlex.runtime.local import LocalEngine
from servers.s3 import S3Server

LANGUAGES = 10


def parquet_file():
    text = [" ".join(f"w{row * word}" for word in range(20)) for row in range(100)]
    file = pa.BufferOutputStream()
    pq.write_table(pa.table({"text": text, "other": [os.urandom(60_000) for _ in text]}), file)
    return file.getvalue().to_pybytes()


def fill(bucket, disk, names, data):
    """MinIO keeps each object in a folder."""
    folder = Path(disk, bucket.removeprefix("s3://"))
    storage.write_bytes(f"{bucket}/original", data)
    for name in names:
        shutil.copytree(folder / "original", folder / name, copy_function=os.link)


def measure_clean_up(folder, store, files):
    store.requests.clear()
    start = time.perf_counter()
    commit(Table(folder, [], {}))
    rate = files / (time.perf_counter() - start)
    print(f"Clean-up: {rate:,.0f} partial files a second, {len(store.requests):,} requests")


def measure_run(config, store, step):
    """Loading is work for the driver, though it uses the engine's threads."""
    shared, run = [], LocalEngine.run

    def timed_run(engine, stage, tasks, *memory):
        if stage == "Counting":
            for bundle in tasks:
                bundle.tasks[:] = [replace(t, shards=t.shards[::step]) for t in bundle.tasks]
        start, before = time.perf_counter(), len(store.requests)
        yield from run(engine, stage, tasks, *memory)
        if stage != "Loading":
            shared.append((time.perf_counter() - start, len(store.requests) - before))

    LocalEngine.run = timed_run
    store.requests.clear()
    start = time.perf_counter()
    stages = evenlex.train(config).manifest["seconds"]
    seconds = time.perf_counter() - start - stages["train"]
    alone = seconds - sum(took for took, _ in shared)
    requests = len(store.requests) - sum(count for _, count in shared)
    print(f"In all, training aside: {seconds:.1f} s, {len(store.requests):,} requests")
    print(f"The driver alone: {alone:.1f} s ({alone / seconds:.1%}), {requests:,} requests")
    print(f"Of that, planning: {stages['plan']:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--workers", type=int, default=64)
    parser.add_argument("--delay", type=float, default=0.05, help="seconds for each request")
    parser.add_argument("--step", type=int, default=1, help="workers read one file in so many")
    parser.add_argument("--only", choices=["run", "clean-up"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as disk, closing(S3Server(disk)) as store:
        os.environ.update(store.environment, AWS_EC2_METADATA_DISABLED="true")
        bucket, numbers = store.new_bucket(), range(arguments.files)
        store.delay = arguments.delay
        if arguments.only != "clean-up":
            names = [f"corpus/l{number % LANGUAGES}/{number}.parquet" for number in numbers]
            fill(bucket, disk, names, parquet_file())
            config = {"output": f"{bucket}/run", "corpus": f"{bucket}/corpus/{{language}}/*"}
            config |= {"engine": "local", "workers": arguments.workers}
            measure_run(config | {"trainer": {"vocab_size": 500}}, store, arguments.step)
        if arguments.only != "run":
            fill(bucket, disk, [f"table/{number}.partial" for number in numbers], b"")
            measure_clean_up(f"{bucket}/table", store, arguments.files)
