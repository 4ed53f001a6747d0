"""Applies BPE merges to many short words at once, with the same result as `merge.merge_word`.

Each round makes one merge in every word that has one left. The words do not depend on each other
and the steps have few branches, so the processor overlaps their waits for memory.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from evenlex.kernels.arrays import Bytes, Int32s, Int64s, UInt32s, UInt64s
from evenlex.kernels.encode.merge import MergeScratch, merge_word, write_tokens
from evenlex.kernels.encode.ranks import MergeTable, prefetch_rank, rank_of
from evenlex.kernels.intrinsics import least32, prefetch
from evenlex.kernels.jit import helper, kernel

CELLS = 4096  # of a batch, which so stays in the processor's nearest caches
WIDTH = 32  # the keys that `least32` compares
LONGEST = 254  # symbols; a position must fit in a byte
MOST_MERGES = 2**24 - 1  # a rank must fit in the rest of a key
_BORDER = -1  # merges with nothing
_ONE, _BYTE, _POSITION = uint64(1), uint64(8), uint64(255)
_HALF, _LOW = uint64(32), uint64(2**32 - 1)


class Workspace(NamedTuple):
    """A word takes a multiple of WIDTH cells: a border, its symbols, a border, and padding.

    Positions count from the first border. A token stays at the position of its first symbol.
    """

    tokens: Int32s
    keys: UInt32s  # `rank << 8 | position` of the pair that starts here; if none, above any such
    after: Bytes  # the position of the next token or border
    before: Bytes  # the position of the previous one
    active: UInt64s  # `first cell << 32 | end` of each word that may have a merge left
    chosen: UInt64s  # for each of those, its least key


def empty_batch() -> Workspace:
    by_cell = [np.empty(CELLS, kind) for kind in (np.int32, np.uint32, np.uint8, np.uint8)]
    return Workspace._make([*by_cell, *np.empty((2, CELLS // WIDTH), np.uint64)])


@helper
def _cells(table: MergeTable, size: int) -> int:
    """What a word takes of a batch: nothing, if it must be merged on its own."""
    fits = size <= LONGEST and len(table.results) <= MOST_MERGES
    return (size + 1 + WIDTH) // WIDTH * WIDTH if fits else 0


@helper
def _place(table: MergeTable, batch: Workspace, base: np.uint64, word: Int32s) -> None:
    size, left = uint64(len(word)), _BORDER
    batch.tokens[base] = batch.tokens[base + size + _ONE] = _BORDER
    for at in range(size):
        cell = base + at
        batch.keys[cell] = rank_of(table, left, word[at]) << _BYTE | at
        batch.tokens[cell + _ONE] = left = word[at]
        batch.after[cell], batch.before[cell + _ONE] = at + _ONE, at
    batch.after[base + size] = size + _ONE


@helper
def _choose(table: MergeTable, batch: Workspace, count: int) -> int:
    """Find the next merge of the first `count` active words. Returns how many stay active."""
    for index in range(uint64(count)):
        cell, end = batch.active[index] >> _HALF, batch.active[index] & _LOW
        key = _LOW
        while cell < end:
            key, cell = min(key, uint64(least32(batch.keys, cell))), cell + uint64(WIDTH)
        batch.chosen[index] = key
        prefetch(table.results, key >> _BYTE)
    kept = 0
    for index in range(uint64(count)):
        key = batch.chosen[index]
        batch.active[uint64(kept)], batch.chosen[uint64(kept)] = batch.active[index], key
        kept += key >> _BYTE < uint64(len(table.results))
    return kept


@helper
def _merge_chosen(table: MergeTable, batch: Workspace, count: int) -> None:
    """The ranks of the new pairs are fetched for all words before any is read."""
    tokens, keys = batch.tokens, batch.keys
    for index in range(uint64(count)):
        base, key = batch.active[index] >> _HALF, batch.chosen[index]
        at, token = key & _POSITION, table.results[key >> _BYTE]
        gone, before = uint64(batch.after[base + at]), uint64(batch.before[base + at])
        after = uint64(batch.after[base + gone])
        prefetch_rank(table, tokens[base + before], token)
        prefetch_rank(table, token, tokens[base + after])
        tokens[base + at], batch.after[base + at], batch.before[base + after] = token, after, at
        keys[base + gone] = _LOW
    for index in range(uint64(count)):
        base, at = batch.active[index] >> _HALF, batch.chosen[index] & _POSITION
        before, after = uint64(batch.before[base + at]), uint64(batch.after[base + at])
        left, token, right = tokens[base + before], tokens[base + at], tokens[base + after]
        keys[base + before] = rank_of(table, left, token) << _BYTE | before
        keys[base + at] = rank_of(table, token, right) << _BYTE | at


@kernel
def merge_words(
    table: MergeTable,
    scratch: MergeScratch,
    batch: Workspace,
    symbols: Int32s,
    offsets: Int64s,
    ends: Int64s,
) -> None:
    """Overwrite the symbols, from the start, with the words' tokens. Word i ends at `ends[i]`."""
    written = stop = 0
    while stop < len(ends):
        first, base, count = stop, 0, 0
        for cell in range(uint64(CELLS)):
            batch.keys[cell] = _LOW
        while stop < len(ends) and base + LONGEST + 2 <= CELLS:
            word = symbols[offsets[stop] : offsets[stop + 1]]
            cells = _cells(table, len(word))
            if cells > 0:
                _place(table, batch, uint64(base), word)
                batch.active[count] = base << 32 | base + cells
                base, count = base + cells, count + 1
            stop += 1
        while count:
            count = _choose(table, batch, count)
            _merge_chosen(table, batch, count)
        base = 0
        for index in range(first, stop):
            word = symbols[offsets[index] : offsets[index + 1]]
            cells = _cells(table, len(word))
            if cells > 0:
                at = 1
                while at <= len(word):
                    symbols[uint64(written)] = batch.tokens[uint64(base + at)]
                    written, at = written + 1, batch.after[uint64(base + at)]
                base += cells
            else:
                merge_word(table, scratch, word)
                written = write_tokens(scratch, word, symbols, written)
            ends[index] = written
