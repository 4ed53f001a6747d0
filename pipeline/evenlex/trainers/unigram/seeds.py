"""The pieces that a unigram model starts from: all characters, and the weightiest substrings."""

from concurrent.futures import Executor

import numpy as np

from evenlex.kernels.arrays import Int64s, UInt32s
from evenlex.kernels.unigram.lattice import Seeds
from evenlex.kernels.unigram.suffixes import (
    COUNT,
    FIRST,
    LENGTH,
    Scratch,
    find_nodes,
    group_by_symbol,
    link_seeds,
)
from evenlex.trainers.unigram.words import BLOCK_SIZE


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
        scratch = Scratch(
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
