"""Where each tracked pair stands: one ascending slice of positions, over all texts.

A pair gains positions only in the merge that creates one of its tokens, so its slice is written
once. Positions that later merges spoil stay in it, and are recognised when it is used.
"""

from typing import NamedTuple

from evenlex.kernels.arrays import Int64s, UInt32s
from evenlex.kernels.jit import helper, kernel
from evenlex.kernels.merge import Records, record
from evenlex.kernels.merge.table import find, pair_key
from evenlex.kernels.merge.words import Words, after, run_at

SLICE = record("start", "size")
TALLY = record("key", "hits", "weight")
CURSOR = record("key", "next")
PAIRS, POSITIONS = 0, 1


class Places(NamedTuple):
    positions: UInt32s  # element 0 takes the writes of pairs that are not tracked
    slices: Records  # by pair number; 0 is no pair; merged pairs have size 0
    used: Int64s  # PAIRS numbered and POSITIONS filled


@helper
def _key_at(words: Words, start: int) -> int:
    """The key of the pair that begins at a cell, or 0 if none does."""
    left = words.cells[start]
    if left <= 0:
        return 0
    right = words.cells[after(words.cells, start)]
    return pair_key(0, left, right) if right > 0 else 0


@kernel
def tally_pairs(words: Words, start: int, end: int, table: Records) -> bool:
    """Count the pairs that begin in a range of cells. Gives up once the table is half full."""
    run, free = 0, len(table) // 2
    while start < end:
        run = run_at(words, start, run)
        stop, weight = min(end, words.runs[run].end), words.runs[run].weight
        for position in range(start, stop):
            key = _key_at(words, position)
            if key != 0:
                tally = table[find(table, key)]
                if tally.key == 0:
                    tally.key, free = key, free - 1
                    if free < 0:
                        return False
                tally.hits += 1
                tally.weight += weight
        start = stop
    return True


@kernel
def place_pairs(
    words: Words, start: int, end: int, cursors: Records, table: Records, positions: UInt32s
) -> None:
    """Write the positions in a range of cells, for the pairs that have a cursor."""
    for i in range(len(cursors)):
        table[find(table, cursors[i].key)] = cursors[i]
    for position in range(start, end):
        key = _key_at(words, position)
        if key != 0:
            cursor = table[find(table, key)]
            if cursor.key != 0:
                positions[cursor.next] = position
                cursor.next += 1


@kernel
def compact(places: Places, by_start: Int64s) -> None:
    """Close the holes that merged pairs have left, given the pairs in order of their start."""
    end = 1
    for pair in by_start:
        own = places.slices[pair]
        source, target = places.positions[own.start :], places.positions[end:]
        for i in range(own.size):
            target[i] = source[i]
        own.start, end = end, end + own.size
    places.used[POSITIONS] = end
