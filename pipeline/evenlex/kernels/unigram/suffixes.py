"""The suffix tree of the words, down to a fixed depth, found by sorting one symbol at a time.

The depth bounds the work for each position, so long and repetitive words cost no more than others.
"""

from typing import NamedTuple

from evenlex.kernels.arrays import Int64s, UInt32s
from evenlex.kernels.intrinsics import prefetch
from evenlex.kernels.jit import helper, kernel

AHEAD = 16  # how many positions before their turn are prefetched
FIRST, COUNT, LENGTH = range(3)  # a node's columns: its range of the sorted positions, and depth


class SortScratch(NamedTuple):
    keys: UInt32s  # per position, the symbol that it is being sorted by
    moved: UInt32s  # per position
    sizes: UInt32s  # per symbol; all 0 between two nodes
    followers: UInt32s  # the distinct keys of the node at hand
    stack: UInt32s  # nodes yet to visit; they are disjoint, and have two positions or more


@kernel
def group_by_symbol(text: UInt32s, start: int, end: int, ends: Int64s, order: UInt32s) -> None:
    """Append each position to the group of its symbol, which so far ends at `ends[symbol]`."""
    for position in range(start, end):
        symbol = text[position]
        if symbol:
            order[ends[symbol]] = position
            ends[symbol] += 1


@helper
def _tally(text: UInt32s, positions: UInt32s, scratch: SortScratch) -> int:
    """Count the symbols at these positions. Returns how many different ones there are."""
    distinct, size = 0, len(positions)
    for i in range(size):
        prefetch(text, positions[min(i + AHEAD, size - 1)])
        key = scratch.keys[i] = text[positions[i]]
        scratch.followers[distinct] = key
        distinct += scratch.sizes[key] == 0
        scratch.sizes[key] += 1
    return distinct


@helper
def _shell_sort(values: UInt32s) -> None:
    gap = len(values)
    while gap > 1:
        gap = gap // 3 + 1
        for i in range(gap, len(values)):
            value, hole = values[i], i
            while hole >= gap and values[hole - gap] > value:
                values[hole] = values[hole - gap]
                hole -= gap
            values[hole] = value


@helper
def _distribute(positions: UInt32s, scratch: SortScratch) -> None:
    """Sort by key, given in `sizes` where each key's positions begin."""
    for i in range(len(positions)):
        key = scratch.keys[i]
        scratch.moved[scratch.sizes[key]] = positions[i]
        scratch.sizes[key] += 1
    for i in range(len(positions)):
        positions[i] = scratch.moved[i]


@helper
def _put(nodes: UInt32s, row: int, first: int, count: int, length: int) -> None:
    nodes[row, FIRST], nodes[row, COUNT], nodes[row, LENGTH] = first, count, length


@kernel
def find_nodes(
    text: UInt32s, order: UInt32s, deepest: int, lightest: int, scratch: SortScratch, nodes: UInt32s
) -> int:
    """List the substrings that have two followers or more, and begin at the positions in `order`.

    Those positions all hold one symbol. They are permuted so that each substring's occurrences
    are a range. Substrings come in ascending order, are 2 to `deepest` symbols long, and have a
    weight, count times length, of at least `lightest`. Returns how many there are.
    """
    stack, found, top = scratch.stack, 0, 1
    _put(stack, 0, 0, len(order), 1)
    while top:
        top -= 1
        first, count, length = stack[top, FIRST] + 0, stack[top, COUNT] + 0, stack[top, LENGTH] + 0
        positions = order[first : first + count]
        followers = scratch.followers[: _tally(text[length:], positions, scratch)]
        _put(nodes, found, first, count, length)
        found += (len(followers) > 1) & (length > 1) & (count * length >= lightest)
        _shell_sort(followers)
        for i in range(len(followers) - 1, -1, -1):
            size = scratch.sizes[followers[i]]
            count -= size
            scratch.sizes[followers[i]] = count
            _put(stack, top, first + count, size, length + 1)
            may_weigh = (size > 1) & (size * deepest >= lightest)
            top += may_weigh & (followers[i] != 0) & (length < deepest)
        if len(followers) > 1:
            _distribute(positions, scratch)
        for follower in followers:
            scratch.sizes[follower] = 0
    return found


@kernel
def link_seeds(
    nodes: UInt32s, seed: int, order: UInt32s, owners: UInt32s, prefix: UInt32s, longest: UInt32s
) -> None:
    """Number some of one symbol's nodes from `seed` on, and record how they nest.

    `owners` runs parallel to `order` and starts as that symbol. A node comes after its prefixes,
    so the last one to cover a position is the longest seed that begins there.
    """
    for row in range(len(nodes)):
        covered = owners[nodes[row, FIRST] : nodes[row, FIRST] + nodes[row, COUNT]]
        prefix[seed + row] = covered[0]
        for i in range(len(covered)):
            covered[i] = seed + row
    for i in range(len(order)):
        prefetch(longest, order[min(i + AHEAD, len(order) - 1)])
        longest[order[i]] = owners[i]
