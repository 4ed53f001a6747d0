"""Counts how often the words of a table use each token."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl
import pyarrow as pa

from evenlex.counts.tables import Tables
from evenlex.encoding import Encoder
from evenlex.encoding.rows import longest, row_of
from evenlex.kernels.arrays import Bytes, Int64s, int64s, string_buffers, strings
from evenlex.model.vocabulary import usage_rows

BYTES_AT_ONCE = 1 << 22
LONGEST_WORD = 1 << 20  # encoding takes about 35 bytes for each byte of the longest word


def table_usage(encoder: Encoder, tables: Tables) -> pl.DataFrame:
    """`language`, `id` and `count` of the tokens in word tables."""
    return pl.concat(usage_rows(name, word_uses(encoder, table)) for name, table in tables.items())


def word_uses(encoder: Encoder, table: pa.Table) -> Int64s:
    """By id, the uses of each token in a word table. Huge words are cut into parts."""
    data, offsets = string_buffers(table["word"])
    counts, total = int64s(table["count"]), np.zeros(encoder.vocab_size)
    if longest(offsets) > LONGEST_WORD:
        parts = np.union1d(offsets, list(_cuts(data, offsets)))
        offsets, counts = parts, counts[row_of(offsets, parts[:-1])]
    firsts = offsets.searchsorted(np.arange(offsets[0], offsets[-1], BYTES_AT_ONCE))
    for first, stop in pairwise(sorted({*firsts.tolist(), len(counts)})):
        ids, bounds = encoder.encode_words(strings(data, offsets[first : stop + 1]))
        total += np.bincount(ids, counts[first:stop].repeat(np.diff(bounds)), len(total))
    return total.astype(np.int64)


def _cuts(data: Bytes, offsets: Int64s) -> Iterator[int]:
    """The offsets at which to cut words longer than LONGEST_WORD. Each starts a character."""
    for word in np.flatnonzero(np.diff(offsets) > LONGEST_WORD):
        for cut in range(offsets[word] + LONGEST_WORD, offsets[word + 1], LONGEST_WORD):
            while data[cut] & 0xC0 == 0x80:
                cut -= 1
            yield cut
