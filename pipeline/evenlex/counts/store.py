"""Stored word tables. Each is a folder of pieces, and is complete once it has its `table.json`.

A piece is a parquet file of `language`, `word` and `count`, named by its checksum. A name thus
means the same bytes whoever wrote them, so tasks may be repeated and runs may overlap.
"""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from evenlex import progress, storage
from evenlex.counts.counter import Amounts
from evenlex.counts.tables import SCHEMA
from evenlex.digests import FORMAT, check_format, checksum, digest
from evenlex.errors import UserError
from evenlex.kernels.arrays import int64s, string_column
from evenlex.runtime.tasks import TaskFailure
from evenlex.sources.read import text_bytes
from evenlex.sources.shard import Shard

FINAL = ".parquet"  # its words are in no other piece of the table
PARTIAL = ".partial"  # still to be summed with others
GROUP_ROWS = 2**20

_LANGUAGE = pa.dictionary(pa.int32(), pa.large_string())
_FILE_SCHEMA = SCHEMA.insert(0, pa.field("language", _LANGUAGE))


RECORD = "table.json"
Figures = Mapping[str, Mapping[str, int]]  # by language


def write_file(url: str, data: bytes | memoryview, exclusive: bool = False) -> None:
    try:
        storage.write_bytes(url, data, exclusive)
    except storage.Missing:  # another run has finished this table, and swept the draft away
        storage.write_bytes(url, data, exclusive)


def write_record(url: str, content: dict[str, Any], exclusive: bool = False) -> None:
    record = {"format_version": FORMAT, **content, "digest": digest(content)}
    write_file(url, json.dumps(record, indent=1).encode(), exclusive)


def read_record(url: str) -> dict[str, Any] | None:
    """What `write_record` was given, or None if the file is missing or damaged."""
    try:
        content = json.loads(storage.read_bytes(url))
    except FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError:
        return None
    if not isinstance(content, dict):
        return None
    check_format(content.pop("format_version", None), url)
    return content if content.pop("digest", None) == digest(content) else None


class Piece(NamedTuple):
    name: str
    nbytes: int


class HeldPiece(Piece):
    """A stored piece whose tables are still in memory, which spares reading them back."""

    tables: Mapping[str, pa.Table]


def released(pieces: Sequence[Piece]) -> list[Piece]:
    """The same pieces, holding no tables."""
    return [Piece(*piece) for piece in pieces]


class DamagedPiece(TaskFailure):
    """The piece at this URL has been changed or removed."""


def sizes(tables: Mapping[str, pa.Table]) -> Amounts:
    tally = Amounts()
    for language, table in tables.items():
        tally[language].update(
            words=int(int64s(table["count"]).sum()),
            distinct_words=len(table),
            distinct_bytes=text_bytes(table["word"]),
        )
    return tally


def write_piece(
    folder: str, tables: Mapping[str, pa.Table], suffix: str, hold: bool = False
) -> Piece:
    """Each row group holds one language, and the file's metadata lists which."""
    sink, languages = pa.BufferOutputStream(), []
    with pq.ParquetWriter(
        sink,
        _FILE_SCHEMA,
        compression="none",
        use_dictionary=["language"],
        write_statistics=False,
        store_schema=False,
        write_batch_size=2**14,
    ) as writer:
        for language, table in tables.items():
            for start in range(0, len(table), GROUP_ROWS):
                rows = table.slice(start, GROUP_ROWS)
                rows = rows.add_column(0, "language", _repeated(language, len(rows)))
                writer.write_table(rows, GROUP_ROWS)
                languages.append(language)
        writer.add_key_value_metadata({"languages": json.dumps(languages)})
    data = memoryview(sink.getvalue())
    piece = Piece(checksum(data) + suffix, len(data))
    write_file(storage.join(folder, piece.name), data)
    if hold:
        piece = HeldPiece(*piece)
        piece.tables = dict(tables)
    return piece


def _repeated(text: str, rows: int) -> pa.Array:
    zeros = [None, pa.py_buffer(np.zeros(rows, np.int32))]
    return pa.DictionaryArray.from_buffers(_LANGUAGE, rows, zeros, string_column([text]))


