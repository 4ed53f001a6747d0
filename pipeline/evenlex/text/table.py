"""The distinct words seen so far, numbered and counted."""

import os
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evenlex.errors import UserError
from evenlex.kernels.arrays import Bytes, Int32s, Int64s, UInt64s, strings
from evenlex.kernels.text import PADDING
from evenlex.kernels.text import table as kernels
from evenlex.text.pieces import Pieces, Spans

MAX_WORD_BYTES = 1 << 28

_SLOT = int(kernels.SLOT)

_STEP = 1 << 16  # words per call of the kernel, which needs room for all of them to be new


class WordTable:
    """Owns the memory of a `kernels.HashTable`, and grows it."""

    def __init__(self) -> None:
        self.size = 0
        self._table = kernels.HashTable(
            slots=np.zeros(0, np.uint64),
            seed=np.uint64(int.from_bytes(os.urandom(8))),
            data=np.empty(PADDING, np.uint8),
            offsets=np.zeros(1, np.int64),
        )
        self._scratch = np.empty((len(kernels.Lookups._fields), kernels.BATCH), np.uint64)

    def add(self, data: Bytes, spans: Spans) -> Int32s:
        """Count the words, none of them empty, and return their numbers."""
        ids = np.empty(len(spans.starts), np.int32)
        for first in range(0, len(ids), _STEP):
            part = slice(first, first + _STEP)
            starts, ends = spans.starts[part], spans.ends[part]
            extent = int(ends[-1] - starts[0])
            if extent > MAX_WORD_BYTES and (longest := (ends - starts).max()) > MAX_WORD_BYTES:
                raise UserError(
                    f"The text holds a word of {longest:,} bytes; the limit is {MAX_WORD_BYTES:,}. "
                    "Remove that document, or choose a pre_tokenizer that splits it."
                )
            self._reserve(self.size + len(starts), int(self._table.offsets[self.size]) + extent)
            self.size = kernels.insert(
                self._table, self.size, data, starts, ends, ids[part], self._scratch
            )
        return ids

    @property
    def nbytes(self) -> int:
        """Memory in use, with the counts that `counts` will allocate."""
        return self._table.slots.nbytes + self.pieces().size + 16 * self.size

    def pieces(self) -> Pieces:
        return Pieces(self._table.data, self._table.offsets[: self.size + 1])

    def words(self) -> pa.Array:
        pieces = self.pieces()
        return strings(pieces.data[: pieces.size], pieces.offsets)

    def counts(self) -> Int64s:
        counts = np.zeros(self.size, np.int64)
        kernels.read_counts(self._table.slots, counts)
        return counts

    def _reserve(self, words: int, nbytes: int) -> None:
        table = self._table
        if len(table.data) < nbytes + PADDING:
            table = table._replace(data=_grown(table.data, self.pieces().size, nbytes + PADDING))
        if len(table.offsets) <= words:
            table = table._replace(offsets=_grown(table.offsets, self.size + 1, words + 1))
        needed = words * 3 // 2  # keeps a third of the slots free
        if len(table.slots) <= needed * _SLOT:
            table = table._replace(slots=_free_slots(1 << needed.bit_length()))
            kernels.move(self._table.slots, table)
        self._table = table


def _grown(array: NDArray[Any], used: int, needed: int) -> NDArray[Any]:
    larger = np.empty(max(needed, 2 * len(array)), array.dtype)
    larger[:used] = array[:used]
    return larger


def _free_slots(count: int) -> UInt64s:
    """Aligned, so that no slot straddles two cache lines."""
    memory = np.zeros((count + 1) * _SLOT, np.uint64)
    skip = -memory.ctypes.data // 8 % _SLOT
    return memory[skip : skip + count * _SLOT]
