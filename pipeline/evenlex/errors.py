"""The one exception that users are meant to see, and the wording of its messages."""

import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

ZERO_WIDTH = "\u200b\u200e\u200f\u2060\ufeff"  # those that copying leaves, and no word needs

_CATEGORIES = ("Cc", "Cf", "Zl", "Zp", "Zs")
# Letters, marks and symbols without a glyph: fillers, variation selectors and the blank of Braille.
_OTHERS = {*"\u034f\u115f\u1160\u2800\u3164\uffa0", *map(chr, range(0xFE00, 0xFE10))}
_CONTROLS = {  # `unicodedata` has no names for them
    "\0": "NULL",
    "\t": "TAB",
    "\v": "VERTICAL TAB",
    "\f": "FORM FEED",
    "\r": "CARRIAGE RETURN",
    "\x85": "NEXT LINE",
}


def is_invisible(character: str) -> bool:
    """Any but the plain space and the line feed."""
    if character in " \n":
        return False
    return unicodedata.category(character) in _CATEGORIES or character in _OTHERS


def character_name(character: str) -> str:
    name = _CONTROLS.get(character) or unicodedata.name(character, "CONTROL CHARACTER")
    return f"U+{ord(character):04X} {name}"


def spelled_out(text: str) -> str:
    """With each invisible character as its name, such as `<U+200B ZERO WIDTH SPACE>`."""
    return "".join(f"<{character_name(c)}>" if is_invisible(c) else c for c in text)


class UserError(ValueError):
    """A mistake the user can mend. Its message names the cause and the fix. The CLI exits 2."""

    def __str__(self) -> str:
        """Invisible characters are named, as one in a path or a name may be the cause."""
        return spelled_out(super().__str__())


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names for a message: `a, b, c and 12 more`."""
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that suggests the nearest known name; or nothing."""
    known = list(known)
    nearest = [other for other in known if other.casefold() == name.casefold() and other != name]
    return "".join(
        f" Did you mean {near}?" for near in nearest[:1] or get_close_matches(name, known, n=1)
    )


class OutOfMemory(UserError, MemoryError):
    """The system refused memory."""


@contextmanager
def explaining_memory_errors() -> Iterator[None]:
    try:
        yield
    except OutOfMemory:
        raise
    except MemoryError as error:
        raise OutOfMemory(
            "Out of memory. Lower `workers` or, to train from a config, set `trainer.memory` to "
            "less than this process may use. Stored counts are kept, and will be reused."
        ) from error
