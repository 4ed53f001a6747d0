"""What a manifest says, and what makes two runs the same."""

import platform
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from evenlex import __version__, storage
from evenlex.config.run import Config
from evenlex.counting.corpus import Corpus
from evenlex.counting.records import FORMAT
from evenlex.digests import digest
from evenlex.text.rules import TextRules
from evenlex.trainers.model import Model
from evenlex.trainers.start import start_of

LIBRARIES = ("datasets", "fsspec", "numba", "numpy", "polars", "pyarrow", "ray", "tokenizers")
FIGURES = ("rows", "skipped_rows", "bytes", "words", "distinct_words")
# Settings that change no output. Files are represented by what they hold, not where they are.
_NO_EFFECT: Any = {
    **dict.fromkeys(("output", "counts", "engine", "workers", "corpus", "tokenizer"), True),
    "evaluate": True,
    "trainer": {
        "dev",
        "extend",
        "initial_vocab",
        "fixed_vocab",
        "show_progress",
        "progress_format",
    },
}


def run_id(
    config: Config, rules: TextRules, corpus: Corpus, texts: Iterable[Mapping[str, pa.Array]]
) -> str:
    """Equal for runs that give the same files. `texts` are the dev and test lines."""
    settings = config.model_dump(mode="json", exclude=_NO_EFFECT)
    tables = sorted((feed.name, config.corpus[feed.source].weight) for feed in corpus.feeds)
    lines = [{name: digest(column.to_pylist()) for name, column in text.items()} for text in texts]
    start = start_of(config.trainer, rules)
    given = vars(start) | {"base": start.base and vars(start.base)}
    is_fixed = bool(getattr(config.trainer, "fixed_vocab", None))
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
                "name": feed.name,
                "source": feed.source,
                "language": feed.language,
                "reused": corpus.folder(feed) not in corpus.counted,
                "inputs": list(feed.inputs.values()),
            }
            for feed in corpus.feeds
        ],
    }


def describe_run(
    identity: str,
    config: Config,
    corpus: Corpus,
    thresholds: Mapping[str, int],
    model: Model,
    seconds: Mapping[str, float],
) -> dict[str, Any]:
    resolved = config.model_dump(mode="json") | {"counts": config.counts and corpus.location}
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
        "warnings": model.warnings,
        "thinning": dict(thresholds),
        "seconds": {stage: round(time, 3) for stage, time in seconds.items()},
        **describe_counts(corpus),
    }
