"""Word tables laid out as the merge engine's cells: text by text, and within a text by count.

Words of one count form a run, so a cell needs no weight of its own.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evenlex.algorithms.bpe.alphabet import Alphabet
from evenlex.algorithms.bpe.options import MergeOptions
from evenlex.counts.tables import OCCURRENCES
from evenlex.errors import UserError
from evenlex.kernels.arrays import Bytes, Int32s, Int64s, int64s, string_buffers
from evenlex.kernels.bpe.cells import END_CELLS, cell_type
from evenlex.kernels.bpe.spelling import FORMS, VANISHES, lay_out, spell
from evenlex.kernels.bpe.words import BLOCK_BITS, RUN, TEXT, Words

MAX_CELLS = 4_000_000_000  # positions are 32-bit
MAX_WEIGHT = 2.0**62

# Applies an inherited tokenizer's merges to `(symbols, bounds)`.
Premerge = Callable[[Int32s, Int64s], tuple[Int32s, Int64s]]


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
    distinct = np.unique(values)
    return distinct, np.searchsorted(distinct, values)


def _runs(table: pa.Table) -> tuple[Int64s, Int64s, Int64s]:
    """Each word's run, and each run's count and occurrences."""
    counts, word_runs = _ranks(int64s(table["count"]))
    if OCCURRENCES not in table.column_names:
        return word_runs, counts, counts
    occurrences, ranks = _ranks(int64s(table[OCCURRENCES]))
    keys, word_runs = _ranks(word_runs * len(occurrences) + ranks)
    return word_runs, counts[keys // len(occurrences)], occurrences[keys % len(occurrences)]


def _spell_text(
    table: pa.Table, spelling: Int32s, identity: Int32s, byte_level: bool, premerge: Premerge | None
) -> _SpelledTable:
    text, offsets = string_buffers(table["word"])
    forms = spelling.reshape(-1, FORMS)
    symbols: Bytes | Int32s
    if byte_level and not premerge and (forms == forms[:, :1]).all() and VANISHES not in forms:
        symbols, bounds, ids = text, offsets, forms[:, 0].copy()  # the bytes will do as they are
    else:
        spelled, bounds = np.empty(offsets[-1] - offsets[0], np.int32), np.empty_like(offsets)
        spell(text, offsets, byte_level, spelling, spelled, bounds)
        symbols, bounds = premerge(spelled, bounds) if premerge else (spelled, bounds)
        ids = identity
    word_runs, counts, occurrences = _runs(table)
    cells = np.bincount(word_runs, np.diff(bounds) + 1, len(counts)).astype(np.int64)
    length = int(np.diff(bounds) @ int64s(table["count"]))
    return _SpelledTable(
        symbols, bounds, ids, word_runs.astype(np.int32), counts, occurrences, cells, length
    )


def lay_out_words(
    tables: Sequence[pa.Table],
    alphabet: Alphabet,
    options: MergeOptions,
    premerge: Premerge | None = None,
) -> Words:
    """One text per table, all in queue 0 and without weight."""
    identity = np.arange(len(alphabet.ids) + 1, dtype=np.int32)
    how = alphabet.spelling, identity, options.byte_level, premerge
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
