"""A vocabulary of whole words."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from evenlex.algorithms.bpe.options import Tables
from evenlex.counts.tables import hashes, sum_on_one_core
from evenlex.kernels.arrays import Int64s, int64s
from evenlex.model import Model
from evenlex.model.start import check_size, shortfall
from evenlex.text.bytelevel import printable


def train_wordlevel(
    corpus: Tables,
    first: tuple[str, ...],
    size: int,
    min_frequency: int,
    byte_level: bool,
    workers: int = 1,
) -> Model:
    """`first`, then the words by descending count, and equal ones in order of code point."""
    check_size(size, len(first))
    tables = list(corpus.values())
    summed = sum_on_one_core(tables, _contenders(tables, size, min_frequency, workers))
    words, totals = summed["word"].to_pylist(), int64s(summed["count"])
    rows = np.flatnonzero(totals >= max(min_frequency, _nth_greatest(totals, size)))
    spell = printable if byte_level else str
    texts = np.array([spell(words[row]) for row in rows.tolist()], object)
    order = np.argsort(-totals[rows])
    ties = np.split(texts[order], np.flatnonzero(np.diff(totals[rows][order])) + 1)
    ranked = (word for equal in ties for word in sorted(equal))
    tokens = list(dict.fromkeys([*first, *ranked]))[:size]
    return Model(tokens, warnings=shortfall(len(tokens), size))


def _contenders(
    tables: Sequence[pa.Table], size: int, min_frequency: int, workers: int
) -> list[Int64s]:
    """Per table, the rows of the words that may be among the `size` most frequent of all.

    This spares summing the rare words, which are most. Words are hashed into buckets. A bucket's
    sum is at least the total of each word in it, and its maximum at most that of one of them.
    """
    bits = max(1, sum(map(len, tables)).bit_length() - 1)
    sums, maxima = np.zeros((2, 1 << bits), np.int64)

    def buckets_of(table: pa.Table) -> Int64s:
        values = hashes(table, 0)
        values >>= np.uint64(64 - bits)
        return values.view(np.int64)

    with ThreadPoolExecutor(workers) as pool:
        buckets = []
        for table, bucket in zip(tables, pool.map(buckets_of, tables), strict=True):
            np.add.at(sums, bucket, int64s(table["count"]))
            np.maximum.at(maxima, bucket, int64s(table["count"]))
            buckets.append(bucket)
        # Any subset gives a lower bound, and most buckets hold only words seen once or twice.
        may_win = sums >= max(min_frequency, _nth_greatest(maxima.compress(maxima > 2), size))
        return list(pool.map(lambda bucket: np.flatnonzero(may_win.take(bucket)), buckets))


def _nth_greatest(values: Int64s, n: int) -> int:
    return int(np.partition(values, -n)[-n]) if len(values) >= n else 0
