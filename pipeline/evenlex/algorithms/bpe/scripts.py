"""What the merge engine needs for `only_scripts`."""

import codecs
from collections.abc import Sequence

import numpy as np
import regex

from evenlex.algorithms.bpe.alphabet import count_characters
from evenlex.algorithms.scripts import characters_of
from evenlex.counts.tables import Tables
from evenlex.errors import listing
from evenlex.kernels.arrays import Bytes
from evenlex.kernels.strings import CODE_POINTS
from evenlex.text import TextRules
from evenlex.text.bytelevel import ALPHABET, to_bytes

# By the bytes that it lacks, the first character of which two bytes or more are then left.
FIRST_CODES = {1: 0x800, 2: 0x10000}


def script_table(scripts: Sequence[str] | None, corpus: Tables, rules: TextRules) -> Bytes:
    """For the merge engine: bit n of entry `code >> 6 * n` allows a character less n last bytes.

    Characters of other scripts may begin with the same bytes. So those are allowed only if most of
    the corpus's characters that begin with them are of `scripts`.
    """
    if not scripts:
        return np.zeros(0, np.uint8)
    table, counts = np.zeros(1 << 21, np.uint8), np.zeros(CODE_POINTS)
    table[list(map(ord, characters_of(scripts)))] = 1
    is_own = table[:CODE_POINTS].astype(bool)
    if rules.byte_level:
        for character, forms in count_characters(corpus.values(), byte_level=False).items():
            counts[ord(character)] = sum(forms)
    else:  # the words are no longer text
        counts[is_own] = 1
    for missing, first in FIRST_CODES.items():
        votes = np.where(is_own, counts, -counts).reshape(-1, 1 << 6 * missing).sum(axis=1)
        votes[: first >> 6 * missing] = 0
        table[np.flatnonzero(votes > 0)] |= 1 << missing
    return table


def shared_bytes(new_tokens: Sequence[str], table: Bytes) -> list[str]:
    """A warning if new tokens hold no more than first bytes that other characters have too."""
    others = set()
    for token in filter(set(ALPHABET).issuperset, new_tokens):
        decoder = codecs.getincrementaldecoder("utf-8")("ignore")
        text, (start, _) = decoder.decode(to_bytes(token)), decoder.getstate()
        if len(start) > 1 and not any(table[ord(character)] & 1 for character in text):
            size = 3 if start[0] < 0xF0 else 4
            low, high = (ord(start.ljust(size, last).decode()) for last in (b"\x80", b"\xbf"))
            others |= {chr(code) for code in range(low, high + 1) if not table[code] & 1}
    warning = (
        "only_scripts made tokens for the first bytes of its characters. Text may change its ids "
        "if it has others that begin with the same bytes: {}."
    )
    assigned = sorted(character for character in others if regex.match(r"\P{Cn}", character))
    return [warning.format(listing(assigned, 20))] if assigned else []
