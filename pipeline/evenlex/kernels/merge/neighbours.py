"""What a merge does to the pairs beside it.

Contacts are added up in an array indexed by their neighbour, so the ledgers are touched once per
distinct neighbour rather than once per contact.
"""

from typing import Any, NamedTuple

import numpy as np

from evenlex.kernels.arrays import UInt32s
from evenlex.kernels.intrinsics import atomic_add, prefetch
from evenlex.kernels.jit import helper
from evenlex.kernels.merge import Records
from evenlex.kernels.merge.cells import GAP
from evenlex.kernels.merge.ledgers import Ledgers, enter, reduce_count
from evenlex.kernels.merge.places import PAIRS, Places, allot
from evenlex.kernels.merge.table import home, pair_key
from evenlex.kernels.merge.tokens import Tokens
from evenlex.kernels.merge.turns import Turns, set_length
from evenlex.kernels.merge.words import LEFT, RIGHT, Words, run_at

# `weight` is for the current ledger, and `contacts` for all. `pair` numbers the pair that the
# neighbour forms with the new token, if any ledger tracks it. Once the weight is settled its room
# holds `next`, where that pair's next position goes.
NEIGHBOUR = np.dtype(
    {
        "names": ["weight", "next", "contacts", "pair"],
        "formats": ["i8", "i8", "u4", "u4"],
        "offsets": [0, 0, 8, 12],
    },
    align=True,
)


class Neighbours(NamedTuple):
    each: Records  # all zero between merges
    owed: UInt32s  # lists those with a weight
    seen: UInt32s  # lists those with contacts


class Merge(NamedTuple):
    left: int
    right: int
    token: int


@helper
def add(
    neighbours: Neighbours, which: int, weight: int, contacts: int, owed: int, seen: int
) -> tuple[int, int]:
    """Credit a neighbour. Takes and returns the lengths of `owed` and `seen`.

    The lists grow without a branch, because that branch could not be predicted.
    """
    own = neighbours.each[which]
    neighbours.owed[np.uint64(owed)] = neighbours.seen[np.uint64(seen)] = which
    owed += (own.weight == 0) & (weight != 0)
    seen += own.contacts == 0
    own.weight += weight
    own.contacts += contacts
    return owed, seen


@helper
def _token_start(contacts: Records, first: int) -> int:
    """Where the token stands whose two contacts begin at `first`."""
    return contacts[np.uint64(first + RIGHT)].start


@helper
def gather(
    words: Words, turns: Turns, contacts: Records, neighbours: Neighbours, seen: int
) -> tuple[int, int, int, int]:
    """Add up the first contacts, as far as they share a ledger, and shorten their texts.

    Returns that ledger, the number of those contacts, and the lengths of `owed` and `seen`.
    """
    i = run = owed = ledger = 0
    while i < len(contacts):
        run = run_at(words, _token_start(contacts, i), run)
        number = words.runs[run].text
        text, saved = words.texts[number], 0
        if i > 0 and text.ledger != ledger:
            break
        ledger = text.ledger
        while i < len(contacts) and _token_start(contacts, i) < text.end:
            run = run_at(words, _token_start(contacts, i), run)
            end, weight, count = words.runs[run].end, words.runs[run].weight, words.runs[run].count
            while i < len(contacts) and _token_start(contacts, i) < end:
                for side in (LEFT, RIGHT):
                    which = contacts[np.uint64(i + side)].neighbour
                    owed, seen = add(neighbours, which, weight, 1, owed, seen)
                i, saved = i + 2, saved + count
        length = atomic_add(words.lengths, number, -saved) - saved
        if text.language >= 0:
            set_length(turns, text.language, length)
    return ledger, i, owed, seen


@helper
def _lost_key(merge: Merge, ledger: int, other: int, side: int) -> int:
    """The pair that stood between the merged one and a neighbour."""
    other = merge.right if other == merge.token else other
    if side == LEFT:
        return pair_key(ledger, other, merge.left)
    return pair_key(ledger, merge.right, other)


@helper
def _new_key(merge: Merge, ledger: int, other: int, side: int) -> int:
    if side == LEFT:
        return pair_key(ledger, other, merge.token)
    return pair_key(ledger, merge.token, other)


@helper
def _token_and_side(neighbour: int) -> tuple[Any, Any]:
    return np.int64(neighbour) >> 1, np.int64(neighbour) & 1


@helper
def settle(
    each: Records,
    owed: UInt32s,
    merge: Merge,
    ledger: int,
    floor: int,
    most_symbols: int,
    ledgers: Ledgers,
    places: Places,
    tokens: Tokens,
) -> None:
    """Move the gathered weights from the old pairs to the new, tracking those from `floor` up."""
    table, own = ledgers.table, ledgers.each[ledger]
    for i in range(len(owed)):
        other, side = _token_and_side(owed[i])
        prefetch(table, home(_lost_key(merge, ledger, other, side), len(table)))
    for i in range(len(owed)):
        neighbour, (other, side) = each[owed[i]], _token_and_side(owed[i])
        weight, neighbour.weight = neighbour.weight, 0
        if other == GAP:
            continue
        reduce_count(table, _lost_key(merge, ledger, other, side), weight)
        if weight < floor:
            own.turned_away = max(own.turned_away, weight)
        elif tokens.symbols[other] + tokens.symbols[merge.token] <= most_symbols:
            if neighbour.pair == 0:
                neighbour.pair = places.used[PAIRS]
                places.used[PAIRS] += 1
            key = _new_key(merge, ledger, other, side)
            enter(ledgers, tokens, ledger, key, weight, neighbour.pair)


@helper
def allot_slices(each: Records, seen: UInt32s, places: Places) -> None:
    """Give each new pair that is tracked a slice for its positions."""
    for i in range(len(seen)):
        neighbour = each[seen[i]]
        if neighbour.pair != 0:
            own = places.slices[neighbour.pair]
            own.start = neighbour.next = allot(places, neighbour.contacts)
            own.size = neighbour.contacts


@helper
def file_positions(
    each: Records, seen: UInt32s, contacts: Records, positions: UInt32s, waste: int
) -> None:
    """Write each contact to its pair's slice, or at `waste` if it has none. Then clear `each`."""
    for i in range(len(contacts)):
        neighbour = each[contacts[i].neighbour]
        positions[np.uint64(max(neighbour.next, waste))] = contacts[i].start
        neighbour.next += neighbour.next != 0
    for i in range(len(seen)):
        neighbour = each[seen[i]]
        neighbour.next = neighbour.contacts = neighbour.pair = 0
