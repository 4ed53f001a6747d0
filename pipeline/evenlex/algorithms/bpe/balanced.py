"""The balanced variant: standard BPE on all languages at once, with weights found by trial.

Each merge is chosen for its worth to all, so one that helps several languages beats one that
helps only the worst off. Between trainings, weight moves to the languages that cost most on dev
text, and to those that cost more than their protection allows.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from evenlex import progress
from evenlex.algorithms.bpe.groups import LanguageGroups
from evenlex.algorithms.bpe.options import MergeOptions
from evenlex.algorithms.bpe.ratios import Ratio, group_ratios, symbol_bytes, symbols
from evenlex.algorithms.bpe.standard import MergeInput
from evenlex.algorithms.bpe.trials import Trials, Weighing, thinned
from evenlex.algorithms.bpe.weights import (
    TRAININGS,
    Problem,
    Trial,
    excess,
    first_weights,
    most_shares,
    search,
)
from evenlex.counts.tables import Tables
from evenlex.errors import listing
from evenlex.kernels.arrays import Bools, Floats, int64s
from evenlex.model import Model
from evenlex.runtime.local import in_background
from evenlex.sources.read import text_bytes

# Weights are searched for on thinned tables, if the whole ones have over three times these bytes.
LEAST_SEARCH_BYTES, SEARCH_BYTES_PER_MERGE = 8 * 10**6, 80
THINNING_MARGIN = 0.005  # by which the search then stays below the limits, which are estimates
SUPERWORD_HARM = 0.005  # superwords should cost no group more than this over ordinary merges
NOTABLE_COST = 1.15  # times the median
MOST_EXPLAINED = 10
NEAR_FLOOR = 0.75  # words per token


class _Outcome(NamedTuple):
    trial: Trial
    stalled: Bools
    harm: Floats  # each group's cost over that under standard BPE, less 1
    trainings: int
    standard: Floats  # the costs under standard BPE of the size after superwords


@dataclass(frozen=True, kw_only=True)
class _FirstStage(Model):
    """The first stage of superwords, with what the second needs of it."""

    words: Tables = field(compare=False)
    ratios: dict[str, Ratio]
    outcome: _Outcome = field(compare=False)


class _Balancing:
    """The search for weights in one stage. `first` is given in the second stage of superwords."""

    def __init__(self, groups: LanguageGroups, options: MergeOptions, base: Model | None) -> None:
        self.first = first = base if isinstance(base, _FirstStage) else None
        self._groups, self._options = groups, options
        self._words = words = first.words if first else groups.corpus
        self._training = MergeInput(
            groups.corpus, groups.dev, options, base, first.words if first else None
        )
        self.ratios = first.ratios if first else group_ratios(groups, options)
        self._ratio = np.array([each.ratio for each in self.ratios.values()])
        byte_ratio = self._ratio * [symbol_bytes(table, options) for table in words.values()]
        shares = self._ratio * np.sqrt(byte_ratio)  # wide letters take merges to be spelled
        merges = options.full_size or self._training.wanted
        self._weighing = Weighing(words, shares / shares.sum(), options, merges)
        protect = groups.parity.protect
        self.allowed = np.array(
            [min(protect.get(name, np.inf) for name in each) for each in groups.members.values()]
        )

    def of_words(self) -> _Outcome:
        """Large tables are thinned for the search, and then trained on whole once."""
        options, training, is_protected = self._options, self._training, np.isfinite(self.allowed)
        room = max(LEAST_SEARCH_BYTES, SEARCH_BYTES_PER_MERGE * training.wanted)
        is_large = sum(text_bytes(table["word"]) for table in self._words.values()) > 3 * room
        others = int(is_protected.any()) + is_large
        sizes = np.array([symbols(table, options) for table in self._words.values()])
        start = first_weights(self._weighing.first_shares, sizes / sizes.sum(), is_protected)
        # A training on small tables keeps one core busy, which leaves others for other work.
        workers = 1 if options.has_budget else options.workers
        has_room = workers > 1
        with progress.stage(
            "Balancing", (TRAININGS + others) * training.wanted, "merges"
        ) as advance:
            trials = self._trials(
                training.with_corpus(thinned(self._words, room, workers)) if is_large else training,
                advance,
                keeps_models=not is_large,
            )
            measure = in_background(trials.standard_costs, has_room) if is_protected.any() else None
            trial = trials.train(*start)
            standard, later = measure() if measure else (self.allowed, self.allowed)
            limits = standard * (1 + self.allowed) * (1 - THINNING_MARGIN * is_large)
            whole = (
                in_background(lambda: self._trials(training, advance), has_room)
                if is_large
                else None
            )
            found, stalled = search(trials.train, self._problem(limits, limits), trial, False)
            trainings = trials.count + others
            del trials
            trial = whole().train(found.fair, found.weights, is_last=True) if whole else found
        harm = found.costs / standard - 1
        return _Outcome(trial, stalled, harm, trainings, later * (trial.costs / found.costs))

    def of_phrases(self, before: _Outcome) -> _Outcome:
        """From the first stage's weights, aim to cost nobody more than ordinary merges would."""
        start, limits = before.trial[:2], before.standard * (1 + self.allowed)
        with progress.stage(
            "Balancing", (TRAININGS + 1) * self._training.wanted, "merges"
        ) as advance:
            trials = self._trials(self._training, advance)
            goals = np.minimum(
                limits, trials.costs_without_superwords(*start) * (1 + SUPERWORD_HARM)
            )
            trial, stalled = search(
                trials.train, self._problem(limits, goals), trials.train(*start), True
            )
        harm = trial.costs / before.standard - 1
        return _Outcome(trial, stalled, harm, before.trainings + trials.count + 1, before.standard)

    def _trials(
        self, training: MergeInput, advance: progress.Advance, keeps_models: bool = True
    ) -> Trials:
        return Trials(training, self._groups, self._ratio, self._weighing, advance, keeps_models)

    def _problem(self, limits: Floats, goals: Floats) -> Problem:
        return Problem(self._weighing.first_shares, self._groups.on_dev, limits, goals)


