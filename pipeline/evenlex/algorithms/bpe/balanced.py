"""The balanced variant: standard BPE on all languages at once, with weights found by trial.

Each merge is chosen for its worth to all, so one that helps several languages beats one that
helps only the worst off. Between trainings, weight moves to the languages that cost most on dev
text, and to those that cost more than their protection allows.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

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
    most_shares,
    search,
)
from evenlex.counts.tables import Tables
from evenlex.errors import listing
from evenlex.kernels.arrays import Bools, Floats, Int64s, int64s
from evenlex.model import Model
from evenlex.sources.read import text_bytes

# Weights are searched for on thinned tables, if the whole ones have over three times these bytes.
LEAST_SEARCH_BYTES, SEARCH_BYTES_PER_MERGE = 8 * 10**6, 80
THINNING_MARGIN = 0.005  # by which the search then stays below the limits, which are estimates
SUPERWORD_HARM = 0.005  # superwords should cost no group more than this over ordinary merges
NOTABLE_COST = 1.15  # times the median
MOST_EXPLAINED = 10
NEAR_FLOOR = 0.75  # words per token


@dataclass(frozen=True, kw_only=True)
class _FirstStage(Model):
    """The first stage of superwords, with what the second needs of it."""

    words: Tables = field(compare=False)
    ratios: dict[str, Ratio]
    trial: Trial = field(compare=False)
    standard: Floats = field(compare=False)  # costs under standard BPE of the full size


def train_balanced(groups: LanguageGroups, options: MergeOptions, base: Model | None) -> Model:
    first = base if isinstance(base, _FirstStage) else None
    words, protect = first.words if first else groups.corpus, groups.parity.protect
    training = MergeInput(groups.corpus, groups.dev, options, base, first.words if first else None)
    ratios = first.ratios if first else group_ratios(groups, options)
    ratio = np.array([each.ratio for each in ratios.values()])
    byte_ratio = ratio * [symbol_bytes(table, options) for table in words.values()]
    shares = ratio * np.sqrt(byte_ratio)  # a script of wide letters spends merges on spelling them
    weighing = Weighing(words, shares / shares.sum(), options, options.full_size or training.wanted)
    sizes = np.array([symbols(table, options) for table in words.values()])
    allowed = np.array(
        [min(protect.get(name, np.inf) for name in each) for each in groups.members.values()]
    )
    room = max(LEAST_SEARCH_BYTES, SEARCH_BYTES_PER_MERGE * training.wanted)
    is_large = not first and sum(text_bytes(table["word"]) for table in words.values()) > 3 * room
    planned = (TRAININGS + bool(protect) + is_large) * training.wanted
    with progress.stage("Balancing", planned, "merges") as advance:
        searched = training.with_corpus(thinned(words, room)) if is_large else training
        trials = Trials(searched, groups, ratio, weighing, advance)
        standards = np.array([first.standard if first else allowed] * 2)
        if protect and not first:
            standards = trials.standard_costs()
        limits = goals = standards[0] * (1 + allowed) * (1 - THINNING_MARGIN * is_large)
        if first:
            ordinary = trials.costs_without_superwords(first.trial.fair, first.trial.weights)
            goals = np.minimum(limits, ordinary * (1 + SUPERWORD_HARM))
        problem = Problem(weighing.first_shares, sizes / sizes.sum(), groups.on_dev, limits, goals)
        trial, stalled = search(
            partial(trials.train, problem), problem, first.trial if first else None
        )
        count, harm = trials.count + is_large, trial.costs / standards[0] - 1
        if is_large:
            trials = Trials(training, groups, ratio, weighing, advance)
            standards *= (
                trials.train(problem, trial.fair, trial.weights, is_last=True) / trial.costs
            )

    model = trials.best
    warnings = [
        *_over_limit(groups.names, harm, harm > allowed),
        *_laggards(groups, trial, stalled, trials.best_lengths),
    ]
    details: dict[str, Any] = {
        "weights": dict(zip(groups.names, np.exp(trial.weights).round(3).tolist(), strict=True)),
        "ratios": {
            name: {"ratio": round(each.ratio, 3), "origin": each.origin}
            for name, each in ratios.items()
        },
        "trainings": count + (first.details["trainings"] if first else 0),
    }
    if protect:
        details["harm"] = dict(zip(groups.names, harm.round(4).tolist(), strict=True))
    model = replace(model, warnings=model.warnings + warnings, details=model.details | details)
    if first or not options.full_size:
        return model
    return _FirstStage(
        **vars(model), words=words, ratios=ratios, trial=trial, standard=standards[1]
    )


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
