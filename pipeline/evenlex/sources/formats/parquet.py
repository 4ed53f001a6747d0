"""Reads parquet. A shard is a range of rows, which as a rule is a run of row groups."""

import functools
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.spec import AbstractBufferedFile

from evenlex import storage
from evenlex.sources.formats import Rows
from evenlex.sources.formats.checks import decoding
from evenlex.sources.formats.fields import steps_to
from evenlex.sources.formats.streams import fetch_size, open_stream
from evenlex.sources.formats.tables import columns_to_read, table_rows
from evenlex.sources.shard import BATCH_BYTES, Reading, Shard

# Rows that repeat are stored once, so a group's size can understate its text without bound.
MOST_ROWS_PER_BATCH = 1 << 13
LENGTH_BYTES = 4  # stored before each string
BLOCK_BYTES = 32 << 20
SMALL_GAP = 64 << 10

Range = tuple[int, int]


class _JoinedReads(AbstractBufferedFile):  # type: ignore[misc]
    """A remote file that fetches neighbouring ranges in one request, if it is told of them."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        super().__init__(None, "", cache_type="none", size=size)
        self._file = file
        self._ranges: list[Range] = []
        self._blocks: dict[Range, list[Range]] = {}  # for each range, those fetched with it
        self._held: dict[Range, memoryview] = {}  # until they have been read to their end

    def expect(self, ranges: Iterable[Range]) -> None:
        """Group the ranges that will be read, across gaps that are small or no larger than they."""
        self._ranges = sorted((a, b) for a, b in ranges if b - a <= BLOCK_BYTES)
        block: list[Range] = []
        for start, stop in self._ranges:
            is_far = block and start - block[-1][1] > max(stop - start, SMALL_GAP)
            if is_far or (block and stop - block[0][0] > BLOCK_BYTES):
                block = []
            block.append((start, stop))
            self._blocks[start, stop] = block

    def _fetch_range(self, start: int, end: int) -> bytes:
        index = bisect_right(self._ranges, start, key=lambda wanted: wanted[0])
        wanted = self._ranges[index - 1] if index else (0, 0)
        if end > wanted[1]:
            return self._fetch(start, end)
        if wanted not in self._held:
            block = self._blocks[wanted]
            data = memoryview(self._fetch(first := block[0][0], block[-1][1]))
            self._held |= {(a, b): data[a - first : b - first] for a, b in block}
        held = self._held.pop(wanted) if end == wanted[1] else self._held[wanted]
        return bytes(held[start - wanted[0] : end - wanted[0]])

    def _fetch(self, start: int, stop: int) -> bytes:
        self._file.seek(start)
        return self._file.read(stop - start)


class _Group(NamedTuple):
    """A row group: its range of rows, and the bytes of its text."""

    start: int
    stop: int
    nbytes: int


@dataclass
class _Footer:
    metadata: pq.FileMetaData | None = None
    groups: dict[Reading, list[_Group]] = field(default_factory=dict)


@functools.lru_cache(maxsize=16)
def _footer(file: storage.File) -> _Footer:
    """A cache of a file's footer, which can be megabytes, and which each of its shards needs."""
    return _Footer()


@contextmanager
def _open(shard: Shard) -> Iterator[tuple[pq.ParquetFile, list[_Group], _JoinedReads | None]]:
    with storage.open_file(shard.file) as file, decoding(shard, "parquet"):
        footer, joined = _footer(shard.file), None
        # Some writers name a file .parquet.gz for the codec inside it.
        if shard.reading.compression and file.read(4) != b"PAR1":
            with open_stream(shard) as stream:
                file = pa.BufferReader(stream.read())
        elif not storage.is_local(shard.file.url) and shard.limit is None:
            joined = _JoinedReads(file, shard.file.size)
        # Without a buffer size, Arrow holds a whole row group in memory.
        parquet = pq.ParquetFile(
            joined or file,
            metadata=footer.metadata,
            pre_buffer=False,
            buffer_size=fetch_size(shard),
            page_checksum_verification=True,
        )
        footer.metadata = parquet.metadata
        if shard.reading not in footer.groups:
            footer.groups[shard.reading] = _groups(parquet, shard)
        yield parquet, footer.groups[shard.reading], joined


