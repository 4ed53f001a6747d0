"""A hash table that numbers and counts words."""

from typing import Any, NamedTuple

import numpy as np
from numpy import int64, uint64

from evenlex.kernels.arrays import Bytes, Int32s, Int64s, UInt64s
from evenlex.kernels.intrinsics import load8, prefetch
from evenlex.kernels.jit import helper, kernel
from evenlex.kernels.text import copy

# A slot is four numbers, half a cache line. A word of up to INLINE bytes stands in KEY and REST,
# padded with zeros. For a longer one they hold its hash and its place in `HashTable.data`.
KEY, REST, LABEL, COUNT, SLOT = map(uint64, range(5))
INLINE = 16
_LEAD, _WAITING = uint64(32), uint64(64)  # how far fetching runs ahead, and the ring's places
RING = 3 * int(_WAITING)

_MASKS = np.array([[255] * n + [0] * (INLINE - n) for n in range(INLINE + 1)], np.uint8)
_KEY_MASKS, _REST_MASKS = _MASKS.view(np.uint64).T.copy()
_ODD = uint64(0x9E3779B97F4A7C15)
_HALF = uint64(32)
_LOW = uint64(0xFFFFFFFF)


class HashTable(NamedTuple):
    slots: UInt64s
    """Open addressing, never full. LABEL is `number << 32 | length`, or 0 in a free slot."""
    shift: int
    """A hash shifted right by this is a slot's number."""
    seed: int
    """Random, so that collisions cannot be planned. No result depends on it."""
    data: Bytes
    offsets: Int64s
    """Word n is `data[offsets[n]:offsets[n + 1]]`; words are numbered as they first appear."""


@helper
def _mix(state: np.uint64, value: np.uint64) -> np.uint64:
    product = (state ^ value) * _ODD
    return product ^ product >> _HALF


@helper
def _home(table: HashTable, key: np.uint64, rest: np.uint64) -> np.uint64:
    return (_mix(_mix(uint64(table.seed), key), rest) * _ODD >> uint64(table.shift)) * SLOT


@helper
def _long_hash(state: np.uint64, data: Bytes, start: int, end: int) -> np.uint64:
    while start < end - 8:
        # Mixed once, a flipped top bit could be undone by the next bytes, whatever the seed.
        state = _mix(_mix(state, load8(data, start)), _ODD)
        start += 8
    return _mix(state, load8(data, end - 8))


@helper
def _equal(data: Bytes, start: int, other: Bytes, at: Any, length: int) -> bool:
    """For words of at least eight bytes."""
    difference = load8(data, start + length - 8) ^ load8(other, at + length - 8)
    done = 0
    while done < length - 8 and not difference:
        difference = load8(data, start + done) ^ load8(other, at + done)
        done += 8
    return not difference


@helper
def _holds(
    table: HashTable,
    slot: np.uint64,
    key: np.uint64,
    rest: np.uint64,
    data: Bytes,
    start: int,
    end: int,
) -> bool:
    slots, length = table.slots, end - start
    if slots[slot + KEY] != key or slots[slot + LABEL] & _LOW != uint64(length):
        return False
    if length <= INLINE:
        return slots[slot + REST] == rest
    return _equal(data, start, table.data, int64(slots[slot + REST]), length)


@helper
def _key(table: HashTable, data: Bytes, start: int, end: int) -> tuple[np.uint64, np.uint64]:
    length = uint64(end - start)
    if length > INLINE:
        return _long_hash(uint64(table.seed) + length, data, start, end), uint64(0)
    return load8(data, start) & _KEY_MASKS[length], load8(data, start + 8) & _REST_MASKS[length]


@kernel
def insert(
    table: HashTable,
    size: int,
    data: Bytes,
    starts: Int64s,
    ends: Int64s,
    ids: Int32s,
    ring: UInt64s,
) -> int:
    """Count the words `data[starts[i]:ends[i]]`, write their numbers, and return the new size.

    No word is empty, and the table has room even if all are new. A word's slot is fetched from
    memory some words before it is needed; meanwhile its key waits in `ring`.
    """
    slots, wrap, count = table.slots, uint64(len(table.slots) - 1), uint64(len(starts))
    for ahead in range(count + _LEAD):
        if ahead < count:
            key, rest = _key(table, data, starts[ahead], ends[ahead])
            slot, at = _home(table, key, rest), ahead % _WAITING
            ring[at], ring[at + _WAITING], ring[at + _WAITING + _WAITING] = key, rest, slot
            prefetch(slots, slot)
        if ahead < _LEAD:
            continue
        i = ahead - _LEAD
        start, end, at = starts[i], ends[i], i % _WAITING
        key, rest, slot = ring[at], ring[at + _WAITING], ring[at + _WAITING + _WAITING]
        while slots[slot + LABEL] and not _holds(table, slot, key, rest, data, start, end):
            slot = (slot + SLOT) & wrap
        if not slots[slot + LABEL]:
            place = table.offsets[size]
            table.offsets[size + 1] = copy(data, start, end, table.data, place)
            slots[slot + KEY] = key
            slots[slot + REST] = rest if end - start <= INLINE else uint64(place)
            slots[slot + LABEL] = size << 32 | end - start
            size += 1
        slots[slot + COUNT] += uint64(1)
        ids[i] = slots[slot + LABEL] >> _HALF
    return size


@kernel
def move(old: UInt64s, table: HashTable) -> None:
    """Put the slots of a smaller table with the same seed into this one."""
    slots, wrap = table.slots, uint64(len(table.slots) - 1)
    for number in range(uint64(len(old)) // SLOT):
        source = number * SLOT
        length = old[source + LABEL] & _LOW
        if length:
            rest = old[source + REST] if length <= INLINE else uint64(0)
            slot = _home(table, old[source + KEY], rest)
            while slots[slot + LABEL]:
                slot = (slot + SLOT) & wrap
            for field in range(SLOT):
                slots[slot + field] = old[source + field]


@kernel
def read_counts(slots: UInt64s, counts: Int64s) -> None:
    """Add each word's count to `counts`, by number. A free slot adds 0 to word 0."""
    for number in range(uint64(len(slots)) // SLOT):
        counts[slots[number * SLOT + LABEL] >> _HALF] += int64(slots[number * SLOT + COUNT])
