"""How tokens are written in cells, which have 16 bits unless the alphabet needs 32.

A token keeps the cells of the symbols it was made from, and only the first is positive. A symbol's
one cell is its id. A longer token's first cell is the low part of its id, and its second and last
are minus a tag: its size, and the high part. A size too large for the tag stands in the two cells
next to each tag. So both neighbours of a token are one step away.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenlex.kernels.jit import helper

Cells = NDArray[np.int16] | NDArray[np.int32]

GAP = 0  # the id that lies between words, and at both ends; it is part of no pair
END_CELLS = 4  # the gaps after the last word, as far as a reader may look ahead
_LOW_BITS, _HIGH_BITS = 14, 7  # of an id
_LONG = 255  # from this size up, two cells tell it
_HALF_BITS = 15  # in each of those


def cell_type(last_symbol: int) -> Any:
    """A symbol has a single cell, so its id must fit."""
    return np.int16 if last_symbol <= np.iinfo(np.int16).max else np.int32


@helper
def _tag(cells: Cells, at: int) -> int:
    return max(0, -cells[np.uint64(at)])


@helper
def _size(cells: Cells, at: int, inwards: int) -> int:
    """From the cell where a token's tag would be."""
    size = _tag(cells, at) >> _HIGH_BITS
    if size == _LONG:
        size = ~cells[at + inwards] << _HALF_BITS | ~cells[at + 2 * inwards]
    return max(1, size)


@helper
def after(cells: Cells, start: int) -> int:
    """Where the token after the one at `start` begins."""
    return start + _size(cells, start + 1, 1)


@helper
def before(cells: Cells, start: int) -> int:
    return start - _size(cells, start - 1, -1)


@helper
def token_at(cells: Cells, start: int) -> int:
    high = _tag(cells, start + 1) & (1 << _HIGH_BITS) - 1
    return cells[np.uint64(start)] + (high << _LOW_BITS)


@helper
def write_token(cells: Cells, start: int, middle: int, end: int, token: int) -> None:
    """Over two tokens, of which the second begins at `middle`."""
    high, size = token - 1 >> _LOW_BITS, end - start
    cells[np.uint64(start)] = token - (high << _LOW_BITS)
    tag = min(size, _LONG) << _HIGH_BITS | high
    cells[np.uint64(start + 1)] = cells[np.uint64(middle)] = cells[np.uint64(end - 1)] = -tag
    if size >= _LONG:
        cells[start + 2] = cells[end - 2] = ~(size >> _HALF_BITS)
        cells[start + 3] = cells[end - 3] = ~(size & (1 << _HALF_BITS) - 1)
