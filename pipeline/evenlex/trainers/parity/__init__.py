"""Parity-aware BPE. In the published variants, each merge goes to whoever is worst off."""

from bisect import bisect_right
from collections.abc import Callable, Collection
from typing import TypeVar

import numpy as np

from evenlex import progress
from evenlex.config.parity import ParityBpeConfig
from evenlex.kernels.merge.turns import Turns
from evenlex.trainers.bpe import Training
from evenlex.trainers.merging.engine import Engine, Policy, take_turns
from evenlex.trainers.model import Model
from evenlex.trainers.options import MergeOptions, ParityOptions, Tables
from evenlex.trainers.parity.balanced import train_balanced
from evenlex.trainers.parity.parties import Parties

T = TypeVar("T")


def parity_options(config: ParityBpeConfig, languages: Collection[str]) -> ParityOptions:
    """The config's settings, with wildcards resolved for these languages."""

    def by_language(setting: Callable[[str], T | None]) -> dict[str, T]:
        return {name: value for name in languages if (value := setting(name)) is not None}

    return ParityOptions(
        variant=config.variant,
        ratio=by_language(config.ratio_of),
        derive_ratios=config.derive_ratios,
        groups=by_language(config.group_of),
        protect=by_language(config.harm_allowed),
        global_merges=config.global_merges,
        window_size=config.window_size,
        alpha=config.alpha,
        total_symbols=config.total_symbols,
    )


def train_parity(
    corpus: Tables,
    dev: Tables,
    options: MergeOptions,
    parity: ParityOptions,
    base: Model | None = None,
) -> Model:
    """In the published variants, without dev sets or ratios the longest corpus is worst off."""
    parties = Parties(corpus, dev, parity)
    training = Training(parties.corpus, parties.dev, options, base)
    if parity.total_symbols:
        training.count_first_tokens_as_merges()
    if parity.variant == "balanced":
        return train_balanced(training, parties)

    with progress.stage("Merging", training.wanted, "merges") as advance:
        engine = training.start()
        turns, texts = _turns(engine, len(parties.names), parity), engine.words.texts
        scales = parties.scales(engine.words.lengths)
        turns.languages["first_length"], turns.languages["ratio"] = scales
        if engine.run(Policy(take_turns(), ties_by_text=True), advance, parity.global_merges):
            texts["ledger"] = np.minimum(np.arange(len(texts)), len(parties.names))  # dev: a spare
            texts["language"][parties.judged_texts] = np.arange(len(parties.names))
            engine.run(Policy(turns, ties_by_text=True), advance)
    return training.model(engine, parties.names, parity.global_merges)


def _turns(engine: Engine, parties: int, parity: ParityOptions) -> Turns:
    if parity.variant != "window":
        return take_turns(parties)
    size, share = parity.window_size, parity.alpha / parties
    kept = min(size, 2 * min(engine.wanted, len(engine.words.cells)) + parties)  # or all picks
    most_picks = bisect_right(range(kept + 1), share, key=lambda picks: picks / size) - 1
    return take_turns(parties, kept, most_picks)
