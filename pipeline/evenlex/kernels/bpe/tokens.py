"""The vocabulary's strings, as UTF-8, whose byte order is the order of code points.

The string after the last token is the candidate: the token that a merge would make.
"""

from typing import NamedTuple

from evenlex.kernels.arrays import Bytes, Int32s, Int64s
from evenlex.kernels.bpe import home
from evenlex.kernels.jit import helper, kernel
from evenlex.kernels.strings import read_character

MOST_CHARACTERS = 64
MOST_WITHOUT_SUPPORT = 4  # characters
NEVER = (1 << 63) - 1
_SPACE, _METASPACE = 0x20, 0x2581


class Tokens(NamedTuple):
    text: Bytes
    offsets: Int64s  # token i is text[offsets[i]:offsets[i + 1]]
    symbols: Int32s  # per token, its length without affixes; 0 if no word has held it yet
    by_text: Int32s  # open addressing, never full: ids, or 0 where free
    size: Int64s  # one element: the number of ids in use
    prefix: Bytes  # marks tokens that continue a word
    suffix: Bytes  # marks tokens that end one
    byte_of: Bytes  # by code point, the byte that it stands for; empty unless tokens spell bytes
    scripts: Bytes  # the table of `script_table`; empty without only_scripts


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
def _candidate_slot(tokens: Tokens) -> int:
    """The slot of `by_text` that holds the candidate's string, or the free one where it belongs."""
    new, digest = tokens.size[0], 0
    for i in range(tokens.offsets[new], tokens.offsets[new + 1]):
        digest = (digest ^ tokens.text[i]) * 0x100000001B3 + 1
    slot = home(digest, len(tokens.by_text))
    while tokens.by_text[slot] and compare(tokens.text, tokens.offsets, tokens.by_text[slot], new):
        slot = (slot + 1) % len(tokens.by_text)
    return slot


@helper
def find_candidate(tokens: Tokens) -> int:
    """The id of the token that has the candidate's string, or 0 if there is none."""
    return tokens.by_text[_candidate_slot(tokens)]


@helper
def add_candidate(tokens: Tokens) -> int:
    """Add the candidate unless a token has its string. Returns the id of that string."""
    slot = _candidate_slot(tokens)
    if tokens.by_text[slot] == 0:
        tokens.by_text[slot] = tokens.size[0]
        tokens.size[0] += 1
    return tokens.by_text[slot]


@helper
def has_room_to_join(tokens: Tokens, left: int, right: int) -> bool:
    offsets = tokens.offsets
    needed = offsets[left + 1] - offsets[left] + offsets[right + 1] - offsets[right]
    return offsets[tokens.size[0]] + needed <= len(tokens.text)


@helper
def _affix_length(text: Bytes, at: int, room: int, affix: Bytes) -> int:
    """The affix's length if it fits in `room` bytes and stands at `at`, or else 0."""
    for i in range(len(affix)):
        if len(affix) > room or text[at + i] != affix[i]:
            return 0
    return len(affix)


@helper
def without_affixes(tokens: Tokens, token: int) -> tuple[int, int]:
    """Where a token's own text begins and ends. One that is only an affix's text keeps it."""
    text, start, end = tokens.text, tokens.offsets[token], tokens.offsets[token + 1]
    start += _affix_length(text, start, end - start - 1, tokens.prefix)
    end -= _affix_length(text, end - len(tokens.suffix), end - start - 1, tokens.suffix)
    return start, end


@helper
def spell_candidate(tokens: Tokens, left: int, right: int) -> int:
    """Make the candidate `left` followed by `right` less its prefix. Returns the id it lies at."""
    text, offsets = tokens.text, tokens.offsets
    end, start, stop = offsets[tokens.size[0]], offsets[right], offsets[right + 1]
    for i in range(offsets[left], offsets[left + 1]):
        text[end], end = text[i], end + 1
    for i in range(start + _affix_length(text, start, stop - start, tokens.prefix), stop):
        text[end], end = text[i], end + 1
    offsets[tokens.size[0] + 1] = end
    return tokens.size[0]


@kernel
def adopt(tokens: Tokens, size: int) -> None:
    """Take in the first `size` strings of `text`, which are distinct."""
    for new in range(tokens.size[0], size):
        add_candidate(tokens)
        tokens.size[0] = new + 1


class Contents(NamedTuple):
    characters: int
    words: int  # the runs of characters other than spaces
    leading: int  # the spaces at its start
    trailing: int
    is_whole: bool  # it neither begins nor ends inside a character


@helper
def contents(tokens: Tokens, token: int) -> Contents:
    at, end = without_affixes(tokens, token)
    characters = words = leading = trailing = missing = stray = 0
    while at < end:
        code, at = read_character(tokens.text, at)
        if code < len(tokens.byte_of):
            code = tokens.byte_of[code]
            if code & 0xC0 == 0x80:
                stray, missing = stray + (missing == 0), max(0, missing - 1)
                continue
            missing = (code >= 0xC0) + (code >= 0xE0) + (code >= 0xF0)
        is_space = (code == _SPACE) | (code == _METASPACE)
        words += not is_space and (trailing > 0 or characters == 0)
        leading += is_space and leading == characters
        trailing = trailing + 1 if is_space else 0
        characters += 1
    return Contents(characters, words, leading, trailing, stray + missing == 0)


@helper
def word_length(tokens: Tokens, left: int, right: int) -> float:
    """The characters, spaces included, for each word of the token that a pair would make."""
    one, other = contents(tokens, left), contents(tokens, right)
    words = one.words + other.words - (one.trailing + other.leading == 0)
    return (one.characters + other.characters) / max(1, words)


@helper
def needed_occurrences(token: Contents) -> int:
    """How often a token must occur in the corpus to have support."""
    if token.characters > MOST_CHARACTERS:
        return NEVER
    inner = token.characters - token.leading - token.trailing
    return inner if inner > MOST_WITHOUT_SUPPORT else 0


@helper
def continues_character(tokens: Tokens, left: int, right: int) -> bool:
    """Whether `right` holds nothing but further bytes of a character that begins in `left`."""
    return contents(tokens, right).characters == 0 and contents(tokens, left).characters > 0


@helper
def is_in_scripts(tokens: Tokens, token: int, continues: bool) -> bool:
    """Whether a token has a character of `scripts`, or `continues` the first bytes of one."""
    at, end = without_affixes(tokens, token)
    value = missing = 0  # the bits so far of the last character, and the bytes that it lacks
    while at < end:
        code, at = read_character(tokens.text, at)
        is_byte = code < len(tokens.byte_of)
        code = tokens.byte_of[code] if is_byte else code
        if not is_byte or code < 0x80:
            value, missing = code, 0
        elif code >= 0xC0:
            missing = 1 + (code >= 0xE0) + (code >= 0xF0)
            value = code & 0x7F >> missing
        else:
            value, missing = value << 6 | code & 0x3F, missing - 1
        if missing == 0 and tokens.scripts[value] & 1:
            return True
    if continues and missing > 0:
        return tokens.scripts[value] >> missing & 1 == 1
    return False
