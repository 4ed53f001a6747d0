"""Classifying the characters of a text, and running automata over them."""

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from evenlex.kernels.arrays import Bytes, Int64s
from evenlex.kernels.intrinsics import match64
from evenlex.kernels.jit import helper, kernel
from evenlex.kernels.strings import list_bits, next_bit

UInt16s = NDArray[np.uint16]

# Every byte carries two flags, in the low bits of a symbol or of a forward state.
CUT = 1  # a piece starts here
DROP = 2  # this character belongs to a piece that is removed
FLAG_BITS = 2
INSIDE = 0x80  # the class of all but the first byte of a character. In ASCII, a byte is its class.
CUTS_AT_ONCE = 10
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
def make_symbols(data: Bytes, classes: Bytes, flagged: UInt16s) -> None:
    """Put each byte's class above its flags. `classes` is as `classify` leaves it."""
    for i in range(uint64(len(classes))):
        own = classes[i] * (data[i] >= 0xC0) | data[i] * (data[i] < 0x80) | data[i] & INSIDE
        flagged[i] = own << FLAG_BITS | flagged[i] & (CUT | DROP)


@helper
def _step(table: UInt16s, state: np.uint64, symbols: UInt16s, states: UInt16s, i: int) -> np.uint64:
    states[uint64(i)] = following = table[symbols[uint64(i)], state]
    return uint64(following)


@helper
def _two_steps(
    table: UInt16s, state: np.uint64, symbols: UInt16s, states: UInt16s, i: int, step: int
) -> np.uint64:
    """Stores to one cache line are faster when they follow each other."""
    return _step(table, _step(table, state, symbols, states, i), symbols, states, i + step)


@helper
def _run_lanes(table: UInt16s, symbols: UInt16s, states: UInt16s, first: int, step: int) -> None:
    a = b = c = d = e = f = g = h = uint64(0)
    gap = _LANE * step
    for done in range(_LANE // 2):
        i = first + 2 * done * step
        a = _two_steps(table, a, symbols, states, i, step)
        b = _two_steps(table, b, symbols, states, i + gap, step)
        c = _two_steps(table, c, symbols, states, i + 2 * gap, step)
        d = _two_steps(table, d, symbols, states, i + 3 * gap, step)
        e = _two_steps(table, e, symbols, states, i + 4 * gap, step)
        f = _two_steps(table, f, symbols, states, i + 5 * gap, step)
        g = _two_steps(table, g, symbols, states, i + 6 * gap, step)
        h = _two_steps(table, h, symbols, states, i + 7 * gap, step)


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
def run(backward: UInt16s, forward: UInt16s, symbols: UInt16s, outlooks: UInt16s) -> None:
    """One automaton reads the symbols from the end, and the other its states from the start.

    The second one's states replace the symbols.
    """
    _run(backward, symbols, outlooks, len(symbols) - 1, -1)
    _run(forward, outlooks, symbols, 0, 1)


@kernel
def find_cuts(flagged: UInt16s, places: Int64s) -> int:
    """List the places of the CUT flags, and return their number. `flagged` is 64 * n long."""
    found = 0
    for base in range(0, len(flagged), 64):
        found = list_bits(match64(flagged, base, CUT, CUT), base, CUTS_AT_ONCE, places, found)
    return found


@kernel
def select_pieces(
    flagged: UInt16s, cuts: Int64s, dropped: int, starts: Int64s, ends: Int64s
) -> int:
    """List the pieces between cuts whose DROP flag is `dropped`, and return their number."""
    found = uint64(0)
    for i in range(len(cuts) - 1):
        starts[found], ends[found] = cuts[i], cuts[i + 1]
        found += uint64(flagged[uint64(cuts[i])] & DROP == dropped)
    return int(found)
