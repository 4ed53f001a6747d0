"""Per-word figures of a whole table, for partitioning and sampling it."""

import numpy as np

from evenlex.kernels.arrays import Bytes, Int64s, UInt64s
from evenlex.kernels.jit import kernel


@kernel
def hash_words(data: Bytes, offsets: Int64s, seed: np.uint64, hashes: UInt64s) -> None:
    """FNV-1a from a seed, then SplitMix64's finalizer. Thinned runs depend on these values."""
    for word in range(len(hashes)):
        state = seed ^ np.uint64(0xCBF29CE484222325)
        for position in range(offsets[word], offsets[word + 1]):
            state = (state ^ np.uint64(data[position])) * np.uint64(0x100000001B3)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        hashes[word] = state ^ (state >> np.uint64(31))


@kernel
def count_characters(data: Bytes, offsets: Int64s, lengths: Int64s) -> None:
    for word in range(len(lengths)):
        length = 0
        for position in range(offsets[word], offsets[word + 1]):
            length += (data[position] & 0xC0) != 0x80
        lengths[word] = length
