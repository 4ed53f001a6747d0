"""BPE dropout, with the distribution that `tokenizers` and YouTokenToMe give.

Candidates are tried in order, and each is skipped with some chance. Once one is not, the skipped
ones return; if all are, the word is done. A candidate that a neighbouring merge has spoilt still
takes its turn, and so gives those before it another: without that, text would come out longer.
"""

from typing import NamedTuple

from evenlex.kernels.arrays import Int32s, Int64s
from evenlex.kernels.encode.merge import (
    NO_MERGE,
    POSITION,
    MergeTable,
    Scratch,
    merge,
    set_leaf,
    start_word,
    write_tokens,
)
from evenlex.kernels.jit import helper, kernel

CANDIDATES_PER_SYMBOL = 3  # one at the start, and two for each merge


class Queue(NamedTuple):
    tree: Int64s  # a tournament as in `Scratch`, but each candidate gets a leaf of its own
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
    table: MergeTable, scratch: Scratch, queue: Queue, dropout: float, word: Int32s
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
    scratch: Scratch,
    symbols: Int32s,
    offsets: Int64s,
    ends: Int64s,
    queue: Queue,
    dropout: float,
) -> None:
    """Otherwise like `merge_words`."""
    written = 0
    for index in range(len(ends)):
        word = symbols[offsets[index] : offsets[index + 1]]
        start_word(table, scratch, word)
        if len(word):
            _merge_some(table, scratch, queue, dropout, word)
        ends[index] = written = write_tokens(scratch, word, symbols, written)
