"""The balanced variant: standard BPE on all languages at once, with weights found by trial.

Each merge is chosen for its worth to all, so one that helps several languages beats one that
helps only the worst off. Between trainings, weight moves to the languages that cost most on dev
text, and to those that cost more than their protection allows.
"""

from dataclasses import replace

import numpy as np

from evenlex import progress
from evenlex.algorithms.bpe.engine import Policy, take_turns
from evenlex.algorithms.bpe.groups import LanguageGroups
from evenlex.algorithms.bpe.ratios import group_ratios, symbol_bytes, symbols
from evenlex.algorithms.bpe.standard import MergeInput
from evenlex.algorithms.bpe.weights import (
    TRAININGS,
    Problem,
    Trial,
    excess,
    most_shares,
    overshoot,
    search,
)
from evenlex.errors import listing
from evenlex.kernels.arrays import Bools, Floats, Int64s, int64s
from evenlex.kernels.bpe import Records
from evenlex.model import Model

# Counts are raised to a power below 1, which tames the words that one source repeats. That pays
# more the further training reaches into rare words: these are powers by merges per group.
TEMPER = {300: 0.85, 2000: 0.6}
TOTAL_WEIGHT = 2.0**56
NOTABLE_COST = 1.15  # times the median
MOST_EXPLAINED = 10
NEAR_FLOOR = 0.75  # words per token


def train_balanced(training: MergeInput, groups: LanguageGroups) -> Model:
    options, protect = training.options, groups.parity.protect
    ratios = group_ratios(groups, options)
    ratio = np.array([each.ratio for each in ratios.values()])
    byte_ratio = ratio * [symbol_bytes(table, options) for table in groups.corpus.values()]
    shares = ratio * np.sqrt(byte_ratio)  # a script of wide letters spends merges on spelling them
    allowed = np.array(
        [min(protect.get(name, np.inf) for name in each) for each in groups.members.values()]
    )
    planned = (TRAININGS + bool(protect)) * training.wanted
    with progress.stage("Balancing", planned, "merges") as advance:
        trials = _Trials(training, groups, ratio, shares / shares.sum(), advance)
        standard = trials.standard_costs() if protect else allowed
        trials.limits = standard * (1 + allowed)
        sizes = trials.corpus_symbols
        problem = Problem(trials.first_shares, sizes / sizes.sum(), groups.on_dev, trials.limits)
        trial, stalled = search(trials.train, problem)

    model, harm = trials.best, trial.costs / standard - 1
    warnings = [
        *_over_limit(groups.names, harm, trial.costs > trials.limits),
        *_laggards(groups, trial, stalled, trials.best_lengths),
    ]
    details = {
        "weights": dict(zip(groups.names, np.exp(trial.weights).round(3).tolist(), strict=True)),
        "ratios": {
            name: {"ratio": round(each.ratio, 3), "origin": each.origin}
            for name, each in ratios.items()
        },
        "trainings": trials.count,
    }
    if protect:
        details["harm"] = dict(zip(groups.names, harm.round(4).tolist(), strict=True))
    return replace(model, warnings=model.warnings + warnings, details=model.details | details)


class _Trials:
    """Trains again and again on the same words. Keeps the last model closest to the `limits`.

    A group's cost is its judged text's tokens per symbol, times its ratio.
    """

    def __init__(
        self,
        training: MergeInput,
        groups: LanguageGroups,
        ratio: Floats,
        first_shares: Floats,
        advance: progress.Advance,
    ) -> None:
        self._training, self._groups, self._advance = training, groups, advance
        tables = [*groups.corpus.values(), *groups.dev.values()]
        sizes = np.array([symbols(table, training.options) for table in tables], np.float64)
        self.corpus_symbols = sizes[: len(ratio)]
        self._cost_per_token = ratio / sizes[groups.judged_texts]
        self.first_shares, self.limits = first_shares, np.full(len(ratio), np.inf)
        self.best, self.best_lengths, self._overshoot = Model([]), np.zeros(0, np.int64), np.inf
        self.count = 0

    def standard_costs(self) -> Floats:
        options = replace(self._training.options, whole_characters=False, require_support=False)
        engine = self._training.start(options)
        self._groups.refuse_unspelled(engine.words.lengths)
        engine.run(Policy(take_turns()), self._advance)
        self.count += 1
        return engine.words.lengths[self._groups.judged_texts] * self._cost_per_token

    def train(self, fair: Floats, weights: Floats) -> Floats:
        """Each group's cost under these weights. What protection adds goes to plain counts."""
        engine, size = self._training.start(), len(weights)
        runs, lengths = engine.words.runs, engine.words.lengths
        self._groups.refuse_unspelled(lengths)
        shares = self.first_shares * lengths[:size] / self.corpus_symbols  # less if premerged
        tempered, plain = shares * np.exp(fair), shares * (np.exp(weights) - np.exp(fair))
        runs["weight"] = _run_weights(runs, tempered, plain, engine.wanted / size)
        engine.run(Policy(take_turns(), audit=True), self._advance)
        self.count += 1
        lengths = lengths[self._groups.judged_texts]
        costs = lengths * self._cost_per_token
        if (over := overshoot(costs, self.limits)) <= self._overshoot:
            self.best = self._training.model(engine, self._groups.names)
            self.best_lengths, self._overshoot = lengths, over
        return costs


