"""Word tables laid out as the merge engine's cells: text by text, and within a text by count.

Words of one count form a run, so a cell needs no weight of its own.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evenlex.algorithms.bpe.alphabet import Alphabet
from evenlex.algorithms.bpe.options import MergeOptions
from evenlex.counts.tables import OCCURRENCES
from evenlex.encoding.models import merge_in_place, merge_table
from evenlex.encoding.rows import Rows, RowTable, concatenate, map_blocks
from evenlex.errors import UserError
from evenlex.kernels.arrays import Bytes, Int32s, Int64s, distinct, int64s, string_buffers
from evenlex.kernels.bpe.cells import END_CELLS, cell_type
from evenlex.kernels.bpe.spelling import FORMS, VANISHES, lay_out, spell
from evenlex.kernels.bpe.words import BLOCK_BITS, RUN, TEXT, Words
from evenlex.kernels.text import PADDING
from evenlex.text.bytelevel import ALPHABET
from evenlex.text.pieces import Spans
from evenlex.text.table import WordTable

MAX_CELLS = 4_000_000_000  # positions are 32-bit
MAX_WEIGHT = 2.0**62
SPACE = ord(" ")


class _SpelledTable(NamedTuple):
    symbols: Bytes | Int32s
    bounds: Int64s  # word i is symbols[bounds[i]:bounds[i + 1]]
    ids: Int32s  # per symbol
    word_runs: Int32s  # per word, its run
    run_counts: Int64s
    run_occurrences: Int64s
    run_cells: Int64s  # a cell for each symbol, and one after each word
    length: int  # in symbols, weighted by count


def _ranks(values: Int64s) -> tuple[Int64s, Int64s]:
    """The distinct values in ascending order, and each value's index among them."""
    ordered = distinct(values)
    return ordered, np.searchsorted(ordered, values)


