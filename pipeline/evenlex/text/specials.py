"""Cutting special tokens out of text, as `tokenizers` finds its added tokens."""

from typing import NamedTuple

import numpy as np
from tokenizers import AddedToken

from evenlex.kernels.arrays import Int32s, Int64s
from evenlex.kernels.text import edits
from evenlex.text.pattern import NoFastPath
from evenlex.text.pieces import Pieces, Spans
from evenlex.text.unicode import in_named_set

DOCUMENT = 0  # what precedes a piece, if no special token does
_NOTHING = Pieces.of([b""])
# Unicode's White_Space. Python counts four control characters besides.
_SPACES = "".join(c for c in map(chr, [*range(0x1C), *range(0x20, 0x3001)]) if c.isspace())


class Special(NamedTuple):
    text: str
    """What to look for: the content, normalized if the token asks for that."""
    id: int
    """Negative, as `index_words` gives it."""
    token: AddedToken


class Cutter:
    def __init__(self, specials: list[Special]) -> None:
        texts = {special.text for special in specials}
        strips_right = any(special.token.rstrip for special in specials)
        if len(texts - {""}) < len(specials):
            raise NoFastPath  # normalized to nothing, or to the same as another
        if strips_right and any(text[0] in _SPACES for text in texts):
            raise NoFastPath  # matches may overlap
        self._trie, nodes = _trie([special.text.encode() for special in specials])
        self._ids = np.zeros(len(self._trie), np.int32)
        self._ids[nodes] = [special.id for special in specials]
        self._flagged = {
            id_: token
            for _, id_, token in specials
            if token.single_word or token.lstrip or token.rstrip
        }

    def __call__(self, pieces: Pieces, openers: Int32s) -> tuple[Pieces, Int32s]:
        """Start a new piece in each token's place. `openers` tells what precedes each piece."""
        spans, nodes = Spans.room_for(pieces.size), np.empty(pieces.size, np.int32)
        found = edits.find_literals(*pieces, self._trie, *spans, nodes)
        if not found:
            return pieces, openers
        spans, ids = spans.head(found), self._ids[nodes[:found]]
        places = pieces.offsets.searchsorted(spans.starts, "right")
        if self._flagged:
            keep = self._apply_flags(pieces, spans, ids, places)
            spans, ids, places = (
                Spans(spans.starts[keep], spans.ends[keep]),
                ids[keep],
                places[keep],
            )
        whole = Pieces(pieces.data, np.insert(pieces.offsets, places, spans.ends))
        return whole.replaced(spans, _NOTHING), np.insert(openers, places, ids)

    def _apply_flags(self, pieces: Pieces, spans: Spans, ids: Int32s, places: Int64s) -> list[int]:
        """Widen the spans over the spaces that they strip, and list those that count."""
        keep, taken = [], 0
        for i, (start, end, id_) in enumerate(np.column_stack([*spans, ids]).tolist()):
            if token := self._flagged.get(id_):
                low, high = pieces.offsets[places[i] - 1 : places[i] + 1].tolist()
                neighbours = _before(pieces, start, low) + _after(pieces, end, high)
                if token.single_word and any(in_named_set("word", x) for x in neighbours):
                    continue
                while token.lstrip and (space := _before(pieces, start, max(low, taken))):
                    if space not in _SPACES:
                        break
                    start -= len(space.encode())
                while token.rstrip and (space := _after(pieces, end, high)) and space in _SPACES:
                    end += len(space.encode())
                spans.starts[i], spans.ends[i] = start, end
            keep.append(i)
            taken = end
        return keep


def _before(pieces: Pieces, at: int, low: int) -> str:
    return pieces.data[max(low, at - 4) : at].tobytes().decode(errors="ignore")[-1:]


def _after(pieces: Pieces, at: int, high: int) -> str:
    return pieces.data[at : min(high, at + 4)].tobytes().decode(errors="ignore")[:1]


def _trie(literals: list[bytes]) -> tuple[Int32s, list[int]]:
    """The table that `find_literals` takes, and the node where each literal ends."""
    children: dict[tuple[int, int], int] = {}
    ends = []
    for literal in literals:
        node = 0
        for byte in literal:
            node = children.setdefault((node, byte), len(children) + 1)
        ends.append(node)
    trie, final = np.zeros((len(children) + 1, 256), np.int32), set(ends)
    for edge, child in children.items():
        trie[edge] = -child if child in final else child
    return trie, ends
