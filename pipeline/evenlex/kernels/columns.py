"""Arrow arrays from Python values. `pa.array` would import pandas, which outlasts a small run."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from evenlex.kernels.arrays import strings


def string_column(texts: Iterable[str]) -> pa.Array:
    encoded = list(map(str.encode, texts))
    offsets = np.zeros(len(encoded) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, encoded), np.int64, len(encoded)), out=offsets[1:])
    return strings(np.frombuffer(b"".join(encoded), np.uint8), offsets)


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
