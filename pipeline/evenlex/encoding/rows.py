"""Ragged arrays: `(values, offsets)`, where row i is `values[offsets[i]:offsets[i + 1]]`."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenlex.kernels.arrays import Bools, Int32s, Int64s, offsets_of
from evenlex.kernels.encode.rows import STRIDE, copy_rows, measure_rows
from evenlex.runtime.local import map_threads

Rows = tuple[NDArray[Any], Int64s]

# In values. A word is encoded once a block, so blocks are large; but kernels must return soon.
SMALLEST_BLOCK, LARGEST_BLOCK = 1 << 17, 1 << 23


def concatenate(parts: Sequence[Rows]) -> Rows:
    """The rows of all the parts, whose offsets must span their values."""
    if len(parts) == 1:
        return parts[0]
    starts = offsets_of([values for values, _ in parts])
    ends = [offsets[1:] + start for (_, offsets), start in zip(parts, starts, strict=False)]
    return np.concatenate([values for values, _ in parts]), np.concatenate([starts[:1], *ends])


class RowTable:
    """Looks up rows by number and joins them: the ids of words, or the bytes of tokens."""

    def __init__(self, values: NDArray[Any], offsets: Int64s) -> None:
        self._values = np.concatenate([values, np.zeros(STRIDE, values.dtype)])
        self._offsets, self._byte_offsets = offsets, offsets * values.itemsize

    def join(
        self, rows: Int32s, groups: Int64s, first: int | None = None, last: int | None = None
    ) -> Rows:
        """One row for each group of row numbers. They must exist, and the groups span them.

        If given, the values `first` and `last` begin and end every row of the result.
        """
        before, after = int(first is not None), int(last is not None)
        offsets = np.zeros(len(groups), np.int64)
        measure_rows(self._offsets, rows, groups, before + after, offsets[1:])
        out = np.empty(offsets[-1] + STRIDE, self._values.dtype)
        data, places = self._values.view(np.uint8), (offsets[:-1] + before) * out.itemsize
        copy_rows(data, self._byte_offsets, rows, groups, places, out.view(np.uint8))
        if before:
            out[offsets[:-1]] = first
        if after:
            out[offsets[1:] - 1] = last
        return out[:-STRIDE], offsets


def map_blocks[T](function: Callable[[int, int], T], offsets: Int64s, workers: int) -> list[T]:
    """`function(first, stop)` for one or more blocks of rows of similar size, in order."""
    total = int(offsets[-1] - offsets[0])
    if total <= SMALLEST_BLOCK:
        return [function(0, len(offsets) - 1)]
    blocks = min(-(-total // (LARGEST_BLOCK * workers)) * workers, total // SMALLEST_BLOCK)
    cuts = np.searchsorted(offsets, offsets[0] + np.arange(1, blocks) * total // blocks)
    bounds = sorted({0, *cuts.tolist(), len(offsets) - 1})
    return list(map_threads(lambda block: function(*block), pairwise(bounds), workers, blocks))


def append(rows: Rows, value: int) -> Rows:
    """The rows, each with a value added at its end."""
    values, offsets = rows
    return np.insert(values, offsets[1:], value), offsets + np.arange(len(offsets))


def prepend(rows: Rows, value: int) -> Rows:
    values, offsets = rows
    return np.insert(values, offsets[:-1], value), offsets + np.arange(len(offsets))


def select(rows: Rows, keep: Bools) -> Rows:
    """The rows, with only the values where `keep` holds."""
    values, offsets = rows
    return values[keep], offsets - np.searchsorted(np.flatnonzero(~keep), offsets)


def reverse(rows: Rows) -> Rows:
    """The rows in their order, each back to front."""
    values, offsets = rows
    mirrors = np.repeat(offsets[:-1] + offsets[1:] - 1, np.diff(offsets))
    return values[mirrors - np.arange(len(values))], offsets


def row_of(offsets: Int64s, positions: Any) -> Any:
    """The row that holds a position, or each of several."""
    return np.searchsorted(offsets, positions, "right") - 1


def longest(offsets: Int64s) -> int:
    return int((offsets[1:] - offsets[:-1]).max(initial=0))
