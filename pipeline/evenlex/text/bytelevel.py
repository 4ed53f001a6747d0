"""The printable characters that stand for bytes in a byte-level vocabulary."""

import codecs
import re
from itertools import count

_PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_spare = count(0x100)

ALPHABET = tuple(chr(byte if byte in _PRINTABLE else next(_spare)) for byte in range(256))

_BYTES = {ord(character): byte for byte, character in enumerate(ALPHABET)}
BYTE_OF = bytes(_BYTES.get(point, 0) for point in range(max(_BYTES) + 1))  # by code point

_SPACES = " ▁" + ALPHABET[ord(" ")]
_BLANKS = _SPACES + "".join(ALPHABET[byte] for byte in b"\t\n\r")
_INNER_SPACE = re.compile(rf"[^\s{_BLANKS}][{_SPACES}]+[^\s{_BLANKS}]")


def to_bytes(token: str) -> bytes:
    """The bytes that a token stands for. A character outside `ALPHABET` is a `ValueError`."""
    return codecs.charmap_encode(token, "strict", _BYTES)[0]


def printable(word: str) -> str:
    """A word as a byte-level vocabulary spells it."""
    return word.encode().decode("latin-1").translate(ALPHABET)


def spans_words(token: str) -> bool:
    """Whether a token has a space, however it is spelled, between two other characters."""
    return bool(_INNER_SPACE.search(token))
