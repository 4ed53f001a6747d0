"""What a merge does to the pairs on one side of it.

Changes are gathered per distinct neighbour, in an array indexed by its id, so the ledgers are
touched once per neighbour rather than once per hit.
"""

from typing import NamedTuple

from evenlex.kernels.arrays import Int32s, Int64s, UInt32s
from evenlex.kernels.intrinsics import prefetch
from evenlex.kernels.jit import helper
from evenlex.kernels.merge import Records, record
from evenlex.kernels.merge.ledgers import Ledgers, enter, reduce_count
from evenlex.kernels.merge.places import PAIRS, Places, allot
from evenlex.kernels.merge.table import home, pair_key
from evenlex.kernels.merge.tokens import Tokens
from evenlex.kernels.merge.words import GAP

# `weight` is for the current ledger, `hits` for all texts. `pair` numbers the pair that the
# neighbour forms with the new token, if any ledger tracks it, and `next` is its next position.
NEIGHBOUR = record("weight", "hits", "pair", "next")


class Neighbours(NamedTuple):
    by_id: Records  # all zero between uses
    owed: Int32s  # lists those with a weight
    seen: Int32s  # lists those with hits


class Side(NamedTuple):
    """The left or right side of the merge `left` + `right` = `token`."""

    is_left: bool
    left: int
    right: int
    token: int
    most_symbols: int  # in a neighbour that may still be merged with the token


@helper
def gather(neighbours: Neighbours, ids: Int32s, weights: Int64s, seen: int) -> tuple[int, int]:
    """Add up one ledger's hits by neighbour. Returns the new lengths of `owed` and `seen`.

    The lists grow without a branch, because that branch could not be predicted.
    """
    owed = 0
    for i in range(len(ids)):
        neighbour = neighbours.by_id[ids[i]]
        neighbours.owed[owed] = neighbours.seen[seen] = ids[i]
        owed += (neighbour.weight == 0) & (weights[i] != 0)
        seen += neighbour.hits == 0
        neighbour.weight += weights[i]
        neighbour.hits += 1
    return owed, seen


@helper
def _lost_key(side: Side, ledger: int, other: int) -> int:
    """The pair that stood between the merged one and a neighbour."""
    if not side.is_left:
        return pair_key(ledger, side.right, other)
    return pair_key(ledger, side.right if other == side.token else other, side.left)


@helper
def settle(
    by_id: Records,
    owed: Int32s,
    side: Side,
    ledger: int,
    floor: int,
    ledgers: Ledgers,
    places: Places,
    tokens: Tokens,
) -> None:
    """Move the gathered weights from the old pairs to the new, tracking those from `floor` up."""
    table, own = ledgers.table, ledgers.each[ledger]
    for i in range(len(owed)):
        prefetch(table, home(_lost_key(side, ledger, owed[i]), len(table)))
    for i in range(len(owed)):
        other = owed[i]
        neighbour = by_id[other]
        weight, neighbour.weight = neighbour.weight, 0
        if other == GAP:
            continue
        reduce_count(table, _lost_key(side, ledger, other), weight)
        if weight < floor:
            own.turned_away = max(own.turned_away, weight)
        elif tokens.symbols[other] <= side.most_symbols:
            if neighbour.pair == 0:
                neighbour.pair = places.used[PAIRS]
                places.used[PAIRS] += 1
            left, right = (other, side.token) if side.is_left else (side.token, other)
            enter(ledgers, tokens, ledger, pair_key(ledger, left, right), weight, neighbour.pair)


@helper
def file_positions(
    by_id: Records, seen: Int32s, ids: Int32s, starts: UInt32s, places: Places
) -> None:
    """Give each new pair that is tracked a slice of its positions; then clear `by_id`."""
    for i in range(len(seen)):
        neighbour = by_id[seen[i]]
        if neighbour.pair != 0:
            own = places.slices[neighbour.pair]
            own.start = neighbour.next = allot(places, neighbour.hits)
            own.size = neighbour.hits
    for i in range(len(ids)):
        neighbour = by_id[ids[i]]
        places.positions[neighbour.next] = starts[i]
        neighbour.next += neighbour.next != 0
    for i in range(len(seen)):
        neighbour = by_id[seen[i]]
        neighbour.hits = neighbour.pair = neighbour.next = 0
