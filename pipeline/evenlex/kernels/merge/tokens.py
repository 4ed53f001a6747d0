"""The vocabulary's strings, as UTF-8, whose byte order is the order of code points."""

from typing import NamedTuple

from evenlex.kernels.arrays import Bytes, Int32s, Int64s
from evenlex.kernels.jit import helper, kernel
from evenlex.kernels.merge.table import home


class Tokens(NamedTuple):
    text: Bytes
    offsets: Int64s  # token i is text[offsets[i]:offsets[i + 1]]
    symbols: Int32s  # per token, its length without affixes; 0 if no word has held it yet
    by_text: Int32s  # open addressing, never full: ids, or 0 where free
    size: Int64s  # one element: the number of ids in use
    prefix: Bytes  # marks tokens that continue a word


@helper
def compare(text: Bytes, offsets: Int64s, one: int, other: int) -> int:
    """Negative, zero or positive as token `one` sorts before, with or after `other`."""
    i, j = offsets[one], offsets[other]
    i_end, j_end = offsets[one + 1], offsets[other + 1]
    while i < i_end and j < j_end and text[i] == text[j]:
        i, j = i + 1, j + 1
    if i < i_end and j < j_end:
        return 1 if text[i] > text[j] else -1
    return (i_end - i) - (j_end - j)


@helper
def _intern(tokens: Tokens) -> int:
    """The id of the string that is spelled out after the last token, added if it is new."""
    new, digest = tokens.size[0], 0
    for i in range(tokens.offsets[new], tokens.offsets[new + 1]):
        digest = (digest ^ tokens.text[i]) * 0x100000001B3 + 1
    slot = home(digest, len(tokens.by_text))
    while tokens.by_text[slot] != 0:
        if compare(tokens.text, tokens.offsets, tokens.by_text[slot], new) == 0:
            return tokens.by_text[slot]
        slot = (slot + 1) % len(tokens.by_text)
    tokens.by_text[slot] = new
    tokens.size[0] += 1
    return new


@helper
def has_room_to_join(tokens: Tokens, left: int, right: int) -> bool:
    offsets = tokens.offsets
    needed = offsets[left + 1] - offsets[left] + offsets[right + 1] - offsets[right]
    return offsets[tokens.size[0]] + needed <= len(tokens.text)


@helper
def _prefix_length(tokens: Tokens, token: int) -> int:
    start = tokens.offsets[token]
    for i in range(len(tokens.prefix)):
        if start + i == tokens.offsets[token + 1] or tokens.text[start + i] != tokens.prefix[i]:
            return 0
    return len(tokens.prefix)


@helper
def join(tokens: Tokens, left: int, right: int) -> int:
    """The id of `left` followed by `right` less its prefix."""
    text, offsets = tokens.text, tokens.offsets
    end = offsets[tokens.size[0]]
    for i in range(offsets[left], offsets[left + 1]):
        text[end], end = text[i], end + 1
    for i in range(offsets[right] + _prefix_length(tokens, right), offsets[right + 1]):
        text[end], end = text[i], end + 1
    offsets[tokens.size[0] + 1] = end
    return _intern(tokens)


@kernel
def adopt(tokens: Tokens, size: int) -> None:
    """Take in the first `size` strings of `text`, which are distinct."""
    for new in range(tokens.size[0], size):
        _intern(tokens)
        tokens.size[0] = new + 1
