"""Translating text rules into steps that run fast, and the slow splitter for all other rules."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from tokenizers import Encoding, Tokenizer, models

from evenlex.errors import UserError
from evenlex.kernels.arrays import Int32s, strings
from evenlex.text import TextRules
from evenlex.text.automaton import Split
from evenlex.text.bytelevel import to_bytes
from evenlex.text.components import load
from evenlex.text.pattern import (
    Ahead,
    Chain,
    Character,
    Choice,
    Node,
    NoFastPath,
    Repeat,
    literal,
    parse,
)
from evenlex.text.pieces import Pieces, Spans
from evenlex.text.presets import GPT2_PATTERN, Component
from evenlex.text.specials import DOCUMENT, Cutter, Special
from evenlex.text.steps import NormalizeClusters, Prepend, Replace, Rewrite, Splitter
from evenlex.text.unicode import looks_at_neighbours

_PER_CHARACTER = ("Lowercase", "StripAccents", "Nmt")
_KEEP_THE_START = ("NFC", "NFD", "NFKC", "NFKD", "Lowercase")


class Round(NamedTuple):
    """Rewrite, then split. The first round reads documents; each later one reads only the distinct
    words of the round before, since a pre-tokenizer treats each piece on its own."""

    steps: list[Cutter | Rewrite]
    split: Callable[[Pieces], Spans]

    def __call__(self, pieces: Pieces) -> tuple[Pieces, Int32s, Spans]:
        """The text as rewritten, what precedes each of its pieces, and its words."""
        openers = np.full(len(pieces.offsets) - 1, DOCUMENT, np.int32)
        for step in self.steps:
            if isinstance(step, Cutter):
                pieces, openers = step(pieces, openers)
            else:
                pieces = step(pieces, openers == DOCUMENT)
        return pieces, openers, self.split(pieces)


def plan(rules: TextRules) -> list[Round]:
    """Raises NoFastPath unless the rounds make exactly the words that `tokenizers` makes."""
    if rules.python_components.keys() & {"normalizer", "pre_tokenizer"}:
        raise NoFastPath
    steps: list[Cutter | Rewrite] = [
        *_cutters(rules, normalized=False),
        *_normalizer_steps(rules.normalizers),
        *_cutters(rules, normalized=True),
    ]
    rounds: list[Round] = []
    splits: list[Split] = []
    for step in _pre_tokenizer_steps(rules):
        if isinstance(step, Split):
            splits.append(step)
            continue
        if splits:
            rounds.append(Round(steps, Splitter(splits)))
            steps, splits = [], []
        steps.append(step)
    return [*rounds, Round(steps, Splitter(splits) if splits else Pieces.filled)]


def _cutters(rules: TextRules, normalized: bool) -> list[Cutter]:
    normalizer = load("normalizer", rules.normalizer) if normalized else None
    specials = [
        Special(normalizer.normalize_str(token.content) if normalizer else token.content, ~i, token)
        for i, token in enumerate(rules.special_tokens)
        if token.normalized == normalized
    ]
    return [Cutter(specials)] if specials else []


def _pattern(part: Component) -> Node:
    pattern = part["pattern"]
    return parse(pattern["Regex"]) if "Regex" in pattern else literal(pattern["String"])


def _replace(character: str, content: str) -> Component:
    return {"type": "Replace", "pattern": {"String": character}, "content": content}


def _normalizer_steps(parts: Iterable[Component]) -> Iterator[Rewrite]:
    """A normal form and the changes of single characters that follow it share one pass."""
    group: list[Component] = []
    for part in parts:
        if part["type"] in _PER_CHARACTER or len(part.get("pattern", {}).get("String", "")) == 1:
            group.append(part)
            continue
        if group:
            yield NormalizeClusters(group)
        group = []
        match part["type"]:
            case "Replace":
                yield Replace(_pattern(part), part["content"])
            case "Strip":
                sides = [r"\A\s+"] * part["strip_left"] + [r"\s+\z"] * part["strip_right"]
                yield from [Replace(parse("|".join(sides)), "")] if sides else []
            case "Prepend":
                yield Prepend(part["prepend"])
            case name if looks_at_neighbours(name):
                group = [part]
            case _:
                raise NoFastPath
    if group:
        yield NormalizeClusters(group)


def _pre_tokenizer_steps(rules: TextRules) -> Iterator[Split | Rewrite]:
    parts = rules.pre_tokenizers
    for place, part in enumerate(parts):
        match part["type"]:
            case "Split":
                yield Split(_pattern(part), part["behavior"], part["invert"])
            case "WhitespaceSplit":
                yield Split(parse(r"\s+"), "Removed")
            case "Whitespace":
                yield _members_and_the_rest(Character("word"), most=None)
            case "BertPreTokenizer":
                yield _members_and_the_rest(Character("punctuation"), most=1)
            case "Punctuation":
                yield Split(Character("punctuation"), part["behavior"])
            case "Digits":
                behavior = "Isolated" if part["individual_digits"] else "Contiguous"
                yield Split(Character("digit"), behavior)
            case "CharDelimiterSplit":
                yield Split(literal(part["delimiter"]), "Removed")
            case "ByteLevel" if place == len(parts) - 1:
                yield from [Prepend(" ", unless=" ")] if part["add_prefix_space"] else []
                yield from [Split(parse(GPT2_PATTERN))] if part["use_regex"] else []
            case "Metaspace":
                # "first" goes by a piece's offset in the original text, which is not kept here.
                moved = place or any(x["type"] not in _KEEP_THE_START for x in rules.normalizers)
                if part["prepend_scheme"] == "first" and moved:
                    raise NoFastPath
                yield from _metaspace_steps(part)
            case _:
                raise NoFastPath


def _members_and_the_rest(member: Character, most: int | None) -> Split:
    """Keeps runs of up to `most` members, and runs of what is neither a member nor a space."""
    other = Chain((Ahead(member, False), Character(r"\S")))
    return Split(Choice((Repeat(member, 1, most), Repeat(other, 1, None))), "Removed", invert=True)


def _metaspace_steps(part: Component) -> Iterator[Split | Rewrite]:
    """Spaces are replaced last, when only the distinct words are left."""
    mark, scheme = part["replacement"], part["prepend_scheme"]
    if scheme != "never":
        yield Prepend(mark, unless=" " + mark, only_opening=scheme == "first")
    if part["split"]:
        yield Split(Choice((literal(" "), literal(mark))), "MergedWithNext")
    yield NormalizeClusters([_replace(" ", mark)])


class LibrarySplitter:
    """Encodes with a model that knows no text, and so hands back each word whole."""

    def __init__(self, rules: TextRules) -> None:
        # Unigram joins adjacent unknown characters, and keeps their text in the token.
        self._tokenizer = Tokenizer(models.Unigram([("", 0.0)], 0, False))
        for kind in ("normalizer", "pre_tokenizer"):
            part = rules.python_components.get(kind) or load(kind, getattr(rules, kind))
            setattr(self._tokenizer, kind, part)
        self._tokenizer.add_tokens(list(rules.special_tokens))
        self._special_ids = {
            self._tokenizer.token_to_id(token.content): -1 - index
            for index, token in enumerate(rules.special_tokens)
        }
        self._byte_level = rules.byte_level

    def __call__(self, documents: Pieces) -> tuple[Pieces, Int32s, Spans]:
        """The same as a `plan.Round`."""
        texts = strings(documents.data, documents.offsets).to_pylist()
        words: list[str] = []
        openers: list[int] = []
        firsts: list[int] = []
        for encoding in self._encode(texts):
            firsts.append(len(words))
            openers.append(DOCUMENT)
            for id_, word in zip(encoding.ids, encoding.tokens, strict=True):
                if id_:
                    firsts.append(len(words))
                    openers.append(self._special_ids[id_])
                else:
                    words.append(word)
        pieces = Pieces.of(map(to_bytes if self._byte_level else str.encode, words))
        bounds = pieces.offsets[[*firsts, len(words)]]
        return Pieces(pieces.data, bounds), np.array(openers, np.int32), pieces.filled()

    def _encode(self, texts: list[str]) -> list[Encoding]:
        try:
            return list(self._tokenizer.encode_batch(texts))
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # which cannot be imported
                raise
            raise UserError(
                f"The tokenizers library fails on this text with these text rules: {error}. "
                "Simplify the normalizer, or the pattern of the pre_tokenizer."
            ) from None
