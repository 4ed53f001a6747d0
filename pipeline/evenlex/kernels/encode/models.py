"""How each model of `tokenizers` looks a word up in its vocabulary.

Words are code points, word i being `points[offsets[i]:offsets[i + 1]]`. Every kernel writes their
ids one after another to `out`, and where word i ends to `ends[i]`.
"""

from typing import NamedTuple

import numpy as np

from evenlex.kernels.arrays import Floats, Int32s, Int64s
from evenlex.kernels.encode import ABSENT, ROOT, Trie, descend, find, token_at
from evenlex.kernels.jit import helper, kernel


class Lexicon(NamedTuple):
    trie: Trie
    unknown: int  # its id; ABSENT if the model has none
    byte_ids: Int32s  # by byte value, the id of `<0xAB>`; all ABSENT without byte fallback
    prefix: Int32s  # code points that mark a token which continues a word
    suffix: Int32s  # code points that mark a token which ends a word
    characters: Int32s  # by code point, its id or ABSENT; empty if there is a prefix or suffix


class BestSplits(NamedTuple):
    """By position in one word, the best split of what comes before it."""

    score: Floats
    token: Int32s  # its last token
    start: Int32s  # where that starts; ABSENT until a split is found
    stop: Int32s  # once the best split of the word is known: where its next token stops


@helper
def _whole(trie: Trie, points: Int32s) -> int:
    return token_at(trie, descend(trie, ROOT, points))


@helper
def _spell_bytes(byte_ids: Int32s, points: Int32s, out: Int32s, written: int) -> int:
    """Write a token for each UTF-8 byte. Returns the new end, or ABSENT if one is missing."""
    for at in range(len(points)):
        point = points[at]
        more = (point > 0x7F) + (point > 0x7FF) + (point > 0xFFFF)
        byte = (0xFF80 >> more & 0xFF) | point >> 6 * more if more else point
        for rest in range(more - 1, -2, -1):
            if written == ABSENT or byte_ids[byte] == ABSENT:
                return ABSENT
            out[written] = byte_ids[byte]
            written += 1
            byte = 0x80 | point >> 6 * max(rest, 0) & 0x3F
    return written


@kernel
def whole_words(
    lexicon: Lexicon, points: Int32s, offsets: Int64s, out: Int32s, ends: Int64s
) -> None:
    """WordLevel: one id a word."""
    for index in range(len(ends)):
        token = _whole(lexicon.trie, points[offsets[index] : offsets[index + 1]])
        out[index], ends[index] = lexicon.unknown if token == ABSENT else token, index + 1


@helper
def _longest_token(trie: Trie, node: int, word: Int32s, start: int) -> tuple[int, int]:
    """The id and the end of the longest token that goes on from a node."""
    token, stop = ABSENT, start
    for at in range(start, len(word)):
        node = find(trie.edges, node, word[at])
        if node == ABSENT:
            break
        if trie.tokens[node] != ABSENT:
            token, stop = trie.tokens[node], at + 1
    return token, stop


@kernel
def longest_matches(
    lexicon: Lexicon, points: Int32s, offsets: Int64s, out: Int32s, ends: Int64s, longest: int
) -> None:
    """WordPiece: a word that is too long, or that tokens do not cover, is unknown as a whole."""
    written, inner = 0, descend(lexicon.trie, ROOT, lexicon.prefix)
    for index in range(len(ends)):
        word, first, at = points[offsets[index] : offsets[index + 1]], written, 0
        while at < len(word):
            token, at = _longest_token(lexicon.trie, inner if at else ROOT, word, at)
            if token == ABSENT or len(word) > longest:
                token, at, written = lexicon.unknown, len(word), first
            out[written] = token
            written += 1
        ends[index] = written


