"""Stored tables. Each is a folder of pieces, and is complete once it has its `table.json`."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from evenlex import progress, storage
from evenlex.counting.pieces import DamagedPiece, Piece, read_piece
from evenlex.counting.records import read_record, write_record
from evenlex.digests import digest
from evenlex.errors import UserError
from evenlex.sources.shard import Shard

if TYPE_CHECKING:
    import polars as pl

RECORD = "table.json"
Figures = Mapping[str, Mapping[str, int]]  # by language


@dataclass(frozen=True)
class Feed:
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
    held: Mapping[str, pa.Table] | None = None  # its one piece, if this process still has that


def group_feeds(shards: Sequence[Shard], rules_digest: str) -> list[Feed]:
    groups = defaultdict(list)
    for shard in shards:
        groups[shard.source, shard.language].append(shard)
    return [Feed(*key, members, rules_digest) for key, members in groups.items()]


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


def check_location(location: str, folders: Sequence[str]) -> None:
    """Refuse a place for tables that cannot be written, unless all of these are there already."""
    try:
        storage.check_writable(location)
    except UserError:
        records = [storage.join(folder, RECORD) for folder in folders]
        if not all(storage.map_files(location, storage.exists, records)):
            raise


def read_frame(folders: Sequence[str]) -> "pl.DataFrame":
    """The sum of stored tables, by language and then by descending count."""
    import polars as pl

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