def _run_weights(runs: Records, tempered: Floats, plain: Floats, merges_each: float) -> Int64s:
    """Whole numbers such that each group's tempered and plain counts weigh the shares given."""
    is_corpus = runs["text"] < len(plain)
    own, cells = runs[is_corpus], np.diff(runs["end"], prepend=1)[is_corpus]
    power = np.interp(np.log1p(merges_each), np.log(list(TEMPER)), list(TEMPER.values()))
    total = np.zeros(len(own))
    for shares, exponent in ((tempered, power), (plain, 1.0)):
        counts = own["count"] * _rounded(own["occurrences"] ** (exponent - 1))
        scale = shares / (tempered + plain).sum() / np.bincount(own["text"], counts * cells)
        total += counts * _rounded(TOTAL_WEIGHT * scale)[own["text"]]
    weights = np.zeros(len(runs), np.int64)
    weights[is_corpus] = np.ceil(total)
    return weights


def _rounded(values: Floats) -> Floats:
    """Powers and logarithms differ between processors in their last bit, which this drops."""
    return values.astype(np.float32).astype(np.float64)


def _over_limit(names: list[str], harm: Floats, is_over: Bools) -> list[str]:
    worst_first = sorted(np.flatnonzero(is_over), key=lambda i: -harm[i])
    over = listing((f"{names[i]} ({harm[i]:+.1%})" for i in worst_first), 50)
    warning = (
        "No weights kept every language within trainer.protect, so these are the closest. "
        f"Over their limit against standard BPE: {over}. Add text, lower the size, or raise "
        "the limit."
    )
    return [warning] if worst_first else []


def _laggards(groups: LanguageGroups, trial: Trial, stalled: Bools, lengths: Int64s) -> list[str]:
    """Names each group that still costs much more than the median, and says why."""
    costs, warnings = np.exp(excess(trial.costs, groups.on_dev, stalled)), []
    typical = np.median(trial.fair[~stalled])
    is_capped = trial.fair - typical > np.log(most_shares(len(costs))) - 0.01
    behind = np.flatnonzero((costs > NOTABLE_COST) & (stalled | is_capped)).tolist()
    behind.sort(key=lambda i: -costs[i])
    for i in behind[:MOST_EXPLAINED]:
        outcome = (
            "More weight did not help it, so it has none extra"
            if stalled[i]
            else "It gains too slowly to catch up, so its weight is capped"
        )
        if int64s(groups.judged(i)["count"]).sum() > NEAR_FLOOR * lengths[i]:
            cause = "The split pattern cuts its text too finely; try another preset."
        elif not groups.on_dev[i]:
            cause = "Check its ratio, and that its corpus is ordinary text."
        else:
            cause = (
                "Its corpus teaches little about its dev set: check that both are in this "
                "language and one Unicode form. If they are, add text or raise vocab_size."
            )
        name = groups.names[i]
        warnings.append(f"{name} costs {costs[i]:.1f} times the median. {outcome}. {cause}")
    if rest := [groups.names[i] for i in behind[MOST_EXPLAINED:]]:
        warnings.append(f"These also stay well above the median: {listing(rest, 50)}.")
    return warnings
