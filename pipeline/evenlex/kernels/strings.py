"""Kernels on arrays of UTF-8 strings: characters, validation, line ends and hashes."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import uint64

from evenlex.kernels.arrays import Bytes, Int32s, Int64s, UInt64s
from evenlex.kernels.intrinsics import match64
from evenlex.kernels.jit import helper, kernel

CODE_POINTS = 0x110000
LF, CR = 10, 13
FEEDS_AT_ONCE = 3


@helper
def next_bit(bits: np.uint64) -> tuple[Any, np.uint64]:
    """The place of the lowest bit that is set, and the other bits."""
    return trailing_zeros(bits), bits & bits - uint64(1)


@helper
def next_character(data: Bytes, at: int) -> int:
    """Where the character that begins at a place in valid text ends."""
    first = data[np.uint64(at)]
    return at + 1 + (first >= 0xC0) + (first >= 0xE0) + (first >= 0xF0)


@helper
def read_character(data: Bytes, at: int) -> tuple[int, int]:
    """The code point that begins at a place in valid text, and where it ends."""
    end = next_character(data, at)
    point = data[at] & (0xFF >> end - at)  # the bit after the leading ones is zero
    for i in range(at + 1, end):
        point = point << 6 | data[i] & 0x3F
    return point, end


@kernel
def decode_utf8(data: Bytes, offsets: Int64s, out: Int32s, ends: Int64s) -> None:
    """Write the code points of valid strings to `out`, and where string i ends to `ends[i]`."""
    written = 0
    for index in range(len(ends)):
        at = offsets[index]
        while at < offsets[index + 1]:
            out[written], at = read_character(data, at)
            written += 1
        ends[index] = written


@helper
def _is_misplaced(third: int, second: int, last: int, byte: int) -> bool:
    """Whether `byte` cannot follow these three bytes, of which `last` is the nearest."""
    must_continue = (last >= 0xC0) | (second >= 0xE0) | (third >= 0xF0)
    continues = (byte >= 0x80) & (byte < 0xC0)
    unused = (byte == 0xC0) | (byte == 0xC1) | (byte > 0xF4)
    overlong = ((last == 0xE0) & (byte < 0xA0)) | ((last == 0xF0) & (byte < 0x90))
    no_character = ((last == 0xED) & (byte >= 0xA0)) | ((last == 0xF4) & (byte >= 0x90))
    return (must_continue != continues) | unused | overlong | no_character


@helper
def _byte(data: Bytes, at: int) -> int:
    """Beyond its ends, text is taken to be NULs."""
    return data[at] if 0 <= at < len(data) else 0


@kernel
def is_utf8(data: Bytes, offsets: Int64s) -> bool:
    """Whether each string `data[offsets[i]:offsets[i + 1]]` is whole, valid UTF-8.

    The main loop has no branches, so the compiler turns it into vector instructions. Arrow's
    validator takes a step per byte of non-ASCII text, and would be most of the cost of reading.
    """
    text, is_wrong = data[offsets[0] : offsets[-1]], False
    for i in range(len(text) - 3):
        is_wrong |= _is_misplaced(text[i], text[i + 1], text[i + 2], text[i + 3])
    for i in (0, 1, 2, len(text)):
        before = _byte(text, i - 3), _byte(text, i - 2), _byte(text, i - 1)
        is_wrong |= _is_misplaced(*before, _byte(text, i))
    for start in offsets:
        is_wrong |= _byte(text, start - offsets[0]) & 0xC0 == 0x80
    return not is_wrong


@kernel
def count_line_ends(data: Bytes) -> tuple[int, int]:
    """The number of LFs, and of CRs."""
    feeds = returns = 0
    for base in range(0, len(data), 64):
        feeds += _count_bits(_places_of(LF, data, base))
        returns += _count_bits(_places_of(CR, data, base))
    return feeds, returns


@helper
def _count_bits(bits: np.uint64) -> int:
    count = 0
    while bits:
        count, bits = count + 1, next_bit(bits)[1]
    return count


@helper
def list_bits(bits: np.uint64, base: int, at_once: int, places: Int64s, found: int) -> int:
    """Append `base` plus each set bit's place to `places[:found]`, and return the new length.

    Writing `at_once` at a time, and so past the last, spares a mispredicted branch.
    """
    at, found = uint64(found), found + _count_bits(bits)
    while True:
        for _ in range(at_once):
            bit, bits = next_bit(bits)
            places[at], at = uint64(base) + bit, at + uint64(1)
        if not bits:
            return found


@helper
def _places_of(byte: int, data: Bytes, base: int) -> np.uint64:
    """A number whose bit i tells whether there is a `data[base + i]`, and it is this byte."""
    places = uint64(0)
    if base + 64 <= len(data):
        places = match64(data, base, 0xFF, byte)
    else:
        for i in range(len(data) - base):
            places |= uint64(data[base + i] == byte) << uint64(i)
    return places


@kernel
def _find_feeds(data: Bytes, start: int, offsets: Int64s) -> None:
    found = 1
    for base in range(start, len(data), 64):
        found = list_bits(_places_of(LF, data, base), base + 1, FEEDS_AT_ONCE, offsets, found)


def line_offsets(data: Bytes, start: int, feeds: int) -> Int64s:
    """0, and the place after each of the `feeds` LFs that `data` has from `start` on."""
    offsets = np.zeros(feeds + 1 + FEEDS_AT_ONCE, np.int64)
    _find_feeds(data, start, offsets)
    return offsets[: feeds + 1]


@kernel
def hash_words(data: Bytes, offsets: Int64s, seed: np.uint64, hashes: UInt64s) -> None:
    """FNV-1a from a seed, then SplitMix64's finalizer. Thinned runs depend on these values."""
    for word in range(len(hashes)):
        state = seed ^ np.uint64(0xCBF29CE484222325)
        for position in range(offsets[word], offsets[word + 1]):
            state = (state ^ np.uint64(data[position])) * np.uint64(0x100000001B3)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        hashes[word] = state ^ (state >> np.uint64(31))
