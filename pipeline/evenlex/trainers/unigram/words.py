"""A word table as the text that the unigram kernels read."""

from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evenlex.errors import UserError
from evenlex.kernels.arrays import Int32s, Int64s, UInt32s, int64s, string_buffers
from evenlex.kernels.merge.spelling import FORMS, spell
from evenlex.kernels.unigram.lattice import LONGEST_WORD
from evenlex.kernels.utf8 import CODE_POINTS

BLOCK_SIZE = 1 << 18  # symbols or bytes that a thread takes at a time
MOST_SYMBOLS = (1 << 32) - 1


class Words(NamedTuple):
    text: UInt32s  # symbols, numbered from 1; a 0 follows each word
    ends: Int64s  # where those zeros stand
    counts: Int64s


def spell_words(table: pa.Table, codes: Sequence[int], byte_level: bool, pool: Executor) -> Words:
    """Symbol i + 1 is the character `codes[i]`. Any other character parts its word in two.

    A word is also parted after every `LONGEST_WORD` symbols, which bounds the kernels' scratch.
    """
    data, offsets = string_buffers(table["word"])
    counts = int64s(table["count"])
    numbers = np.zeros((256 if byte_level else CODE_POINTS, FORMS), np.int32)
    numbers[np.array(codes, np.int64)] = np.arange(1, len(codes) + 1)[:, None]

    def spell_some(rows: tuple[int, int]) -> Words:
        first, last = rows
        symbols = np.empty(offsets[last] - offsets[first], np.int32)
        bounds = np.empty(last - first + 1, np.int64)
        spell(data, offsets[first : last + 1], byte_level, numbers.ravel(), symbols, bounds)
        return _parted(symbols[: bounds[-1]], bounds, counts[first:last])

    parts = list(pool.map(spell_some, blocks(offsets[1:] - offsets[0])))
    starts = np.cumsum([0, *(len(part.text) for part in parts)])
    if starts[-1] > MOST_SYMBOLS:
        raise UserError(
            f"The distinct words hold {starts[-1]:,} characters, and Unigram takes at most "
            f"{MOST_SYMBOLS:,}. Set trainer.memory, so that they are sampled."
        )
    shifted = (part._replace(ends=part.ends + at) for part, at in zip(parts, starts, strict=False))
    return Words(*map(np.concatenate, zip(*shifted, strict=True)))


def blocks(ends: Int64s) -> list[tuple[int, int]]:
    """Ranges of rows of about `BLOCK_SIZE` in all, given where each row ends."""
    cuts = np.searchsorted(ends, np.arange(BLOCK_SIZE, ends[-1], BLOCK_SIZE))
    return list(pairwise(sorted({0, *cuts.tolist(), len(ends)})))


def _parted(symbols: Int32s, bounds: Int64s, counts: Int64s) -> Words:
    long_words = np.flatnonzero(np.diff(bounds) > LONGEST_WORD)
    inner = [np.arange(bounds[i] + LONGEST_WORD, bounds[i + 1], LONGEST_WORD) for i in long_words]
    cuts = np.sort(np.concatenate([bounds[1:], *inner]))
    text = np.insert(symbols.view(np.uint32), cuts, 0)
    ends = np.flatnonzero(text == 0)
    word_ends = bounds[1:] + np.searchsorted(cuts, bounds[1:])
    return Words(text, ends, counts[np.searchsorted(word_ends, ends).clip(max=len(counts) - 1)])
