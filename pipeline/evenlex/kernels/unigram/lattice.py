"""Every way to spell each word in pieces, as one flat list of edges that is read without branching.

An edge is an occurrence of a piece: `piece << LENGTH_BITS | length`. A word's edges go from its
last position to its first, and at each position from the longest piece to the single symbol,
which is always there. So an edge of length 1 closes a position. Positions are named by how many
symbols are `left` from there to the word's end.

Sums over words are whole numbers, so they do not depend on how the words are ordered or shared.
"""

from typing import NamedTuple

import numpy as np

from evenlex.kernels.arrays import Floats, Int64s, UInt32s
from evenlex.kernels.intrinsics import prefetch
from evenlex.kernels.jit import helper, kernel

LENGTH_BITS = 8
LENGTH_MASK = (1 << LENGTH_BITS) - 1
LONGEST_WORD = 1 << 14
EDGE_BITS = 14 + LENGTH_BITS  # enough to number the edges of one word
EDGE_MASK = (1 << EDGE_BITS) - 1
DROPPED = (1 << 32) - 1
AHEAD = 16

_SMALL, _LARGE = 1e-60, 1e200


class Seeds(NamedTuple):
    """All candidate pieces. Seed 0 is none; a single symbol's seed is its own number."""

    length: UInt32s
    prefix: UInt32s  # the longest seed that is a proper prefix, or 0
    example: UInt32s  # a position of the text where it occurs
    longest: UInt32s  # per position of the text, the longest seed that begins there


class Block(NamedTuple):
    """The lattices of some words."""

    edges: UInt32s
    bounds: Int64s  # word i has edges[bounds[i]:bounds[i + 1]]
    counts: Int64s


class LatticeScratch(NamedTuple):
    paths: Floats  # per position, the probability of the rest of the word, up to a factor
    totals: Floats  # per position, the sum of its edges' shares
    visits: Floats  # per position, the expected count of splits that cut there
    shares: Floats  # per edge


@kernel
def lay_edges(seeds: Seeds, start: int, ends: Int64s, block: Block) -> None:
    """Write the edges of the words from `start` on, whose closing zeros stand at `ends`."""
    size = block.bounds[0] = 0
    for word in range(len(ends)):
        for position in range(ends[word] - 1, start - 1, -1):
            coming = seeds.longest[min(position + AHEAD, len(seeds.longest) - 1)]
            prefetch(seeds.prefix, coming)
            prefetch(seeds.length, coming)
            seed = seeds.longest[position]
            while seed:
                block.edges[size] = seed << LENGTH_BITS | seeds.length[seed]
                size += 1
                seed = seeds.prefix[seed]
        start = ends[word] + 1
        block.bounds[word + 1] = size


@kernel
def renumber(block: Block, numbers: UInt32s) -> None:
    """Give each piece its new number, and remove the edges of those that are `DROPPED`."""
    size = start = 0
    for word in range(len(block.counts)):
        for edge in block.edges[start : block.bounds[word + 1]]:
            number = numbers[edge >> LENGTH_BITS]
            block.edges[np.uint64(size)] = number << LENGTH_BITS | edge & LENGTH_MASK
            size += number != DROPPED
        start = block.bounds[word + 1]
        block.bounds[word + 1] = size


@helper
def _rescale(paths: Floats, left: int) -> None:
    """Keep a long word's probability from vanishing. Only ratios within an edge's reach matter."""
    factor = 1 / paths[left]
    for i in range(max(0, left - LENGTH_MASK), left + 1):
        paths[i] = min(paths[i] * factor, _LARGE)


@helper
def _weigh_edges(edges: UInt32s, probability: Floats, scratch: LatticeScratch) -> int:
    """The backward pass: each edge's share of its position. Returns the word's length."""
    scratch.paths[0], scratch.visits[0] = 1.0, 0.0
    left, total = 1, 0.0
    for i in range(len(edges)):
        here, length = np.uint64(left), edges[i] & LENGTH_MASK
        share = probability[edges[i] >> LENGTH_BITS] * scratch.paths[np.uint64(left - length)]
        total += share
        scratch.shares[i] = share
        scratch.paths[here] = scratch.totals[here] = total
        scratch.visits[here] = 0.0
        stays = min(length - 1, 1)
        if total + stays < _SMALL:
            _rescale(scratch.paths, left)
        total *= stays
        left += 1 - stays
    return left - 1


@kernel
def add_expectations(
    block: Block, probability: Floats, unit: float, scratch: LatticeScratch, expected: Int64s
) -> None:
    """Add how often each piece is expected to be used, in multiples of `1 / unit`."""
    for word in range(len(block.counts)):
        edges = block.edges[block.bounds[word] : block.bounds[word + 1]]
        left = _weigh_edges(edges, probability, scratch) + 1
        scratch.visits[left - 1] = block.counts[word] * unit
        for back in range(len(edges)):
            i = np.uint64(len(edges) - 1 - back)
            length = edges[i] & LENGTH_MASK
            left -= length == 1
            here = np.uint64(left)
            flow = scratch.visits[here] * (scratch.shares[i] / scratch.totals[here])
            scratch.visits[np.uint64(left - length)] += flow
            expected[edges[i] >> LENGTH_BITS] += np.int64(flow)


@kernel
def add_best_splits(block: Block, costs: Int64s, best: Int64s, uses: Int64s) -> None:
    """Add how often each piece is used when every word takes its cheapest split.

    Costs are multiples of `1 << EDGE_BITS`, so that the bits below can carry the edge that won.
    """
    best[0] = 0
    for word in range(len(block.counts)):
        edges = block.edges[block.bounds[word] : block.bounds[word + 1]]
        left, least = 1, np.uint64(1 << 62)
        for i in range(len(edges)):
            length = edges[i] & LENGTH_MASK
            rest = best[np.uint64(left - length)] & ~EDGE_MASK
            least = min(least, np.uint64(costs[edges[i] >> LENGTH_BITS] + rest + i))
            best[np.uint64(left)] = least
            least |= np.uint64(length == 1) << np.uint64(62)
            left += length == 1
        left -= 1
        while left:
            edge = edges[best[left] & EDGE_MASK]
            uses[edge >> LENGTH_BITS] += block.counts[word]
            left -= edge & LENGTH_MASK


@kernel
def weigh_alternatives(
    seeds: Seeds,
    pieces: Int64s,
    scores: Floats,
    uses: Floats,
    best: Floats,
    chosen: UInt32s,
    sums: Floats,
) -> None:
    """For each piece, go over the parts of its best split without itself.

    `sums[i]` gets the number of parts, and the sum of log(uses of the part + uses of the piece).
    `scores` and `uses` are by seed, and a seed that is no longer a piece scores minus infinity.
    """
    best[0] = 0.0
    for i in range(len(pieces)):
        piece = pieces[i]
        length = np.int64(seeds.length[piece])
        for left in range(1, length + 1):
            best[left], seed = -np.inf, seeds.longest[seeds.example[piece] + length - left]
            while seed:
                if seeds.length[seed] <= left and seed != piece:
                    score = scores[seed] + best[left - seeds.length[seed]]
                    if score > best[left]:
                        best[left], chosen[left] = score, seed
                seed = seeds.prefix[seed]
        while length:
            sums[i, 0] += 1
            sums[i, 1] += np.log(uses[chosen[length]] + uses[piece])
            length -= seeds.length[chosen[length]]
