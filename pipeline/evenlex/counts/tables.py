"""Operations on word tables in memory: distinct `word`s, in any order, with their `count`s."""

from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

import numpy as np
import pyarrow as pa

from evenlex.digests import digest
from evenlex.errors import UserError
from evenlex.kernels.arrays import Floats, Int64s, UInt64s, int64_column, int64s, string_buffers
from evenlex.kernels.strings import hash_words
from evenlex.kernels.text import PADDING
from evenlex.text import TextRules
from evenlex.text.counter import WordCounter, WordTable
from evenlex.text.pieces import Spans

MOST_WORDS = 2**53  # counts stay exact as floats, and pair counts within 64 bits
SMALL_SUM = 128 * 10**6  # bytes of tables that one core adds while polars would be imported
SCHEMA = pa.schema([("word", pa.large_string()), ("count", pa.int64())])
OCCURRENCES = "occurrences"  # a further column: the real counts, if `count` is weighted or thinned


def word_table(words: pa.Array | pa.ChunkedArray, counts: Int64s) -> pa.Table:
    return pa.Table.from_arrays([words, int64_column(counts)], schema=SCHEMA)


def with_occurrences(table: pa.Table) -> pa.Table:
    """The table with the column of real counts, which are its own counts if it has none."""
    if OCCURRENCES in table.column_names:
        return table
    return table.append_column(OCCURRENCES, table["count"])


def are_unweighted(tables: Iterable[pa.Table]) -> bool:
    return not any(OCCURRENCES in table.column_names for table in tables)


def alike(tables: Sequence[pa.Table]) -> list[pa.Table]:
    """The tables with one schema."""
    return list(tables if are_unweighted(tables) else map(with_occurrences, tables))


def sample(table: pa.Table, weight: float, threshold: int, salt: object) -> pa.Table:
    """Weighted counts, rounded at random so as to stay unbiased.

    Those below the threshold round to it or to nothing, and the others to a whole number.
    """
    counts = int64s(table["count"])
    if threshold == 1 and weight.is_integer():
        return table if weight == 1 else with_counts(table, counts * int(weight))
    chance = chances(table, salt)
    exact = counts * weight
    whole = np.floor(exact)
    rounded = whole.astype(np.int64) + (chance < exact - whole)
    rounded = np.where(exact < threshold, threshold * (chance * threshold < exact), rounded)
    return select(with_counts(table, rounded), np.flatnonzero(rounded))


def with_counts(table: pa.Table, counts: Int64s) -> pa.Table:
    """The same words with other counts, and the real ones as their occurrences."""
    return with_occurrences(table).set_column(1, "count", int64_column(counts))


def select(table: pa.Table, rows: Int64s) -> pa.Table:
    return table.take(int64_column(rows))


def hashes(table: pa.Table, salt: object) -> UInt64s:
    """A hash of each word that is the same everywhere, and independent between salts."""
    values = np.empty(len(table), np.uint64)
    hash_words(*string_buffers(table["word"]), np.uint64(int(digest(salt)[:16], 16)), values)
    return values


def chances(table: pa.Table, salt: object) -> Floats:
    """For each word a number from 0 to 1, which follows from its hash."""
    return (hashes(table, salt) >> np.uint64(11)) * 2.0**-53


def add_tables(tables: Sequence[pa.Table]) -> pa.Table:
    """The sum of one or more word tables."""
    filled = [table for table in tables if len(table)]
    if len(filled) <= 1:
        return (filled or tables)[0]
    return _sum_rows(filled)


def _sum_rows(tables: Sequence[pa.Table]) -> pa.Table:
    if are_unweighted(tables) and sum(table.nbytes for table in tables) < SMALL_SUM:
        return sum_on_one_core(tables)
    import polars as pl

    rows = pl.concat([pl.DataFrame(table) for table in alike(tables)])
    sums = rows.lazy().group_by("word").sum().collect()
    return sums.to_arrow(compat_level=pl.CompatLevel.oldest())


def sum_on_one_core(tables: Iterable[pa.Table], chosen: Sequence[Int64s] = ()) -> pa.Table:
    """The same with the counting kernel, which needs no import: of all rows, or the `chosen`."""
    distinct, numbered = WordTable(), []
    for index, table in enumerate(tables):
        rows = chosen[index] if chosen else slice(None)
        data, offsets = string_buffers(table["word"])
        padded = np.concatenate([data, np.zeros(PADDING, np.uint8)])
        ids = distinct.add(padded, Spans(offsets[:-1][rows], offsets[1:][rows]))
        numbered.append((ids, int64s(table["count"])[rows]))
    totals = np.zeros(distinct.size, np.int64)
    for ids, counts in numbered:
        np.add.at(totals, ids, counts)
    return word_table(distinct.words(), totals)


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
    return count_streams(rules, ([documents] for documents in batches), workers)


def count_streams(
    rules: TextRules, streams: Iterable[Iterable[pa.Array]], workers: int
) -> pa.Table:
    """The same for streams of batches, each of which is read by the thread that counts it."""

    def count(counter: WordCounter, stream: Iterable[pa.Array]) -> WordCounter:
        for documents in stream:
            counter.add(documents)
        return counter

    busy: set[Future[WordCounter]] = set()
    with ThreadPoolExecutor(workers) as pool:
        for stream in streams:
            done, _ = wait(busy, None if len(busy) == workers else 0, FIRST_COMPLETED)
            if done:
                busy.remove(finished := done.pop())
                counter = finished.result()
            else:
                counter = WordCounter(rules)
            busy.add(pool.submit(count, counter, stream))
        counters = [future.result() for future in busy] or [WordCounter(rules)]
        return add_tables(list(pool.map(WordCounter.drain, counters)))