def read_verified(folder: str, piece: Piece) -> bytes:
    url = storage.join(folder, piece.name)
    try:
        data = storage.read_bytes(url)
    except FileNotFoundError:
        raise DamagedPiece(url) from None
    if not piece.name.startswith(checksum(data)):
        raise DamagedPiece(url)
    return data


def read_piece(folder: str, piece: Piece) -> Iterator[tuple[str, pa.Table]]:
    """Word tables with their languages. A large language comes in several."""
    if isinstance(piece, HeldPiece):
        yield from piece.tables.items()
        return
    data = read_verified(folder, piece)
    file = pq.ParquetFile(pa.BufferReader(data), binary_type=pa.large_binary())
    for group, language in enumerate(json.loads(file.metadata.metadata[b"languages"])):
        yield language, file.read_row_group(group, SCHEMA.names, use_threads=False)


@dataclass(frozen=True)
class ShardGroup:
    """The shards of one source in one language, or all of its shards if a column names that."""

    source: int
    language: str | None
    shards: list[Shard]
    rules_digest: str

    @cached_property
    def inputs(self) -> dict[str, object]:
        identities = (shard.identity for shard in self.shards)
        return {digest(identity): identity for identity in identities}

    @cached_property
    def name(self) -> str:
        """Of its table's folder: the same for the same text and rules, however they are sharded."""
        label = re.sub(r"[^\w-]", "_", self.language or "mixed", flags=re.ASCII)[:40]
        return f"{label}-{digest([self.rules_digest, self.language, sorted(self.inputs)])}"


@dataclass(frozen=True)
class Table:
    folder: str
    pieces: list[Piece]
    languages: Figures


def group_shards(shards: Sequence[Shard], rules_digest: str) -> list[ShardGroup]:
    groups = defaultdict(list)
    for shard in shards:
        groups[shard.source, shard.language].append(shard)
    return [ShardGroup(*key, members, rules_digest) for key, members in groups.items()]


def file_names(folder: str) -> set[str]:
    return {posixpath.basename(file.url) for file in storage.list_files(folder)}


def read_table(folder: str) -> Table | None:
    record = read_record(storage.join(folder, RECORD))
    if record is None:
        return None
    return Table(folder, [Piece(*piece) for piece in record["pieces"]], record["languages"])


def find_table(folder: str, names: set[str]) -> Table | None:
    """The complete table among these files, if any. One that has lost a piece is forgotten."""
    if RECORD not in names:
        return None
    table = read_table(folder)
    if table and all(
        piece.name in names or storage.exists(storage.join(folder, piece.name))  # it may be newer
        for piece in table.pieces
    ):
        with suppress(UserError):  # a run that may only read can still use it
            _remove_others(table, names)
        return table
    progress.warn(f"The table {storage.redact(folder)} is damaged, and will be counted again.")
    storage.remove(storage.join(folder, RECORD))
    return None


def commit(table: Table) -> Table:
    """Mark a table complete. If another run has just done so, its equal table is returned."""
    content = {"pieces": table.pieces, "languages": table.languages}
    url = storage.join(table.folder, RECORD)
    try:
        write_record(url, content, exclusive=True)
    except FileExistsError:
        if first := read_table(table.folder):
            table = first
        else:
            write_record(url, content)
    _remove_others(table, file_names(table.folder))
    return table


def _remove_others(table: Table, names: set[str]) -> None:
    storage.remove_files(table.folder, names - {RECORD, *(piece.name for piece in table.pieces)})


def read_frame(folders: Sequence[str]) -> pl.DataFrame:
    """The sum of stored tables, by language and then by descending count."""
    frames = []
    for folder in folders:
        try:
            if (table := read_table(folder)) is None:
                raise DamagedPiece(folder)
            for piece in table.pieces:
                for language, rows in read_piece(folder, piece):
                    frames.append(pl.DataFrame(rows).with_columns(language=pl.lit(language)))
        except DamagedPiece:
            raise UserError(
                f"The table {storage.redact(folder)} is missing or damaged. To make it again, "
                "run `evenlex count` with the run's config."
            ) from None
    sums = pl.concat(frames).group_by("language", "word").agg(pl.col("count").sum())
    return sums.sort("language", "count", "word", descending=[False, True, False])
