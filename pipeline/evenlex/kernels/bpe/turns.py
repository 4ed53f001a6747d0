"""Whose turn it is: a tournament among languages, so that a change costs log(languages)."""

from typing import NamedTuple

from evenlex.kernels.arrays import Int64s
from evenlex.kernels.bpe import Records, record
from evenlex.kernels.jit import helper

# The greatest `need` goes first: it is minus the language's compression (`first_length` over the
# present length of its text) over its `ratio`. `picks` counts its places in the window.
LANGUAGE = record("exhausted", "picks", floats=("need", "first_length", "ratio"))


class Turns(NamedTuple):
    languages: Records
    winners: Int64s  # node i plays 2i against 2i + 1; language l is node len(languages) + l
    window: Int64s  # a ring of the latest picks, -1 where there is none yet
    taken: Int64s  # one element: the number of picks so far
    most_picks: int  # a language with more than this in the window waits, if another can go


@helper
def _standing(turns: Turns, language: int) -> int:
    own = turns.languages[language]
    return 2 if own.exhausted else 1 if own.picks > turns.most_picks else 0


@helper
def _winner(turns: Turns, one: int, other: int) -> int:
    gap = _standing(turns, one) - _standing(turns, other)
    if gap != 0:
        return one if gap < 0 else other
    need, other_need = turns.languages[one].need, turns.languages[other].need
    if need != other_need:
        return one if need > other_need else other
    return min(one, other)


@helper
def replay(turns: Turns, language: int) -> None:
    """Play again the matches of a language that has changed."""
    winners, node = turns.winners, (len(turns.languages) + language) >> 1
    while node > 0:
        winners[node] = _winner(turns, winners[2 * node], winners[2 * node + 1])
        node >>= 1


@helper
def set_length(turns: Turns, language: int, length: int) -> None:
    own = turns.languages[language]
    own.need = -(own.first_length / length / own.ratio)
    replay(turns, language)


@helper
def next_language(turns: Turns) -> int:
    """The language to serve, or -1 if all are exhausted."""
    return -1 if turns.languages[turns.winners[1]].exhausted else turns.winners[1]


@helper
def remember(turns: Turns, language: int) -> None:
    place = turns.taken[0] % len(turns.window)
    forgotten, turns.window[place] = turns.window[place], language
    turns.taken[0] += 1
    if forgotten >= 0:
        turns.languages[forgotten].picks -= 1
        replay(turns, forgotten)
    turns.languages[language].picks += 1
    replay(turns, language)
