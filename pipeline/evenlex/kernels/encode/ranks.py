"""Looks up the rank of the merge that joins two tokens."""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from evenlex.kernels.arrays import Int32s, Int64s, UInt64s
from evenlex.kernels.encode import find, store
from evenlex.kernels.intrinsics import prefetch
from evenlex.kernels.jit import helper, kernel

_ODD = uint64(0x9E3779B97F4A7C15)
_ONE = uint64(1)


class MergeTable(NamedTuple):
    ranks: Int64s  # a pair table: (left, right) to rank
    results: Int32s  # by rank
    direct: UInt64s
    """Most of `ranks` again, with one slot to try for each pair.

    No two pairs have the same hash. Its top `bits` bits number the slot, which holds the hash's
    other bits, then the rank, then one bit that is set if another pair belongs in this slot too.
    A free slot has a rank that no merge has.
    """
    bits: int


@helper
def _hashed(table: MergeTable, left: int, right: int) -> tuple[np.uint64, np.uint64]:
    """A pair's slot in `direct`, and the other bits of its hash as they stand there."""
    value = uint64(left << 32 | right) * _ODD
    return value >> uint64(64 - table.bits), value << uint64(table.bits)


@kernel
def fill_ranks(table: MergeTable, merges: Int32s) -> None:
    """A pair that is listed twice keeps its later rank, as in `tokenizers`."""
    for rank in range(len(merges)):
        store(table.ranks, merges[rank, 0], merges[rank, 1], rank)
    free = table.direct[0]
    for rank in range(len(merges)):  # the earliest merges are the most used, so they get the slots
        left, right = merges[rank, 0], merges[rank, 1]
        if find(table.ranks, left, right) == rank:
            slot, rest = _hashed(table, left, right)
            held = table.direct[slot]
            table.direct[slot] = rest | uint64(rank) << _ONE if held == free else held | _ONE


@helper
def prefetch_rank(table: MergeTable, left: int, right: int) -> None:
    prefetch(table.direct, _hashed(table, left, right)[0])


@helper
def rank_of(table: MergeTable, left: int, right: int) -> np.uint64:
    """A pair's rank, or the number of merges if it has none. The one branch is rarely taken."""
    slot, rest = _hashed(table, left, right)
    entry, none = table.direct[slot], uint64(len(table.results))
    rank = min((entry ^ rest) >> _ONE, none)
    if rank + (entry & _ONE) > none:
        return min(uint64(find(table.ranks, left, right)), none)
    return rank