@helper
def _symbols(
    lexicon: Lexicon, word: Int32s, out: Int32s, written: int, fuse: bool, drop: bool
) -> int:
    """Write one word's symbols. As in `tokenizers`, an unknown one waits for the next known one."""
    trie, waiting = lexicon.trie, False
    for at in range(len(word)):
        prefix = lexicon.prefix[: len(lexicon.prefix) * (at > 0)]
        suffix = lexicon.suffix[: len(lexicon.suffix) * (at + 1 == len(word))]
        node = find(trie.edges, descend(trie, ROOT, prefix), word[at])
        token = token_at(trie, descend(trie, node, suffix))
        if token == ABSENT:
            end = written
            for part in (prefix, word[at : at + 1], suffix):
                end = _spell_bytes(lexicon.byte_ids, part, out, end)
            if end != ABSENT or drop:
                written = max(written, end)
                continue
        if waiting and not (fuse and token == ABSENT):
            out[written] = lexicon.unknown
            written += 1
        waiting = token == ABSENT
        out[written] = token
        written += not waiting
    out[written] = lexicon.unknown
    return written + waiting


@helper
def _plain_symbols(characters: Int32s, word: Int32s, out: Int32s, written: int) -> bool:
    """Write each character's id, as `_symbols` would. False if one is not in `characters`."""
    for at in range(np.uint64(len(word))):
        point = np.uint64(word[at])
        if point >= np.uint64(len(characters)) or characters[point] == ABSENT:
            return False
        out[np.uint64(written) + at] = characters[point]
    return True


@kernel
def first_symbols(
    lexicon: Lexicon,
    points: Int32s,
    offsets: Int64s,
    out: Int32s,
    ends: Int64s,
    fuse_unknown: bool,
    drop_unknown: bool,
    ignore_merges: bool,
) -> None:
    """BPE, before any merge."""
    written = 0
    for index in range(len(ends)):
        word = points[offsets[index] : offsets[index + 1]]
        token = _whole(lexicon.trie, word) if ignore_merges else ABSENT
        if token != ABSENT:
            out[written] = token
            written += 1
        elif _plain_symbols(lexicon.characters, word, out, written):
            written += len(word)
        else:
            written = _symbols(lexicon, word, out, written, fuse_unknown, drop_unknown)
        ends[index] = written


@helper
def _offer(lattice: BestSplits, start: int, stop: int, token: int, score: float) -> None:
    """Of equal splits, the one offered first stays."""
    score += lattice.score[start]
    if lattice.start[stop] == ABSENT or score > lattice.score[stop]:
        lattice.score[stop], lattice.token[stop], lattice.start[stop] = score, token, start


@helper
def _viterbi(lexicon: Lexicon, scores: Floats, lattice: BestSplits, word: Int32s) -> None:
    lattice.score[0] = 0.0
    for stop in range(len(word) + 1):
        lattice.start[stop] = ABSENT
    for start in range(len(word)):
        node = ROOT
        for at in range(start, len(word)):
            node = find(lexicon.trie.edges, node, word[at])
            token = token_at(lexicon.trie, node)
            if token != ABSENT:
                _offer(lattice, start, at + 1, token, scores[token])
            elif at == start:
                _offer(lattice, start, at + 1, lexicon.unknown, scores[len(scores) - 1])
            if node == ABSENT:
                break


@helper
def _trace(lattice: BestSplits, stop: int, unknown: int) -> None:
    """Link the best split forwards, with each run of unknown tokens as one."""
    while stop > 0:
        start = lattice.start[stop]
        while start > 0 and lattice.token[stop] == unknown and lattice.token[start] == unknown:
            start = lattice.start[start]
        lattice.stop[start], stop = stop, start


@kernel
def best_splits(
    lexicon: Lexicon,
    points: Int32s,
    offsets: Int64s,
    out: Int32s,
    ends: Int64s,
    scores: Floats,
    lattice: BestSplits,
) -> None:
    """Unigram. `scores` is by id, followed by the score of an unknown character."""
    written = 0
    for index in range(len(ends)):
        word, start = points[offsets[index] : offsets[index + 1]], 0
        _viterbi(lexicon, scores, lattice, word)
        _trace(lattice, len(word), lexicon.unknown)
        while start < len(word):
            stop = lattice.stop[start]
            token, end = lattice.token[stop], ABSENT
            if token == lexicon.unknown:
                token = _whole(lexicon.trie, word[start:stop])
            if token == ABSENT:
                end = _spell_bytes(lexicon.byte_ids, word[start:stop], out, written)
            if end == ABSENT:
                out[written], end = lexicon.unknown if token == ABSENT else token, written + 1
            written, start = end, stop
        ends[index] = written
