"""What a merge does to the pairs beside it.

The new pairs are added up in an array indexed by the neighbouring token, so the pair counts are
touched once for each distinct neighbour, and not once for each occurrence.
"""

from typing import Any, NamedTuple

import numpy as np

from evenlex.kernels.arrays import UInt32s
from evenlex.kernels.bpe import Records, home, pair_key
from evenlex.kernels.bpe.cells import GAP
from evenlex.kernels.bpe.pair_counts import PairCounts, enter, reduce_count
from evenlex.kernels.bpe.pair_positions import PAIRS, PairPositions, allot
from evenlex.kernels.bpe.tokens import Tokens
from evenlex.kernels.bpe.turns import Turns, set_length
from evenlex.kernels.bpe.words import LEFT, RIGHT, Words, run_at
from evenlex.kernels.intrinsics import atomic_add, prefetch
from evenlex.kernels.jit import helper

# `weight` is for the current queue, and `new_pairs` for all. `pair` numbers the pair that the
# neighbour forms with the new token, if any queue tracks it. Once the weight is settled its room
# holds `next`, where that pair's next position goes.
NEIGHBOUR = np.dtype(
    {
        "names": ["weight", "next", "new_pairs", "pair"],
        "formats": ["i8", "i8", "u4", "u4"],
        "offsets": [0, 0, 8, 12],
    },
    align=True,
)
AHEAD = 24  # new pairs


class Neighbours(NamedTuple):
    each: Records  # all zero between merges
    weighted: UInt32s  # lists those with a weight
    seen: UInt32s  # lists those with new pairs


class Merge(NamedTuple):
    left: int
    right: int
    token: int


@helper
def add(
    neighbours: Neighbours, which: int, weight: int, new_pairs: int, weighted: int, seen: int
) -> tuple[int, int]:
    """Add to a neighbour's sums. Takes and returns the lengths of `weighted` and `seen`.

    A neighbour that has a weight is in both lists already.
    """
    own = neighbours.each[which]
    if own.weight == 0:
        neighbours.weighted[np.uint64(weighted)] = neighbours.seen[np.uint64(seen)] = which
        weighted += weight != 0
        seen += own.new_pairs == 0
    own.weight += weight
    own.new_pairs += new_pairs
    return weighted, seen


@helper
def _token_start(new_pairs: Records, first: int) -> int:
    """Where the token stands whose two new pairs begin at `first`."""
    return new_pairs[np.uint64(first + RIGHT)].start


@helper
def _coming(new_pairs: Records, i: int) -> int:
    """The neighbour whose memory to prefetch at new pair i."""
    return new_pairs[np.uint64(min(i + AHEAD, len(new_pairs) - 1))].neighbour


@helper
def gather(
    words: Words, turns: Turns, new_pairs: Records, neighbours: Neighbours, seen: int
) -> tuple[int, int, int, int]:
    """Add up the first new pairs, as far as they share a queue, and shorten their texts.

    Returns that queue, the number of those new pairs, and the lengths of `weighted` and `seen`.
    """
    i = run = weighted = queue = 0
    while i < len(new_pairs):
        run = run_at(words, _token_start(new_pairs, i), run)
        number = words.runs[run].text
        text, saved = words.texts[number], 0
        if i > 0 and text.queue != queue:
            break
        queue = text.queue
        while i < len(new_pairs) and _token_start(new_pairs, i) < text.end:
            run = run_at(words, _token_start(new_pairs, i), run)
            end, weight, count = words.runs[run].end, words.runs[run].weight, words.runs[run].count
            while i < len(new_pairs) and _token_start(new_pairs, i) < end:
                for side in (LEFT, RIGHT):
                    prefetch(neighbours.each, _coming(new_pairs, i + side))
                    which = new_pairs[np.uint64(i + side)].neighbour
                    weighted, seen = add(neighbours, which, weight, 1, weighted, seen)
                i, saved = i + 2, saved + count
        length = atomic_add(words.lengths, number, -saved) - saved
        if text.language >= 0:
            set_length(turns, text.language, length)
    return queue, i, weighted, seen


@helper
def _lost_key(merge: Merge, queue: int, other: int, side: int) -> int:
    """The pair that stood between the merged one and a neighbour."""
    other = merge.right if other == merge.token else other
    if side == LEFT:
        return pair_key(queue, other, merge.left)
    return pair_key(queue, merge.right, other)


@helper
def _new_key(merge: Merge, queue: int, other: int, side: int) -> int:
    if side == LEFT:
        return pair_key(queue, other, merge.token)
    return pair_key(queue, merge.token, other)


@helper
def _token_and_side(neighbour: int) -> tuple[Any, Any]:
    return np.int64(neighbour) >> 1, np.int64(neighbour) & 1


@helper
def settle(
    each: Records,
    weighted: UInt32s,
    merge: Merge,
    queue: int,
    floor: int,
    most_symbols: int,
    pair_counts: PairCounts,
    places: PairPositions,
    tokens: Tokens,
) -> None:
    """Move the gathered weights from the old pairs to the new, tracking those from `floor` up."""
    table, own = pair_counts.table, pair_counts.each[queue]
    for i in range(len(weighted)):
        other, side = _token_and_side(weighted[i])
        prefetch(table, home(_lost_key(merge, queue, other, side), len(table)))
        if each[weighted[i]].weight >= floor:
            prefetch(table, home(_new_key(merge, queue, other, side), len(table)))
    for i in range(len(weighted)):
        neighbour, (other, side) = each[weighted[i]], _token_and_side(weighted[i])
        weight, neighbour.weight = neighbour.weight, 0
        if other == GAP:
            continue
        reduce_count(table, _lost_key(merge, queue, other, side), weight)
        if weight < floor:
            own.turned_away = max(own.turned_away, weight)
        elif tokens.symbols[other] + tokens.symbols[merge.token] <= most_symbols:
            if neighbour.pair == 0:
                neighbour.pair = places.used[PAIRS]
                places.used[PAIRS] += 1
            key = _new_key(merge, queue, other, side)
            enter(pair_counts, tokens, queue, key, weight, neighbour.pair)


@helper
def allot_slices(each: Records, seen: UInt32s, places: PairPositions) -> None:
    """Give each new pair that is tracked a slice for its positions."""
    for i in range(len(seen)):
        neighbour = each[seen[i]]
        if neighbour.pair != 0:
            own = places.slices[neighbour.pair]
            own.start = neighbour.next = allot(places, neighbour.new_pairs)
            own.size = neighbour.new_pairs


@helper
def file_positions(
    each: Records, seen: UInt32s, new_pairs: Records, positions: UInt32s, waste: int
) -> None:
    """Write each new pair's position to its slice, or else at `waste`. Then clear `each`."""
    for i in range(len(new_pairs)):
        prefetch(positions, each[_coming(new_pairs, i)].next)
        neighbour = each[new_pairs[i].neighbour]
        positions[np.uint64(max(neighbour.next, waste))] = new_pairs[i].start
        neighbour.next += neighbour.next != 0
    for i in range(len(seen)):
        neighbour = each[seen[i]]
        neighbour.next = neighbour.new_pairs = neighbour.pair = 0