def _leaves(file: pq.ParquetFile, name: str) -> dict[int, str]:
    """By index, the stored columns that a name needs, so that a struct's others are not read."""
    paths = file.reader.column_paths
    head, *steps = steps_to(name, {path[0] for path in paths})
    below = {i: path for i, path in enumerate(paths) if path[0] == head}
    fields = {step for step in steps if not step.isdecimal()}
    named = {i: path for i, path in below.items() if fields <= set(path[1:])}
    has_map = any("key" in path[1:] for path in below.values())  # whose keys are needed too
    return {i: ".".join(path) for i, path in (below if has_map else named or below).items()}


def _groups(file: pq.ParquetFile, shard: Shard) -> list[_Group]:
    metadata, groups, row = file.metadata, [], 0
    if metadata.num_rows == 0:
        return []
    columns_to_read(file.schema_arrow, shard, ())
    leaves = _leaves(file, shard.reading.text_column)
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        size = sum(group.column(leaf).total_uncompressed_size for leaf in leaves)
        groups.append(_Group(row, row + group.num_rows, size))
        row += group.num_rows
    return groups


def _groups_of(whole: Shard) -> list[_Group]:
    with _open(whole) as (_, groups, _):
        return groups


def measure(whole: Shard) -> int:
    groups = _groups_of(whole)
    return sum(max(size - LENGTH_BYTES * (b - a), size // 2) for a, b, size in groups)


def positions(whole: Shard, nbytes: int) -> int:
    groups = [] if whole.reading.compression else _groups_of(whole)
    return groups[-1].stop if groups and max(group.nbytes for group in groups) <= nbytes else 0


def split(whole: Shard, nbytes: int) -> list[Shard]:
    groups = _groups_of(whole)
    if whole.reading.compression or not groups:
        return [replace(whole, nbytes=sum(size for _, _, size in groups))]
    runs: list[tuple[int, int, int]] = []
    for start, stop, size in groups:
        if runs and runs[-1][2] + size <= nbytes:
            runs[-1] = (runs[-1][0], stop, runs[-1][2] + size)
        else:
            runs.append((start, stop, size))
    return [whole.between(*run) for run in runs]


def _stored_range(chunk: pq.ColumnChunkMetaData) -> tuple[int, int]:
    start = min(filter(None, (chunk.dictionary_page_offset, chunk.data_page_offset)), default=0)
    return start, start + chunk.total_compressed_size


def read(shard: Shard, labels: Sequence[str]) -> Iterator[Rows]:
    with _open(shard) as (file, groups, joined):
        stop = file.metadata.num_rows if shard.stop is None else shard.stop
        mine = [i for i, (a, b, _) in enumerate(groups) if max(a, shard.start) < min(b, stop)]
        if not mine:
            return
        row, size = groups[mine[0]][0], sum(groups[i][2] for i in mine)
        wanted = min(BATCH_BYTES, fetch_size(shard)) * (groups[mine[-1]][1] - row) // max(size, 1)
        schema, names = file.schema_arrow, (shard.reading.text_column, *labels)
        leaves = {i: leaf for name in names for i, leaf in _leaves(file, name).items()}
        columns = list(leaves.values())
        if joined:
            stored = map(file.metadata.row_group, mine)
            joined.expect(_stored_range(group.column(i)) for group in stored for i in leaves)
        count = max(1, min(wanted, MOST_ROWS_PER_BATCH))
        for batch in file.iter_batches(count, mine, columns, use_threads=False):
            first = max(row, shard.start)
            yield from table_rows(batch[first - row : stop - row], schema, shard, labels, first)
            row += len(batch)
            if row >= stop:
                return
