"""Kernels on ragged arrays, whose row i is `values[offsets[i]:offsets[i + 1]]`."""

import numpy as np

from evenlex.kernels.arrays import Bytes, Int32s, Int64s
from evenlex.kernels.intrinsics import load8, prefetch, store8
from evenlex.kernels.jit import kernel

STRIDE = 32  # `copy_rows` moves this many bytes at a time, so its arrays need that much slack
_LEAD = 16  # how many rows ahead it fetches
LARGEST_ID = 2**31 - 1
_NEWLINE, _ZERO, _NINE, _SPACE, _TAB, _RETURN = b"\n09 \t\r"


@kernel
def measure_rows(offsets: Int64s, rows: Int32s, groups: Int64s, extra: int, ends: Int64s) -> None:
    """Where each group of the chosen rows ends, once all are joined, with `extra` values each."""
    total = 0
    for group in range(len(ends)):
        total += extra
        for at in range(groups[group], groups[group + 1]):
            row = np.uint64(rows[np.uint64(at)])
            total += offsets[row + np.uint64(1)] - offsets[row]
        ends[group] = total


@kernel
def copy_rows(
    data: Bytes, offsets: Int64s, rows: Int32s, groups: Int64s, places: Int64s, out: Bytes
) -> None:
    """Join the rows of group i at `out[places[i]:]`. Offsets and places are in bytes.

    Copying past a row's end spares a mispredicted branch for each.
    """
    for group in range(len(places)):
        written = places[group]
        for at in range(groups[group], groups[group + 1]):
            prefetch(offsets, rows[np.uint64(min(at + 2 * _LEAD, len(rows) - 1))])
            prefetch(data, offsets[np.uint64(rows[np.uint64(min(at + _LEAD, len(rows) - 1))])])
            row = np.uint64(rows[np.uint64(at)])
            start, stop = offsets[row], offsets[row + np.uint64(1)]
            while start < stop:
                for step in range(0, STRIDE, 8):
                    store8(out, written + step, load8(data, start + step))
                written += min(STRIDE, stop - start)
                start += STRIDE


@kernel
def translate(data: Bytes, table: Int32s, out: Int32s) -> None:
    """`table[data]`. NumPy would first widen every byte to an index."""
    for at in range(np.uint64(len(data))):
        out[at] = table[data[at]]


@kernel
def parse_numbers(data: Bytes, out: Int32s, ends: Int64s) -> int:
    """Read whole lines of numbers. Returns how many lines precede the first that holds more."""
    written, lines, number = 0, 0, -1
    for at in range(len(data)):
        byte = data[at]
        if _ZERO <= byte <= _NINE:
            number = max(number, 0) * 10 + (byte - _ZERO)
            if number > LARGEST_ID:
                break
            continue
        if byte != _SPACE and not _TAB <= byte <= _RETURN:
            break
        out[np.uint64(written)] = number
        written, number = written + (number >= 0), -1
        if byte == _NEWLINE:
            ends[lines] = written
            lines += 1
    return lines
