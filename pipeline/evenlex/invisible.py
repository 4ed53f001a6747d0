"""Characters that show as nothing or as a plain space, and their names for messages."""

import unicodedata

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
