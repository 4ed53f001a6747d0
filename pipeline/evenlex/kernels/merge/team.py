"""Sharing a large merge among threads.

Its positions are cut between words into parts, each with neighbours of its own. The leader offers
each part to an assistant, and takes back any that is not begun when its own is done. So no result
depends on the assistants, and one that gets no core delays nothing.
"""

from typing import NamedTuple

from evenlex.kernels.arrays import Int64s, UInt32s
from evenlex.kernels.intrinsics import atomic_add, atomic_swap, let_others_run
from evenlex.kernels.jit import helper, kernel
from evenlex.kernels.merge import Records, record
from evenlex.kernels.merge.cells import Cells
from evenlex.kernels.merge.neighbours import Merge, Neighbours, add, file_positions, gather
from evenlex.kernels.merge.table import left_of, right_of
from evenlex.kernels.merge.turns import Turns
from evenlex.kernels.merge.words import Words, fetch_first, next_word, rewrite, sift

NOTHING, SIFT, REWRITE, FILE, LEAVE = range(5)  # what is on offer
APART = 32  # elements between numbers that different threads write, so they share no cache line
UNFINISHED = 0  # the leader's place on the board counts the parts on offer or under way

# A part has the positions from `start` to `stop`, and `found` contacts from `first` on. It has
# `gathered` those in `ledger`. `owed` and `seen` are the lengths of its lists.
PART = record(
    *Merge._fields, "start", "stop", "first", "found", "gathered", "ledger", "owed", "seen"
)


class Team(NamedTuple):
    board: Int64s  # at APART times a part's number, its offer
    parts: Records
    contacts: Records  # two for each position of the largest slice
    neighbours: Neighbours  # each array has a row for each part


@helper
def _do(step: int, number: int, team: Team, words: Words, turns: Turns, positions: UInt32s) -> None:
    part, rows = team.parts[number], team.neighbours
    own = Neighbours(rows.each[number], rows.owed[number], rows.seen[number])
    places, contacts = positions[part.start : part.stop], team.contacts[part.first :]
    if step == SIFT:
        fetch_first(words.cells, places)
        part.stop = part.start + sift(words.cells, places, len(places), part.left, part.right)
    elif step == REWRITE:
        part.found = rewrite(words.cells, places, part.left, part.right, part.token, contacts)
        sums = gather(words, turns, contacts[: part.found], own, 0)
        part.ledger, part.gathered, part.owed, part.seen = sums
    else:
        seen = own.seen[: part.seen]
        file_positions(own.each, seen, contacts[: part.found], positions, APART * number)


@helper
def share(
    step: int, parts: int, team: Team, words: Words, turns: Turns, positions: UInt32s
) -> None:
    """Have a step done on each of the first `parts`."""
    team.board[UNFINISHED] = parts - 1
    for number in range(1, parts):
        atomic_swap(team.board, APART * number, step)
    for number in range(parts):
        if number == 0 or atomic_swap(team.board, APART * number, NOTHING) == step:
            _do(step, number, team, words, turns, positions)
            if number > 0:
                atomic_add(team.board, UNFINISHED, -1)
    while parts > 1 and atomic_add(team.board, UNFINISHED, 0) > 0:
        let_others_run()


@kernel
def assist(number: int, team: Team, words: Words, turns: Turns, positions: UInt32s) -> None:
    """Take what is offered for one part, until told to leave."""
    step = NOTHING
    while step != LEAVE:
        step = atomic_swap(team.board, APART * number, NOTHING)
        if step == NOTHING:
            let_others_run()
        elif step != LEAVE:
            _do(step, number, team, words, turns, positions)
            atomic_add(team.board, UNFINISHED, -1)


@helper
def cut(key: int, start: int, size: int, parts: Records, cells: Cells, positions: UInt32s) -> None:
    """Cut a pair's slice of positions into about equal parts. Some may be empty."""
    own, done = positions[start : start + size], 0
    for number in range(len(parts)):
        part, even = parts[number], size * (number + 1) // len(parts)
        part.left, part.right = left_of(key), right_of(key)
        part.start, part.first = start + done, 2 * done
        if done < even:
            done = size if even == size else next_word(cells, own, even - 1)
        part.stop = start + done


@helper
def pool_neighbours(team: Team, parts: int) -> None:
    """Add the other parts' neighbours to the first's. Their `next` counts the earlier contacts."""
    first, rows = team.parts[0], team.neighbours
    total, owed, seen = Neighbours(rows.each[0], rows.owed[0], rows.seen[0]), first.owed, first.seen
    for number in range(1, parts):
        for which in rows.seen[number, : team.parts[number].seen]:
            own, earlier = rows.each[number, which], total.each[which].contacts
            owed, seen = add(total, which, own.weight, own.contacts, owed, seen)
            own.next = earlier
    first.owed, first.seen = owed, seen


@helper
def share_slices(team: Team, parts: int) -> None:
    """Once the first part's neighbours have slices, point the others' to their places in them."""
    rows = team.neighbours
    for number in range(1, parts):
        for which in rows.seen[number, : team.parts[number].seen]:
            own, start = rows.each[number, which], rows.each[0, which].next
            own.next = (start + own.next) * (start != 0)
