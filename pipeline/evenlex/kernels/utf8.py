"""UTF-8: reading its characters, and validating it."""

import numpy as np

from evenlex.kernels.arrays import Bytes, Int32s, Int64s
from evenlex.kernels.jit import helper, kernel

CODE_POINTS = 0x110000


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


@kernel
def _has_misplaced_byte(data: Bytes) -> bool:
    """Checks every byte but the first three."""
    found = False
    for i in range(len(data) - 3):
        found |= _is_misplaced(data[i], data[i + 1], data[i + 2], data[i + 3])
    return found


def is_utf8(data: Bytes) -> bool:
    """Whether the bytes are whole, valid UTF-8.

    The test has no branches, so the compiler turns it into vector instructions. Arrow's validator
    takes a step per byte of non-ASCII text, and would be most of the cost of reading.
    """
    blank = np.zeros(3, np.uint8)
    start, end = np.concatenate((blank, data[:3])), np.concatenate((blank, data[-3:], blank[:1]))
    return not any(map(_has_misplaced_byte, (start, data, end[-4:])))
