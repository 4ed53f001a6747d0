"""The merge engine's kernels, of which `loop.py` shows how they fit together.

This module has what they share: pairs as integer keys, and open-addressing tables of records whose
`key` is 0 when free.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenlex.kernels.jit import helper

Records = NDArray[Any]  # a structured array; compiled code reads its fields as attributes


ID_BITS = 21
MAX_ID = (1 << ID_BITS) - 1
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def record(*integers: str, floats: tuple[str, ...] = ()) -> np.dtype[Any]:
    """A record type of 64-bit fields."""
    fields = [(name, "i8") for name in integers] + [(name, "f8") for name in floats]
    return np.dtype(fields, align=True)


@helper
def pair_key(queue: int, left: int, right: int) -> int:
    """Within a queue, keys order as (left, right) do."""
    return (((queue << ID_BITS) | left) << ID_BITS) | right


@helper
def left_of(key: int) -> int:
    return (key >> ID_BITS) & MAX_ID


@helper
def right_of(key: int) -> int:
    return key & MAX_ID


@helper
def home(key: int, slots: int) -> int:
    """The slot where the search for a key begins."""
    mixed = (np.uint64(key) * _GOLDEN) >> _HALF
    return np.int64((mixed * np.uint64(slots)) >> _HALF)  # type: ignore[return-value]


@helper
def find(table: Records, key: int) -> np.uint64:
    """The slot that holds the key, or the free one where it belongs. The table is never full."""
    slot = np.uint64(home(key, len(table)))
    while table[slot].key != key:
        if table[slot].key == 0:
            break
        slot = np.uint64(0) if slot == np.uint64(len(table) - 1) else slot + np.uint64(1)
    return slot
