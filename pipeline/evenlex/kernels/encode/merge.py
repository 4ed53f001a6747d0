"""Apply BPE merges to words: lowest rank first, then leftmost, in n log n steps for n symbols."""

from typing import NamedTuple

import numpy as np

from evenlex.kernels.arrays import Int32s, Int64s
from evenlex.kernels.encode import ABSENT, find
from evenlex.kernels.encode.ranks import MergeTable
from evenlex.kernels.jit import helper, kernel

NO_MERGE = 2**63 - 1
POSITION = 2**32 - 1
CANDIDATES_PER_SYMBOL = 3  # one at the start, and two for each merge


class MergeScratch(NamedTuple):
    """The state of one word of n symbols. A token stays at the position of its first symbol."""

    # A tournament. Leaf n + i is `rank << 32 | i` for the pair that starts at i, or NO_MERGE;
    # node j is the least of nodes 2j and 2j + 1. So node 1 is the next merge.
    tree: Int64s
    after: Int32s  # the position of the next token, or n
    before: Int32s  # the position of the previous token, or -1


@helper
def _leaf(table: MergeTable, left: int, right: int, position: int) -> int:
    rank = find(table.ranks, left, right)
    return NO_MERGE if rank == ABSENT else rank << 32 | position


@helper
def set_leaf(tree: Int64s, index: int, value: int) -> None:
    node, one = np.uint64(index), np.uint64(1)
    tree[node] = value
    while node > one:
        value = min(value, tree[node ^ one])
        node >>= one
        tree[node] = value


@helper
def start_word(table: MergeTable, scratch: MergeScratch, word: Int32s) -> None:
    size, tree = len(word), scratch.tree
    for at in range(size):
        scratch.before[at], scratch.after[at] = at - 1, at + 1
        tree[size + at] = _leaf(table, word[at], word[at + 1], at) if at + 1 < size else NO_MERGE
    for node in range(size - 1, 0, -1):
        tree[node] = min(tree[2 * node], tree[2 * node + 1])


@helper
def merge(table: MergeTable, scratch: MergeScratch, word: Int32s, leaf: int) -> None:
    size, at, token = len(word), leaf & POSITION, table.results[leaf >> 32]
    gone = scratch.after[at]
    before, after = scratch.before[at], scratch.after[gone]
    word[at], scratch.after[at] = token, after
    set_leaf(scratch.tree, size + gone, NO_MERGE)
    if before >= 0:
        set_leaf(scratch.tree, size + before, _leaf(table, word[before], token, before))
    leaf = NO_MERGE
    if after < size:
        scratch.before[after] = at
        leaf = _leaf(table, token, word[after], at)
    set_leaf(scratch.tree, size + at, leaf)


@helper
def write_tokens(scratch: MergeScratch, word: Int32s, out: Int32s, written: int) -> int:
    at = 0
    while at < len(word):
        out[written] = word[at]
        written, at = written + 1, scratch.after[at]
    return written


@helper
def merge_word(table: MergeTable, scratch: MergeScratch, word: Int32s) -> None:
    start_word(table, scratch, word)
    while len(word) and scratch.tree[1] != NO_MERGE:
        merge(table, scratch, word, scratch.tree[1])


class Queue(NamedTuple):
    tree: Int64s  # a tournament as in `MergeScratch`, but each candidate gets a leaf of its own
    skipped: Int64s  # the leaf and the value of each candidate that is set aside, in turn
    random: Int64s  # one element: the state of a linear congruential generator


@helper
def _uniform(state: Int64s) -> float:
    state[0] = state[0] * 6364136223846793005 + 1442695040888963407
    return (state[0] >> 32 & 0xFFFFFFFF) / 2.0**32


@helper
def _survivor(queue: Queue, leaves: int, dropout: float) -> int:
    """Take the first candidate that is not skipped out of the queue."""
    tree, skipped = queue.tree, 0
    candidate = tree[1]
    while candidate != NO_MERGE:
        node = 1
        while node < leaves:
            node = 2 * node + (tree[2 * node] != candidate)
        set_leaf(tree, node, NO_MERGE)
        if _uniform(queue.random) >= dropout:
            break
        queue.skipped[skipped], queue.skipped[skipped + 1] = node, candidate
        skipped, candidate = skipped + 2, tree[1]
    for at in range(0, skipped, 2):
        set_leaf(tree, queue.skipped[at], queue.skipped[at + 1])
    return candidate


@helper
def _merge_some(
    table: MergeTable, scratch: MergeScratch, queue: Queue, dropout: float, word: Int32s
) -> None:
    size, leaves = len(word), CANDIDATES_PER_SYMBOL * len(word)
    current, free = scratch.tree[size : 2 * size], leaves + size
    queue.tree[: 2 * leaves] = NO_MERGE
    for at in range(size):
        set_leaf(queue.tree, leaves + at, current[at])
    while True:
        candidate = _survivor(queue, leaves, dropout)
        if candidate == NO_MERGE:
            return
        at = candidate & POSITION
        if current[at] == candidate:
            merge(table, scratch, word, candidate)
            set_leaf(queue.tree, free, current[at])
            if scratch.before[at] >= 0:
                set_leaf(queue.tree, free + 1, current[scratch.before[at]])
            free += 2


@kernel
def merge_words_with_dropout(
    table: MergeTable,
    scratch: MergeScratch,
    symbols: Int32s,
    offsets: Int64s,
    ends: Int64s,
    queue: Queue,
    dropout: float,
) -> None:
    """Otherwise like `batches.merge_words`."""
    written = 0
    for index in range(len(ends)):
        word = symbols[offsets[index] : offsets[index + 1]]
        start_word(table, scratch, word)
        if len(word):
            _merge_some(table, scratch, queue, dropout, word)
        ends[index] = written = write_tokens(scratch, word, symbols, written)
