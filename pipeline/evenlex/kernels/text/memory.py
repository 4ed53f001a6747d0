"""Copying short runs of bytes, sixteen at a time."""

from evenlex.kernels.arrays import Bytes
from evenlex.kernels.intrinsics import load8, store8
from evenlex.kernels.jit import helper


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
