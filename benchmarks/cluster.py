"""Rates of each stage per core, and counting on a running Ray cluster against threads.

    POLARS_MAX_THREADS=1 python benchmarks/cluster.py CORPUS [--workers N] [--only stages|engines]

CORPUS holds `<language>.txt` files or `<language>/` folders.
"""

import argparse
import os
import tempfile
import time
from collections import Counter
from pathlib import Path

from evenlex import progress
from evenlex.config.load import load_config
from evenlex.counts import budget, tasks
from evenlex.job import Job
from evenlex.runtime import machine
from evenlex.runtime.local import LocalEngine


def job_of(folder, output, **settings):
    pattern = "{language}.txt" if any(folder.glob("*.txt")) else "{language}/*"
    config = load_config({"output": output, "corpus": f"{folder}/{pattern}", **settings})
    return Job(config)


def counting_rate(folder, **settings):
    with tempfile.TemporaryDirectory() as output:
        corpus = job_of(folder, output, **settings).corpus
        start = time.perf_counter()
        corpus.count()
        seconds = time.perf_counter() - start
    return sum(figures["bytes"] for figures in corpus.figures().values()) / seconds


def compare_engines(folder, workers):
    """Each engine counts twice. Its first count also pays for starting workers and loading code."""
    os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    rates = {"local": [counting_rate(folder, engine="local", workers=workers) for _ in range(2)]}
    ray.init(address="local", num_cpus=workers, include_dashboard=False, logging_level="ERROR")
    rates["ray"] = [counting_rate(folder, engine="ray") for _ in range(2)]
    for turn, threads, on_ray in zip(("first", "second"), *rates.values(), strict=True):
        print(
            f"{turn} count on {workers} cores: threads {threads / 1e6:.0f} MB/s, "
            f"Ray {on_ray / 1e6:.0f} MB/s ({on_ray / threads:.0%})"
        )


def stage_rates(folder):
    """One worker, with tasks and a budget so small that every stage has work to do."""
    seconds, nbytes, run = Counter(), Counter(), LocalEngine.run

    def timed_run(engine, stage, work, *memory):
        start = time.perf_counter()
        yield from run(engine, stage, work, *memory)
        seconds[stage] += time.perf_counter() - start
        nbytes[stage] += sum(task.nbytes for task in work)

    LocalEngine.run, largest = timed_run, tasks.LARGEST_TASK
    tasks.LARGEST_TASK = 32 * 10**6
    settings = {"engine": "local", "workers": 1}
    with tempfile.TemporaryDirectory() as output:
        job_of(folder, output, **settings).corpus.count()
        trainer = {"vocab_size": 1000, "memory": machine.INTERPRETER_BYTES + budget.LEAST_ROOM}
        job = job_of(folder, output, trainer=trainer, **settings)
        job.corpus.load(job.algorithm.footprint)
    LocalEngine.run, tasks.LARGEST_TASK = run, largest
    for stage in seconds:
        rate = nbytes[stage] / seconds[stage] / 1e6
        print(f"{stage:<10}{nbytes[stage] / 1e6:>8.0f} MB read{rate:>8.0f} MB/s per core")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--workers", type=int, default=machine.cores())
    parser.add_argument("--only", choices=["stages", "engines"])
    arguments = parser.parse_args()
    with progress.using("silent"):
        if arguments.only != "engines":
            stage_rates(arguments.corpus)
        if arguments.only != "stages":
            compare_engines(arguments.corpus, arguments.workers)
