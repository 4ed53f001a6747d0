"""What a token holds in characters, for the rules on whole characters and on support.

In a vocabulary of bytes a token can begin or end inside a character, which then counts where its
first byte is.
"""

from typing import NamedTuple

from evenlex.kernels.jit import helper
from evenlex.kernels.merge.tokens import Tokens, without_affixes
from evenlex.kernels.utf8 import read_character

MOST_CHARACTERS = 64
MOST_WITHOUT_SUPPORT = 4  # characters
NEVER = (1 << 63) - 1
_SPACE, _METASPACE = 0x20, 0x2581


class Contents(NamedTuple):
    characters: int
    inner: int  # the characters without the spaces at both ends
    is_whole: bool  # it neither begins nor ends inside a character


@helper
def contents(tokens: Tokens, token: int) -> Contents:
    at, end = without_affixes(tokens, token)
    characters = leading = trailing = missing = stray = 0
    while at < end:
        code, at = read_character(tokens.text, at)
        if code < len(tokens.byte_of):
            code = tokens.byte_of[code]
            if code & 0xC0 == 0x80:
                stray, missing = stray + (missing == 0), max(0, missing - 1)
                continue
            missing = (code >= 0xC0) + (code >= 0xE0) + (code >= 0xF0)
        is_space = (code == _SPACE) | (code == _METASPACE)
        leading += is_space and leading == characters
        trailing = trailing + 1 if is_space else 0
        characters += 1
    return Contents(characters, max(0, characters - leading - trailing), stray + missing == 0)


@helper
def needed_occurrences(token: Contents) -> int:
    """How often a token must occur in the corpus to have support."""
    if token.characters > MOST_CHARACTERS:
        return NEVER
    return token.inner if token.inner > MOST_WITHOUT_SUPPORT else 0


@helper
def continues_character(tokens: Tokens, left: int, right: int) -> bool:
    """Whether `right` holds nothing but further bytes of a character that begins in `left`."""
    return contents(tokens, right).characters == 0 and contents(tokens, left).characters > 0
