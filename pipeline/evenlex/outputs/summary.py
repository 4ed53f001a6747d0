"""A few lines that say what a run did."""

from collections.abc import Mapping
from typing import Any

from evenlex import storage
from evenlex.errors import listing
from evenlex.outputs.finished import Run
from evenlex.progress import amount


def _aligned(lines: list[tuple[str, str]]) -> str:
    return "\n".join(f"{label:<10}{text}" for label, text in lines)


def _corpus_lines(record: Mapping[str, Any]) -> list[tuple[str, str]]:
    languages, tables = record["languages"], record["tables"]

    def total(figure: str) -> int:
        return sum(figures[figure] for figures in languages.values())

    names = f"{len(languages):,} languages" if len(languages) > 1 else listing(languages)
    skipped = f", {total('skipped_rows'):,} skipped" if total("skipped_rows") else ""
    reused = f"{sum(table['reused'] for table in tables):,} of {len(tables):,} tables reused"
    return [
        ("Corpus", f"{amount(total('bytes'))} in {names}: {total('rows'):,} rows{skipped}"),
        ("Words", f"{total('words'):,}, of which {total('distinct_words'):,} distinct; {reused}"),
    ]


def _cost(metrics: Mapping[str, Any]) -> str:
    return (
        f"mean {metrics['mean_cost']:.1f}, worst {metrics['worst_cost']:.1f} "
        f"({metrics['worst_language']}), Gini {metrics['gini']:.3f}"
    )


def summarize_counts(record: Mapping[str, Any]) -> str:
    return _aligned([*_corpus_lines(record), ("Tables", storage.redact(record["location"]))])


def summarize(run: Run) -> str:
    manifest, metrics = run.manifest, run.metrics
    model, trainer = manifest["model"], manifest["config"]["trainer"]
    kind = trainer["type"] + (f" ({trainer['variant']})" if "variant" in trainer else "")
    merges = f", {model['merges']:,} merges" if model["merges"] is not None else ""
    lines = [("Model", f"{kind}, {model['vocab_size']:,} tokens{merges}"), *_corpus_lines(manifest)]
    if unsupported := model.get("unsupported_tokens"):
        advice = "long and rare, so they may quote the corpus; require_support rules them out"
        lines.append(("Support", f"{unsupported:,} tokens lack it: they are {advice}"))
    if thinning := manifest["thinning"]:
        highest = f"threshold up to {max(thinning.values()):,}"
        lines.append(("Thinned", f"rare words sampled in {listing(thinning, 4)}; {highest}"))
    if metrics:
        text = "held-out text" if metrics["held_out"] else "dev text, which is not held out"
        lines.append(("Cost", f"{_cost(metrics)}; {metrics['cost_unit']} of {text}"))
        if baseline := metrics.get("baseline"):
            lines.append(("", f"{_cost(baseline)} with standard BPE"))
    lines += [("Warning", warning) for warning in manifest["warnings"]]
    times = ", ".join(f"{stage} {time:.1f} s" for stage, time in manifest["seconds"].items())
    files = ", ".join(run.files)
    return _aligned([*lines, ("Time", times), ("Output", f"{storage.redact(run.url)}: {files}")])
