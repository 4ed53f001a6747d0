"""A vocabulary of whole words."""

import numpy as np

from evenlex.counting.words import add_tables, select
from evenlex.kernels.arrays import int64s
from evenlex.trainers.model import Model
from evenlex.trainers.options import Tables
from evenlex.trainers.start import check_size, printable


def train_wordlevel(
    corpus: Tables, first: tuple[str, ...], size: int, min_frequency: int, byte_level: bool
) -> Model:
    """`first`, then the words by descending count, and equal ones in order of code point."""
    check_size(size, len(first))
    table = add_tables(list(corpus.values()))
    counts = int64s(table["count"])
    least = np.partition(counts, -size)[-size] if len(counts) > size else 0
    rows = np.flatnonzero(counts >= max(least, min_frequency))
    words = select(table, rows)["word"].to_pylist()
    ranked = sorted(
        zip((-counts[rows]).tolist(), map(printable if byte_level else str, words), strict=True)
    )
    tokens = list(dict.fromkeys([*first, *(word for _, word in ranked)]))[:size]
    warning = (
        f"The corpus has words for only {len(tokens):,} tokens, {size - len(tokens):,} short of "
        "what was asked. Add text, or lower vocab_size or min_frequency."
    )
    return Model(tokens, warnings=[warning] * (len(tokens) < size))
