"""The operations that text rules are made of, each done to many pieces of text at once."""

import json
from collections.abc import Callable, Sequence

import numpy as np

from evenlex.kernels.arrays import Bools, Bytes
from evenlex.kernels.text import PADDING, automata, edits
from evenlex.text.automaton import Split, compile_splits
from evenlex.text.components import load
from evenlex.text.pattern import Node
from evenlex.text.pieces import Pieces, Spans
from evenlex.text.presets import Component
from evenlex.text.table import WordTable
from evenlex.text.unicode import normalizer_classes

# Changes each piece on its own. The second argument tells which pieces start a document.
Rewrite = Callable[[Pieces, Bools], Pieces]


class Splitter:
    """Splits in turn, each within the pieces that the last one left."""

    def __init__(self, splits: Sequence[Split]) -> None:
        self._automata = compile_splits(tuple(splits))
        self._removes = any(split.behavior == "Removed" for split in splits)

    def __call__(self, pieces: Pieces, dropped: int = 0) -> Spans:
        """The pieces that are kept, or with `automata.DROP` those that are removed."""
        flagged = self._flags(pieces)
        cuts = np.empty(pieces.size + 1 + automata.CUTS_AT_ONCE, np.int64)
        cuts = cuts[: automata.find_cuts(flagged, cuts)]
        if not self._removes:
            return Spans(cuts[:-1], cuts[1:])
        spans = Spans.room_for(len(cuts))
        return spans.head(automata.select_pieces(flagged, cuts, dropped, *spans))

    def _flags(self, pieces: Pieces) -> automata.UInt16s:
        """Each byte's flags, then a CUT, and then none up to a multiple of 64."""
        size = pieces.size
        classes, outlooks = np.empty(size, np.uint8), np.empty(size, np.uint16)
        automata.classify(pieces.data, size, self._automata.class_of, classes)
        flagged = np.empty((size | 63) + 1, np.uint16)
        flagged.view(np.uint8).fill(0)  # `zeros` would hold the GIL
        flagged[pieces.offsets] = automata.CUT
        for backward, forward in self._automata.tables:
            automata.make_symbols(pieces.data, classes, flagged)
            automata.run(backward, forward, flagged[:size], outlooks)
        return flagged


class Replace:
    def __init__(self, pattern: Node, content: str) -> None:
        self._matches = Splitter([Split(pattern, "Removed")])
        self._content = Pieces.of([content.encode()])

    def __call__(self, pieces: Pieces, opening: Bools) -> Pieces:
        return pieces.replaced(self._matches(pieces, automata.DROP), self._content)


class Prepend:
    """Puts text before each piece that is not empty and starts with no character of `unless`."""

    def __init__(self, text: str, unless: str = "", only_opening: bool = False) -> None:
        self._text = Pieces.of([text.encode()])
        self._unless = [character.encode() for character in unless]
        self._only_opening = only_opening

    def __call__(self, pieces: Pieces, opening: Bools) -> Pieces:
        starts = pieces.offsets[:-1]
        wanted = starts < pieces.offsets[1:]
        if self._only_opening:
            wanted &= opening
        for character in self._unless:
            differs = [pieces.data[starts + i] != byte for i, byte in enumerate(character)]
            wanted &= np.logical_or.reduce(differs)
        starts = starts[wanted]
        return pieces.replaced(Spans(starts, starts), self._text)


class NormalizeClusters:
    """Normalizers that see no further than a character and the marks that cling to it.

    A kernel finds the clusters that may change. Text has few distinct ones, and `tokenizers`
    itself normalizes each of those once.
    """

    _MAX_REMEMBERED = 1 << 17

    def __init__(self, parts: list[Component]) -> None:
        self._normalizer = load("normalizer", {"type": "Sequence", "normalizers": parts})
        self._class_of = np.maximum.reduce([normalizer_classes(json.dumps(x)) for x in parts])
        self._class_of_byte = np.pad(self._class_of[:0x80], (0, 0x80))
        # Threads share this object. Each takes a memory for as long as it works.
        self._memories: list[tuple[WordTable, Pieces]] = []

    def __call__(self, pieces: Pieces, opening: Bools) -> Pieces:
        spans = Spans.room_for(pieces.size)
        spans = spans.head(edits.find_clusters(*pieces, self._classes(pieces), *spans))
        if not len(spans.starts):
            return pieces
        try:
            clusters, results = self._memories.pop()
        except IndexError:
            clusters, results = WordTable(), Pieces.of([])
        ids = clusters.add(pieces.data, spans)
        known = len(results.offsets) - 1
        if clusters.size > known:
            fresh = clusters.words()[known:].to_pylist()
            more = Pieces.of(self._normalizer.normalize_str(x).encode() for x in fresh)
            results = Pieces(
                np.concatenate([results.data[:-PADDING], more.data]),
                np.concatenate([results.offsets[:-1], results.size + more.offsets]),
            )
        if clusters.size < self._MAX_REMEMBERED:
            self._memories.append((clusters, results))
        return pieces.replaced(spans, results, ids)

    def _classes(self, pieces: Pieces) -> Bytes:
        """For each byte, the class of the character that starts there, or else 0."""
        classes = np.zeros(pieces.size + PADDING, np.uint8)
        if self._class_of_byte.any():
            automata.look_up(pieces.data, self._class_of_byte, classes[: pieces.size])
        automata.classify(pieces.data, pieces.size, self._class_of, classes)
        return classes
