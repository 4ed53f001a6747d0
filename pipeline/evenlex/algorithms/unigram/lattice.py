"""The lattices of all words, and the sums over them that EM and pruning need."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np

from evenlex.algorithms.unigram.seeds import SymbolText, blocks
from evenlex.kernels.arrays import Floats, Int64s
from evenlex.kernels.unigram import lattice as kernels
from evenlex.kernels.unigram.lattice import (
    DROPPED,
    EDGE_BITS,
    LONGEST_WORD,
    Block,
    LatticeScratch,
    Seeds,
)

# Costs are fixed-point. No piece costs 2^6, so a word of 2^14 symbols fits in 20 + 19 + 22 bits,
# and a piece that is out costs more than spelling the longest one symbol by symbol.
COST_UNIT, COST_OF_NO_PIECE = 2.0**19, 2.0**15
WORTH_SHRINKING = 0.9


class Lattice:
    """Methods take a score for each seed, minus infinity for one that is out for good."""

    def __init__(self, words: SymbolText, seeds: Seeds, pool: Executor) -> None:
        self._pool = pool
        self._size = len(seeds.length)
        self._seeds = np.arange(self._size)  # the seed of each piece number in the edges
        edges_at, shorter = np.ones(self._size, np.uint8), seeds.prefix
        edges_at[0] = 0
        while shorter.any():
            edges_at += shorter > 0
            shorter = seeds.prefix[shorter]

        def lay(rows: tuple[int, int]) -> Block:
            first, last = rows
            start, ends = int(words.ends[first - 1]) + 1 if first else 0, words.ends[first:last]
            size = edges_at.take(seeds.longest[start : ends[-1]]).sum(dtype=np.int64)
            bounds = np.empty(len(ends) + 1, np.int64)
            block = Block(np.empty(size, np.uint32), bounds, words.counts[first:last])
            kernels.lay_edges(seeds, start, ends, block)
            return block

        self._blocks = list(pool.map(lay, blocks(words.ends)))
        self._most_edges = max(int(np.diff(block.bounds).max()) for block in self._blocks)

    def expectations(self, scores: Floats, symbols: int) -> Floats:
        """By seed, the expected number of uses. `symbols` is their count-weighted number in all."""
        self._shrink(scores)
        probability, unit = np.exp(scores[self._seeds]), 2.0 ** (62 - symbols.bit_length())

        def add(block: Block, sums: Int64s) -> None:
            paths, totals, visits = np.empty((3, LONGEST_WORD + 1))
            scratch = LatticeScratch(paths, totals, visits, shares=np.empty(self._most_edges))
            kernels.add_expectations(block, probability, unit, scratch, sums)

        return self._sum(add) / unit

    def uses(self, scores: Floats) -> Floats:
        """By seed, the number of uses in the best splits."""
        self._shrink(scores)
        costs = np.rint((-scores[self._seeds]).clip(0, COST_OF_NO_PIECE) * COST_UNIT)
        shifted = costs.astype(np.int64) << EDGE_BITS

        def add(block: Block, sums: Int64s) -> None:
            kernels.add_best_splits(block, shifted, np.empty(LONGEST_WORD + 1, np.int64), sums)

        return self._sum(add)

    def _sum(self, add: Callable[[Block, Int64s], None]) -> Floats:
        by_thread: dict[int, Int64s] = {}

        def run(block: Block) -> None:
            if (thread := threading.get_ident()) not in by_thread:
                by_thread[thread] = np.zeros(len(self._seeds), np.int64)
            add(block, by_thread[thread])

        list(self._pool.map(run, self._blocks))
        by_seed = np.zeros(self._size)
        by_seed[self._seeds] = sum(by_thread.values())
        return by_seed

    def _shrink(self, scores: Floats) -> None:
        """Forget the pieces that are out: fewer edges, and tables that fit the CPU's cache."""
        stays = np.isfinite(scores[self._seeds])
        if stays.mean() < WORTH_SHRINKING:
            numbers = np.where(stays, np.cumsum(stays) - 1, DROPPED).astype(np.uint32)
            list(self._pool.map(lambda block: kernels.renumber(block, numbers), self._blocks))
            self._seeds = self._seeds[stays]
