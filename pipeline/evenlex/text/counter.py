"""Counting and numbering the words of documents."""

from collections import Counter

import pyarrow as pa

from evenlex.kernels.arrays import Int32s, Int64s
from evenlex.text.library import LibrarySplitter
from evenlex.text.rules import TextRules


class WordCounter:
    """Counts the words of batches of documents. Each thread needs its own."""

    def __init__(self, rules: TextRules) -> None:
        self._splitter = LibrarySplitter(rules)
        self._counts: Counter[str] = Counter()

    def add(self, documents: pa.Array) -> None:
        words, ids, _ = self._splitter.index(documents)
        self._counts.update(words.take(ids[ids >= 0]).to_pylist())

    @property
    def nbytes(self) -> int:
        return 128 * len(self._counts)

    def drain(self) -> pa.Table:
        counts, self._counts = self._counts, Counter()
        words = pa.array(list(counts), pa.large_string())
        return pa.table({"word": words, "count": pa.array(list(counts.values()), pa.int64())})


def index_words(rules: TextRules, documents: pa.Array) -> tuple[pa.Array, Int32s, Int64s]:
    """`(words, ids, offsets)`: document i consists of `ids[offsets[i]:offsets[i + 1]]`."""
    return LibrarySplitter(rules).index(documents)
