"""The threads that assist with large merges, and the memory in which all parts are worked on."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from evenlex.kernels.arrays import UInt32s
from evenlex.kernels.merge.neighbours import NEIGHBOUR, Neighbours
from evenlex.kernels.merge.team import APART, LEAVE, NOTHING, PART, Team, assist
from evenlex.kernels.merge.turns import Turns
from evenlex.kernels.merge.words import CONTACT, Words

LEAST_PART = 1024  # positions; fewer are done sooner than handed over
MOST_PARTS = 8  # the leader alone pools the parts, so more gain little
LEAST_CELLS = 1 << 22  # with fewer, all merges are done before an assistant has been compiled


def most_parts(words: Words, workers: int) -> int:
    """Ledgers are settled one by one, and turns are kept by one thread."""
    is_plain = not words.texts["ledger"].any() and (words.texts["language"] < 0).all()
    return min(workers, MOST_PARTS) if is_plain and len(words.cells) >= LEAST_CELLS else 1


def new_team(parts: int, tokens: int, largest_slice: int) -> Team:
    each = np.zeros((parts, 2 * tokens), NEIGHBOUR)
    owed, seen = np.empty((2, parts, 2 * tokens + 1), np.uint32)
    board, contacts = np.zeros(APART * parts, np.int64), np.empty(2 * largest_slice, CONTACT)
    return Team(board, np.zeros(parts, PART), contacts, Neighbours(each, owed, seen))


@contextmanager
def assisted(
    parts: int, team: Team, words: Words, turns: Turns, positions: UInt32s
) -> Iterator[None]:
    """Keep a thread waiting for each part but the first. They spin, so this should be brief."""
    offers = team.board[APART : APART * parts : APART]
    offers[:] = NOTHING
    with ThreadPoolExecutor(parts) as pool:
        try:
            calls = [pool.submit(assist, i, team, words, turns, positions) for i in range(1, parts)]
            yield
        finally:
            offers[:] = LEAVE
    for call in calls:
        call.result()
