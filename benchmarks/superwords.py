"""Measure what superwords gain, and time them beside `bpe-continue`.

    superwords.py CORPUS DEV TEST [--peers PYTHON] [--only TABLE...]

CORPUS holds `<language>/*.parquet`; DEV and TEST hold `<language>.txt`. The tables are:

    english   English alone, on a tenth of its documents held out
    parity    all languages under the default parity method, at three sizes
    peer      standard BPE without a limit on words, beside the peer's second stage alone
"""

import argparse
import json
import shutil
import sys
from pathlib import Path

import polars as pl

import evenlex
from fairness import LAYOUT, NFC, PARITY, costs, train, with_dev, write_corpus
from measure import measure, text_files

CONTINUE = """
import sys
from bpe_continue import continue_training
first, output, size, *files = sys.argv[1:]
continue_training(first, files=files, vocab_size=int(size), show_progress=False).save(output)
"""


def english(job):
    documents = pl.read_parquet(job.corpus / LAYOUT.format(language="eng_Latn"))["text"].to_list()
    write_corpus(job.work / "english", [text for i, text in enumerate(documents) if i % 10])
    config = {"output": job.work / "run", "corpus": job.work / "english", "tokenizer": NFC}
    for size in (50_000, 128_000):
        tokens = []
        for superwords in (None, 0.2):
            trainer = {"vocab_size": size, "superwords": superwords, "show_progress": False}
            run = evenlex.train(config | {"trainer": trainer}, overwrite=True)
            tokens.append(sum(map(len, run.tokenizer.encode_batch(documents[::10]))))
        print(f"English at {size:,}: {tokens[1] / tokens[0] - 1:+.1%} tokens", flush=True)


def parity(job):
    for size in (64_000, 128_000, 256_000):
        for name, trainer in (("balanced", PARITY), ("with dev", with_dev(job))):
            plain, joined = (
                train(job, f"{name} {size} {share}", trainer | sized).metrics
                for share in (None, 0.15)
                for sized in [{"vocab_size": size, "superwords": share}]
            )
            changes = [joined[key] / plain[key] - 1 for key in ("mean_cost", "worst_cost")]
            most = max(cost / costs(plain)[key] - 1 for key, cost in costs(joined).items())
            print("  mean {:+.1%}, worst {:+.1%}, any {:+.1%}".format(*changes, most), flush=True)


def peer(job):
    files, output = text_files(job.corpus, job.work / "text"), job.work / "ours"
    trainer = {"vocab_size": job.vocab_size, "superwords": {"share": 0.15, "max_words": None}}
    config = {"output": str(output), "corpus": str(job.work / "text"), "trainer": trainer}
    (job.work / "config.json").write_text(json.dumps(config))
    command = [sys.executable, "-m", "evenlex", "train", job.work / "config.json"]
    runs = []
    for _ in range(3):
        shutil.rmtree(output, ignore_errors=True)
        runs.append(measure(command))
    ours = sorted(runs)[1]

    first_id = evenlex.open_run(output).manifest["model"]["superwords"]["first_id"]
    cut = ["export", output, "--vocab_size", first_id, "--to", job.work / "first", "--overwrite"]
    measure([*command[:3], *cut])
    first, second = job.work / "first/tokenizer.json", job.work / "continued.json"
    theirs = measure([job.peers, "-c", CONTINUE, first, second, job.vocab_size, *files])
    merges = [json.loads(f.read_text())["model"]["merges"] for f in (output / first.name, second)]
    print(
        f"Both stages: {ours.seconds:.1f} s and {ours.gigabytes:.2f} GB. The peer's second: "
        f"{theirs.seconds:.1f} s and {theirs.gigabytes:.2f} GB."
    )
    print("The merges are", "the same." if merges[0] == merges[1] else "DIFFERENT.")


def main():
    tables = {table.__name__: table for table in (english, parity, peer)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("corpus", "dev", "test"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--vocab-size", type=int, default=64_000)
    parser.add_argument("--peers", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks/superwords"))
    job = parser.parse_args()
    for name in job.only:
        tables[name](job)


if __name__ == "__main__":
    main()
