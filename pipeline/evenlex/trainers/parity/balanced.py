"""The balanced variant: standard BPE on all languages at once, with weights found by trial.

Each merge is chosen for its worth to all, so one that helps several languages beats one that
helps only the worst off. Between trainings, weight moves to the languages that cost most.
"""

from dataclasses import replace

import numpy as np

from evenlex import progress
from evenlex.errors import listing
from evenlex.kernels.arrays import Bools, Floats, Int64s
from evenlex.kernels.merge import Records
from evenlex.trainers.bpe import Training
from evenlex.trainers.merging.engine import Policy, take_turns
from evenlex.trainers.model import Model
from evenlex.trainers.options import ParityOptions
from evenlex.trainers.parity.parties import Parties
from evenlex.trainers.parity.weights import TRAININGS, Trial, excess, most_shares, search

# Counts are raised to a power below 1, which tames the words that one source repeats. That pays
# more the further training reaches into rare words: these are powers by merges per party.
TEMPER = {300: 0.85, 2000: 0.6}
TOTAL_WEIGHT = 2.0**56
NOTABLE_COST = 1.15  # times the median
MOST_EXPLAINED = 10
NEAR_FLOOR = 0.75  # words per token


def train_balanced(training: Training, parties: Parties, parity: ParityOptions) -> Model:
    slack = np.array([parity.protect.get(name, np.inf) for name in parties.names])
    planned = (TRAININGS + bool(parity.protect)) * training.wanted
    with progress.stage("Balancing", planned, "merges") as advance:
        bench = _Bench(training, parties, advance)
        usual = bench.train(None) if parity.protect else slack
        standard, limits = bench.model, usual * (1 + slack)
        trial, stalled = search(bench.train, limits)

    is_worse = trial.costs.mean() > usual.mean() and trial.costs.max() > usual.max()
    if is_worse or (trial.costs > limits).any():
        warning = (
            "No weights did better than standard BPE within the limits of trainer.protect, so "
            "this is standard BPE. Loosen them, or protect fewer languages."
        )
        return replace(standard, warnings=[*standard.warnings, warning])
    weights = dict(zip(parties.names, np.exp(trial.weights).round(3).tolist(), strict=True))
    warnings = bench.model.warnings + _laggards(parties, trial, stalled, bench.lengths)
    return replace(bench.model, warnings=warnings, details={"weights": weights})


class _Bench:
    """Trains again and again on the same words, and keeps the latest result."""

    def __init__(self, training: Training, parties: Parties, advance: progress.Advance) -> None:
        self._training, self._parties, self._advance = training, parties, advance
        self.model, self.lengths = Model([]), np.zeros(0, np.int64)

    def train(self, weights: Floats | None) -> Floats:
        """Each party's cost under these log weights; without any, under standard BPE."""
        engine, judged = self._training.start(), self._parties.judged_texts
        lengths, runs = engine.words.lengths, engine.words.runs
        first, ratio = self._parties.scales(lengths)
        if weights is not None:
            shares = np.exp(weights) * lengths[judged] / first * ratio
            runs["weight"] = _run_weights(runs, shares, engine.wanted / len(shares))
        engine.run(Policy(take_turns(), audit=True), self._advance)
        self.model = self._training.model(engine, self._parties.names)
        self.lengths = lengths[judged]
        return self.lengths / first * ratio


def _run_weights(runs: Records, shares: Floats, merges_each: float) -> Int64s:
    """Whole numbers such that each party's corpus weighs its share, whatever its size."""
    is_corpus = runs["text"] < len(shares)
    text, cells = runs["text"][is_corpus], np.diff(runs["end"], prepend=1)[is_corpus]
    power = np.interp(np.log1p(merges_each), np.log(list(TEMPER)), list(TEMPER.values()))
    tempered = _rounded(runs["count"][is_corpus] ** power)
    scale = _rounded(TOTAL_WEIGHT * shares / shares.sum() / np.bincount(text, tempered * cells))
    weights = np.zeros(len(runs), np.int64)
    weights[is_corpus] = np.ceil(tempered * scale[text])
    return weights


def _rounded(values: Floats) -> Floats:
    """Powers and logarithms differ between processors in their last bit, which this drops."""
    return values.astype(np.float32).astype(np.float64)


def _laggards(parties: Parties, trial: Trial, stalled: Bools, lengths: Int64s) -> list[str]:
    """Names each party that was left well behind so as not to drain the others, and says why."""
    costs, warnings = np.exp(excess(trial, stalled)), []
    limit = most_shares(len(costs))
    at_limit = np.isclose(trial.weights, np.log(limit))
    behind = np.flatnonzero((stalled | at_limit) & (costs > NOTABLE_COST)).tolist()
    behind.sort(key=lambda i: -costs[i])
    for i in behind[:MOST_EXPLAINED]:
        outcome = (
            "More weight did not help it, so it has an even share"
            if stalled[i]
            else f"It gains too slowly to catch up, so it is held at {limit} even shares"
        )
        if parties.words(i) > NEAR_FLOOR * lengths[i]:
            cause = "The split pattern cuts its text too finely; try another preset."
        elif parties.on_dev[i]:
            cause = (
                "Its corpus teaches little about its dev set: check that both are in this "
                "language and one Unicode form. If they are, add text or raise vocab_size."
            )
        else:
            cause = "Check its ratio."
        name = parties.names[i]
        warnings.append(f"{name} costs {costs[i]:.1f} times the median. {outcome}. {cause}")
    if rest := [parties.names[i] for i in behind[MOST_EXPLAINED:]]:
        warnings.append(f"These also stay well above the median: {listing(rest, 50)}.")
    return warnings
