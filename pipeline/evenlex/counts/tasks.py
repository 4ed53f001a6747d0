"""Counting tasks: each counts consecutive shards of one table into pieces."""

import math
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import groupby
from operator import call

import numpy as np
import pyarrow as pa

from evenlex import storage
from evenlex.counts.budget import LEAST_ROOM
from evenlex.counts.counter import Amounts, Counters
from evenlex.counts.store import (
    FINAL,
    PARTIAL,
    Piece,
    Table,
    commit,
    read_record,
    sizes,
    write_piece,
    write_record,
)
from evenlex.counts.tables import Tables, add_by_language
from evenlex.digests import digest
from evenlex.kernels.arrays import string_buffers
from evenlex.progress import Advance, amount
from evenlex.runtime.local import in_threads
from evenlex.runtime.machine import INTERPRETER_BYTES
from evenlex.runtime.tasks import Effort
from evenlex.sources.languages import check_language_count
from evenlex.sources.read import Batch, is_shared, read_shard, text_bytes
from evenlex.sources.sampling import Totals
from evenlex.sources.shard import Shard
from evenlex.text import TextRules
from evenlex.text.counter import is_fast

LARGEST_TASK = 2 * 10**9  # bytes of text: about the most work that a kill can lose, per worker
# As measured on one core. Only their rough proportions matter.
PER_BYTE, PER_SHARD, PER_TASK = Effort(5e-9, 3e-10), Effort(1e-4, 8e-5), Effort(1e-3, 5e-4)
# Peak memory for each byte of a document in which each byte is a word: by kernels, by `tokenizers`.
SPLITTING_COST, SLOW_SPLITTING_COST = 32, 500

_long_document = threading.Lock()


@dataclass
class Counted:
    """Pieces whose sum is the count of some shards, and how much text those held."""

    pieces: list[Piece] = field(default_factory=list)
    read: Amounts = field(default_factory=Amounts)
    sampled: Totals = field(default_factory=Totals)

    def add(self, other: Counted) -> None:
        self.pieces += other.pieces
        self.read.add(other.read)
        self.sampled.add(other.sampled)


@dataclass(frozen=True)
class CountTask:
    folder: str
    shards: Sequence[Shard]
    checkpoint: str | None  # the file that marks it done; None if it covers the whole table
    rules: TextRules
    counter_bytes: int  # counters are written out when they grow beyond this
    hold: bool  # whether the last piece is to keep its tables in memory
    budget: int | None = None  # `trainer.memory`, if the task runs within it
    threads: int = 1

    @cached_property
    def nbytes(self) -> int:
        return sum(shard.nbytes for shard in self.shards)

    @cached_property
    def effort(self) -> Effort | None:
        """None if another process of this machine could not reach its input or its output."""
        if not is_shared(self.shards[0], self.folder):
            return None
        costs = zip(PER_BYTE, PER_SHARD, PER_TASK, strict=True)
        return Effort(*(a * self.nbytes + b * len(self.shards) + c for a, b, c in costs))

    def run(self, advance: Advance) -> Table | Counted:
        counted, tables = self._count_on_threads(advance)
        if not self.checkpoint and not counted.pieces:  # nothing is left to sum
            counted.read.add(sizes(tables))
            piece = write_piece(self.folder, tables, FINAL, self.hold)
            return commit(Table(self.folder, [piece], counted.read))
        counted.pieces.append(write_piece(self.folder, tables, PARTIAL, self.hold))
        if self.checkpoint:
            write_record(storage.join(self.folder, self.checkpoint), vars(counted))
        return counted

    def _count_on_threads(self, advance: Advance) -> tuple[Counted, Tables]:
        count = partial(self._count, iter(self.shards), advance)  # each takes the next shard
        if self.threads == 1:
            return count()
        counted, parts = Counted(), list[tuple[str, pa.Table]]()
        for _, (own, tables) in in_threads(call, [count] * self.threads, self.threads):
            counted.add(own)
            parts += tables.items()
        return counted, add_by_language(parts)

    def _count(self, shards: Iterator[Shard], advance: Advance) -> tuple[Counted, Tables]:
        """The pieces written each time that the counters were full, and what they hold at last."""
        counters = Counters(self.rules)
        counted = Counted(read=counters.read)
        for shard in shards:
            for batch in read_shard(shard):
                if shard.sample:
                    counted.sampled.add_batch(batch)
                with self._memory_for(batch, shard):
                    counters.add(batch)
                check_language_count(len(counters.read), shard.file.url)
                advance(text_bytes(batch.documents) + batch.left_out)
                if counters.nbytes > self.counter_bytes:
                    counted.pieces.append(write_piece(self.folder, counters.drain(), PARTIAL))
        return counted, counters.drain()

    def _memory_for(self, batch: Batch, shard: Shard) -> AbstractContextManager[object]:
        """Under a budget, long documents are split one at a time, and longer ones are refused."""
        if not self.budget or batch.counts is not None:
            return nullcontext()
        longest = int(np.diff(string_buffers(batch.documents)[1]).max(initial=0))
        cost = SPLITTING_COST if is_fast(self.rules) else SLOW_SPLITTING_COST
        limit = max(self.budget - INTERPRETER_BYTES, LEAST_ROOM) // cost
        if longest > limit:
            needed = math.ceil((INTERPRETER_BYTES + cost * longest) / 10**6)
            raise shard.error(
                f"a document is {amount(longest)} long, and under trainer.memory="
                f"{amount(self.budget)} the limit is {amount(limit)}. Split it, or set "
                f"trainer.memory={needed}MB."
            )
        return _long_document if cost * longest > 4 * self.counter_bytes else nullcontext()


