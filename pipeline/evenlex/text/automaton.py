"""Compiling splits to automata that find a backtracking engine's matches in linear time.

Each split becomes two automata. The first reads the text backwards and works out, for each
character, which of the pattern's positions can consume it and still lead to a match. The second
reads those answers forwards. At every choice it takes the first option that will succeed, which
is where backtracking would have ended up, so it never goes back.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

import numpy as np

from evenlex.cache import stored
from evenlex.kernels.arrays import Bytes
from evenlex.kernels.strings import CODE_POINTS
from evenlex.kernels.text.automata import CUT, DROP, FLAG_BITS, INSIDE, UInt16s
from evenlex.text.pattern import (
    Ahead,
    Chain,
    Character,
    Choice,
    Node,
    NoFastPath,
    Repeat,
    may_be_empty,
)
from evenlex.text.unicode import character_set

_MAX_STEPS = 300
_MAX_STATES = 2000
_MAX_CLASSES = 127
_FLAGS = range(1 << FLAG_BITS)
_ACCEPT = 0


class Split(NamedTuple):
    """As the pre-tokenizer of that name."""

    pattern: Node
    behavior: str = "Isolated"
    invert: bool = False

    def cuts(self, left_matched: bool, right_matched: bool) -> bool:
        """Whether two neighbours, each a match or the text between matches, stay apart."""
        left, right = left_matched != self.invert, right_matched != self.invert
        joined = {
            "Contiguous": left == right,
            "MergedWithPrevious": right and not left,
            "MergedWithNext": left and not right,
        }
        return not joined.get(self.behavior, False)

    def drops(self, matched: bool) -> bool:
        return self.behavior == "Removed" and matched != self.invert


class Automata(NamedTuple):
    class_of: Bytes
    """By code point, above INSIDE. No pattern tells the members of a class apart."""
    tables: list[tuple[UInt16s, UInt16s]]
    """For each split, the backward and the forward table, as `automata.run` takes them."""


class _Outlook(NamedTuple):
    """A state of the backward automaton: what can be said of one byte, given all that follows."""

    viable: int
    """A bit for each step that can consume this character and go on to a match."""
    flags: int = 0
    inside: bool = False
    """The byte is not a character's first. `viable` then belongs to the next character."""


class _Program:
    """A pattern as numbered steps. Each has a node of the pattern, and the steps that follow it."""

    def __init__(self, pattern: Node) -> None:
        if may_be_empty(pattern):
            raise NoFastPath
        self.steps: list[tuple[Node, list[int]]] = [(Chain(()), [])]  # _ACCEPT
        self.start = self._emit(pattern, _ACCEPT)
        self.consumers = {
            step: node.source
            for step, (node, _) in enumerate(self.steps)
            if isinstance(node, Character)
        }
        self._firsts: dict[tuple[int, _Outlook], int | None] = {}

    def _add(self, node: Node, following: list[int]) -> int:
        if len(self.steps) > _MAX_STEPS:
            raise NoFastPath
        self.steps.append((node, following))
        return len(self.steps) - 1

    def _emit(self, node: Node, then: int) -> int:
        match node:
            case Chain(parts):
                for part in reversed(parts):
                    then = self._emit(part, then)
                return then
            case Choice(options):
                return self._add(node, [self._emit(option, then) for option in options])
            case Ahead(body):
                return self._add(node, [then, self._emit(body, _ACCEPT)])
            case Repeat():
                return self._emit_repeat(node, then)
        return self._add(node, [then])

    def _emit_repeat(self, node: Repeat, then: int) -> int:
        entry = then
        for _ in range(1 if node.most is None else node.most - node.least):
            options: list[int] = []
            fork = self._add(node, options)
            again = self._emit(node.body, fork if node.most is None else entry)
            options += [then, again] if node.lazy else [again, then]
            entry = fork
        for _ in range(node.least):
            entry = self._emit(node.body, entry)
        return entry

    def first(self, step: int, outlook: _Outlook) -> int | None:
        """Where the best way on from a step leads: to a consumer, to _ACCEPT, or nowhere."""
        if (step, outlook) not in self._firsts:
            self._firsts[step, outlook] = self._search(step, outlook)
        return self._firsts[step, outlook]

    def _search(self, step: int, outlook: _Outlook) -> int | None:
        node, following = self.steps[step]
        match node:
            case Chain():
                return _ACCEPT
            case Character():
                return step if outlook.viable >> step & 1 else None
            case Choice() | Repeat():
                for option in following:
                    if (found := self.first(option, outlook)) is not None:
                        return found
                return None
            case Ahead(_, wanted):
                passes = (self.first(following[1], outlook) is not None) == wanted
            case _:
                passes = bool(outlook.flags & CUT)
        return self.first(following[0], outlook) if passes else None

    def after(self, consumer: int, outlook: _Outlook) -> int | None:
        return self.first(self.steps[consumer][1][0], outlook)


