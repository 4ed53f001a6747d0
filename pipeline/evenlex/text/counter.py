"""Counting and numbering the words of documents."""

import functools

import numpy as np
import pyarrow as pa

from evenlex.kernels.arrays import (
    Int32s,
    Int64s,
    arrow_column,
    string_buffers,
)
from evenlex.text import TextRules
from evenlex.text.pattern import NoFastPath
from evenlex.text.pieces import blocks
from evenlex.text.plan import LibrarySplitter, Round, plan
from evenlex.text.specials import DOCUMENT
from evenlex.text.table import WordTable

Splitting = Round | LibrarySplitter

SMALL_BATCH = 1 << 16  # bytes; smaller ones are counted together, as each call has a fixed cost


class WordCounter:
    """Counts the words of batches of documents. Each thread needs its own."""

    def __init__(self, rules: TextRules) -> None:
        self._first, *self._later = _rounds(rules)
        self._table = WordTable()
        self._waiting: list[pa.Array] = []
        self._waiting_bytes = 0

    def add(self, documents: pa.Array) -> None:
        """The documents are valid UTF-8, of one Arrow type in all batches, and none is null."""
        if (held := documents.get_total_buffer_size()) > SMALL_BATCH:
            self._count(documents)
            return
        self._waiting.append(documents)
        self._waiting_bytes += held
        if self._waiting_bytes > 8 * SMALL_BATCH:
            self._count_waiting()

    def _count(self, documents: pa.Array) -> None:
        for block in blocks(*string_buffers(documents)):
            pieces, _, words = self._first(block)
            self._table.add(pieces.data, words)

    def _count_waiting(self) -> None:
        if self._waiting:
            self._count(pa.concat_arrays(self._waiting))
        self._waiting, self._waiting_bytes = [], 0

    @property
    def nbytes(self) -> int:
        """The memory that the counts take."""
        return self._table.nbytes + self._waiting_bytes

    def drain(self) -> pa.Table:
        """The distinct words and their counts. Counting then starts afresh."""
        self._count_waiting()
        words, counts = self._table.words(), self._table.counts()
        self._table = WordTable()
        for round_ in self._later:
            words, ids, offsets = _index(round_, words)
            weights, counts = counts.repeat(np.diff(offsets)), np.zeros(len(words), np.int64)
            np.add.at(counts, ids, weights)
        return pa.Table.from_arrays([words, arrow_column(counts)], names=["word", "count"])


def index_words(rules: TextRules, documents: pa.Array) -> tuple[pa.Array, Int32s, Int64s]:
    """`(words, ids, offsets)`: document i consists of the words `ids[offsets[i]:offsets[i + 1]]`.

    The words are distinct. Special token n of the rules has the id `-1 - n`.
    """
    first, *later = _rounds(rules)
    words, ids, offsets = _index(first, documents)
    for round_ in later:
        words, parts, part_offsets = _index(round_, words)
        ids, offsets = _expand(ids, offsets, parts, part_offsets)
    return words, ids, offsets


def is_fast(rules: TextRules) -> bool:
    """Whether kernels follow these rules. Others go through `tokenizers`, many times slower."""
    return isinstance(_rounds(rules)[0], Round)


@functools.lru_cache(32)
def _rounds(rules: TextRules) -> list[Splitting]:
    try:
        return [*plan(rules)]
    except NoFastPath:
        return [LibrarySplitter(rules)]


def _index(round_: Splitting, documents: pa.Array) -> tuple[pa.Array, Int32s, Int64s]:
    table, total = WordTable(), 0
    ids, offsets = [np.zeros(0, np.int32)], []
    for block in blocks(*string_buffers(documents)):
        pieces, openers, words = round_(block)
        numbers = table.add(pieces.data, words)
        places = words.starts.searchsorted(pieces.offsets[:-1])
        special = openers != DOCUMENT
        if special.any():
            numbers = np.insert(numbers, places[special], openers[special])
            places = (places + special.cumsum())[~special]
        ids.append(numbers)
        offsets.append(total + places)
        total += len(numbers)
    return table.words(), np.concatenate(ids), np.concatenate([*offsets, [total]])


def _expand(
    ids: Int32s, offsets: Int64s, parts: Int32s, part_offsets: Int64s
) -> tuple[Int32s, Int64s]:
    """Put each word's parts in its place. Special tokens stay."""
    # A negative id indexes from the end, where each special token gets itself as its one part.
    specials = np.arange(ids.min(initial=0), 0, dtype=np.int32)
    every_part = np.concatenate([parts, specials])
    if (np.diff(part_offsets) == 1).all():
        return every_part.take(ids), offsets
    bounds = np.concatenate([part_offsets, len(parts) + 1 + np.arange(len(specials))])
    sizes = np.diff(bounds)[ids]
    places = np.concatenate([[0], sizes.cumsum()])
    sources = (bounds[:-1][ids] - places[:-1]).repeat(sizes) + np.arange(places[-1])
    return every_part[sources], places[offsets]
