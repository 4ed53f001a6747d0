"""Standard BPE from a run's own counts, which its report compares it with."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from evenlex import progress
from evenlex.config.run import TrainerConfig
from evenlex.config.trainer import BpeConfig
from evenlex.counting.words import hashes
from evenlex.digests import digest
from evenlex.kernels.arrays import int64s
from evenlex.text.rules import TextRules
from evenlex.trainers.configured import train_model
from evenlex.trainers.model import Model
from evenlex.trainers.options import Tables

MOST_KEPT = 8

_kept = ContextVar[dict[str, Model] | None]("baselines", default=None)


@contextmanager
def sharing_baselines() -> Iterator[None]:
    """Runs in this block that have the same baseline train it once."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def baseline_config(own: TrainerConfig, vocab_size: int) -> BpeConfig:
    """With every setting that the two trainers share, but without the rules on tokens."""
    shared = {key: value for key, value in own if key in BpeConfig.model_fields}
    shared |= {"type": "bpe", "vocab_size": vocab_size, "num_merges": None}
    shared |= {"whole_characters": None, "require_support": None}
    if not isinstance(own, BpeConfig):
        shared["continuing_subword_prefix"] = None
    return BpeConfig(**shared)


def baseline_model(config: BpeConfig, rules: TextRules, corpus: Tables, workers: int) -> Model:
    def train() -> Model:
        progress.note("Training standard BPE on the same counts, for the report.")
        return train_model(config, rules, corpus, {}, workers)

    kept = _kept.get()
    if kept is None:
        return train()
    key = digest([config.model_dump(mode="json"), rules.digest, _fingerprints(corpus)])
    kept[key] = kept.pop(key) if key in kept else train()  # the last one used goes to the end
    if len(kept) > MOST_KEPT:
        del kept[next(iter(kept))]
    return kept[key]


def _fingerprints(corpus: Tables) -> list[int]:
    """Of the tables themselves: weights, quotas and thinning all shape them. Order does not."""
    return [
        int(hashes(table, "baseline") @ int64s(table["count"]).view("uint64"))
        for table in corpus.values()
    ]
