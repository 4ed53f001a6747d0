"""Sharing a large merge among threads.

Its positions are cut between words into parts, each with neighbours of its own. The leader offers
each part to an assistant, and takes back any that is not begun when its own is done. So no result
depends on the assistants, and one that gets no core delays nothing.
"""

from typing import NamedTuple

from evenlex.kernels.arrays import Int64s, UInt32s
from evenlex.kernels.bpe import Records, left_of, record, right_of
from evenlex.kernels.bpe.cells import Cells
from evenlex.kernels.bpe.neighbours import Merge, Neighbours, add, file_positions, gather
from evenlex.kernels.bpe.turns import Turns
from evenlex.kernels.bpe.words import Words, fetch_first, next_word, rewrite, sift
from evenlex.kernels.intrinsics import atomic_add, atomic_swap, let_others_run
from evenlex.kernels.jit import helper, kernel

NOTHING, SIFT, REWRITE, FILE, LEAVE = range(5)  # what is on offer
APART = 32  # elements between numbers that different threads write, so they share no cache line
UNFINISHED = 0  # the leader's place on the steps counts the parts on offer or under way

# A part has the positions from `start` to `stop`, and `found` new_pairs from `first` on. It has
# `gathered` those in `queue`. `weighted` and `seen` are the lengths of its lists.
PART = record(
    *Merge._fields, "start", "stop", "first", "found", "gathered", "queue", "weighted", "seen"
)


class Parts(NamedTuple):
    steps: Int64s  # at APART times a part's number, its offer
    parts: Records
    new_pairs: Records  # two for each position of the largest slice
    neighbours: Neighbours  # each array has a row for each part


@helper
def _do(
    step: int, number: int, shared: Parts, words: Words, turns: Turns, positions: UInt32s
) -> None:
    part, rows = shared.parts[number], shared.neighbours
    own = Neighbours(rows.each[number], rows.weighted[number], rows.seen[number])
    pair_positions, new_pairs = positions[part.start : part.stop], shared.new_pairs[part.first :]
    if step == SIFT:
        fetch_first(words.cells, pair_positions)
        part.stop = part.start + sift(
            words.cells, pair_positions, len(pair_positions), part.left, part.right
        )
    elif step == REWRITE:
        part.found = rewrite(
            words.cells, pair_positions, part.left, part.right, part.token, new_pairs
        )
        sums = gather(words, turns, new_pairs[: part.found], own, 0)
        part.queue, part.gathered, part.weighted, part.seen = sums
    else:
        seen = own.seen[: part.seen]
        file_positions(own.each, seen, new_pairs[: part.found], positions, APART * number)


@helper
def share(
    step: int, parts: int, shared: Parts, words: Words, turns: Turns, positions: UInt32s
) -> None:
    """Have a step done on each of the first `parts`."""
    shared.steps[UNFINISHED] = parts - 1
    for number in range(1, parts):
        atomic_swap(shared.steps, APART * number, step)
    for number in range(parts):
        if number == 0 or atomic_swap(shared.steps, APART * number, NOTHING) == step:
            _do(step, number, shared, words, turns, positions)
            if number > 0:
                atomic_add(shared.steps, UNFINISHED, -1)
    while parts > 1 and atomic_add(shared.steps, UNFINISHED, 0) > 0:
        let_others_run()


@kernel
def assist(number: int, shared: Parts, words: Words, turns: Turns, positions: UInt32s) -> None:
    """Take what is offered for one part, until told to leave."""
    step = NOTHING
    while step != LEAVE:
        step = atomic_swap(shared.steps, APART * number, NOTHING)
        if step == NOTHING:
            let_others_run()
        elif step != LEAVE:
            _do(step, number, shared, words, turns, positions)
            atomic_add(shared.steps, UNFINISHED, -1)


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
def pool_neighbours(shared: Parts, parts: int) -> None:
    """Add the other parts' neighbours to the first's. Their `next` counts the earlier new_pairs."""
    first, rows = shared.parts[0], shared.neighbours
    total, weighted, seen = (
        Neighbours(rows.each[0], rows.weighted[0], rows.seen[0]),
        first.weighted,
        first.seen,
    )
    for number in range(1, parts):
        for which in rows.seen[number, : shared.parts[number].seen]:
            own, earlier = rows.each[number, which], total.each[which].new_pairs
            weighted, seen = add(total, which, own.weight, own.new_pairs, weighted, seen)
            own.next = earlier
    first.weighted, first.seen = weighted, seen


@helper
def share_slices(shared: Parts, parts: int) -> None:
    """Once the first part's neighbours have slices, point the others to their places there."""
    rows = shared.neighbours
    for number in range(1, parts):
        for which in rows.seen[number, : shared.parts[number].seen]:
            own, start = rows.each[number, which], rows.each[0, which].next
            own.next = (start + own.next) * (start != 0)
