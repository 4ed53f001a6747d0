"""A hash table that numbers and counts words."""

from typing import Any, NamedTuple

import numpy as np
from numpy import int64, uint64

from evenlex.kernels.arrays import Bytes, Int32s, Int64s, UInt64s
from evenlex.kernels.intrinsics import fold_multiply, load8, prefetch
from evenlex.kernels.jit import helper, kernel
from evenlex.kernels.text import copy

# A slot is four numbers, half a cache line. A word of up to INLINE bytes stands in KEY and REST,
# with its bits inverted and padded with zeros. UTF-8 has no byte 0xFF, so that tells its length.
# For a longer word they hold its hash, with a first byte of 0, and its place in `HashTable.data`.
KEY, REST, LABEL, COUNT, SLOT = map(uint64, range(5))
INLINE = 16
BATCH = 256  # words whose slots are fetched from memory together

# By length. The last, for all longer words, leaves a key and a rest that no slot holds.
_MASKS = [[255] * n + [0] * (INLINE - n) for n in range(INLINE + 1)] + [[0] * (INLINE - 1) + [255]]
_KEY_MASKS, _REST_MASKS = np.array(_MASKS, np.uint8).view(np.uint64).T.copy()
_ODD = uint64(0x9E3779B97F4A7C15)
_HALF = uint64(32)
_LOW = uint64(0xFFFFFFFF)


class HashTable(NamedTuple):
    slots: UInt64s
    """Open addressing, never full. LABEL is `number << 32 | length`. A free slot is all zeros."""
    seed: np.uint64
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
    missed: UInt64s
    """Lists the words that are long, or are not in their home slots."""


@helper
def _wrapped(table: HashTable, slot: np.uint64) -> np.uint64:
    return slot & uint64(len(table.slots)) - SLOT


@helper
def _home(table: HashTable, key: np.uint64, rest: np.uint64) -> np.uint64:
    return _wrapped(table, fold_multiply(key ^ table.seed, rest ^ _ODD))


@helper
def _mix16(seed: np.uint64, state: np.uint64, data: Bytes, at: int) -> np.uint64:
    return uint64(fold_multiply(load8(data, at) ^ seed, load8(data, at + 8) ^ state))


@helper
def _long_key(seed: np.uint64, data: Bytes, start: int, end: int) -> np.uint64:
    state = (seed + uint64(end - start)) * _ODD
    for at in range(start, end - 16, 16):
        state = _mix16(seed, state, data, at)
    return _mix16(seed, state, data, end - 16) << uint64(8)


@helper
def _differs16(data: Bytes, start: int, other: Bytes, at: int) -> np.uint64:
    first = load8(data, start) ^ load8(other, at)
    return uint64(first | load8(data, start + 8) ^ load8(other, at + 8))


@helper
def _equal(data: Bytes, start: int, other: Bytes, at: Any, length: int) -> bool:
    """For long words. The last 16 bytes may overlap those before."""
    for done in range(0, length - 16, 16):
        if _differs16(data, start + done, other, at + done):
            return False
    return not _differs16(data, start + length - 16, other, at + length - 16)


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
) -> None:
    for i in range(uint64(len(starts))):
        start, length = starts[i], min(uint64(ends[i] - starts[i]), uint64(INLINE + 1))
        key, rest = ~load8(data, start), ~load8(data, start + 8)
        _fetch_home(table, batch, i, key & _KEY_MASKS[length], rest & _REST_MASKS[length])


@helper
def _count_at_home(slots: UInt64s, batch: Lookups, ids: Int32s) -> np.uint64:
    """Count the short words that are in their home slots. List the rest; return how many.

    That is most words of a text, and the loop has no branch to mispredict.
    """
    missed = uint64(0)
    for i in range(uint64(len(ids))):
        slot = batch.homes[i]
        difference = slots[slot + KEY] ^ batch.keys[i] | slots[slot + REST] ^ batch.rests[i]
        slots[slot + COUNT] += uint64(difference == 0)
        ids[i], batch.missed[missed] = slots[slot + LABEL] >> _HALF, i
        missed += uint64(difference != 0)
    return missed


@helper
def _fetch_missed(
    table: HashTable, batch: Lookups, missed: UInt64s, data: Bytes, starts: Int64s, ends: Int64s
) -> None:
    """Give the long words their keys, and fetch what the searches will read first."""
    for i in missed:
        if ends[i] - starts[i] > INLINE:
            _fetch_home(table, batch, i, _long_key(table.seed, data, starts[i], ends[i]), uint64(0))
        prefetch(table.slots, batch.homes[i] + SLOT)
    for i in missed:
        is_long = uint64(ends[i] - starts[i] > INLINE)
        prefetch(table.data, table.slots[batch.homes[i] + REST] * is_long)


@helper
def _count_anywhere(
    table: HashTable, size: int, batch: Lookups, i: Any, data: Bytes, start: int, end: int
) -> int:
    """Count a word and return its number, which is `size` if it is new.

    A word that has become twice as frequent as the one in its home slot trades places with it. All
    slots between the two are taken, so a search still finds the other.
    """
    slots, key, rest, home = table.slots, batch.keys[i], batch.rests[i], batch.homes[i]
    slot = home
    while slots[slot + LABEL] and not _holds(table, slot, key, rest, data, start, end):
        slot = _wrapped(table, slot + SLOT)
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
    batch = Lookups(scratch[0], scratch[1], scratch[2], scratch[3])
    for first in range(0, len(ids), BATCH):
        part = slice(first, first + BATCH)
        starts, ends, numbers = all_starts[part], all_ends[part], ids[part]
        _fetch_homes(table, batch, data, starts, ends)
        missed = batch.missed[: _count_at_home(table.slots, batch, numbers)]
        _fetch_missed(table, batch, missed, data, starts, ends)
        for i in missed:
            numbers[i] = number = _count_anywhere(table, size, batch, i, data, starts[i], ends[i])
            size += number == size
    return size


@kernel
def move(old: UInt64s, table: HashTable) -> None:
    """Put the slots of a smaller table with the same seed into this one."""
    slots = table.slots
    for number in range(uint64(len(old)) // SLOT):
        source = number * SLOT
        length = old[source + LABEL] & _LOW
        if length:
            slot = _home(table, old[source + KEY], old[source + REST] * uint64(length <= INLINE))
            while slots[slot + LABEL]:
                slot = _wrapped(table, slot + SLOT)
            for field in range(SLOT):
                slots[slot + field] = old[source + field]


@kernel
def read_counts(slots: UInt64s, counts: Int64s) -> None:
    """Add each word's count to `counts`, by number. A free slot adds 0 to word 0."""
    for number in range(uint64(len(slots)) // SLOT):
        counts[slots[number * SLOT + LABEL] >> _HALF] += int64(slots[number * SLOT + COUNT])
