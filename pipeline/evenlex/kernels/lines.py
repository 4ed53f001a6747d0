"""Finding the ends of lines."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import uint64

from evenlex.kernels.arrays import Bytes, Int64s
from evenlex.kernels.jit import kernel

LF, CR = 10, 13


@kernel
def count_line_ends(data: Bytes) -> tuple[int, int]:
    """The number of LFs, and of CRs."""
    feeds = returns = 0
    for i in range(uint64(len(data))):
        feeds += data[i] == LF
        returns += data[i] == CR
    return feeds, returns


@kernel
def _find_feeds(data: Bytes, start: int, offsets: Int64s) -> None:
    """Sixty-four bytes at a time become a mask, in vector instructions."""
    found, whole = 1, len(data) - (len(data) - start) % 64
    for base in range(start, whole, 64):
        feeds = uint64(0)
        for bit in range(uint64(64)):
            feeds |= uint64(data[uint64(base) + bit] == LF) << bit
        while feeds:
            offsets[found] = uint64(base + 1) + trailing_zeros(feeds)
            found, feeds = found + 1, feeds & feeds - uint64(1)
    for i in range(whole, len(data)):
        if data[i] == LF:
            offsets[found], found = i + 1, found + 1


def line_offsets(data: Bytes, start: int, feeds: int) -> Int64s:
    """0, and the place after each of the `feeds` LFs that `data` has from `start` on."""
    offsets = np.zeros(feeds + 1, np.int64)
    _find_feeds(data, start, offsets)
    return offsets
