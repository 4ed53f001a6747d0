"""Sharing a large merge among threads, which saves a tenth of a BPE run on two cores.

The merge's positions are cut between words into parts, each with neighbours of its own. The main
thread offers each part to a waiting thread, and does any that is not begun when its own is done.
So no result depends on the other threads, and one that gets no core delays nothing. They spin
while they wait, since a step lasts microseconds, less than it takes to wake a thread.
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

NOTHING, SIFT, REWRITE, FILE, LEAVE = range(5)  # the steps that can be offered
APART = 32  # elements between numbers that different threads write, so they share no cache line
UNFINISHED = 0  # the index in `steps` of the number of parts that are offered or being done

# A part has the positions from `start` to `stop`, and `found` new pairs from `first` on. It has
# `gathered` those in `queue`. `weighted` and `seen` are the lengths of its lists.
PART = record(
    *Merge._fields, "start", "stop", "first", "found", "gathered", "queue", "weighted", "seen"
)


class Parts(NamedTuple):
    steps: Int64s  # at APART times a part's number, the step that is offered for it
    parts: Records
    new_pairs: Records  # two for each position of the largest slice
    neighbours: Neighbours  # each array has a row for each part


@helper
def _do(
    step: int, number: int, shared: Parts, words: Words, turns: Turns, positions: UInt32s
) -> None:
    part, rows = shared.parts[number], shared.neighbours
    own = Neighbours(rows.each[number], rows.weighted[number], rows.seen[number])
    places, new_pairs = positions[part.start : part.stop], shared.new_pairs[part.first :]
    if step == SIFT:
        fetch_first(words.cells, places)
        part.stop = part.start + sift(words.cells, places, len(places), part.left, part.right)
    elif step == REWRITE:
        part.found = rewrite(words.cells, places, part.left, part.right, part.token, new_pairs)
        part.stop = part.start + part.found // 2
        sums = gather(words, turns, new_pairs[: part.found], own, 0)
        part.queue, part.gathered, part.weighted, part.seen = sums
    else:
        seen = own.seen[: part.seen]
        file_positions(own.each, seen, new_pairs[: part.found], positions, APART * number)


@helper
def share(
    step: int, parts: int, shared: Parts, words: Words, turns: Turns, positions: UInt32s
) -> None:
    """Do a step on each of the first `parts`, with the other threads, and wait for all."""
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
    """Do each step that is offered for one part, until that is LEAVE."""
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
    """Add the other parts' neighbours to the first's. Their `next` counts the earlier new pairs."""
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
