"""Strings laid end to end, as the kernels take them, and edits to all of them at once."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from evenlex.kernels.arrays import Bytes, Int32s, Int64s, byte_rows
from evenlex.kernels.text import PADDING, edits

BLOCK_BYTES = 3 << 17


class Spans(NamedTuple):
    """Ranges of bytes, in order, each within one piece."""

    starts: Int64s
    ends: Int64s

    @classmethod
    def room_for(cls, size: int) -> Spans:
        """For a kernel to fill. Only the pages that it writes cost anything."""
        return cls(np.empty(size + 1, np.int64), np.empty(size + 1, np.int64))

    def head(self, count: int) -> Spans:
        return Spans(self.starts[:count], self.ends[:count])


class Pieces(NamedTuple):
    """Piece i is `data[offsets[i]:offsets[i + 1]]`. The first starts at 0; padding follows."""

    data: Bytes
    offsets: Int64s

    @classmethod
    def of(cls, texts: Iterable[bytes]) -> Pieces:
        data, offsets = byte_rows([*texts, bytes(PADDING)])
        return cls(data, offsets[:-1])

    @property
    def size(self) -> int:
        return int(self.offsets[-1])

    def filled(self) -> Spans:
        """The pieces that are not empty."""
        starts, ends = self.offsets[:-1], self.offsets[1:]
        keep = starts < ends
        return Spans(starts[keep], ends[keep])

    def replaced(self, spans: Spans, texts: Pieces, choices: Int32s | None = None) -> Pieces:
        """With piece `choices[i]` of `texts`, by default its first, in the place of span i."""
        if not len(spans.starts):
            return self
        if choices is None:
            choices, added = np.zeros(len(spans.starts), np.int32), len(spans.starts) * texts.size
        else:
            added = int(np.diff(texts.offsets).take(choices).sum())
        result = Pieces(
            np.empty(self.size + added + PADDING, np.uint8), np.empty_like(self.offsets)
        )
        edits.replace(*self, *spans, choices, *texts, *result)
        return result


def blocks(data: Bytes, offsets: Int64s) -> Iterator[Pieces]:
    """Whole strings, so many at a time that all work on them stays in the CPU's cache."""
    first = 0
    while first < len(offsets) - 1:
        start = offsets[first]
        last = max(first + 1, int(offsets.searchsorted(start + BLOCK_BYTES, "right")) - 1)
        size = offsets[last] - start
        block = data[start : start + size + PADDING]
        if len(block) < size + PADDING:
            block = np.concatenate([block[:size], np.zeros(PADDING, np.uint8)])
        yield Pieces(block, offsets[first : last + 1] - start)
        first = last
