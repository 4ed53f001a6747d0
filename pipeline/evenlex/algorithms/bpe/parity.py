"""Parity-aware BPE. In the published variants, each merge goes to the costliest language."""

from bisect import bisect_right

import numpy as np

from evenlex import progress
from evenlex.algorithms.bpe.balanced import train_balanced
from evenlex.algorithms.bpe.engine import MergeEngine, Policy, take_turns
from evenlex.algorithms.bpe.groups import LanguageGroups
from evenlex.algorithms.bpe.options import MergeOptions, ParityOptions
from evenlex.algorithms.bpe.standard import MergeInput
from evenlex.counts.tables import Tables
from evenlex.kernels.bpe.turns import Turns
from evenlex.model import Model


def train_parity(
    corpus: Tables,
    dev: Tables,
    options: MergeOptions,
    parity: ParityOptions,
    base: Model | None = None,
) -> Model:
    """Train any variant. Without dev sets or ratios, the published ones go by corpus length."""
    groups = LanguageGroups(corpus, dev, parity)
    if parity.variant == "balanced":
        return train_balanced(groups, options, base)

    training = MergeInput(groups.corpus, groups.dev, options, base)
    with progress.stage("Merging", training.wanted, "merges") as advance:
        engine = training.start()
        turns, texts = _turns(engine, len(groups.names), parity), engine.words.texts
        scales = groups.scales(engine.words.lengths)
        turns.languages["first_length"], turns.languages["ratio"] = scales
        if engine.run(Policy(take_turns(), ties_by_text=True), advance, parity.global_merges):
            texts["queue"] = np.minimum(np.arange(len(texts)), len(groups.names))  # dev: a spare
            texts["language"][groups.judged_texts] = np.arange(len(groups.names))
            engine.run(Policy(turns, ties_by_text=True), advance)
    return training.model(engine, groups.names, parity.global_merges)


def _turns(engine: MergeEngine, groups: int, parity: ParityOptions) -> Turns:
    if parity.variant != "window":
        return take_turns(groups)
    size, share = parity.window_size, parity.alpha / groups
    kept = min(size, 2 * min(engine.wanted, len(engine.words.cells)) + groups)  # or all picks
    most_picks = bisect_right(range(kept + 1), share, key=lambda picks: picks / size) - 1
    return take_turns(groups, kept, most_picks)
