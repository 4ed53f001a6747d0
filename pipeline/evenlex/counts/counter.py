"""Counting batches of documents into word tables. Every interface counts through `Counters`."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from evenlex import progress
from evenlex.counts.tables import add_by_language, check_total, rows_of, sum_rows, word_table
from evenlex.runtime.local import in_threads, map_threads
from evenlex.sources.read import Batch, read_shard, text_bytes
from evenlex.sources.shard import SHARD_BYTES, Shard
from evenlex.text import TextRules
from evenlex.text.counter import WordCounter


class Amounts(defaultdict[str, Counter[str]]):
    """Figures by language, such as `rows` and `bytes`."""

    def __init__(self, *_: object) -> None:  # pickle passes defaultdict's argument
        super().__init__(Counter)

    def add(self, other: Mapping[str, Mapping[str, int]]) -> None:
        for language, figures in other.items():
            self[language].update(figures)


class Counters:
    """A counter for each language, and how much text each has read. Each thread needs its own."""

    def __init__(self, rules: TextRules) -> None:
        self._rules = rules
        self._counters: dict[str, WordCounter] = {}
        self._ready = defaultdict[str, list[pa.Table]](list)  # from sources of words with counts
        self._ready_total = 0.0
        self.read = Amounts()
        self.nbytes = 0  # of memory

    def add(self, batch: Batch) -> None:
        language, documents, skipped, counts, _ = batch
        if counts is None:
            if language not in self._counters:
                self._counters[language] = WordCounter(self._rules)
                self.nbytes += self._counters[language].nbytes
            counter = self._counters[language]
            self.nbytes -= counter.nbytes
            counter.add(documents)
            self.nbytes += counter.nbytes
        else:
            self._ready_total += counts.sum(dtype=float)
            check_total(self._ready_total)
            self._ready[language].append(table := word_table(documents, counts))
            self.nbytes += 2 * table.nbytes  # their sum will take as much again
        nbytes = text_bytes(documents)
        self.read[language].update(rows=len(documents), bytes=nbytes, skipped_rows=skipped)

    def drain(self) -> dict[str, pa.Table]:
        """The word tables by language. Counting then starts afresh."""
        tables = {name: self._counters.pop(name).drain() for name in list(self._counters)}
        for name in list(self._ready):
            rows = rows_of([*self._ready.pop(name), *([tables[name]] if name in tables else ())])
            tables[name] = sum_rows(rows.filter(pl.col("count") > 0, pl.col("word") != ""))
        self.nbytes = 0
        return tables


class Counts(NamedTuple):
    tables: dict[str, pa.Table]  # by language, in order
    read: Amounts


def count_streams(
    rules: TextRules,
    streams: Iterable[Iterable[Batch]],
    workers: int,
    advance: progress.Advance = lambda _: None,
) -> Counts:
    """Count in memory. The calling thread takes the streams, and a worker thread reads each."""
    by_thread = defaultdict[int, Counters](lambda: Counters(rules))

    def count(stream: Iterable[Batch]) -> None:
        for batch in stream:
            by_thread[threading.get_ident()].add(batch)
            advance(text_bytes(batch.documents))

    list(map_threads(count, streams, workers, ahead=4 * workers))
    read = Amounts()
    for counters in by_thread.values():
        read.add(counters.read)
    drained = in_threads(Counters.drain, by_thread.values(), workers)
    return Counts(add_by_language(part for _, own in drained for part in own.items()), read)


def streams_of(shards: Sequence[Shard]) -> Iterator[Iterable[Batch]]:
    """A stream for each shard; but for a large file that could not be cut, one for each batch."""
    for shard in shards:
        batches = read_shard(shard)
        yield from [batches] if shard.nbytes <= SHARD_BYTES else ([batch] for batch in batches)


def count_lines(rules: TextRules, lines: Mapping[str, pa.Array]) -> dict[str, pa.Table]:
    """The word tables of dev or test lines, by language."""
    return count_streams(rules, [[Batch(name, own, 0) for name, own in lines.items()]], 1).tables
