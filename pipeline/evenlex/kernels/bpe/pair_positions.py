"""Where each tracked pair stands: one ascending slice of positions, over all texts.

A pair gains positions only in the merge that creates one of its tokens, so its slice is written
once. Positions that later merges spoil stay in it, and are recognised when it is used.
The slices of merged pairs become holes, which new slices fill: fresh memory is slow.
"""

from typing import Any, NamedTuple

import numpy as np

from evenlex.kernels.arrays import Int64s, UInt32s, UInt64s
from evenlex.kernels.bpe import ID_BITS, Records, find, left_of, pair_key, record, right_of
from evenlex.kernels.bpe.cells import GAP, Cells, after, token_at
from evenlex.kernels.bpe.words import Words, run_at
from evenlex.kernels.intrinsics import prefetch
from evenlex.kernels.jit import helper, kernel

SLICE = record("start", "size")
TALLY = record("key", "hits", "weight")
CURSOR = record("key", "next")
PAIRS, POSITIONS, HOLES = 0, 1, 2
HOLES_TRIED = 4
PIECE_BITS = 64 - 2 * ID_BITS  # of a position within the cells that one thread scans
FIRST_SLICE = 1 << 10  # positions of pairs that are not tracked are written before it


class PairPositions(NamedTuple):
    positions: UInt32s
    slices: Records  # by pair number; 0 is no pair
    holes: Records  # a stack of unused slices
    used: Int64s  # PAIRS numbered, POSITIONS handed out, and HOLES


@helper
def release(places: PairPositions, start: int, size: int) -> None:
    if places.used[HOLES] < len(places.holes):
        hole = places.holes[places.used[HOLES]]
        hole.start, hole.size = start, size
        places.used[HOLES] += 1


@helper
def allot(places: PairPositions, size: int) -> int:
    """The start of a new slice: in the nearest hole to the top that fits, or else at the end.

    Holes that it passes over are given up, unless none fits.
    """
    top = places.used[HOLES] - 1
    for i in range(top, max(-1, top - HOLES_TRIED), -1):
        hole = places.holes[i]
        if hole.size >= size:
            start = hole.start
            hole.start, hole.size = start + size, hole.size - size
            places.used[HOLES] = i + 1
            return start
    places.used[POSITIONS] += size
    return places.used[POSITIONS] - size


@helper
def _key_at(cells: Cells, start: int) -> int:
    """The key of the pair that begins at a cell, or 0 if none does."""
    left, right = cells[np.uint64(start)], cells[np.uint64(start + 1)]
    if left <= 0:
        return 0
    if right | cells[np.uint64(start + 2)] < 0:  # never before the first merge
        left, right = token_at(cells, start), token_at(cells, after(cells, start))
    return pair_key(0, left, right) if right != GAP else 0


@helper
def _slot(table: Records, key: int, width: int) -> np.uint64:
    """With a `width`, the table is a square of all pairs of so many ids, and needs no search."""
    return np.uint64(left_of(key) * width + right_of(key)) if width else find(table, key)


@kernel
def tally_pairs(words: Words, start: int, end: int, table: Records, width: int) -> bool:
    """Count the pairs that begin in a range of cells. Gives up once a search would be slow."""
    run, free = 0, len(table) if width else len(table) // 2
    while start < end:
        run = run_at(words, start, run)
        stop, weight = min(end, words.runs[run].end), words.runs[run].weight
        for position in range(start, stop):
            key = _key_at(words.cells, position)
            if key != 0:
                tally = table[_slot(table, key, width)]
                if tally.key == 0:
                    tally.key, free = key, free - 1
                    if free < 0:
                        return False
                tally.hits += 1
                tally.weight += weight
        start = stop
    return True


@kernel
def list_pairs(words: Words, start: int, end: int, listed: UInt64s) -> int:
    """Write `key << PIECE_BITS | position - start` for each pair in a range. Returns how many."""
    size = 0
    for position in range(start, end):
        key = _key_at(words.cells, position)
        listed[size] = np.uint64(key) << np.uint64(PIECE_BITS) | np.uint64(position - start)
        size += key != 0
    return size


@kernel
def tally_sorted(words: Words, start: int, listed: UInt64s, table: Records) -> int:
    """Count what `list_pairs` wrote, once it is sorted, into a zeroed table. Returns its size."""
    size = last = 0
    for entry in listed:
        key: Any = np.int64(entry >> np.uint64(PIECE_BITS))
        position: Any = start + np.int64(entry & np.uint64((1 << PIECE_BITS) - 1))
        size, last = size + (key != last), key
        tally = table[size - 1]
        tally.key, tally.hits = key, tally.hits + 1
        tally.weight += words.runs[run_at(words, position, 0)].weight
    return size


@kernel
def place_pairs(
    words: Words,
    start: int,
    end: int,
    cursors: Records,
    table: Records,
    width: int,
    positions: UInt32s,
) -> None:
    """Write the positions in a range of cells, for the pairs that have a cursor."""
    for i in range(len(cursors)):
        table[_slot(table, cursors[i].key, width)] = cursors[i]
    for position in range(start, end):
        key = _key_at(words.cells, position)
        if key != 0:
            cursor = table[_slot(table, key, width)]
            if cursor.key != 0:
                positions[np.uint64(cursor.next)] = position
                cursor.next += 1
                prefetch(positions, cursor.next + 16)
