"""All distinct words in one flat array of cells, rewritten in place as merges are made."""

from typing import NamedTuple

import numpy as np

from evenlex.kernels.arrays import Int32s, Int64s, UInt32s
from evenlex.kernels.bpe import Records, record
from evenlex.kernels.bpe.cells import END_CELLS, GAP, Cells, after, before, token_at, write_token
from evenlex.kernels.intrinsics import prefetch
from evenlex.kernels.jit import helper, kernel

BLOCK_BITS = 9
BATCH = 32  # positions that are sifted, then rewritten while their cells are in the cache
AHEAD = 48  # how many positions before their turn cells are prefetched

# Consecutive words of one text with one count. `weight` ranks pairs, and is 0 in dev text.
# `occurrences` is the count before a source's weight and thinning.
RUN = record("end", "count", "occurrences", "weight", "text")
# One language's training or dev words. `language` is the one whose need it measures, or -1.
TEXT = record("end", "queue", "language")
# A new token has a new pair on each side: a pair that begins at `start`, and of which the other
# token is `neighbour >> 1`. The lowest bit of `neighbour` is the side on which that stands.
NEW_PAIR = np.dtype([("start", "u4"), ("neighbour", "u4")], align=True)
LEFT, RIGHT = 0, 1


class Words(NamedTuple):
    cells: Cells
    runs: Records  # in order of position
    first_run: Int32s  # per block of cells, the run that holds its first cell
    texts: Records  # in order of position; texts of one queue are adjacent
    lengths: Int64s  # per text, its count-weighted number of tokens


@helper
def run_at(words: Words, position: int, earliest: int) -> int:
    run = max(earliest, words.first_run[position >> BLOCK_BITS])
    while words.runs[run].end <= position:
        run += 1
    return run


@helper
def fetch_first(cells: Cells, positions: UInt32s) -> None:
    """`sift` fetches the cells of later positions itself."""
    for i in range(min(AHEAD, len(positions))):
        prefetch(cells, positions[i])


@helper
def _stands(cells: Cells, start: int, left: int, right: int) -> bool:
    middle = min(after(cells, start), len(cells) - END_CELLS)
    is_pair = (token_at(cells, start) == left) & (token_at(cells, middle) == right)
    return is_pair & (cells[start] > 0)


@helper
def occurs(words: Words, positions: UInt32s, left: int, right: int, times: int) -> bool:
    """Whether a pair really occurs so many times in training text.

    It looks from the end, where a text's most frequent words lie, and stops when it has enough.
    """
    i = len(positions)
    while times > 0 and i > 0:
        i -= 1
        if _stands(words.cells, positions[i], left, right):
            run = words.runs[run_at(words, positions[i], 0)]
            times -= run.occurrences if run.weight else 0
    return times <= 0


@helper
def sift(cells: Cells, positions: UInt32s, size: int, left: int, right: int) -> int:
    """Of the first `size` positions, bring to the front those where the pair still stands.

    Returns how many. About half are spoiled, at random, so this is done without a branch.
    """
    kept = 0
    for i in range(size):
        coming = positions[min(i + AHEAD, len(positions) - 1)]
        prefetch(cells, coming - 3)
        prefetch(cells, coming + 6)
        start = positions[kept] = positions[i]
        kept += _stands(cells, start, left, right)
    return kept


@helper
def rewrite(
    cells: Cells, positions: UInt32s, left: int, right: int, token: int, new_pairs: Records
) -> int:
    """Replace the pair by `token` wherever it still stands. Returns the number of new pairs.

    Positions ascend, so overlapping pairs are resolved from left to right. Those
    where a token was written are brought to the front.
    """
    found = last_end = 0
    fetch_first(cells, positions)
    for first in range(0, len(positions), BATCH):
        batch = positions[first:]
        for i in range(sift(cells, batch, min(BATCH, len(batch)), left, right)):
            start = batch[i]
            if start < last_end:
                continue
            if start == last_end:  # the pair between two new tokens is listed for the later one
                new_pairs[found - 1].neighbour = GAP
            middle, left_start = after(cells, start), before(cells, start)
            end = after(cells, middle)
            write_token(cells, start, middle, end, token)
            on_left, on_right = new_pairs[np.uint64(found)], new_pairs[np.uint64(found + 1)]
            on_left.start, on_left.neighbour = left_start, token_at(cells, left_start) << 1 | LEFT
            on_right.start, on_right.neighbour = start, token_at(cells, end) << 1 | RIGHT
            positions[np.uint64(found >> 1)] = start
            found, last_end = found + 2, end
    return found


@helper
def next_word(cells: Cells, positions: UInt32s, index: int) -> int:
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


@kernel
def count_tokens(cells: Cells, runs: Records, start: int, uses: Int64s) -> None:
    """Add up by id the tokens in consecutive runs, of which the first begins at `start`."""
    for run in runs:
        end, count = run.end, run.count
        while start < end:
            uses[np.uint64(token_at(cells, start))] += count
            start = after(cells, start)