def _runs(table: pa.Table) -> tuple[Int64s, Int64s, Int64s]:
    """Each word's run, and each run's count and occurrences."""
    counts, word_runs = _ranks(int64s(table["count"]))
    if OCCURRENCES not in table.column_names:
        return word_runs, counts, counts
    occurrences, ranks = _ranks(int64s(table[OCCURRENCES]))
    keys, word_runs = _ranks(word_runs * len(occurrences) + ranks)
    return word_runs, counts[keys // len(occurrences)], occurrences[keys % len(occurrences)]


def _spelled(data: Bytes, offsets: Int64s, alphabet: Alphabet, byte_level: bool) -> Rows:
    symbols, bounds = np.empty(offsets[-1] - offsets[0], np.int32), np.empty_like(offsets)
    spell(data, offsets, byte_level, alphabet.spelling, symbols, bounds)
    return symbols[: bounds[-1]], bounds


class _InheritedMerges:
    """Applies the merges that training starts from to words.

    Phrases are nearly all distinct, but their words are not. So they are cut before each space
    that no merge joins to the byte before it, and each distinct part is merged once.
    """

    def __init__(self, merges: Int32s, alphabet: Alphabet, options: MergeOptions) -> None:
        self._table, self._alphabet, self._options = merge_table(merges), alphabet, options
        self._parts_space = np.full(256, options.byte_level and not options.prefix + options.suffix)
        tokens = ["", *alphabet.ids]
        for left, right in merges[:, :2].tolist() if self._parts_space.any() else ():
            if tokens[right][0] == ALPHABET[SPACE] and tokens[left][-1] in ALPHABET:
                self._parts_space[ALPHABET.index(tokens[left][-1])] = False

    def __call__(self, data: Bytes, offsets: Int64s) -> Rows:
        def block(first: int, stop: int) -> Rows:
            start, end = offsets[first], offsets[stop]
            return self._by_parts(data[start:end], offsets[first : stop + 1] - start)

        return concatenate(map_blocks(block, offsets, self._options.workers))

    def _by_parts(self, data: Bytes, offsets: Int64s) -> Rows:
        spaces, is_cut = np.flatnonzero(data == SPACE), np.zeros(len(data) + 1, bool)
        is_cut[spaces] = self._parts_space[data[spaces - 1]]
        is_cut[offsets] = True
        cuts = np.flatnonzero(is_cut)
        if len(cuts) <= len(offsets):
            return self._merged(data, offsets)
        parts = WordTable()
        ids = parts.add(np.pad(data, (0, PADDING)), Spans(cuts[:-1], cuts[1:]))
        return RowTable(*self._merged(*parts.pieces())).join(ids, cuts.searchsorted(offsets))

    def _merged(self, data: Bytes, offsets: Int64s) -> Rows:
        spelled = _spelled(data, offsets, self._alphabet, self._options.byte_level)
        return merge_in_place(self._table, *spelled)


def _spell_text(
    table: pa.Table, alphabet: Alphabet, byte_level: bool, inherited: _InheritedMerges | None
) -> _SpelledTable:
    data, offsets = string_buffers(table["word"])
    forms, ids = alphabet.spelling.reshape(-1, FORMS), np.arange(len(alphabet.ids) + 1, dtype="i4")
    if inherited:
        symbols, bounds = inherited(data, offsets)
    elif byte_level and (forms == forms[:, :1]).all() and VANISHES not in forms:
        symbols, bounds, ids = data, offsets, forms[:, 0].copy()  # the bytes will do as they are
    else:
        symbols, bounds = _spelled(data, offsets, alphabet, byte_level)
    word_runs, counts, occurrences = _runs(table)
    cells = np.bincount(word_runs, np.diff(bounds) + 1, len(counts)).astype(np.int64)
    length = int(np.diff(bounds) @ int64s(table["count"]))
    return _SpelledTable(
        symbols, bounds, ids, word_runs.astype(np.int32), counts, occurrences, cells, length
    )


def lay_out_words(
    tables: Sequence[pa.Table], alphabet: Alphabet, options: MergeOptions, merges: Int32s
) -> Words:
    """One text per table, all in queue 0 and without weight, after the inherited `merges`."""
    inherited = _InheritedMerges(merges, alphabet, options) if len(merges) else None
    how = alphabet, options.byte_level, inherited
    with ThreadPoolExecutor(options.workers) as pool:
        spelled = list(pool.map(lambda table: _spell_text(table, *how), tables))
        sizes = np.concatenate([text.run_cells for text in spelled])
        runs = np.zeros(len(sizes), RUN)
        runs["end"] = 1 + np.cumsum(sizes)
        runs["count"] = np.concatenate([text.run_counts for text in spelled])
        runs["occurrences"] = np.concatenate([text.run_occurrences for text in spelled])
        runs["text"] = np.repeat(np.arange(len(spelled)), [len(t.run_counts) for t in spelled])
        _check_limits(sizes, runs["count"])
        cells = np.zeros(1 + sizes.sum() + END_CELLS, cell_type(len(alphabet.ids)))
        firsts = np.searchsorted(runs["text"], np.arange(len(spelled) + 1))
        starts = np.concatenate([[1], runs["end"]])

        def write(i: int) -> None:
            text, ends = spelled[i], starts[firsts[i] : firsts[i + 1]].copy()
            lay_out(text.symbols, text.bounds, text.ids, text.word_runs, ends, cells)

        list(pool.map(write, sorted(range(len(spelled)), key=lambda i: -len(spelled[i].symbols))))

    texts = np.zeros(len(spelled), TEXT)
    texts["end"], texts["language"] = starts[firsts[1:]], -1
    lengths = np.array([text.length for text in spelled], np.int64)
    blocks = np.arange(0, len(cells), 1 << BLOCK_BITS)
    first_run = np.searchsorted(runs["end"], blocks, "right").astype(np.int32)
    return Words(cells, runs, first_run, texts, lengths)


def _check_limits(sizes: Int64s, counts: Int64s) -> None:
    if sizes.sum() > MAX_CELLS:
        raise UserError(
            f"The distinct words hold {sizes.sum():,} symbols, and the limit is {MAX_CELLS:,}. "
            "Set trainer.memory, which trains on a sample of the rare words."
        )
    if (sizes * counts.astype(np.float64)).sum() > MAX_WEIGHT:
        raise UserError("The weighted corpus exceeds 2^62 symbols. Lower its weights or counts.")
