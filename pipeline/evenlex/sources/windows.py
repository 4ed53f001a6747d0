"""The seeded arithmetic of samples: where windows lie, and what each row draws.

Both step through the unit interval by the golden ratio, from a seeded phase. Any one step is then
uniform, any run of steps is spread evenly, and no period in the data is in step with them.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from evenlex.digests import digest
from evenlex.kernels.arrays import Bools, Int64s

GOLDEN = (5**0.5 - 1) / 2
LENGTH_CLASSES = 32

Ranges = tuple[float, ...]  # within 0 to 1 and ascending: a start, its end, the next start, ...


def phase(*key: object) -> float:
    return int(digest(key)[:13], 16) / 16**13


def covered(ranges: Ranges) -> float:
    return sum(ranges[1::2]) - sum(ranges[::2])


def windows(
    sizes: Sequence[int], low: float, high: float, count: int, seed: int
) -> dict[int, Ranges]:
    """By index, the parts of files that lie at places from `low` up to `high`.

    The files lie end to end, and are cut into `count` equal strata. In each, places run from 0 to 1
    from a seeded origin, and wrap around.
    """
    origins = (phase(seed) + GOLDEN * np.arange(count)) % 1
    edges = np.stack([origins + low - 1, origins + high - 1, origins + low, origins + high], 1)
    edges = (edges.clip(0, 1) + np.arange(count)[:, None]) / count
    return overlaps(tuple(edges.ravel().tolist()), sizes)


def overlaps(ranges: Ranges, sizes: Sequence[int]) -> dict[int, Ranges]:
    """By index, the parts that `ranges` cover of items that lie end to end from 0 to 1."""
    bounds = np.cumsum([0, *(max(size, 1) for size in sizes)])
    found: dict[int, list[float]] = defaultdict(list)
    for edges in np.reshape(ranges, (-1, 2)) * bounds[-1]:
        first, last = np.searchsorted(bounds[1:-1], edges, side="right")
        for index in range(first, last + 1):
            begin, end = bounds[index : index + 2]
            start, stop = ((edges - begin) / (end - begin)).clip(0, 1).tolist()
            if start < stop:
                found[index] += start, stop
    return {index: tuple(some) for index, some in found.items()}


class RowDraws:
    """Picks among a sequence of rows, however it comes in batches.

    Rows within a factor of two in length take their steps together, so that long documents get
    their share as surely as short ones.
    """

    def __init__(self, ranges: Ranges, start: float) -> None:
        self._ranges = ranges
        self._phases = start + 2**0.5 * np.arange(LENGTH_CLASSES)
        self._seen = np.zeros(LENGTH_CLASSES, np.int64)

    def pick(self, lengths: Int64s) -> Bools:
        """Which of the next rows have a draw within the ranges."""
        classes = np.frexp(lengths)[1].astype(np.uint8)
        counts = np.bincount(classes, minlength=LENGTH_CLASSES)
        self._seen += counts
        steps = np.empty(len(classes), np.int64)
        before = np.repeat(self._seen - counts.cumsum(), counts)
        steps[np.argsort(classes, kind="stable")] = before + np.arange(len(classes))
        draws = (self._phases[classes] + GOLDEN * steps) % 1
        return np.searchsorted(self._ranges, draws, side="right") % 2 == 1