class PartialTable:
    """An unfinished table: what is counted, and which shards are not.

    A checkpoint says that a range of one list of shards is counted, and is named
    `<layout>-<start>-<stop>.receipt`. No shard is taken from two checkpoints, so runs with other
    workers or shard sizes never count one twice.
    """

    def __init__(self, folder: str, shards: Sequence[Shard], names: set[str]) -> None:
        self.folder, self.shards = folder, shards
        self.layout = digest([(shard.identity, shard.part) for shard in shards])
        self.counted = Counted()
        self.done = [False] * len(shards)
        for name in sorted(names):
            if match := re.fullmatch(rf"{self.layout}-(\d+)-(\d+)\.receipt", name):
                self._resume(name, int(match[1]), int(match[2]), names)
        self.nbytes = sum(s.nbytes for s, done in zip(shards, self.done, strict=True) if not done)

    def _resume(self, name: str, start: int, stop: int, names: set[str]) -> None:
        if any(self.done[start:stop]):
            return
        record = read_record(storage.join(self.folder, name))
        if record and all(piece in names for piece, _ in record["pieces"]):
            self.counted.pieces += [Piece(*piece) for piece in record["pieces"]]
            self.counted.read.add(record["read"])
            self.counted.sampled.add(record["sampled"])
            self.done[start:stop] = [True] * (stop - start)

    def ranges(self, share: float) -> Iterator[tuple[Sequence[Shard], str | None]]:
        """Each remaining task's shards and checkpoint, given a worker's share of all the text.

        A table counted by one task needs no reduce, so it is cut only if it would delay the end.
        A round of a sample always has checkpoints, since it may prove not to be the table.
        """
        whole = self.nbytes <= min(0.75 * share, LARGEST_TASK)
        size = self.nbytes + 1 if whole else min(share / 2, LARGEST_TASK)
        keys, before = [], 0
        for shard, done in zip(self.shards, self.done, strict=True):
            keys.append(None if done else (before + shard.nbytes // 2) // size)
            before += 0 if done else shard.nbytes
        stop = 0
        for key, members in groupby(keys):
            start, stop = stop, stop + len(list(members))
            if key is not None:
                alone = stop - start == len(self.shards) and not self.shards[0].sample
                checkpoint = None if alone else f"{self.layout}-{start}-{stop}.receipt"
                yield self.shards[start:stop], checkpoint
