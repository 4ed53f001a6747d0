"""The array types that kernels take, and views of Arrow buffers in those types.

Numba compiles a kernel again for a read-only or strided array, so these views are always
contiguous and marked writable. Kernels must still only read them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from evenlex.errors import UserError

Bytes = NDArray[np.uint8]
Bools = NDArray[np.bool_]
Int32s = NDArray[np.int32]
UInt32s = NDArray[np.uint32]
Int64s = NDArray[np.int64]
UInt64s = NDArray[np.uint64]
Floats = NDArray[np.float64]


class _Memory:
    """Lends a buffer's memory to NumPy, and keeps the buffer alive."""

    def __init__(self, buffer: pa.Buffer, dtype: DTypeLike) -> None:
        self.buffer = buffer
        self.__array_interface__ = {
            "version": 3,
            "data": (buffer.address, False),
            "shape": (buffer.size // np.dtype(dtype).itemsize,),
            "typestr": np.dtype(dtype).str,
        }


def _whole(column: pa.Array | pa.ChunkedArray, kind: pa.DataType) -> pa.Array:
    column = column if column.type == kind else column.cast(kind)
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def string_buffers(column: pa.Array | pa.ChunkedArray) -> tuple[Bytes, Int64s]:
    """`(data, offsets)` of strings without nulls: string i is `data[offsets[i]:offsets[i + 1]]`."""
    array = _whole(column, pa.large_string())
    if len(array) == 0:
        return np.zeros(0, np.uint8), np.zeros(1, np.int64)
    _, offsets, data = array.buffers()
    bounds = np.asarray(_Memory(offsets, np.int64))[array.offset : array.offset + len(array) + 1]
    return np.asarray(_Memory(data, np.uint8)) if data else np.zeros(0, np.uint8), bounds


def int64s(column: pa.Array | pa.ChunkedArray) -> Int64s:
    """The values of an integer column without nulls."""
    array = _whole(column, pa.int64())
    if len(array) == 0:
        return np.zeros(0, np.int64)
    values = np.asarray(_Memory(array.buffers()[1], np.int64))
    return values[array.offset : array.offset + len(array)]


def strings(data: Bytes, offsets: Int64s) -> pa.Array:
    """The inverse of `string_buffers`, without a copy. The bytes must be valid UTF-8."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def distinct(values: Int64s) -> Int64s:
    """The distinct values, none negative, in order. `np.unique` hashes, and is far slower."""
    values = np.sort(values)
    return values[np.diff(values, prepend=-1) != 0]


def offsets_of(items: Sequence[Any]) -> Int64s:
    """The offsets of strings or lists once they are joined."""
    offsets = np.zeros(len(items) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, items), np.int64, len(items)), out=offsets[1:])
    return offsets


def byte_rows(items: Sequence[bytes]) -> tuple[Bytes, Int64s]:
    return np.frombuffer(bytearray().join(items), np.uint8), offsets_of(items)


def arrow_column(values: Any, kind: Any = pl.Int64) -> pa.Array:
    """An Arrow array from a list or a NumPy array. `pa.array` would import all of pandas."""
    return pl.Series(values, dtype=kind).to_arrow(compat_level=pl.CompatLevel.oldest())


def string_column(texts: Sequence[str | None]) -> pa.Array:
    """A `large_string` array. Raises `TypeError` for what is neither a string nor None."""
    try:
        return arrow_column(texts, pl.String)
    except UnicodeEncodeError as error:
        place = error.object[max(0, error.start - 20) : error.end]
        raise UserError(
            f"A text holds a lone surrogate, at the end of {place!a}. Decode it as it was encoded."
        ) from None
