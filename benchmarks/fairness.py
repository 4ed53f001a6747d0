"""Compare the fairness of standard BPE and the parity variants on held-out text.

    fairness.py CORPUS DEV TEST [--vocab-size N] [--not-nfc LANGUAGE...] [--swap ONE OTHER]

CORPUS holds `<language>.txt` or `<language>/*.parquet`; DEV and TEST hold `<language>.txt`.
"""

import argparse
from pathlib import Path
from statistics import mean

import evenlex
from evenlex.report import cost_chart

NFC = {"normalizer": {"type": "NFC"}}


def train(job, name, tokenizer=NFC, swapped=None, **trainer):
    layout = "{language}.txt" if any(job.corpus.glob("*.txt")) else "{language}/*.parquet"
    corpus = [{"path": str(job.corpus / layout)}]
    if swapped:
        victim, donor = swapped
        impostor = {"path": str(job.corpus / layout.format(language=donor)), "language": victim}
        corpus = [corpus[0] | {"exclude": [victim]}, impostor]
    if trainer:
        trainer |= {"type": "parity_bpe", "dev": str(job.dev / "{language}.txt")}
    config = {
        "output": job.work / name.replace(" ", "-"),
        "counts": job.work / "counts",
        "corpus": corpus,
        "tokenizer": tokenizer,
        "trainer": {"vocab_size": job.vocab_size, "show_progress": False, **trainer},
        "evaluate": str(job.test / "{language}.txt"),
    }
    metrics = evenlex.train(config, overwrite=True).metrics
    english = metrics["languages"][job.english]["cost"]
    figures = f"{metrics['mean_cost']:.1f} | {metrics['worst_cost']:.1f} | {metrics['gini']:.3f}"
    print(f"| {name} | {figures} | {english:.1f} |", flush=True)
    return metrics


def harm(faulty, clean, affected):
    """What a fault costs the languages that it does not touch."""
    costs = [
        mean(own["cost"] for name, own in metrics["languages"].items() if name not in affected)
        for metrics in (faulty, clean)
    ]
    print(f"| all but {', '.join(affected)} | {costs[0] / costs[1] - 1:+.1%} | | | |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("corpus", "dev", "test"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--vocab-size", type=int, default=64_000)
    parser.add_argument("--brief", action="store_true", help="only standard, base and balanced")
    parser.add_argument("--english", default="eng_Latn")
    parser.add_argument("--not-nfc", nargs="+", help="also train without NFC, which affects these")
    parser.add_argument(
        "--swap", nargs=2, help="also train the first language on the second's text"
    )
    parser.add_argument("--chart", type=Path, help="where to save the report's main chart")
    parser.add_argument("--work", type=Path, default=Path("runs/benchmarks/fairness"))
    job = parser.parse_args()

    print("| Method | Mean | Worst | Gini | English |\n|---|---|---|---|---|")
    train(job, "standard")
    train(job, "base", variant="base")
    clean = train(job, "balanced", variant="balanced")
    if not job.brief:
        train(job, "window after half global", variant="window", global_merges=job.vocab_size // 2)
        train(job, "balanced with English protected", protect={job.english: 0.05})
    if job.not_nfc:
        train(job, "base without NFC", {}, variant="base")
        harm(train(job, "balanced without NFC", {}, variant="balanced"), clean, job.not_nfc)
    if job.swap:
        harm(train(job, "balanced swapped", swapped=job.swap, variant="balanced"), clean, job.swap)
    if job.chart:
        job.chart.write_text(cost_chart(clean, "evenlex, balanced"), "utf-8")


if __name__ == "__main__":
    main()
