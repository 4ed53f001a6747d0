"""From seeds to a little more than a vocabulary, by turns of EM and pruning."""

import math
from concurrent.futures import Executor

import numpy as np

from evenlex.algorithms.unigram.lattice import Lattice
from evenlex.kernels.arrays import Floats, Int64s
from evenlex.kernels.unigram.lattice import LENGTH_MASK, Seeds, weigh_alternatives

LEAST_EXPECTED = 0.5
UNKNOWN_PENALTY = 10.0  # a character that is no piece scores this far below the lowest piece
PIECES_AT_A_TIME = 1 << 13


class Estimate:
    """The present `pieces`, as seeds, the most useful first, and their `scores`."""

    def __init__(
        self, lattice: Lattice, seeds: Seeds, characters: Int64s, substrings: Int64s, pool: Executor
    ) -> None:
        """`characters` and `substrings` are the seeds' weights, in the order of their numbers."""
        self._lattice, self._seeds, self._pool = lattice, seeds, pool
        self._alphabet, self._symbols = len(characters), sum(characters.tolist())
        weights = np.concatenate([characters, substrings]).astype(np.float64)
        by_weight = np.argsort(substrings, kind="stable")[::-1] + self._alphabet
        order = np.concatenate([np.arange(self._alphabet), by_weight])
        self.pieces = order + 1
        self.scores = np.log(weights[order] / weights.sum())

    @property
    def has_substrings(self) -> bool:
        return bool((self.pieces > self._alphabet).any())

    def maximise(self) -> None:
        """One round of EM, with the prior that favours few pieces."""
        expected = self._lattice.expectations(self._scores_by_seed(), self._symbols)[self.pieces]
        stays = expected >= min(LEAST_EXPECTED, expected.max())
        self.pieces, expected = self.pieces[stays], expected[stays]
        self.scores = digamma(expected) - digamma(np.array([expected.sum()]))

    def prune(self, size: int) -> None:
        """Keep the characters, and up to `size` in all the pieces that would be missed most."""
        scores = self._scores_by_seed()
        uses = self._lattice.uses(scores)
        characters = np.flatnonzero(self.pieces <= self._alphabet)
        used = np.flatnonzero((self.pieces > self._alphabet) & (uses[self.pieces] > 0))
        own, total = uses[self.pieces[used]], uses.sum()
        # The characters that are no pieces all count as one, the unknown token.
        unknown = np.setdiff1d(np.arange(1, self._alphabet + 1), self.pieces[characters])
        uses[unknown] = uses[unknown].sum()
        parts, log_uses = self._alternatives(self.pieces[used], scores, uses).T
        # The total grows here by the number of pieces, as in `tokenizers` and SentencePiece. The
        # length of the split, which theory suggests, costs more tokens on held-out text.
        instead = log_uses - parts * np.log(total + own * len(self.pieces))
        loss = own * (np.log(own / total) - instead)
        ranked = used[np.argsort(-loss, kind="stable")]
        kept = np.concatenate([characters, ranked[: max(0, size - len(characters))]])
        self.pieces, self.scores = self.pieces[kept], self.scores[kept]

    def _scores_by_seed(self) -> Floats:
        scores = np.full(len(self._seeds.length), -math.inf)
        scores[1 : self._alphabet + 1] = self.scores.min() - UNKNOWN_PENALTY
        scores[self.pieces] = self.scores
        return scores

    def _alternatives(self, pieces: Int64s, scores: Floats, uses: Floats) -> Floats:
        sums = np.zeros((len(pieces), 2))

        def weigh(start: int) -> None:
            some = slice(start, start + PIECES_AT_A_TIME)
            best, chosen = np.empty(LENGTH_MASK + 1), np.empty(LENGTH_MASK + 1, np.uint32)
            weigh_alternatives(self._seeds, pieces[some], scores, uses, best, chosen, sums[some])

        list(self._pool.map(weigh, range(0, len(pieces), PIECES_AT_A_TIME)))
        return sums


def digamma(values: Floats) -> Floats:
    """By ψ(x) = ψ(x + 1) - 1/x, applied until the asymptotic series is good to ten digits."""
    steps = 8
    inverse_square = (values + steps) ** -2.0
    series = np.polyval([-1 / 240, 1 / 252, -1 / 120, 1 / 12, 0], inverse_square)
    result = np.log(values + steps) - 0.5 / (values + steps) - series
    return np.asarray(result - sum(1 / (values + step) for step in range(steps)))
