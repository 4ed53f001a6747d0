"""Scores a tokenizer by how well a bigram model of its tokens predicts unseen text."""

import numpy as np

from evenlex.kernels.arrays import Floats, Int32s, Int64s

DISCOUNT = 0.75


def bigram_bits(ids: Int32s, offsets: Int64s, fitted: int, vocab_size: int) -> float:
    """The bits of all lines after the first `fitted`, under a model of those first lines.

    The model is interpolated Kneser-Ney. It backs off from the pair to the number of different
    tokens that a token follows, and from there to the uniform distribution. The first token of a
    line follows a start symbol.
    """
    tokens, cut = ids.astype(np.int64), offsets[fitted]
    before = np.roll(tokens, 1)
    before[offsets[offsets < len(tokens)]] = vocab_size
    keys = before * vocab_size + tokens
    pairs, counts = np.unique(keys[:cut], return_counts=True)
    if not len(pairs):
        return float(len(tokens) * np.log2(vocab_size))
    firsts, seconds = np.divmod(pairs, vocab_size)

    follows = np.bincount(seconds, minlength=vocab_size)
    lower = _interpolated(
        follows[tokens[cut:]], len(pairs), int((follows > 0).sum()), 1 / vocab_size
    )
    places = pairs.searchsorted(keys[cut:]).clip(max=len(pairs) - 1)
    seen = np.where(pairs[places] == keys[cut:], counts[places], 0)
    totals = np.bincount(before[:cut], minlength=vocab_size + 1)[before[cut:]]
    kinds = np.bincount(firsts, minlength=vocab_size + 1)[before[cut:]]
    chances = np.where(totals, _interpolated(seen, totals.clip(1), kinds, lower), lower)
    return float(-np.log2(chances).sum())


def _interpolated(
    count: Int64s, total: Int64s | int, kinds: Int64s | int, lower: Floats | float
) -> Floats:
    """A discounted share of `total`, plus what all `kinds` gave up, spread as `lower` says."""
    return (np.maximum(count - DISCOUNT, 0) + DISCOUNT * kinds * lower) / total
