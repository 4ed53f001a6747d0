"""Apply BPE merges to words: lowest rank first, then leftmost, in n log n steps for n symbols."""

from typing import NamedTuple

import numpy as np

from evenlex.kernels.arrays import Int32s, Int64s
from evenlex.kernels.encode.lookup import ABSENT, find, store
from evenlex.kernels.jit import helper, kernel

NO_MERGE = 2**63 - 1
POSITION = 2**32 - 1


class MergeTable(NamedTuple):
    ranks: Int64s  # a pair table: (left, right) to rank
    results: Int32s  # by rank


class Scratch(NamedTuple):
    """The state of one word of n symbols. A token stays at the position of its first symbol."""

    # A tournament. Leaf n + i is `rank << 32 | i` for the pair that starts at i, or NO_MERGE;
    # node j is the least of nodes 2j and 2j + 1. So node 1 is the next merge.
    tree: Int64s
    after: Int32s  # the position of the next token, or n
    before: Int32s  # the position of the previous token, or -1
    skipped: Int64s  # the leaves that dropout has set aside during this step
    random: Int64s  # one element: the state of a linear congruential generator


@kernel
def fill_ranks(ranks: Int64s, merges: Int32s) -> None:
    """A pair that is listed twice keeps its later rank, as in `tokenizers`."""
    for rank in range(len(merges)):
        store(ranks, merges[rank, 0], merges[rank, 1], rank)


@helper
def _leaf(table: MergeTable, left: int, right: int, position: int) -> int:
    rank = find(table.ranks, left, right)
    return NO_MERGE if rank == ABSENT else rank << 32 | position


@helper
def _set_leaf(tree: Int64s, index: int, value: int) -> None:
    node, one = np.uint64(index), np.uint64(1)
    tree[node] = value
    while node > one:
        value = min(value, tree[node ^ one])
        node >>= one
        tree[node] = value


@helper
def _start(table: MergeTable, scratch: Scratch, word: Int32s) -> None:
    size, tree = len(word), scratch.tree
    for at in range(size):
        scratch.before[at], scratch.after[at] = at - 1, at + 1
        tree[size + at] = _leaf(table, word[at], word[at + 1], at) if at + 1 < size else NO_MERGE
    for node in range(size - 1, 0, -1):
        tree[node] = min(tree[2 * node], tree[2 * node + 1])


@helper
def _uniform(state: Int64s) -> float:
    state[0] = state[0] * 6364136223846793005 + 1442695040888963407
    return (state[0] >> 32 & POSITION) / 2.0**32


@helper
def _survivor(scratch: Scratch, size: int, dropout: float) -> int:
    """The first leaf that dropout does not skip. Those skipped are candidates again next time."""
    tree, skipped = scratch.tree, 0
    while tree[1] != NO_MERGE and _uniform(scratch.random) < dropout:
        scratch.skipped[skipped] = tree[1]
        skipped += 1
        _set_leaf(tree, size + (tree[1] & POSITION), NO_MERGE)
    survivor = tree[1]
    for index in range(skipped):
        leaf = scratch.skipped[index]
        _set_leaf(tree, size + (leaf & POSITION), leaf)
    return survivor


@helper
def _merge(table: MergeTable, scratch: Scratch, word: Int32s, leaf: int) -> None:
    size, at, token = len(word), leaf & POSITION, table.results[leaf >> 32]
    gone = scratch.after[at]
    before, after = scratch.before[at], scratch.after[gone]
    word[at], scratch.after[at] = token, after
    _set_leaf(scratch.tree, size + gone, NO_MERGE)
    if before >= 0:
        _set_leaf(scratch.tree, size + before, _leaf(table, word[before], token, before))
    leaf = NO_MERGE
    if after < size:
        scratch.before[after] = at
        leaf = _leaf(table, token, word[after], at)
    _set_leaf(scratch.tree, size + at, leaf)


@kernel
def merge_words(
    table: MergeTable,
    scratch: Scratch,
    dropout: float,
    symbols: Int32s,
    offsets: Int64s,
    ends: Int64s,
) -> None:
    """Overwrite the symbols, from the start, with the words' tokens. Word i ends at `ends[i]`."""
    written = 0
    for index in range(len(ends)):
        word = symbols[offsets[index] : offsets[index + 1]]
        _start(table, scratch, word)
        while len(word):
            leaf = _survivor(scratch, len(word), dropout) if dropout else scratch.tree[1]
            if leaf == NO_MERGE:
                break
            _merge(table, scratch, word, leaf)
        at = 0
        while at < len(word):
            symbols[written] = word[at]
            written, at = written + 1, scratch.after[at]
        ends[index] = written