@stored
def compile_splits(splits: tuple[Split, ...]) -> Automata:
    programs = [_Program(split.pattern) for split in splits]
    sources = sorted({source for program in programs for source in program.consumers.values()})
    class_of, classes = _partition(sources)
    by_class = np.concatenate([class_of[:INSIDE], np.arange(len(classes) + 1)])
    tables = []
    for split, program in zip(splits, programs, strict=True):
        backward, outlooks = _backward(program, classes)
        rows = (by_class[:, None] << FLAG_BITS | _FLAGS).ravel()
        tables.append((backward[rows], _forward(program, split, outlooks)))
    return Automata(class_of + np.uint8(INSIDE), tables)


def _partition(sources: list[str]) -> tuple[Bytes, list[frozenset[str]]]:
    """Each code point's class, and for each class from 1 on, the sets that it is in."""
    edges = {}
    for source in sources:
        edges[source] = np.flatnonzero(np.diff(character_set(source), prepend=False))
    starts = np.unique(np.concatenate([[0], *edges.values()]))
    within = np.array([edges[source].searchsorted(starts, "right") % 2 for source in sources])
    rows, numbers = np.unique(within.T, axis=0, return_inverse=True)
    if len(rows) > _MAX_CLASSES:
        raise NoFastPath
    class_of = np.repeat((numbers + 1).astype(np.uint8), np.diff(starts, append=CODE_POINTS))
    return class_of, [frozenset(sources[i] for i in np.flatnonzero(row)) for row in rows]


def _explore[State: Hashable](
    start: State, successors: Callable[[State], Iterable[State]]
) -> tuple[UInt16s, list[State]]:
    """The table `[symbol, state]` over all states that can be reached, and those states."""
    states, numbers, rows = [start], {start: 0}, []
    for state in states:
        row = []
        for successor in successors(state):
            if successor not in numbers:
                numbers[successor] = len(states)
                states.append(successor)
            row.append(numbers[successor])
        rows.append(row)
        if len(states) > _MAX_STATES:
            raise NoFastPath
    return np.array(rows, np.uint16).T.copy(), states


def _backward(program: _Program, classes: list[frozenset[str]]) -> tuple[UInt16s, list[_Outlook]]:
    consuming = [
        sum(1 << step for step, source in program.consumers.items() if source in sets)
        for sets in classes
    ]

    def successors(later: _Outlook) -> Iterable[_Outlook]:
        # No match sees into the next piece.
        seen = _Outlook(0 if later.flags & CUT else later.viable)
        yield from (seen._replace(inside=True) for _ in _FLAGS)
        alive = sum(1 << i for i in program.consumers if program.after(i, seen) is not None)
        for steps in consuming:
            yield from (_Outlook(0 if flags & DROP else steps & alive, flags) for flags in _FLAGS)

    return _explore(_Outlook(0), successors)


def _forward(program: _Program, split: Split, outlooks: list[_Outlook]) -> UInt16s:
    """A state is the step that consumed the last character (0 between matches), and its flags."""

    def advance(last: int, outlook: _Outlook) -> int:
        if outlook.inside:
            return last << FLAG_BITS
        if outlook.flags & DROP:
            return outlook.flags
        step = program.after(last, outlook) if last and not outlook.flags & CUT else None
        cut = False
        if not step:
            step = program.first(program.start, outlook) or 0
            cut = bool(outlook.flags or ((last or step) and split.cuts(last > 0, step > 0)))
        return step << FLAG_BITS | CUT * cut | DROP * split.drops(step > 0)

    table = np.zeros((len(outlooks), len(program.steps)), np.uint16)
    for last in (0, *program.consumers):
        table[:, last] = [advance(last, outlook) for outlook in outlooks]
    return table.repeat(len(_FLAGS), axis=1)
