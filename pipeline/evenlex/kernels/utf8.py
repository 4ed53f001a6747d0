"""UTF-8 validation without branches, which the compiler turns into vector instructions.

Arrow's validator takes a step per byte of non-ASCII text, and would be most of the cost of reading.
"""

import numpy as np

from evenlex.kernels.arrays import Bytes
from evenlex.kernels.jit import helper, kernel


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
    """Whether the bytes are whole, valid UTF-8."""
    blank = np.zeros(3, np.uint8)
    start, end = np.concatenate((blank, data[:3])), np.concatenate((blank, data[-3:], blank[:1]))
    return not any(map(_has_misplaced_byte, (start, data, end[-4:])))
