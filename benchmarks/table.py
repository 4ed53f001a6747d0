"""Time every feature through each interface, beside a peer or a floor, and print one table.

    table.py measure NAME CORPUS --dev FOLDER --peers PYTHON [--bucket s3://NAME] [--only REGEX]
    table.py show NAME...
    table.py list NAME:REGEX...

CORPUS holds `<language>.txt` or `<language>/*.parquet`, and FOLDER `<language>.txt` for each of its
languages. PYTHON has the peers installed (`make peers`).
`show` has columns for each NAME; `list` has a line for each row that a REGEX matches.
"""

import argparse
import json
import re
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median_low

from bench import Bench
from measure import Cost
from rows import ROWS


def record(job):
    """Each round times every chosen row, so that a machine's drift falls on all alike."""
    rounds = defaultdict(list)
    for _ in range(job.rounds):
        bench = Bench(job)
        file = bench.work / "rows.json"
        results = json.loads(file.read_text()) if file.exists() else {}
        for row in ROWS:
            if re.search(job.only, row.work) and row.applies(bench):
                with row.setting(bench):
                    costs = [time and time(bench) for time in (row.other, row.command, row.python)]
                rounds[row.work].append(costs)
                columns = zip(*rounds[row.work], strict=True)
                results[row.work] = [median_low(own) if own[0] else None for own in columns]
                file.write_text(json.dumps(results, indent=1))
                print(row.work, *cells(costs), row.verdict(bench), sep=" | ", flush=True)


def seconds(cost):
    return f"{'>' * cost.stopped}{cost.seconds:.{(cost.seconds < 10) + (cost.seconds < 100)}f}"


def speed_up(ours, other):
    ratio = other.seconds / ours.seconds
    text = f"{'>' * other.stopped}{ratio:.{(ratio < 1) + (ratio < 10)}f}x"
    return f"{seconds(ours)} ({text})"


def cells(costs):
    """The other's seconds; then ours by command and from Python, each with its speed-up."""
    other, *ours = (cost and Cost(*cost) for cost in costs)
    return [
        seconds(other) if other else "",
        *("" if not own else speed_up(own, other) if other else seconds(own) for own in ours),
    ]


def show(job):
    results = [json.loads((job.work / name / "rows.json").read_text()) for name in job.names]
    heads = [f"{name}: other | command | Python" for name in job.names]
    print("| Work | Beside |", " | ".join(heads), "|")
    print("|---|---|" + "--:|" * 3 * len(results))
    for row in ROWS:
        figures = [cell for own in results for cell in cells(own.get(row.work, [None] * 3))]
        if any(figures):
            print("|", " | ".join([row.work, row.beside, *figures]), "|")


def list_rows(job):
    print("| Work | Corpus | Beside | Its seconds | Command | Python |")
    print("|---|---|---|--:|--:|--:|")
    for name, pattern in (choice.split(":", 1) for choice in job.choices):
        results = json.loads((job.work / name / "rows.json").read_text())
        for row in ROWS:
            if row.work in results and re.search(pattern, row.work):
                print("|", " | ".join([row.work, name, row.beside, *cells(results[row.work])]), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks"))
    commands = parser.add_subparsers(required=True)
    measuring, showing = commands.add_parser("measure"), commands.add_parser("show")
    measuring.set_defaults(run=record)
    measuring.add_argument("name")
    measuring.add_argument("corpus", type=Path)
    measuring.add_argument("--dev", type=Path, required=True, metavar="FOLDER")
    measuring.add_argument("--peers", type=Path, default=sys.executable, metavar="PYTHON")
    measuring.add_argument("--vocab-size", type=int, default=64_000)
    measuring.add_argument("--bucket", help="for the S3 rows; at AWS_ENDPOINT_URL if that is set")
    measuring.add_argument("--only", default="", metavar="REGEX", help="of the rows' names")
    measuring.add_argument("--patience", type=float, metavar="SECONDS", help="with each peer")
    measuring.add_argument("--repeat-for", type=float, default=4, metavar="SECONDS")
    measuring.add_argument("--rounds", type=int, default=1, help="of which medians are kept")
    measuring.add_argument("--reuse", action="store_true", help="the peers' recorded times")
    showing.set_defaults(run=show)
    showing.add_argument("names", nargs="+")
    listing = commands.add_parser("list")
    listing.set_defaults(run=list_rows)
    listing.add_argument("choices", nargs="+", metavar="NAME:REGEX")
    job = parser.parse_args()
    job.run(job)


if __name__ == "__main__":
    main()