def train_balanced(groups: LanguageGroups, options: MergeOptions, base: Model | None) -> Model:
    balancing = _Balancing(groups, options, base)
    first = balancing.first
    outcome = balancing.of_phrases(first.outcome) if first else balancing.of_words()
    trial, harm, model = outcome.trial, outcome.harm, outcome.trial.model
    assert model
    warnings = [
        *_over_limit(groups.names, harm, harm > balancing.allowed),
        *_laggards(groups, trial, outcome.stalled),
    ]
    details: dict[str, Any] = {
        "weights": dict(zip(groups.names, np.exp(trial.weights).round(3).tolist(), strict=True)),
        "ratios": {
            name: {"ratio": round(each.ratio, 3), "origin": each.origin}
            for name, each in balancing.ratios.items()
        },
        "trainings": outcome.trainings,
    }
    if groups.parity.protect:
        details["harm"] = dict(zip(groups.names, harm.round(4).tolist(), strict=True))
    model = replace(model, warnings=model.warnings + warnings, details=model.details | details)
    if first or not options.full_size:
        return model
    return _FirstStage(**vars(model), words=groups.corpus, ratios=balancing.ratios, outcome=outcome)


def _over_limit(names: list[str], harm: Floats, is_over: Bools) -> list[str]:
    worst_first = sorted(np.flatnonzero(is_over), key=lambda i: -harm[i])
    over = listing((f"{names[i]} ({harm[i]:+.1%})" for i in worst_first), 50)
    warning = (
        "No weights kept every language within trainer.protect, so these are the closest. "
        f"Over their limit against standard BPE: {over}. Add text, lower the size, or raise "
        "the limit."
    )
    return [warning] if worst_first else []


def _laggards(groups: LanguageGroups, trial: Trial, stalled: Bools) -> list[str]:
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
        if int64s(groups.judged(i)["count"]).sum() > NEAR_FLOOR * trial.lengths[i]:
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
