"""The words as symbols, and the pieces that training starts from: characters and substrings."""

from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evenlex.errors import UserError
from evenlex.kernels.arrays import Int32s, Int64s, UInt32s, int64s, string_buffers
from evenlex.kernels.bpe.spelling import FORMS, spell
from evenlex.kernels.strings import CODE_POINTS
from evenlex.kernels.unigram.lattice import LONGEST_WORD, Seeds
from evenlex.kernels.unigram.suffixes import (
    COUNT,
    FIRST,
    LENGTH,
    SortScratch,
    find_nodes,
    group_by_symbol,
    link_seeds,
)

BLOCK_SIZE = 1 << 18  # symbols or bytes that a thread takes at a time
MOST_SYMBOLS = (1 << 32) - 1


class SymbolText(NamedTuple):
    text: UInt32s  # symbols, numbered from 1; a 0 follows each word
    ends: Int64s  # where those zeros stand
    counts: Int64s


def spell_words(
    table: pa.Table, codes: Sequence[int], byte_level: bool, pool: Executor
) -> SymbolText:
    """Symbol i + 1 is the character `codes[i]`. Any other character parts its word in two.

    A word is also parted after every `LONGEST_WORD` symbols, which bounds the kernels' scratch.
    """
    data, offsets = string_buffers(table["word"])
    counts = int64s(table["count"])
    numbers = np.zeros((256 if byte_level else CODE_POINTS, FORMS), np.int32)
    numbers[np.array(codes, np.int64)] = np.arange(1, len(codes) + 1)[:, None]

    def spell_some(rows: tuple[int, int]) -> SymbolText:
        first, last = rows
        symbols = np.empty(offsets[last] - offsets[first], np.int32)
        bounds = np.empty(last - first + 1, np.int64)
        spell(data, offsets[first : last + 1], byte_level, numbers.ravel(), symbols, bounds)
        return _parted(symbols[: bounds[-1]], bounds, counts[first:last])

    parts = list(pool.map(spell_some, blocks(offsets[1:] - offsets[0])))
    starts = np.cumsum([0, *(len(part.text) for part in parts)])
    if starts[-1] > MOST_SYMBOLS:
        raise UserError(
            f"The distinct words hold {starts[-1]:,} characters, and Unigram takes at most "
            f"{MOST_SYMBOLS:,}. Set trainer.memory, so that they are sampled."
        )
    shifted = (part._replace(ends=part.ends + at) for part, at in zip(parts, starts, strict=False))
    return SymbolText(*map(np.concatenate, zip(*shifted, strict=True)))


def blocks(ends: Int64s) -> list[tuple[int, int]]:
    """Ranges of rows of about `BLOCK_SIZE` in all, given where each row ends."""
    cuts = np.searchsorted(ends, np.arange(BLOCK_SIZE, ends[-1], BLOCK_SIZE))
    return list(pairwise(sorted({0, *cuts.tolist(), len(ends)})))


def _parted(symbols: Int32s, bounds: Int64s, counts: Int64s) -> SymbolText:
    long_words = np.flatnonzero(np.diff(bounds) > LONGEST_WORD)
    inner = [np.arange(bounds[i] + LONGEST_WORD, bounds[i + 1], LONGEST_WORD) for i in long_words]
    cuts = np.sort(np.concatenate([bounds[1:], *inner]))
    text = np.insert(symbols.view(np.uint32), cuts, 0)
    ends = np.flatnonzero(text == 0)
    word_ends = bounds[1:] + np.searchsorted(cuts, bounds[1:])
    return SymbolText(
        text, ends, counts[np.searchsorted(word_ends, ends).clip(max=len(counts) - 1)]
    )


def find_seeds(
    text: UInt32s, alphabet: int, deepest: int, most: int, pool: Executor
) -> tuple[Seeds, Int64s]:
    """The seeds of a text of `alphabet` symbols, and the weights of its at most `most` substrings.

    A substring's weight is its length times its occurrences; of equal ones the greater strings
    stay. Their seeds follow the symbols', in ascending order of string.
    """
    groups = _positions_by_symbol(text, alphabet, pool)
    found = _heaviest(_all_nodes(text, groups, deepest, most, pool), most)
    firsts = np.cumsum([alphabet + 1, *map(len, found)]).tolist()
    nodes = np.concatenate(found)
    seeds = Seeds(
        length=np.concatenate([np.ones(alphabet + 1, np.uint32), nodes[:, LENGTH]]),
        prefix=np.zeros(firsts[-1], np.uint32),
        example=np.zeros(firsts[-1], np.uint32),
        longest=np.zeros_like(text),
    )

    def link(i: int) -> None:
        owners = np.full(len(groups[i]), i + 1, np.uint32)
        link_seeds(found[i], firsts[i], groups[i], owners, seeds.prefix, seeds.longest)
        seeds.example[i + 1] = groups[i][0]
        seeds.example[firsts[i] : firsts[i + 1]] = groups[i][found[i][:, FIRST]]

    list(pool.map(link, range(alphabet)))
    return seeds, _weights(nodes)


def _positions_by_symbol(text: UInt32s, alphabet: int, pool: Executor) -> list[UInt32s]:
    step = 16 * BLOCK_SIZE
    starts = range(0, len(text), step)
    sizes = sum(pool.map(lambda at: np.bincount(text[at : at + step], None, alphabet + 1), starts))
    sizes = np.asarray(sizes)[1:]
    ends = np.concatenate([[0], np.cumsum(sizes) - sizes])
    order = np.empty(sizes.sum(), np.uint32)
    for start in starts:
        group_by_symbol(text, start, min(start + step, len(text)), ends, order)
    return np.split(order, ends[1:-1])


def _all_nodes(
    text: UInt32s, groups: list[UInt32s], deepest: int, most: int, pool: Executor
) -> list[UInt32s]:
    """Per symbol, its nodes, but for some that are too light to be among the `most` heaviest."""
    lightest = 0  # only rises, and never past the final cut; so when threads read it is immaterial

    def search(order: UInt32s) -> UInt32s:
        size, symbols = len(order), len(groups) + 1
        scratch = SortScratch(
            keys=np.empty(size, np.uint32),
            moved=np.empty(size, np.uint32),
            sizes=np.zeros(symbols, np.uint32),
            followers=np.empty(symbols + 1, np.uint32),
            stack=np.empty((min(size, deepest * symbols) + 1, 3), np.uint32),
        )
        nodes = np.empty((size + 1, 3), np.uint32)
        return nodes[: find_nodes(text, order, deepest, lightest, scratch, nodes)].copy()

    found, seen = [], np.zeros(1 << 10, np.int64)  # how many nodes have each weight, capped
    for nodes in pool.map(search, groups):
        found.append(nodes)
        seen += np.bincount(_weights(nodes).clip(max=len(seen) - 1), minlength=len(seen))
        lightest = max(0, int(np.count_nonzero(np.cumsum(seen[::-1]) >= most)) - 1)
    return found


def _heaviest(found: list[UInt32s], most: int) -> list[UInt32s]:
    weights = np.concatenate([_weights(nodes) for nodes in found])
    if len(weights) <= most:
        return found
    cut = np.partition(weights, -most)[-most]
    kept = weights > cut
    kept[np.flatnonzero(weights == cut)[np.count_nonzero(kept) - most :]] = True
    masks = np.split(kept, np.cumsum([len(nodes) for nodes in found[:-1]], dtype=np.int64))
    return [nodes[mask] for nodes, mask in zip(found, masks, strict=True)]


def _weights(nodes: UInt32s) -> Int64s:
    return nodes[:, COUNT].astype(np.int64) * nodes[:, LENGTH]
