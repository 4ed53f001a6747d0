"""Running automata over text, without a branch that depends on the text."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import uint32, uint64
from numpy.typing import NDArray

from evenlex.kernels.arrays import Bytes, Int64s, UInt32s
from evenlex.kernels.jit import helper, kernel

UInt16s = NDArray[np.uint16]

# Every byte carries two flags, in the low bits of a symbol or of a forward state.
CUT = 1  # a piece starts here
DROP = 2  # this character belongs to a piece that is removed
FLAG_BITS = 2
# The code point given to all but the first byte of a character. No text holds a surrogate.
INSIDE = 0xD800
_LANE = 800  # no power of two, or the lanes would compete for the same cache sets


@helper
def _code_point(first: int, second: int, third: int, fourth: int) -> np.uint32:
    """Computes every reading and selects one, so that the compiler can vectorize its caller."""
    two = uint32(first << 6 | second & 0x3F)
    three = uint32(two << 6 | third & 0x3F)
    four = uint32(three << 6 | fourth & 0x3F)
    point = uint32(first) if first < 0x80 else uint32(INSIDE)
    point = uint32(two & 0x7FF) if first >= 0xC0 else point
    point = uint32(three & 0xFFFF) if first >= 0xE0 else point
    return uint32(four & 0x1FFFFF) if first >= 0xF0 else point


@kernel
def classify(data: Bytes, size: int, class_of: Bytes, points: UInt32s, classes: Bytes) -> None:
    """`classes[i] = class_of[the code point at data[i]]`. `points` is scratch of any length."""
    for start in range(0, size, len(points)):
        base, length = uint64(start), uint64(min(len(points), size - start))
        for i in range(length):
            at = base + i
            points[i] = _code_point(
                data[at], data[at + uint64(1)], data[at + uint64(2)], data[at + uint64(3)]
            )
        for i in range(length):
            classes[base + i] = class_of[points[i]]


@kernel
def make_symbols(classes: Bytes, flagged: UInt16s, symbols: UInt16s) -> None:
    for i in range(uint64(len(symbols))):
        symbols[i] = classes[i] << FLAG_BITS | flagged[i] & (CUT | DROP)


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
        cuts = uint64(0)
        for bit in range(uint64(64)):
            cuts |= uint64(flagged[uint64(base) + bit] & CUT) << bit
        while cuts:
            end = uint64(base) + trailing_zeros(cuts)
            cuts &= cuts - uint64(1)
            starts[found], ends[found] = start, end
            found += uint64(wanted)
            start, wanted = end, flagged[end] & DROP == dropped
    return int(found)
