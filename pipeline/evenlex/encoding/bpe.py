"""Apply ranked merges to words that are already symbols."""

import secrets
from typing import Any

import numpy as np

from evenlex.encoding.rows import Rows, concatenate, longest, map_blocks
from evenlex.kernels.arrays import Int32s, Int64s
from evenlex.kernels.encode.dropout import CANDIDATES_PER_SYMBOL, Queue, merge_words_with_dropout
from evenlex.kernels.encode.lookup import pair_table
from evenlex.kernels.encode.merge import MergeTable, Scratch, fill_ranks, merge_words


def apply_merges(symbols: Int32s, offsets: Int64s, merges: Int32s, workers: int = 1) -> Rows:
    """The tokens of words, as `tokenizers` merges them. Negative symbols never merge, and stay.

    `merges` has a row of left, right and result for each rank.
    """
    table = merge_table(merges)

    def block(first: int, stop: int) -> Rows:
        start = offsets[first]
        copy = symbols[start : offsets[stop]].astype(np.int32)
        return merge_in_place(table, copy, offsets[first : stop + 1] - start)

    return concatenate(map_blocks(block, offsets, workers))


def merge_ids(model: dict[str, Any]) -> Int32s:
    """The merges of a BPE model, as `tokenizers` saves it, in the form `apply_merges` takes."""
    ids, skip = model["vocab"], len(model.get("continuing_subword_prefix") or "")
    tokens = (t for left, right in model["merges"] for t in (left, right, left + right[skip:]))
    return np.fromiter(map(ids.__getitem__, tokens), np.int32).reshape(-1, 3)


def merge_table(merges: Int32s) -> MergeTable:
    merges = np.array(merges, np.int32, order="C").reshape(-1, 3)
    table = MergeTable(pair_table(len(merges)), merges[:, 2].copy())
    fill_ranks(table.ranks, merges)
    return table


def merge_in_place(
    table: MergeTable, symbols: Int32s, offsets: Int64s, dropout: float = 0.0
) -> Rows:
    size, merged = longest(offsets), np.zeros(len(offsets), np.int64)
    scratch = Scratch(np.empty(2 * size, np.int64), *np.empty((2, size), np.int32))
    if dropout:
        tree, skipped = np.empty((2, 2 * CANDIDATES_PER_SYMBOL * size), np.int64)
        queue = Queue(tree, skipped, np.array([secrets.randbits(63)], np.int64))
        merge_words_with_dropout(
            table, scratch, symbols, offsets, merged[1:], queue, float(dropout)
        )
    else:
        merge_words(table, scratch, symbols, offsets, merged[1:])
    return symbols[: merged[-1]], merged
