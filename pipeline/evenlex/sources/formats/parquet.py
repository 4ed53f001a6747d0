"""Parquet. A shard is a range of rows, which as a rule is a run of row groups."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from evenlex import storage
from evenlex.sources.formats import Rows
from evenlex.sources.formats.checks import decoding
from evenlex.sources.formats.fields import steps_to
from evenlex.sources.formats.streams import fetch_size, open_stream
from evenlex.sources.formats.tables import columns_to_read, table_rows
from evenlex.sources.shard import BATCH_BYTES, Shard

# Rows that repeat are stored once, so a group's size can understate its text without bound.
MOST_ROWS_PER_BATCH = 1 << 13


@functools.lru_cache(maxsize=16)
def _footer_slot(file: storage.File) -> list[pq.FileMetaData | None]:
    """A footer can run to megabytes, and a file's shards tend to be read one after another."""
    return [None]


@contextmanager
def _open(shard: Shard) -> Iterator[pq.ParquetFile]:
    with storage.open_file(shard.file) as file, decoding(shard, "parquet"):
        footer = _footer_slot(shard.file)
        # Some writers name a file .parquet.gz for the codec inside it.
        if shard.reading.compression and file.read(4) != b"PAR1":
            with open_stream(shard) as stream:
                file = pa.BufferReader(stream.read())
        # Without a buffer size, Arrow holds a whole row group in memory.
        parquet = pq.ParquetFile(
            file,
            metadata=footer[0],
            pre_buffer=False,
            buffer_size=fetch_size(shard),
            page_checksum_verification=True,
        )
        footer[0] = parquet.metadata
        yield parquet


def _leaves(file: pq.ParquetFile, name: str) -> dict[int, str]:
    """By index, the stored columns that a name needs, so that a struct's others are not read."""
    paths = file.reader.column_paths
    head, *steps = steps_to(name, {path[0] for path in paths})
    below = {i: path for i, path in enumerate(paths) if path[0] == head}
    fields = {step for step in steps if not step.isdecimal()}
    named = {i: path for i, path in below.items() if fields <= set(path[1:])}
    has_map = any("key" in path[1:] for path in below.values())  # whose keys are needed too
    return {i: ".".join(path) for i, path in (below if has_map else named or below).items()}


def _groups(file: pq.ParquetFile, shard: Shard) -> list[tuple[int, int, int]]:
    """For each row group: its first row, the row after its last, and its bytes of text."""
    metadata, groups, row = file.metadata, [], 0
    if metadata.num_rows == 0:
        return []
    columns_to_read(file.schema_arrow, shard, ())
    leaves = _leaves(file, shard.reading.text_column)
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        size = sum(group.column(leaf).total_uncompressed_size for leaf in leaves)
        groups.append((row, row + group.num_rows, size))
        row += group.num_rows
    return groups


def measure(whole: Shard) -> int:
    with _open(whole) as file:
        return sum(size for _, _, size in _groups(file, whole))


def split(whole: Shard, nbytes: int) -> list[Shard]:
    with _open(whole) as file:
        groups = _groups(file, whole)
    if whole.reading.compression or not groups:
        return [replace(whole, nbytes=sum(size for _, _, size in groups))]
    runs: list[tuple[int, int, int]] = []
    for start, stop, size in groups:
        if runs and runs[-1][2] + size <= nbytes:
            runs[-1] = (runs[-1][0], stop, runs[-1][2] + size)
        else:
            runs.append((start, stop, size))
    return [replace(whole, start=start, stop=stop, nbytes=size) for start, stop, size in runs]


def read(shard: Shard, labels: Sequence[str]) -> Iterator[Rows]:
    with _open(shard) as file:
        stop = file.metadata.num_rows if shard.stop is None else shard.stop
        groups = _groups(file, shard)
        mine = [i for i, (a, b, _) in enumerate(groups) if max(a, shard.start) < min(b, stop)]
        if not mine:
            return
        row, size = groups[mine[0]][0], sum(groups[i][2] for i in mine)
        wanted = min(BATCH_BYTES, fetch_size(shard)) * (groups[mine[-1]][1] - row) // max(size, 1)
        schema, names = file.schema_arrow, (shard.reading.text_column, *labels)
        columns = list({leaf: 0 for name in names for leaf in _leaves(file, name).values()})
        count = max(1, min(wanted, MOST_ROWS_PER_BATCH))
        for batch in file.iter_batches(count, mine, columns, use_threads=False):
            first = max(row, shard.start)
            yield from table_rows(batch[first - row : stop - row], schema, shard, labels, first)
            row += len(batch)
            if row >= stop:
                return
