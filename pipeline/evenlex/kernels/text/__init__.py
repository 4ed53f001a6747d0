"""Kernels that turn text into words.

Text is valid UTF-8, followed by `PADDING` bytes of any value, so that many bytes at once can be
read and written at its end. Indices are made unsigned, which spares the test for negative ones.
"""

from evenlex.kernels.arrays import Bytes
from evenlex.kernels.intrinsics import load8, store8
from evenlex.kernels.jit import helper

PADDING = 64


@helper
def copy(source: Bytes, start: int, end: int, target: Bytes, at: int) -> int:
    """Copy `source[start:end]` to `target[at:]` and return its end there. May spill 16 bytes."""
    done = 0
    while True:
        store8(target, at + done, load8(source, start + done))
        store8(target, at + done + 8, load8(source, start + done + 8))
        done += 16
        if done >= end - start:
            return at + end - start
