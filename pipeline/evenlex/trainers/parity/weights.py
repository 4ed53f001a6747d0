"""The search for the balanced variant's weights. It sees only weights and the costs they lead to.

All weights here are logarithms, and 0 is a party's even share.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evenlex.kernels.arrays import Bools, Floats

PRIORITY = 32.0  # weights settle where each is (cost / median cost) to this power
USUAL_SLOPE = 0.135  # by how much log cost falls per unit of log weight
STALLED_SLOPE = 0.02
PROTECT_MARGIN = 0.004  # aim this far below a protected party's limit
TRAININGS = 3


class Trial(NamedTuple):
    weights: Floats
    costs: Floats


def most_shares(parties: int) -> int:
    """The factor by which a weight may lie above or below even, unless protection needs more."""
    return min(8, max(3, parties // 2 + 1))


def search(train: Callable[[Floats], Floats], limits: Floats) -> tuple[Trial, Bools]:
    """The last trial, and who stalled. `limits` bound the costs, and are infinite if unprotected.

    Whoever gains next to nothing from a larger share has stalled, and goes back to an even one.
    """
    weights, stalled = np.zeros_like(limits), np.zeros(len(limits), bool)
    trials, slopes = [Trial(weights, train(weights))], np.full_like(limits, USUAL_SLOPE)
    if len(limits) == 1:
        return trials[0], stalled
    while len(trials) < _trainings_needed(trials[-1], limits):
        if len(trials) > 1:
            stalled |= _stalls(trials[0], trials[-1]) & np.isinf(limits)
            slopes = _slopes(trials[-2], trials[-1], slopes, stalled)
        weights = _next_weights(trials[-1], slopes, stalled, limits)
        if np.allclose(weights, trials[-1].weights, atol=0.01):
            break
        trials.append(Trial(weights, train(weights)))
    return trials[-1], stalled


def _trainings_needed(last: Trial, limits: Floats) -> int:
    """More if a protected party is over its limit, or takes extra weight well below it."""
    if (last.costs > limits).any():
        return 4 * TRAININGS
    is_overfed = np.isfinite(limits) & (last.weights > 0) & (last.costs < 0.97 * limits)
    return 2 * TRAININGS if is_overfed.any() else TRAININGS


def _stalls(first: Trial, last: Trial) -> Bools:
    """Weights compete, so a rise counts as far as it exceeds the mean of the others' weights."""
    weights = np.exp(last.weights)
    rise = last.weights - np.log((weights.sum() - weights) / (len(weights) - 1))
    gain = np.log(first.costs / last.costs)
    return (last.weights > 0) & (rise > np.log(2)) & (gain < STALLED_SLOPE * rise)


def excess(trial: Trial, stalled: Bools) -> Floats:
    """The log of each cost over the median."""
    return np.log(trial.costs) - float(np.median(np.log(trial.costs[~stalled])))


def _slopes(before: Trial, after: Trial, old: Floats, stalled: Bools) -> Floats:
    """Measured where the weight moved enough to tell, which keeps steep parties from swinging."""
    step, fall = after.weights - before.weights, excess(before, stalled) - excess(after, stalled)
    measured = np.divide(fall, step, out=old.copy(), where=np.abs(step) > 0.2)
    return np.clip(measured, USUAL_SLOPE, 1.0)


def _next_weights(last: Trial, slopes: Floats, stalled: Bools, limits: Floats) -> Floats:
    """One Newton step towards the weights' resting point, or further if protection needs it."""
    step = (excess(last, stalled) - last.weights / PRIORITY) / (slopes + 1 / PRIORITY)
    wanted, bound = last.weights + step, np.log(most_shares(len(limits)))
    fair = np.where(stalled, 0, np.clip(wanted - np.median(wanted[~stalled]), -bound, bound))
    over = np.log(last.costs) - np.log(limits) + PROTECT_MARGIN
    needed = last.weights + np.minimum(over / slopes * np.where(over > 0, 3, 1), 3.0)
    return np.maximum(fair, needed)
