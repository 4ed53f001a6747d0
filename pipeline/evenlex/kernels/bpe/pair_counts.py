"""Pair counts in priority queues: one for standard BPE, and one per language for `base` parity.

A pair's count only falls after the merge that creates it. So the heaps are lazy: an item may
overstate its count, and is corrected when it reaches the top. And a pair whose first count is far
below those being merged is not entered at all. A queue remembers the highest such count, as
`turned_away`: its top pair is the true best as long as it lies above that.
"""

from typing import NamedTuple

from evenlex.kernels.arrays import Int64s
from evenlex.kernels.bpe import Records, find, home, left_of, record, right_of
from evenlex.kernels.bpe.tokens import Tokens, compare, word_length
from evenlex.kernels.intrinsics import prefetch
from evenlex.kernels.jit import helper, kernel

ENTRY = record("key", "count")
ITEM = record("count", "key", "pair")  # `pair` names its positions
# A queue's heap is heap[start:start + size]. `last` is the count of its latest merge.
QUEUE = record("start", "size", "room", "last", "turned_away")
ENTRIES, ITEMS = 0, 1
SHORT_WORD = 4  # characters
ITEMS_PER_ENTRY = 4  # heaps double when they move, so all their homes add up to less than this


class PairCounts(NamedTuple):
    each: Records
    table: Records  # the counts of all queues
    heap: Records  # the heaps of all queues
    used: Int64s  # ENTRIES of the table and ITEMS of the heap
    ties_by_text: bool  # ties go to the greatest strings, rather than to the smallest ids
    discounts: bool  # the heaps rank by `_priority`, which is never above the count


@helper
def _priority(pair_counts: PairCounts, tokens: Tokens, key: int, count: int) -> int:
    """With `discounts`, a count falls in proportion as the token's words exceed SHORT_WORD."""
    if not (pair_counts.discounts and count):
        return count
    length = word_length(tokens, left_of(key), right_of(key))
    return count if length <= SHORT_WORD else max(1, int(count * (SHORT_WORD / length)))


@helper
def _wins_tie(tokens: Tokens, key: int, other: int) -> bool:
    one, another = left_of(key), left_of(other)
    if one == another:
        one, another = right_of(key), right_of(other)
    return compare(tokens.text, tokens.offsets, one, another) > 0


@helper
def _leads(heap: Records, i: int, j: int, by_text: bool, tokens: Tokens) -> bool:
    one, other = heap[i], heap[j]
    if by_text and one.count == other.count:
        return _wins_tie(tokens, one.key, other.key)
    return (one.count > other.count) | ((one.count == other.count) & (one.key < other.key))


@helper
def _swap(heap: Records, i: int, j: int) -> None:
    count, key, pair = heap[i].count, heap[i].key, heap[i].pair
    heap[i] = heap[j]
    heap[j].count, heap[j].key, heap[j].pair = count, key, pair


@helper
def _widen(pair_counts: PairCounts, queue: int) -> None:
    """Double a full heap's room: in place if it is the last in the pool, else by moving there."""
    own = pair_counts.each[queue]
    if own.start + own.room != pair_counts.used[ITEMS]:
        for i in range(own.size):
            pair_counts.heap[pair_counts.used[ITEMS] + i] = pair_counts.heap[own.start + i]
        own.start = pair_counts.used[ITEMS]
    own.room = max(1, 2 * own.room)
    pair_counts.used[ITEMS] = own.start + own.room


@helper
def enter(
    pair_counts: PairCounts, tokens: Tokens, queue: int, key: int, count: int, pair: int
) -> None:
    """Start to track a pair that the queue does not hold."""
    entry, own = pair_counts.table[find(pair_counts.table, key)], pair_counts.each[queue]
    entry.key, entry.count = key, count
    pair_counts.used[ENTRIES] += 1
    if own.size == own.room:
        _widen(pair_counts, queue)
    heap, i = pair_counts.heap[own.start :], own.size
    heap[i].count, heap[i].key = _priority(pair_counts, tokens, key, count), key
    heap[i].pair = pair
    own.size += 1
    while i > 0 and _leads(heap, i, (i - 1) >> 1, pair_counts.ties_by_text, tokens):
        _swap(heap, i, (i - 1) >> 1)
        i = (i - 1) >> 1


@helper
def _sink_top(heap: Records, by_text: bool, tokens: Tokens) -> None:
    i, child = 0, 1
    while child < len(heap):
        for descendant in range(4 * child + 3, 4 * child + 12, 2):
            prefetch(heap, descendant)
        if child + 1 < len(heap):
            child += _leads(heap, child + 1, child, by_text, tokens)
        if not _leads(heap, child, i, by_text, tokens):
            break
        _swap(heap, i, child)
        i, child = child, 2 * child + 1


@helper
def leading_count(pair_counts: PairCounts, tokens: Tokens, queue: int) -> int:
    """Bring the queue's best pair to the top of its heap. Returns its priority, or 0 if none."""
    own = pair_counts.each[queue]
    while own.size > 0:
        top = pair_counts.heap[own.start]
        for child in range(own.start + 1, own.start + min(own.size, 3)):  # one is the next top
            prefetch(pair_counts.table, home(pair_counts.heap[child].key, len(pair_counts.table)))
        count = pair_counts.table[find(pair_counts.table, top.key)].count
        count = _priority(pair_counts, tokens, top.key, count)
        if count == top.count:
            return count
        top.count = count
        if count <= own.turned_away:  # it can no longer be known to lead
            own.size -= 1
            pair_counts.heap[own.start] = pair_counts.heap[own.start + own.size]
        _sink_top(
            pair_counts.heap[own.start : own.start + own.size], pair_counts.ties_by_text, tokens
        )
    return 0


@helper
def reduce_count(table: Records, key: int, by: int) -> None:
    """Lower a pair's count, but not below 0; which is also the count of every free slot."""
    entry = table[find(table, key)]
    entry.count = max(0, entry.count - by)


@kernel
def enter_all(
    pair_counts: PairCounts, tokens: Tokens, queue: int, keys: Int64s, counts: Int64s, pairs: Int64s
) -> None:
    for i in range(len(keys)):
        enter(pair_counts, tokens, queue, keys[i], counts[i], pairs[i])


@kernel
def rehash(old: Records, new: Records) -> None:
    for i in range(len(old)):
        if old[i].count > 0:
            new[find(new, old[i].key)] = old[i]
