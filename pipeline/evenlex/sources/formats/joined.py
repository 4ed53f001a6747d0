"""Reading many neighbouring ranges of a remote file in few requests."""

import io
from bisect import bisect_right
from collections.abc import Iterable
from typing import BinaryIO

BLOCK_BYTES = 32 << 20
SMALL_GAP = 64 << 10

Range = tuple[int, int]


class JoinedReads(io.RawIOBase):
    """A file that serves the ranges it expects from blocks, each fetched at once."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._position = file, 0
        self._ranges: list[Range] = []
        self._blocks: dict[Range, list[Range]] = {}  # for each range, those fetched with it
        self._held: dict[Range, memoryview] = {}  # until they have been read to their end

    def expect(self, ranges: Iterable[Range]) -> None:
        """Ranges are joined across a gap that is small, or no larger than they are."""
        self._ranges = sorted((a, b) for a, b in ranges if b - a <= BLOCK_BYTES)
        block: list[Range] = []
        for start, stop in self._ranges:
            if block and (
                stop - block[0][0] > BLOCK_BYTES
                or start - block[-1][1] > max(stop - start, SMALL_GAP)
            ):
                block = []
            block.append((start, stop))
            self._blocks[start, stop] = block

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(self._position)
        self._position = self._file.seek(offset, whence)
        return self._position

    def read(self, size: int = -1) -> bytes:
        index = bisect_right(self._ranges, self._position, key=lambda wanted: wanted[0])
        start, stop = wanted = self._ranges[index - 1] if index else (0, 0)
        if 0 < size <= stop - self._position:
            if wanted not in self._held:
                self._hold(self._blocks[wanted])
            data = bytes(self._held[wanted][self._position - start :][:size])
            if self._position + size == stop:
                del self._held[wanted]
        else:
            data = self._fetch(self._position, size)
        self._position += len(data)
        return data

    def _hold(self, block: list[Range]) -> None:
        first = block[0][0]
        data = memoryview(self._fetch(first, block[-1][1] - first))
        self._held |= {(start, stop): data[start - first : stop - first] for start, stop in block}

    def _fetch(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        return self._file.read(size)
