"""Measure the share of each stage of a run that further cores cannot shorten, and predict its time.

    scaling.py CONFIG [OVERRIDE...]

A stage's serial seconds follow by Amdahl's law from its times on one core and on two. The share
of counting that holds the GIL is sampled by py-spy, which must be on the PATH.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import evenlex
from bench import EVENLEX
from measure import measure

CORES, RUNS = 64, 3


def stage_seconds(arguments, cores, output):
    """By stage, the least of some runs' seconds. `other` is start-up and writing the outputs."""
    runs = []
    for _ in range(RUNS):
        shutil.rmtree(output, ignore_errors=True)
        pinned = ["taskset", "--cpu-list", f"0-{cores - 1}", *EVENLEX]
        whole = measure([*pinned, "train", *arguments, f"output={output}"]).seconds
        stages = evenlex.open_run(output).manifest["seconds"]
        runs.append(stages | {"other": whole - sum(stages.values())})
    return {stage: min(run[stage] for run in runs) for stage in runs[0]}


def gil_share(arguments, output):
    """Of py-spy's samples of one counting worker, the share in which it holds the GIL."""
    samples, record = [], output.with_name("samples")
    for which in ("--gil", "--idle"):
        shutil.rmtree(output, ignore_errors=True)
        spy = ["py-spy", "record", which, "--format", "raw", "--output", record, "--"]
        measure([*spy, *EVENLEX, "count", *arguments, f"output={output}", "workers=1"])
        stacks = (line.rpartition(" ") for line in record.read_text().splitlines())
        own = (n for stack, _, n in stacks if "counts/tasks.py" in stack and "jit.py" not in stack)
        samples.append(sum(map(int, own)))
    return samples[0] / samples[1]


def main(arguments):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "run")
        one, two = (stage_seconds(arguments, cores, output) for cores in (1, 2))
        gil = gil_share(arguments, output)
    for stage, alone in one.items():
        serial = min(max(2 * two[stage] - alone, 0), alone)
        figures = {"one": alone, "two": two[stage], "serial": serial}
        figures[f"on {CORES}"] = serial + (alone - serial) / CORES
        print(stage, json.dumps({key: round(value, 2) for key, value in figures.items()}))
    print(f"Counting holds the GIL for {gil:.1%} of its time.")


if __name__ == "__main__":
    main(sys.argv[1:])
