"""Kernels that turn words into token ids, and here the hash table and trie that they share."""

from typing import NamedTuple

import numpy as np

from evenlex.kernels.arrays import Int32s, Int64s
from evenlex.kernels.jit import helper, kernel

ABSENT = -1
ROOT = 0


class Trie(NamedTuple):
    edges: Int64s  # a pair table: (node, code point) to node
    tokens: Int32s  # by node, the id of the token that ends there, or ABSENT


def pair_table(pairs: int) -> Int64s:
    """An empty table, at most half full with that many pairs. Keys and values alternate."""
    return np.full(4 << pairs.bit_length(), ABSENT, np.int64)


@helper
def _slot(table: Int64s, key: int) -> int:
    """Where a key is, or else where it belongs."""
    mask = len(table) - 2
    slot = (key * 0x5851F42D4C957F2D >> 32) & mask
    while table[np.uint64(slot)] != key and table[np.uint64(slot)] != ABSENT:
        slot = (slot + 2) & mask
    return slot


@helper
def find(table: Int64s, left: int, right: int) -> int:
    """The value of a pair, or ABSENT, as it is for every pair with a negative member."""
    return table[np.uint64(_slot(table, left << 32 | right) + 1)]


@helper
def store(table: Int64s, left: int, right: int, value: int) -> None:
    key = left << 32 | right
    slot = _slot(table, key)
    table[slot], table[slot + 1] = key, value


@kernel
def fill_trie(trie: Trie, points: Int32s, offsets: Int64s, ids: Int32s) -> None:
    """Add tokens to an empty trie. Of two with the same spelling, the later stays."""
    nodes = 1
    for token in range(len(ids)):
        node = ROOT
        for at in range(offsets[token], offsets[token + 1]):
            child = find(trie.edges, node, points[at])
            if child == ABSENT:
                child, nodes = nodes, nodes + 1
                store(trie.edges, node, points[at], child)
            node = child
        trie.tokens[node] = ids[token]


@helper
def descend(trie: Trie, node: int, points: Int32s) -> int:
    """The node that the code points lead to. From ABSENT, all lead to ABSENT."""
    for at in range(len(points)):
        node = find(trie.edges, node, points[at])
    return node


@helper
def token_at(trie: Trie, node: int) -> int:
    return ABSENT if node == ABSENT else trie.tokens[node]
