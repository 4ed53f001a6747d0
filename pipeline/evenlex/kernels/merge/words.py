"""All distinct words in one flat array of cells, rewritten in place as merges are made.

A token keeps the cells of the symbols it was made from. Its first cell holds its id. If it has
more, its second and last hold minus its number of cells, and the others something negative. So
both neighbours of a token are one step away, and only a token's first cell is ever positive.
"""

from typing import NamedTuple

from evenlex.kernels.arrays import Int32s, Int64s, UInt32s
from evenlex.kernels.intrinsics import prefetch
from evenlex.kernels.jit import helper
from evenlex.kernels.merge import Records, record

GAP = 0  # the id that lies between words, and at both ends; it is part of no pair
BLOCK_BITS = 9
BATCH = 32  # positions that are sifted, then rewritten while their cells are in the cache
AHEAD = 48  # how many positions before their turn cells are prefetched

# Consecutive words of one text with one count. `weight` ranks pairs, and is 0 in dev text.
RUN = record("end", "count", "weight", "text")
# One language's training or dev words. `length` is its count-weighted number of tokens, and
# `language` the one whose need that length measures, or -1.
TEXT = record("end", "ledger", "length", "language")


class Words(NamedTuple):
    cells: Int32s
    runs: Records  # in order of position
    first_run: Int32s  # per block of cells, the run that holds its first cell
    texts: Records  # in order of position; texts of one ledger are adjacent


class Hits(NamedTuple):
    """Where a merge applied, in ascending order, and what stands beside the new token there."""

    start: UInt32s
    left_start: UInt32s
    left: Int32s
    right: Int32s  # GAP where the next hit is adjacent: the pair between them is its left one
    weight: Int64s


@helper
def after(cells: Int32s, start: int) -> int:
    """Where the token after the one at `start` begins."""
    return start + max(1, -cells[start + 1])


@helper
def before(cells: Int32s, start: int) -> int:
    return start - max(1, -cells[start - 1])


@helper
def run_at(words: Words, position: int, earliest: int) -> int:
    run = max(earliest, words.first_run[position >> BLOCK_BITS])
    while words.runs[run].end <= position:
        run += 1
    return run


@helper
def _sift(cells: Int32s, positions: UInt32s, size: int, left: int, right: int, out: UInt32s) -> int:
    """Copy those of the first `size` positions where the pair still stands. Returns how many.

    About half are spoiled, at random, so this is done without a branch.
    """
    kept = 0
    for i in range(size):
        coming = positions[min(i + AHEAD, len(positions) - 1)]
        prefetch(cells, coming - 3)
        prefetch(cells, coming + 6)
        start = out[kept] = positions[i]
        kept += (cells[start] == left) & (cells[min(after(cells, start), len(cells) - 1)] == right)
    return kept


@helper
def rewrite(
    cells: Int32s, positions: UInt32s, left: int, right: int, token: int, hits: Hits
) -> int:
    """Replace the pair by `token` wherever it still stands. Returns the number of hits.

    Positions ascend, so overlapping pairs are resolved from left to right.
    """
    found = last_end = 0
    for i in range(min(AHEAD, len(positions))):
        prefetch(cells, positions[i])
    for first in range(0, len(positions), BATCH):
        size, sifted = min(BATCH, len(positions) - first), hits.start[found:]
        for i in range(_sift(cells, positions[first:], size, left, right, sifted)):
            start = sifted[i]
            if start < last_end:
                continue
            if start == last_end:
                hits.right[found - 1] = GAP
            middle, left_start = after(cells, start), before(cells, start)
            end = after(cells, middle)
            cells[start] = token
            cells[start + 1] = cells[middle] = cells[end - 1] = start - end
            hits.start[found], hits.left_start[found] = start, left_start
            hits.left[found], hits.right[found] = cells[left_start], cells[end]
            found, last_end = found + 1, end
    return found
