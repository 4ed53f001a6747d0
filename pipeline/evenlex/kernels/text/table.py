"""A hash table that numbers and counts words."""

from typing import Any, NamedTuple

import numpy as np
from numpy import int64, uint64

from evenlex.kernels.arrays import Bytes, Int32s, Int64s, UInt64s
from evenlex.kernels.intrinsics import load8, prefetch
from evenlex.kernels.jit import helper, kernel
from evenlex.kernels.strings import next_bit
from evenlex.kernels.text import copy

# A slot is four numbers, half a cache line. A word of up to INLINE bytes stands in KEY and REST,
# padded with zeros. For a longer one they hold its hash and its place in `HashTable.data`.
KEY, REST, LABEL, COUNT, SLOT = map(uint64, range(5))
INLINE = 16
BATCH = 64  # words whose slots are fetched from memory together; a number has a bit for each

_MASKS = np.array([[255] * n + [0] * (INLINE - n) for n in range(INLINE + 1)], np.uint8)
_KEY_MASKS, _REST_MASKS = _MASKS.view(np.uint64).T.copy()
_ODD = uint64(0x9E3779B97F4A7C15)
_LONG = uint64(2**64 - 1)  # the `rest` of a longer word, which equals no place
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


class Lookups(NamedTuple):
    """Scratch with BATCH places in each array, one for each of the words being inserted."""

    keys: UInt64s
    rests: UInt64s
    homes: UInt64s
    """The slot where the search for a word begins."""


@helper
def _mix(state: np.uint64, value: np.uint64) -> np.uint64:
    product = (state ^ value) * _ODD
    return product ^ product >> _HALF


@helper
def _home(table: HashTable, key: np.uint64, rest: np.uint64) -> np.uint64:
    return ((_mix(uint64(table.seed), key) ^ rest) * _ODD >> uint64(table.shift)) * SLOT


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
def _fetch_home(table: HashTable, batch: Lookups, i: Any, key: np.uint64, rest: np.uint64) -> None:
    home = _home(table, key, rest)
    batch.keys[i], batch.rests[i], batch.homes[i] = key, rest, home
    prefetch(table.slots, home)


@helper
def _fetch_homes(
    table: HashTable, batch: Lookups, data: Bytes, starts: Int64s, ends: Int64s
) -> np.uint64:
    """Fill in the batch, and return a bit for each long word. Those get a loop of their own."""
    longs = uint64(0)
    for i in range(uint64(len(starts))):
        start, length = starts[i], uint64(ends[i] - starts[i])
        longs |= uint64(length > uint64(INLINE)) << i
        length = min(length, uint64(INLINE))
        key, rest = load8(data, start), load8(data, start + 8)
        _fetch_home(table, batch, i, key & _KEY_MASKS[length], rest & _REST_MASKS[length])
    left = longs
    while left:
        i, left = next_bit(left)
        state = uint64(table.seed) + uint64(ends[i] - starts[i])
        _fetch_home(table, batch, i, _long_hash(state, data, starts[i], ends[i]), _LONG)
    return longs


@helper
def _count_at_home(
    slots: UInt64s, batch: Lookups, starts: Int64s, ends: Int64s, ids: Int32s
) -> np.uint64:
    """Count the short words that are in their home slots, and return a bit for each other.

    That is most words of a text, and the loop has no branch to mispredict.
    """
    missed = uint64(0)
    for i in range(uint64(len(starts))):
        slot = batch.homes[i]
        label = slots[slot + LABEL]
        difference = slots[slot + KEY] ^ batch.keys[i] | slots[slot + REST] ^ batch.rests[i]
        found = uint64(difference | (label & _LOW ^ uint64(ends[i] - starts[i])) == 0)
        slots[slot + COUNT] += found
        ids[i] = label >> _HALF
        missed |= (found ^ uint64(1)) << i
    return missed


@helper
def _count_anywhere(
    table: HashTable, size: int, batch: Lookups, i: Any, data: Bytes, start: int, end: int
) -> int:
    """Count a word and return its number, which is `size` if it is new.

    A word that has become twice as frequent as the one in its home slot trades places with it. All
    slots between the two are taken, so a search still finds the other.
    """
    slots, wrap = table.slots, uint64(len(table.slots) - 1)
    key, rest, home = batch.keys[i], batch.rests[i], batch.homes[i]
    slot = home
    while slots[slot + LABEL] and not _holds(table, slot, key, rest, data, start, end):
        slot = (slot + SLOT) & wrap
    if not slots[slot + LABEL]:
        place = table.offsets[size]
        table.offsets[size + 1] = copy(data, start, end, table.data, place)
        slots[slot + KEY] = key
        slots[slot + REST] = rest if end - start <= INLINE else uint64(place)
        slots[slot + LABEL] = size << 32 | end - start
    slots[slot + COUNT] += uint64(1)
    number = int(int64(slots[slot + LABEL] >> _HALF))
    if slots[slot + COUNT] > slots[home + COUNT] << uint64(1):
        for field in range(SLOT):
            slots[slot + field], slots[home + field] = slots[home + field], slots[slot + field]
    return number


@kernel
def insert(
    table: HashTable,
    size: int,
    data: Bytes,
    all_starts: Int64s,
    all_ends: Int64s,
    ids: Int32s,
    scratch: UInt64s,
) -> int:
    """Count the words `data[start:end]`, write their numbers, and return the table's new size.

    No word is empty, and the table has room even if all are new. `scratch` holds the `Lookups`.
    """
    batch = Lookups(scratch[0], scratch[1], scratch[2])
    for first in range(0, len(ids), BATCH):
        part = slice(first, first + BATCH)
        starts, ends, numbers = all_starts[part], all_ends[part], ids[part]
        longs = _fetch_homes(table, batch, data, starts, ends)
        missed = _count_at_home(table.slots, batch, starts, ends, numbers)
        while longs:
            i, longs = next_bit(longs)
            prefetch(table.data, table.slots[batch.homes[i] + REST])
        while missed:
            i, missed = next_bit(missed)
            numbers[i] = number = _count_anywhere(table, size, batch, i, data, starts[i], ends[i])
            size += number == size
    return size


@kernel
def move(old: UInt64s, table: HashTable) -> None:
    """Put the slots of a smaller table with the same seed into this one."""
    slots, wrap = table.slots, uint64(len(table.slots) - 1)
    for number in range(uint64(len(old)) // SLOT):
        source = number * SLOT
        length = old[source + LABEL] & _LOW
        if length:
            rest = old[source + REST] if length <= INLINE else _LONG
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
