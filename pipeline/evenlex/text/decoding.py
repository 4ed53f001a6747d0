"""The decoder that undoes a normalizer and a pre-tokenizer.

What they put before a text, and in place of whitespace, is found by applying them to a probe, so
any combination of components is covered.
"""

from collections.abc import Iterable, Sequence

from tokenizers import AddedToken

from evenlex.text.components import checked, load, members
from evenlex.text.presets import PRESETS, Component

_LETTER = "q"  # stands on either side of the character that is probed


class Spelling:
    """How words spell the text that they came from."""

    def __init__(self, normalizer: Component | None, pre_tokenizer: Component | None) -> None:
        self._normalizer, self._splits = normalizer, members("pre_tokenizer", pre_tokenizer)
        self._pre_tokenizer = load("pre_tokenizer", pre_tokenizer)

    def _byte_steps(self, names: Sequence[str] = ()) -> list[Component]:
        """The decoders that turn words into characters, if they are written in bytes."""
        steps: list[Component] = []
        for part in members("normalizer", self._normalizer) + self._splits:
            if part["type"] == "ByteLevel":
                steps.insert(0, checked("decoder", PRESETS["gpt2"]["decoder"], "decoder"))
            elif part["type"] == "Metaspace" and steps:  # it finds no space to replace
                steps.insert(0, replacing(_outside(names, part["replacement"])))
        return steps

    def _words(self, text: str, starts_text: bool = True) -> list[str]:
        if self._normalizer:
            text = load("normalizer", self._normalizer).normalize_str(text)
        splitter = self._pre_tokenizer
        if not starts_text and any(part.get("prepend_scheme") == "first" for part in self._splits):
            later = [
                part | {"prepend_scheme": "never"}
                if part.get("prepend_scheme") == "first"
                else part
                for part in self._splits
            ]
            splitter = load("pre_tokenizer", {"type": "Sequence", "pretokenizers": later})
        return [word for word, _ in splitter.pre_tokenize_str(text)] if splitter else [text]

    def _spelled(self, text: str, starts_text: bool = True) -> str:
        words = self._words(text, starts_text)
        return load("decoder", in_turn(self._byte_steps() or [{"type": "Fuse"}])).decode(words)

    def mark(self, character: str) -> str:
        """What stands for a character between two letters. Empty if it is dropped."""
        spelled = self._spelled(f"{_LETTER}{character}{_LETTER}")
        return spelled[len(self.prefix()) + 1 : -1] if spelled.endswith(_LETTER) else character

    def prefix(self, starts_text: bool = True) -> str:
        """What is put before a text, or else before the text that follows a special token."""
        return self._spelled(_LETTER, starts_text).rpartition(_LETTER)[0]

    @property
    def separator(self) -> str | None:
        """The text that was dropped between each word and the next, if any."""
        if len(self._splits) == 1 and self._splits[0]["type"] in ("CharDelimiterSplit", "Split"):
            [split] = self._splits
            given = split.get("delimiter") or split["pattern"].get("String")
            if given and not self.mark(given):
                return str(given)
        return None if self.mark(" ") else " "

    def decoder(self, specials: Sequence[AddedToken] = ()) -> Component | None:
        """None, which puts spaces between tokens, if the words keep no trace of spaces."""
        names = [token.content for token in specials]
        marks = {self.mark(space): space for space in "\t\n "}
        marks = {mark: space for mark, space in marks.items() if mark.strip() and space not in mark}
        steps = self._prefix_removal(specials) + [
            replacing(_outside(names, mark), marks[mark])
            for mark in sorted(marks, key=len, reverse=True)
        ]
        from_bytes = self._byte_steps(names)
        if not (steps or from_bytes):
            return None if self.separator == " " else {"type": "Fuse"}
        if metaspace := self._plain_metaspace(marks, names):
            return metaspace
        return in_turn([*(from_bytes or [{"type": "Fuse"}]), *steps])

    def _prefix_removal(self, specials: Sequence[AddedToken]) -> list[Component]:
        first, later = self.prefix(), self.prefix(starts_text=False)
        places = [rf"\A{literal(first)}"] if first else []
        # Where a real space gives the same words as none, the space is the likelier reading.
        is_space = self._spelled(f" {_LETTER}", starts_text=False) == self.mark(" ") + _LETTER
        ends = [token.content for token in specials if not token.normalized]
        if later and ends and not (is_space and later == self.mark(" ")):
            places.append(f"(?<={any_of(ends)}){literal(later)}")
        alike = [name for name in ends if first and name.startswith((first, later or first))]
        guard = f"(?!{any_of(alike)})" if alike else ""
        return [replacing(f"{guard}(?:{'|'.join(places)})")] if places else []

    def _plain_metaspace(self, marks: dict[str, str], names: list[str]) -> Component | None:
        """Metaspace's own decoder, where it is right. It drops every mark in the first token."""
        part = next((part for part in self._splits if part["type"] == "Metaspace"), None)
        if part is None or self._byte_steps():
            return None
        mark, scheme = part["replacement"], part["prepend_scheme"]
        prefixes = (mark * (scheme != "never"), mark * (scheme == "always"))
        is_right = (
            marks == {mark: " "}
            and (part["split"] or scheme == "never")
            and (self.prefix(), self.prefix(starts_text=False)) == prefixes
            and self._spelled(f" {_LETTER}") == mark + _LETTER
            and not any(mark in name for name in names)
        )
        return part if is_right else None


def _outside(names: Iterable[str], mark: str) -> str:
    """A pattern for `mark` wherever it is not part of one of these special tokens."""
    inside = [
        f"(?<={literal(name[:at])})" * bool(at) + literal(name[at:])
        for name in names
        for at in range(len(name))
        if name.startswith(mark, at)
    ]
    return f"(?!{'|'.join(inside)})" * bool(inside) + literal(mark)


def in_turn(steps: list[Component]) -> Component:
    return steps[0] if len(steps) == 1 else {"type": "Sequence", "decoders": steps}


def replacing(pattern: str, content: str = "") -> Component:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def literal(text: str) -> str:
    """A pattern that matches just this text."""
    return "".join(c if c.isalnum() or c in "<>_▁" else rf"\x{{{ord(c):X}}}" for c in text)


def any_of(texts: Iterable[str]) -> str:
    return "|".join(map(literal, texts))
