"""Parsing the part of Oniguruma's regex syntax that split patterns use.

Only the structure is read here. What a class or an escape matches is left to Oniguruma itself.
Every pattern has been accepted by `tokenizers` already, so syntax errors need no messages.
"""

import re
from dataclasses import dataclass
from itertools import pairwise


class NoFastPath(Exception):
    """The rules are valid, but only `tokenizers` itself is sure to follow them."""


@dataclass(frozen=True)
class Character:
    """One character out of a set, as `unicode.character_set` names it."""

    source: str


@dataclass(frozen=True)
class Chain:
    parts: tuple[Node, ...]


@dataclass(frozen=True)
class Choice:
    """The first option that lets the whole pattern match."""

    options: tuple[Node, ...]


@dataclass(frozen=True)
class Repeat:
    body: Node
    least: int
    most: int | None
    lazy: bool = False


@dataclass(frozen=True)
class Ahead:
    body: Node
    wanted: bool


@dataclass(frozen=True)
class TextStart:
    """The start of the text."""


Node = Character | Chain | Choice | Repeat | Ahead | TextStart

_MAX_LENGTH = 2000
_MAX_DEPTH = 20
_ESCAPE = (
    r"\\(?:[sSwWdDhHtnrfv]|[pP]\{\^?\w+\}|x\{[\dA-Fa-f]+\}|x[0-7][\dA-Fa-f]|u[\dA-Fa-f]{4}|\W)"
)
_MEMBER = rf"{_ESCAPE}|\[:\^?[a-z]+:\]|[^\[\]\\]"
_CLASS = rf"\[(?!\^\])(?:{_MEMBER}|\[(?!:|\^\])(?:{_MEMBER})+\])+\]"
_QUANTIFIERS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_ANCHORS: dict[str, Node] = {
    r"\A": TextStart(),
    r"\z": Ahead(Character(r"[\s\S]"), False),
    "$": Ahead(Character(r"[^\n]"), False),
}
# Ignoring case, these also match single characters such as ß and ﬁ.
_FOLDED_PAIRS = {("s", "s"), ("s", "t"), ("f", "f"), ("f", "i"), ("f", "l")}


def literal(text: str) -> Node:
    parts = tuple(Character(r"\." if character == "." else character) for character in text)
    return parts[0] if len(parts) == 1 else Chain(parts)


def parse(pattern: str) -> Node:
    if len(pattern) > _MAX_LENGTH:
        raise NoFastPath
    parser = _Parser(pattern)
    node = parser.choice(fold=bool(parser.take(r"\(\?i\)")), depth=0)
    if parser.at < len(pattern) or not _FOLDED_PAIRS.isdisjoint(pairwise(parser.folded)):
        raise NoFastPath
    return node


def may_be_empty(node: Node) -> bool:
    match node:
        case Character():
            return False
        case Chain(parts):
            return all(map(may_be_empty, parts))
        case Choice(options):
            return any(map(may_be_empty, options))
        case Repeat(body, least):
            return least == 0 or may_be_empty(body)
    return True


class _Parser:
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.at = 0
        self.folded = ""  # the literals whose case is ignored, with `|` between alternatives

    def take(self, syntax: str) -> re.Match[str] | None:
        match = re.compile(syntax, re.ASCII).match(self.pattern, self.at)
        if match:
            self.at = match.end()
        return match

    def choice(self, fold: bool, depth: int) -> Node:
        options = [self.chain(fold, depth)]
        while self.take(r"\|"):
            self.folded += "|" * fold
            options.append(self.chain(fold, depth))
        return options[0] if len(options) == 1 else Choice(tuple(options))

    def chain(self, fold: bool, depth: int) -> Node:
        parts = []
        while not self.take(r"(?=[|)]|\Z)"):
            before = len(self.folded)
            node = self.quantified(self.atom(fold, depth))
            if len(self.folded) > before and isinstance(node, Repeat) and node.most != 1:
                raise NoFastPath  # repeating letters may form a folded pair
            parts.append(node)
        return parts[0] if len(parts) == 1 else Chain(tuple(parts))

    def atom(self, fold: bool, depth: int) -> Node:
        if depth < _MAX_DEPTH and (group := self.take(r"\((?:\?(i:|[:=!])|(?![?*]))")):
            body = self.choice(fold or group[1] == "i:", depth + 1)
            self.take(r"\)")
            return Ahead(body, group[1] == "=") if group[1] in ("=", "!") else body
        if anchor := self.take(r"\\[Az]|\$"):
            return _ANCHORS[anchor[0]]
        if fold:
            return self.folded_atom()
        if character := self.take(rf"{_CLASS}|{_ESCAPE}|[^\\\[(){{^*+?]"):
            return Character(character[0])
        raise NoFastPath

    def folded_atom(self) -> Node:
        """Only ASCII, as other letters may match several characters."""
        if character := self.take(r"[A-Za-z\d'’ _,:;!<>/-]"):
            self.folded += character[0].lower()
            return Character(f"(?i:{character[0]})" if character[0].isalpha() else character[0])
        if character := self.take(r"\[[A-Za-z\d'’-]{2,}\]"):
            return Character(f"(?i:{character[0]})")
        raise NoFastPath

    def quantified(self, node: Node) -> Node:
        """A repeat of a varying repeat is left to Oniguruma, which rewrites it by its own rules."""
        if sign := self.take(r"([?*+])([?+]?)"):
            (least, most), manner = _QUANTIFIERS[sign[1]], sign[2]
        elif count := self.take(r"\{(\d+)\}"):
            least, most, manner = int(count[1]), int(count[1]), ""
        elif counts := self.take(r"\{(?!,\})(\d*),(\d*)\}(\??)"):
            least, manner = int(counts[1] or 0), counts[3]
            most = int(counts[2]) if counts[2] else None
        else:
            return node
        nested = isinstance(node, Repeat) and not 1 < node.least == node.most
        if nested or may_be_empty(node) or (most is not None and most < least):
            raise NoFastPath
        if manner != "+":
            return Repeat(node, least, most, lazy=manner == "?")
        if not isinstance(node, Character):
            raise NoFastPath
        # Possessive: it may stop only where it cannot go on.
        stop = Ahead(node, False)
        return Choice((node, stop)) if most == 1 else Chain((Repeat(node, least, most), stop))
