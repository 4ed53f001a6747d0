"""The search for the balanced variant's weights. It sees only weights and the costs they lead to.

A weight is the logarithm of a group's share of all counts over its first share, which follows
from its ratio. Shares add up to 1. A language outside the config's groups is a group of one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evenlex.kernels.arrays import Bools, Floats, Int64s
from evenlex.model import Model

# Shares settle at (cost / median cost) to these powers: for costs on dev text, and on the corpus.
DEV_PRIORITY, CORPUS_PRIORITY = 32.0, 8.0
USUAL_SLOPE = 0.135  # by how much log cost falls per unit of weight
LEAST_SLOPE = 0.05
STALLED_SLOPE = 0.02
MARGIN = 0.003  # the search aims this far below a limit, and further with each training
FIRST_FLOOR = 0.3  # a protected group starts with at least this part of its share in standard BPE
MOST_FOR_FLOORS = 0.98  # of all shares
TRAININGS, MOST_TRAININGS = 3, 8


class Problem(NamedTuple):
    """One entry for each group."""

    first_shares: Floats
    on_dev: Bools  # its cost is measured on parallel text, so it compares with the others'
    limits: Floats  # the most that it may cost; infinite if it is not protected
    goals: Floats  # no higher than the limits, which come first

    def distance(self, costs: Floats) -> tuple[float, float]:
        """By how much these costs exceed the limits, and the goals."""
        return _overshoot(costs, self.limits), _overshoot(costs, self.goals)


class Trial(NamedTuple):
    fair: Floats  # the weight that evens out costs
    weights: Floats  # no lower than `fair`, and higher where protection needs it
    costs: Floats
    lengths: Int64s  # of the judged texts, in tokens
    model: Model | None


def most_shares(groups: int) -> int:
    """The factor by which evening out costs may raise or lower a share."""
    return min(8, max(3, groups // 2 + 1))


def _overshoot(costs: Floats, limits: Floats) -> float:
    return float(np.maximum(0, costs / limits - 1).sum())


def first_weights(first: Floats, standard: Floats, is_protected: Bools) -> tuple[Floats, Floats]:
    """Where the search starts, given the first shares and those by which standard BPE weighs."""
    floors = np.where(is_protected, np.log(FIRST_FLOOR * standard / first), -np.inf)
    return _within_budget(first, np.zeros(len(first)), floors)


def search(
    train: Callable[[Floats, Floats], Trial], problem: Problem, start: Trial, is_second: bool
) -> tuple[Trial, Bools]:
    """The last of the trials that came closest to the limits, and which groups stalled.

    A group has stalled if a larger share gains it next to nothing. It goes back to its first.
    `is_second` tells that this is the second stage of superwords, whose few merges move little.
    """
    first, limits, trials, best = problem.first_shares, problem.goals, [start], start
    stalled = np.zeros(len(first), bool)
    slopes = np.full(len(first), LEAST_SLOPE if is_second else USUAL_SLOPE)
    while len(first) > 1 and not _is_settled(trials, problem, is_second):
        last = trials[-1]
        if len(trials) > 1:
            stalled |= _stalls(trials[0], last) & (not is_second)
            slopes = _slopes(first, trials[-2], last, slopes)
        over = np.log(last.costs) - np.log(limits) + MARGIN * len(trials)
        odds = _log_odds(first, last) + np.minimum(over / slopes, 1.5)
        floors = -np.logaddexp(0, -odds) - np.log(first)
        fair, weights = _within_budget(first, _fair(last, slopes, stalled, problem), floors)
        if np.allclose(weights, last.weights, atol=0.005):
            break
        trial = train(fair, weights)
        best = min(trial, best, key=lambda each: problem.distance(each.costs))
        trials.append(trial._replace(model=None))
    return best, stalled


def _is_settled(trials: list[Trial], problem: Problem, is_second: bool) -> bool:
    """Whether nobody is over a limit, or takes weight for protection while well below it."""
    last = trials[-1]
    if _overshoot(last.costs, problem.limits):
        return len(trials) == MOST_TRAININGS
    spare = (last.weights > last.fair) & (last.costs < 0.97 * problem.limits)
    return len(trials) >= (TRAININGS + 2 if spare.any() and not is_second else TRAININGS)


def _within_budget(first: Floats, fair: Floats, floors: Floats) -> tuple[Floats, Floats]:
    """The fair weights, lowered alike until the shares add up to 1, and the same with floors."""
    floors = floors - np.log(np.maximum(1.0, first @ np.exp(floors) / MOST_FOR_FLOORS))
    is_free = np.ones(len(first), bool)
    while True:  # each round but the last holds a further group at its floor
        room = 1 - first[~is_free] @ np.exp(floors[~is_free])
        fair = fair + np.log(room / (first[is_free] @ np.exp(fair[is_free])))
        if (fair >= floors)[is_free].all():
            return fair, np.maximum(fair, floors)
        is_free &= fair >= floors


def _stalls(first: Trial, last: Trial) -> Bools:
    """Weights compete, so a rise counts as far as it exceeds the mean of the others' weights."""
    weights = np.exp(last.weights - first.weights)
    rise = np.log(weights) - np.log((weights.sum() - weights) / (len(weights) - 1))
    gain = np.log(first.costs / last.costs)
    return (last.fair > 0) & (rise > np.log(2)) & (gain < STALLED_SLOPE * rise)


def excess(costs: Floats, on_dev: Bools, stalled: Bools) -> Floats:
    """The log of each cost over the median: of the costs on dev text, if there are any."""
    compared = on_dev & ~stalled if (on_dev & ~stalled).any() else ~stalled
    return np.log(costs) - float(np.median(np.log(costs[compared])))


def _log_odds(first: Floats, trial: Trial) -> Floats:
    """The log of each share over all the others, in which cost falls evenly even near 1."""
    shares = first * np.exp(trial.weights)
    return np.log(shares / (1 - shares))


def _slopes(first: Floats, before: Trial, after: Trial, old: Floats) -> Floats:
    """Measured where the weight moved enough to tell, which keeps steep groups from swinging."""
    step = _log_odds(first, after) - _log_odds(first, before)
    fall = np.log(before.costs / after.costs)
    measured = np.divide(fall, step, out=old.copy(), where=np.abs(step) > 0.2)
    return np.clip(measured, LEAST_SLOPE, 1.0)


def _fair(last: Trial, slopes: Floats, stalled: Bools, problem: Problem) -> Floats:
    """One Newton step towards even costs.

    The groups with dev text trade shares among themselves. The others can only gain: a small or
    narrow corpus looks cheaper than its language is, so only a high cost on it is to be believed.
    """
    priority = np.where(problem.on_dev, DEV_PRIORITY, CORPUS_PRIORITY)
    gap = excess(last.costs, problem.on_dev, stalled) - last.weights / priority
    wanted = last.weights + gap / (np.maximum(slopes, USUAL_SLOPE) + 1 / priority)
    bound, trading = np.log(most_shares(len(wanted))), problem.on_dev & ~stalled
    fair = np.where(stalled, 0, np.clip(wanted, 0, bound))
    if trading.any():
        traded = np.clip(wanted[trading] - np.median(wanted[trading]), -bound, bound)
        fair[trading] = traded - np.log(
            np.average(np.exp(traded), 0, problem.first_shares[trading])
        )
    return fair
