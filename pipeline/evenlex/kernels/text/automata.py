"""Running automata over text, without a branch that depends on the text."""

import numpy as np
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


@kernel
def run(table: UInt16s, symbols: UInt16s, states: UInt16s, step: int) -> None:
    """Record the state `table[symbol, state]` after each symbol, from 0, in direction `step`.

    One run would wait for each lookup in turn. So four quarters run side by side, each from
    state 0, and then each quarter is run again from its true state until the two runs agree,
    which in ordinary text takes a few symbols.
    """
    size = len(symbols)
    first, quarter = 0 if step > 0 else size - 1, size // 4
    stride = quarter * step
    a = b = c = d = uint64(0)
    i = first
    for _ in range(quarter):
        a = _step(table, a, symbols, states, i)
        b = _step(table, b, symbols, states, i + stride)
        c = _step(table, c, symbols, states, i + 2 * stride)
        d = _step(table, d, symbols, states, i + 3 * stride)
        i += step
    for part in range(1, 5):  # the fifth is what the quarters leave over
        i = first + part * stride
        state = uint64(states[i - step] if quarter else 0)
        for _ in range(quarter if part < 4 else size % 4):
            guess = states[i]
            state = _step(table, state, symbols, states, i)
            if state == guess and part < 4:
                break
            i += step


@kernel
def find_pieces(flagged: UInt16s, dropped: int, starts: Int64s, ends: Int64s) -> int:
    """List the pieces whose DROP flag is `dropped`, and return their number."""
    cuts = uint64(0)
    for i in range(uint64(len(flagged))):
        starts[cuts] = i
        cuts += uint64(flagged[i] & CUT)
    starts[cuts] = len(flagged)
    found = uint64(0)
    for cut in range(cuts):
        start = starts[cut]
        starts[found], ends[found] = start, starts[cut + uint64(1)]
        found += uint64(flagged[uint64(start)] & DROP == dropped)
    return int(found)
