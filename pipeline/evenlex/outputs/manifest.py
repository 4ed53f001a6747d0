"""A run's id, the contents of its manifest, and the summaries that the terminal shows."""

import platform
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from evenlex import __version__, storage
from evenlex.counts.corpus import Corpus
from evenlex.digests import FORMAT, digest
from evenlex.errors import listing
from evenlex.job import Job
from evenlex.model import Model
from evenlex.model.consumers import consumers
from evenlex.outputs import Run
from evenlex.progress import amount

LIBRARIES = ("datasets", "fsspec", "numba", "numpy", "polars", "pyarrow", "ray", "tokenizers")
FIGURES = ("rows", "skipped_rows", "bytes", "words", "distinct_words")
HELD_OUT = {True: "held-out text", False: "text that is not held out", None: "evaluation text"}
# Settings that change no output. Files are represented by what they hold, not where they are.
_FILE_KEYS = {"dev", "extend", "initial_vocab", "fixed_vocab"}
_NO_EFFECT: Any = {
    **dict.fromkeys(("output", "counts", "engine", "workers", "corpus", "tokenizer"), True),
    "evaluate": True,
    "trainer": _FILE_KEYS | {"show_progress", "progress_format"},
}


def run_id(job: Job, texts: Iterable[Mapping[str, pa.Array]]) -> str:
    """A digest of all that decides a run's files. `texts` are the dev and test lines."""
    config, start, rules, corpus = job.config, job.start, job.rules, job.corpus
    settings = config.model_dump(mode="json", exclude=_NO_EFFECT)
    tables = sorted((group.name, config.corpus[group.source].weight) for group in corpus.groups)
    lines = [{name: digest(column.to_pylist()) for name, column in text.items()} for text in texts]
    given = vars(start) | {"base": start.base and vars(start.base)}
    is_fixed = bool(job.algorithm.option("fixed_vocab"))
    components = [rules.normalizer, rules.pre_tokenizer, rules.post_processor, rules.decoder]
    added = [token.__getstate__() for token in rules.special_tokens]
    reported = config.evaluate and config.tokenizer.model_dump(mode="json", exclude={"like"})
    parts = [settings, tables, lines, given, is_fixed, components, added, reported]
    return digest([__version__, *parts])


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(item) for item in value]
    return storage.redact(value) if isinstance(value, str) else value


def describe_counts(corpus: Corpus) -> dict[str, Any]:
    return {
        "languages": {
            language: {name: figures[name] for name in FIGURES}
            for language, figures in sorted(corpus.figures().items())
        },
        "tables": [
            {
                "name": group.name,
                "source": group.source,
                "language": group.language,
                "reused": corpus.folder(group) not in corpus.counted,
                "inputs": list(group.inputs.values()),
            }
            for group in corpus.groups
        ],
    }


def describe_run(
    identity: str,
    job: Job,
    thresholds: Mapping[str, int],
    phrase_thresholds: Mapping[str, int] | None,
    model: Model,
    seconds: Mapping[str, float],
) -> dict[str, Any]:
    config, corpus = job.config, job.corpus
    resolved = config.model_dump(mode="json") | {"counts": config.counts and corpus.location}
    phrases = job.phrases and describe_counts(job.phrases) | {"thinning": phrase_thresholds}
    used = {name: sys.modules[name].__version__ for name in LIBRARIES if name in sys.modules}
    return {
        "format_version": FORMAT,
        "id": identity,
        "versions": {"evenlex": __version__, "python": platform.python_version(), **used},
        "config": _without_secrets(resolved),
        "model": {
            "vocab_size": len(model.tokens),
            "merges": len(model.merges.left) if model.merges else None,
            **model.details,
        },
        "consumers": consumers(job.start, job.rules),
        "warnings": model.warnings,
        "thinning": dict(thresholds),
        "seconds": {stage: round(time, 3) for stage, time in seconds.items()},
        **describe_counts(corpus),
        **({"phrases": phrases} if phrases else {}),
    }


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
    if superwords := model.get("superwords"):
        text = f"{superwords['tokens']:,} tokens span words, from id {superwords['first_id']:,} on"
        lines.append(("Phrases", text))
    if unsupported := model.get("unsupported_tokens"):
        advice = "long and rare, so they may quote the corpus; require_support rules them out"
        lines.append(("Support", f"{unsupported:,} tokens are {advice}"))
    if thinning := manifest["thinning"]:
        highest = f"threshold up to {max(thinning.values()):,}"
        lines.append(("Thinned", f"rare words sampled in {listing(thinning, 4)}; {highest}"))
    if metrics:
        text = HELD_OUT[metrics["held_out"]]
        lines.append(("Cost", f"{_cost(metrics)}; {metrics['cost_unit']} of {text}"))
        if baseline := metrics.get("baseline"):
            lines.append(("", f"{_cost(baseline)} with standard BPE"))
        for number, other in enumerate(metrics.get("texts", ()), 2):
            figures = f"mean {other['mean_cost']:.3f} {other['cost_unit']}"
            lines.append((f"Text {number}", f"{figures} in {listing(other['languages'], 4)}"))
    lines += [
        ("" if i else "Same ids", f"{library}: {answer}")
        for i, (library, answer) in enumerate(manifest.get("consumers", {}).items())
    ]
    lines += [("Warning", warning) for warning in manifest["warnings"]]
    times = ", ".join(f"{stage} {time:.1f} s" for stage, time in manifest["seconds"].items())
    files = ", ".join(run.files)
    return _aligned([*lines, ("Time", times), ("Output", f"{storage.redact(run.url)}: {files}")])
