"""Summing partial pieces into final ones, with no task holding more than a set number of bytes.

Pieces that fit in one task are summed there. Otherwise they are summed in groups, each sum is
split by a hash of the word, and each split is reduced in the same way in the next round. A task
writes at most FAN_OUT files, so the number of files never grows as pieces times partitions.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

import polars as pl
import pyarrow as pa

from evenlex.counts.counter import Amounts
from evenlex.counts.store import (
    FINAL,
    PARTIAL,
    HeldPiece,
    Piece,
    Table,
    read_piece,
    sizes,
    write_piece,
)
from evenlex.counts.tables import add_by_language, as_table, hashes
from evenlex.counts.tasks import Counted
from evenlex.progress import Advance
from evenlex.runtime.tasks import Engine

FAN_OUT = 16
LEAST_SHARED_SUM = 64 * 10**6
MOST_EVEN_SHARES = 4  # a sum of more than so many workers' shares is worth a second round
Partition = tuple[int, ...]  # the splits that led to it


@dataclass(frozen=True)
class SumTask:
    folder: str
    partition: Partition
    pieces: list[Piece]
    splits: int  # 0 if these are all the partition's pieces, so that their sum is final

    @property
    def nbytes(self) -> int:
        return sum(piece.nbytes for piece in self.pieces)

    def run(self, advance: Advance) -> tuple[list[Piece], Amounts]:
        sums = add_by_language(
            chain.from_iterable(read_piece(self.folder, piece) for piece in self.pieces)
        )
        advance(self.nbytes)
        if not self.splits:
            hold = all(isinstance(piece, HeldPiece) for piece in self.pieces)
            return [write_piece(self.folder, sums, FINAL, hold)], sizes(sums)
        return [write_piece(self.folder, split, PARTIAL) for split in self._split(sums)], Amounts()

    def _split(self, sums: Mapping[str, pa.Table]) -> Iterator[dict[str, pa.Table]]:
        parts = {
            name: pl.DataFrame(table).with_columns(home=hashes(table, self.partition) % self.splits)
            for name, table in sums.items()
        }
        for home in range(self.splits):
            yield {
                name: as_table(rows.lazy().filter(home=home).drop("home"))
                for name, rows in parts.items()
            }


def _tasks(folder: str, partition: Partition, pieces: list[Piece], limit: int) -> list[SumTask]:
    groups: list[list[Piece]] = [[]]
    held = 0
    for piece in pieces:
        if held + piece.nbytes > limit and len(groups[-1]) >= 2:  # two, so that every round gains
            groups.append([])
            held = 0
        groups[-1].append(piece)
        held += piece.nbytes
    splits = 0 if len(groups) == 1 else min(FAN_OUT, len(groups) + 1)
    return [SumTask(folder, partition, group, splits) for group in groups]


def reduce_tables(counted: Mapping[str, Counted], engine: Engine, limit: int) -> list[Table]:
    """The table of each folder, not yet committed. `limit` is the bytes that one task may read."""
    total = sum(piece.nbytes for partial in counted.values() for piece in partial.pieces)
    limit = min(limit, max(MOST_EVEN_SHARES * total // engine.workers, LEAST_SHARED_SUM))
    finals = {folder: Counted([], partial.read) for folder, partial in counted.items()}
    pending: Mapping[tuple[str, Partition], list[Piece]] = {
        (folder, ()): partial.pieces for folder, partial in counted.items()
    }
    while pending:
        tasks = [task for key, pieces in pending.items() for task in _tasks(*key, pieces, limit)]
        pending = defaultdict(list)
        for task, (pieces, tally) in engine.run("Reducing", tasks):
            if task.splits:
                for home, piece in enumerate(pieces):
                    pending[task.folder, (*task.partition, home)].append(piece)
            else:
                finals[task.folder].add(Counted(pieces, tally))
    return [Table(folder, final.pieces, final.read) for folder, final in finals.items()]
