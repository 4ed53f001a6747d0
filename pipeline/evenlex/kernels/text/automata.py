"""Classifying the characters of a text, and running automata over them."""

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from evenlex.kernels.arrays import Bytes, Int64s
from evenlex.kernels.intrinsics import match64
from evenlex.kernels.jit import helper, kernel
from evenlex.kernels.strings import next_bit

UInt16s = NDArray[np.uint16]

# Every byte carries two flags, in the low bits of a symbol or of a forward state.
CUT = 1  # a piece starts here
DROP = 2  # this character belongs to a piece that is removed
FLAG_BITS = 2
INSIDE = 0x80  # the class of all but the first byte of a character. In ASCII, a byte is its class.
_ALL = uint64(2**64 - 1)
_LANE = 800  # no power of two, or the lanes would compete for the same cache sets


@helper
def _classify_length(
    data: Bytes, base: int, within: np.uint64, length: int, class_of: Bytes, classes: Bytes
) -> None:
    """For the characters of `length` bytes that start at `data[base + i]`, i a bit of `within`."""
    firsts = within & match64(data, base, 0xFF80 >> length & 0xFF, 0xFF00 >> length & 0xFF)
    while firsts:
        bit, firsts = next_bit(firsts)
        at = uint64(base) + bit
        point = data[at] & 0x7F >> length
        for i in range(1, length):
            point = point << 6 | data[at + uint64(i)] & 0x3F
        classes[at] = class_of[uint64(point)]


@kernel
def classify(data: Bytes, size: int, class_of: Bytes, classes: Bytes) -> None:
    """`classes[i] = class_of[the code point at data[i]]`, for each character beyond ASCII."""
    for base in range(0, size, 64):
        within = _ALL >> uint64(max(base + 64 - size, 0))
        if match64(data, base, 0xC0, 0xC0):
            _classify_length(data, base, within, 2, class_of, classes)
            _classify_length(data, base, within, 3, class_of, classes)
            _classify_length(data, base, within, 4, class_of, classes)


@kernel
def look_up(data: Bytes, table: Bytes, values: Bytes) -> None:
    for i in range(uint64(len(values))):
        values[i] = table[data[i]]


@kernel
def make_symbols(data: Bytes, classes: Bytes, flagged: UInt16s, symbols: UInt16s) -> None:
    """Each byte's class and flags. `classes` is as `classify` leaves it."""
    for i in range(uint64(len(symbols))):
        own = classes[i] * (data[i] >= 0xC0) | data[i] * (data[i] < 0x80) | data[i] & INSIDE
        symbols[i] = own << FLAG_BITS | flagged[i] & (CUT | DROP)


@helper
def _step(table: UInt16s, state: np.uint64, symbols: UInt16s, states: UInt16s, i: int) -> np.uint64:
    states[uint64(i)] = following = table[symbols[uint64(i)], state]
    return uint64(following)


@helper
def _run_lanes(table: UInt16s, symbols: UInt16s, states: UInt16s, first: int, step: int) -> None:
    a = b = c = d = e = f = g = h = uint64(0)
    gap = _LANE * step
    for done in range(_LANE):
        i = first + done * step
        a = _step(table, a, symbols, states, i)
        b = _step(table, b, symbols, states, i + gap)
        c = _step(table, c, symbols, states, i + 2 * gap)
        d = _step(table, d, symbols, states, i + 3 * gap)
        e = _step(table, e, symbols, states, i + 4 * gap)
        f = _step(table, f, symbols, states, i + 5 * gap)
        g = _step(table, g, symbols, states, i + 6 * gap)
        h = _step(table, h, symbols, states, i + 7 * gap)


@helper
def _run(table: UInt16s, symbols: UInt16s, states: UInt16s, first: int, step: int) -> None:
    """Record the state `table[symbol, state]` after each symbol, starting from state 0.

    One run would wait for each lookup in turn. So eight lanes run side by side, each from state
    0. Then each lane is run again from its true state until the two runs agree, which in
    ordinary text takes a few symbols.
    """
    size, state = len(symbols), uint64(0)
    guessed = size - size % (8 * _LANE)
    for lane in range(0, size, _LANE):
        i, length = first + lane * step, min(_LANE, size - lane)
        if lane < guessed and lane % (8 * _LANE) == 0:
            _run_lanes(table, symbols, states, i, step)
        for done in range(length):
            guess = states[uint64(i + done * step)]
            state = _step(table, state, symbols, states, i + done * step)
            if lane < guessed and state == guess:
                break
        state = uint64(states[uint64(i + (length - 1) * step)])


@kernel
def run(
    backward: UInt16s, forward: UInt16s, symbols: UInt16s, outlooks: UInt16s, states: UInt16s
) -> None:
    """One automaton reads the symbols from the end, and the other its states from the start."""
    _run(backward, symbols, outlooks, len(symbols) - 1, -1)
    _run(forward, outlooks, states, 0, 1)


@kernel
def find_pieces(flagged: UInt16s, size: int, dropped: int, starts: Int64s, ends: Int64s) -> int:
    """List the pieces whose DROP flag is `dropped`, and return their number.

    `flagged` has a CUT at `size`, and then none up to its end, a multiple of 64.
    """
    found, start, wanted = uint64(0), uint64(0), False
    for base in range(0, size + 1, 64):
        cuts = match64(flagged, base, CUT, CUT)
        while cuts:
            bit, cuts = next_bit(cuts)
            end = uint64(base) + bit
            starts[found], ends[found] = start, end
            found += uint64(wanted)
            start, wanted = end, flagged[end] & DROP == dropped
    return int(found)
