"""Arrow arrays from Python values. `pa.array` would import pandas, which outlasts a small run."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from evenlex.errors import UserError
from evenlex.kernels.arrays import Bytes, Int64s, strings


def offsets_of(items: Sequence[Any]) -> Int64s:
    """The offsets of strings or lists once they are joined."""
    offsets = np.zeros(len(items) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, items), np.int64, len(items)), out=offsets[1:])
    return offsets


def byte_rows(items: Sequence[bytes]) -> tuple[Bytes, Int64s]:
    return np.frombuffer(bytearray().join(items), np.uint8), offsets_of(items)


def string_column(texts: Iterable[str]) -> pa.Array:
    try:
        return strings(*byte_rows(list(map(str.encode, texts))))
    except UnicodeEncodeError as error:
        place = error.object[max(0, error.start - 20) : error.end]
        raise UserError(
            f"A text holds a lone surrogate, at the end of {place!a}. Decode it as it was encoded."
        ) from None


def int64_column(numbers: ArrayLike) -> pa.Array:
    values = np.ascontiguousarray(numbers, np.int64)
    return pa.Array.from_buffers(pa.int64(), len(values), [None, pa.py_buffer(values)])


def optional_column(values: Sequence[Any], kind: type[str] | type[int]) -> pa.Array:
    """A column of strings or of integers in which None is null."""
    build: Any = string_column if kind is str else int64_column
    nulls = values.count(None)
    if nulls in (0, len(values)):
        return pa.nulls(nulls, build([]).type) if nulls else build(values)
    blank = kind()
    filled = build([blank if value is None else value for value in values])
    valid = np.packbits([value is not None for value in values], bitorder="little")
    buffers = [pa.py_buffer(valid), *filled.buffers()[1:]]
    return pa.Array.from_buffers(filled.type, len(values), buffers)
