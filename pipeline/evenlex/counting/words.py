"""Operations on word tables in memory: distinct `word`s, in any order, with their `count`s."""

from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

import numpy as np
import pyarrow as pa

from evenlex.digests import digest
from evenlex.errors import UserError
from evenlex.kernels.arrays import Int64s, UInt64s, string_buffers
from evenlex.kernels.columns import int64_column
from evenlex.kernels.words import hash_words
from evenlex.text.counter import WordCounter
from evenlex.text.rules import TextRules

MOST_WORDS = 2**53  # counts stay exact as floats, and pair counts within 64 bits
SCHEMA = pa.schema([("word", pa.large_string()), ("count", pa.int64())])


def word_table(words: pa.Array | pa.ChunkedArray, counts: Int64s) -> pa.Table:
    return pa.Table.from_arrays([words, int64_column(counts)], schema=SCHEMA)


def select(table: pa.Table, rows: Int64s) -> pa.Table:
    return table.take(int64_column(rows))


def hashes(table: pa.Table, salt: object) -> UInt64s:
    """A hash of each word that is the same everywhere, and independent between salts."""
    values = np.empty(len(table), np.uint64)
    hash_words(*string_buffers(table["word"]), np.uint64(int(digest(salt)[:16], 16)), values)
    return values


def add_tables(tables: Sequence[pa.Table]) -> pa.Table:
    """The sum of one or more word tables."""
    filled = [table for table in tables if len(table)]
    if len(filled) <= 1:
        return (filled or tables)[0]
    return _sum_rows(filled)


def _sum_rows(tables: Sequence[pa.Table]) -> pa.Table:
    import polars as pl

    rows = pl.concat([pl.DataFrame(table) for table in tables])
    sums = rows.lazy().group_by("word").agg(pl.col("count").sum()).collect()
    return sums.to_arrow(compat_level=pl.CompatLevel.oldest())


def check_total(words: float) -> None:
    if words > MOST_WORDS:
        raise UserError(
            f"The corpus's counts and weights come to {words:.1e} words, beyond the limit of "
            f"{MOST_WORDS:.1e}. Scale them down."
        )


class ReadyCounter:
    """A WordCounter for sources that hold words and their counts, in which a word may recur."""

    def __init__(self) -> None:
        self._tables: list[pa.Table] = []
        self._total = 0.0
        self.nbytes = 0

    def add(self, words: pa.Array, counts: Int64s) -> None:
        self._total += counts.sum(dtype=float)
        check_total(self._total)
        present = (counts > 0) & (np.diff(string_buffers(words)[1]) > 0)
        self._tables.append(select(word_table(words, counts), np.flatnonzero(present)))
        self.nbytes += 2 * self._tables[-1].nbytes  # the sum will take as much again

    def drain(self) -> pa.Table:
        return _sum_rows(self._tables)


def count_documents(rules: TextRules, batches: Iterable[pa.Array], workers: int) -> pa.Table:
    """Count batches of documents on threads. Only the calling thread touches the iterable."""

    def count(counter: WordCounter, documents: pa.Array) -> WordCounter:
        counter.add(documents)
        return counter

    busy: set[Future[WordCounter]] = set()
    with ThreadPoolExecutor(workers) as pool:
        for documents in batches:
            done, _ = wait(busy, None if len(busy) == workers else 0, FIRST_COMPLETED)
            if done:
                busy.remove(finished := done.pop())
                counter = finished.result()
            else:
                counter = WordCounter(rules)
            busy.add(pool.submit(count, counter, documents))
    counters = [future.result() for future in busy] or [WordCounter(rules)]
    return add_tables([counter.drain() for counter in counters])
