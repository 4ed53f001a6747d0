"""All distinct words in one flat array of cells, rewritten in place as merges are made.

A token keeps the cells of the symbols it was made from. Its first cell holds its id. If it has
more, its second and last hold minus its number of cells, and the others something negative. So
both neighbours of a token are one step away, and only a token's first cell is ever positive.
"""

from typing import NamedTuple

import numpy as np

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
# One language's training or dev words. `language` is the one whose need it measures, or -1.
TEXT = record("end", "ledger", "language")
# A new token has a contact on each side: a pair that begins at `start`, and of which the other
# token is `neighbour >> 1`. The lowest bit of `neighbour` is the side on which that stands.
CONTACT = np.dtype([("start", "u4"), ("neighbour", "u4")], align=True)
LEFT, RIGHT = 0, 1


class Words(NamedTuple):
    cells: Int32s
    runs: Records  # in order of position
    first_run: Int32s  # per block of cells, the run that holds its first cell
    texts: Records  # in order of position; texts of one ledger are adjacent
    lengths: Int64s  # per text, its count-weighted number of tokens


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
def fetch_first(cells: Int32s, positions: UInt32s) -> None:
    """`sift` fetches the cells of later positions itself."""
    for i in range(min(AHEAD, len(positions))):
        prefetch(cells, positions[i])


@helper
def sift(cells: Int32s, positions: UInt32s, size: int, left: int, right: int) -> int:
    """Of the first `size` positions, bring to the front those where the pair still stands.

    Returns how many. About half are spoiled, at random, so this is done without a branch.
    """
    kept = 0
    for i in range(size):
        coming = positions[min(i + AHEAD, len(positions) - 1)]
        prefetch(cells, coming - 3)
        prefetch(cells, coming + 6)
        start = positions[kept] = positions[i]
        kept += (cells[start] == left) & (cells[min(after(cells, start), len(cells) - 1)] == right)
    return kept


@helper
def rewrite(
    cells: Int32s, positions: UInt32s, left: int, right: int, token: int, contacts: Records
) -> int:
    """Replace the pair by `token` wherever it still stands. Returns the number of contacts.

    Positions ascend, so overlapping pairs are resolved from left to right. They are used up.
    """
    found = last_end = 0
    fetch_first(cells, positions)
    for first in range(0, len(positions), BATCH):
        batch = positions[first:]
        for i in range(sift(cells, batch, min(BATCH, len(batch)), left, right)):
            start = batch[i]
            if start < last_end:
                continue
            if start == last_end:  # the pair between two new tokens is the later one's contact
                contacts[found - 1].neighbour = GAP
            middle, left_start = after(cells, start), before(cells, start)
            end = after(cells, middle)
            cells[start] = token
            cells[start + 1] = cells[middle] = cells[end - 1] = start - end
            on_left, on_right = contacts[np.uint64(found)], contacts[np.uint64(found + 1)]
            on_left.start, on_left.neighbour = left_start, cells[left_start] << 1 | LEFT
            on_right.start, on_right.neighbour = start, cells[end] << 1 | RIGHT
            found, last_end = found + 2, end
    return found


@helper
def next_word(cells: Int32s, positions: UInt32s, index: int) -> int:
    """The first index after this one whose position is in a later word.

    In a word that runs on for more than a block, it gives up and returns the end.
    """
    start = positions[index]
    for gap in range(start, start + (1 << BLOCK_BITS)):
        if cells[gap] == GAP:
            while index < len(positions) and positions[index] < gap:
                index += 1
            return index
    return len(positions)
