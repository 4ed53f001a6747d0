"""A hash table that numbers and counts words."""

from typing import NamedTuple

import numpy as np
from numpy import int64, uint64

from evenlex.kernels.arrays import Bytes, Int32s, Int64s, UInt64s
from evenlex.kernels.intrinsics import prefetch
from evenlex.kernels.jit import helper, kernel
from evenlex.kernels.text.memory import copy, load8

# A slot is four numbers, half a cache line. A word of up to INLINE bytes stands in KEY and REST,
# padded with zeros. For a longer one they hold its hash and its place in `Table.data`.
KEY, REST, LABEL, COUNT, SLOT = 0, 1, 2, 3, 4
INLINE = 16
BATCH = 256  # words whose slots are fetched from memory together

_MASKS = np.array([[255] * n + [0] * (INLINE - n) for n in range(INLINE + 1)], np.uint8)
_KEY_MASKS, _REST_MASKS = _MASKS.view(np.uint64).T.copy()
_ODD = uint64(0x9E3779B97F4A7C15)
_HALF = uint64(32)
_LOW = uint64(0xFFFFFFFF)


class Table(NamedTuple):
    slots: UInt64s
    """Open addressing, never full. LABEL is `number << 32 | length`, or 0 in a free slot."""
    shift: int
    """A hash shifted right by this is a slot's number."""
    seed: int
    """Random, so that no text can be made to collide. No result depends on it."""
    data: Bytes
    offsets: Int64s
    """Word n is `data[offsets[n]:offsets[n + 1]]`; words are numbered as they first appear."""


@helper
def _mix(state: np.uint64, value: np.uint64) -> np.uint64:
    product = (state ^ value) * _ODD
    return (product ^ product >> _HALF) * _ODD


@helper
def _home(table: Table, key: np.uint64, rest: np.uint64) -> np.uint64:
    state = _mix(uint64(table.seed), key)
    return (_mix(state ^ state >> _HALF, rest) >> uint64(table.shift)) * uint64(SLOT)


@helper
def _long_hash(state: np.uint64, data: Bytes, start: int, end: int) -> np.uint64:
    while start < end - 8:
        state = _mix(state, load8(data, start))
        state ^= state >> _HALF
        start += 8
    return _mix(state, load8(data, end - 8))


@helper
def _equal(data: Bytes, start: int, other: Bytes, at: int, length: int) -> bool:
    """For words of at least eight bytes."""
    difference = load8(data, start + length - 8) ^ load8(other, at + length - 8)
    done = 0
    while done < length - 8 and not difference:
        difference = load8(data, start + done) ^ load8(other, at + done)
        done += 8
    return not difference


@kernel
def insert(
    table: Table, size: int, data: Bytes, starts: Int64s, ends: Int64s, ids: Int32s, keys: UInt64s
) -> int:
    """Count the words `data[starts[i]:ends[i]]`, write their numbers, and return the new size.

    No word is empty, and the table has room even if all are new. `keys` is scratch.
    """
    slots, wrap = table.slots, uint64(len(table.slots) - 1)
    for first in range(0, len(starts), BATCH):
        base, batch = uint64(first), uint64(min(BATCH, len(starts) - first))
        for i in range(batch):
            start, end = starts[base + i], ends[base + i]
            if end - start <= INLINE:
                key = load8(data, start) & _KEY_MASKS[uint64(end - start)]
                rest = load8(data, start + 8) & _REST_MASKS[uint64(end - start)]
            else:
                key, rest = (
                    _long_hash(uint64(table.seed + end - start), data, start, end),
                    uint64(0),
                )
            home = _home(table, key, rest)
            keys[i, 0], keys[i, 1], keys[i, 2] = key, rest, home
            prefetch(slots, home)
        for i in range(batch):
            start, end = starts[base + i], ends[base + i]
            key, rest, slot, length = keys[i, 0], keys[i, 1], keys[i, 2], end - start
            while True:
                label, other = slots[slot + uint64(LABEL)], slots[slot + uint64(REST)]
                if slots[slot] == key and label & _LOW == uint64(length):
                    if length <= INLINE:
                        if other == rest:
                            break
                    elif _equal(data, start, table.data, int64(other), length):
                        break
                elif not label:
                    at = table.offsets[size]
                    table.offsets[size + 1] = copy(data, start, end, table.data, at)
                    slots[slot] = key
                    slots[slot + uint64(REST)] = rest if length <= INLINE else uint64(at)
                    slots[slot + uint64(LABEL)] = label = uint64(size << 32 | length)
                    size += 1
                    break
                slot = (slot + uint64(SLOT)) & wrap
            slots[slot + uint64(COUNT)] += uint64(1)
            ids[base + i] = label >> _HALF
    return size


@kernel
def move(old: UInt64s, table: Table) -> None:
    """Put the slots of a smaller table with the same seed into this one."""
    slots, wrap = table.slots, uint64(len(table.slots) - 1)
    for source in range(0, len(old), SLOT):
        length = old[source + LABEL] & _LOW
        if length:
            slot = _home(table, old[source], old[source + REST] if length <= INLINE else uint64(0))
            while slots[slot + uint64(LABEL)]:
                slot = (slot + uint64(SLOT)) & wrap
            for field in range(SLOT):
                slots[slot + uint64(field)] = old[source + field]


@kernel
def read_counts(slots: UInt64s, counts: Int64s) -> None:
    """Add each word's count to `counts`, by number. A free slot adds 0 to word 0."""
    for slot in range(0, len(slots), SLOT):
        counts[slots[slot + LABEL] >> _HALF] += int64(slots[slot + COUNT])
