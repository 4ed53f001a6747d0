"""What a BPE tokenizer would cost with only its first merges, without encoding anything again.

Every token is the root of a tree of merges. Undoing one use of a merge adds one token, so the text
under the first k merges is as long as it is now, plus the uses of all the later merges.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from evenlex.evaluate.metrics import CostUnit, TextUsage, Usage, gini
from evenlex.kernels.arrays import Int64s
from evenlex.model import Model

HALVINGS = 5  # the curves start at 1/32 of the vocabulary, where the alphabet allows
POINTS = 8 * HALVINGS + 1


class MergeTree(NamedTuple):
    """The merges that this training made. The tokens it started from are leaves."""

    parts: Int64s  # by token id: the two ids that it joins, both smaller; or -1, -1
    ids: Int64s  # the tokens that merges made, in order
    languages: list[str | None]  # for each of `ids`, the language it was chosen for

    @classmethod
    def of(cls, model: Model, prefix: str) -> "MergeTree":
        number = {token: index for index, token in enumerate(model.tokens)}
        made: dict[int, tuple[int, int]] = {}
        languages = []
        for left, right, frequency, language in zip(*model.merges or (), strict=True):
            token, pair = number[left + right.removeprefix(prefix)], (number[left], number[right])
            if frequency is not None and token > max(pair) and token not in made:
                made[token] = pair
                languages.append(language)
        ids = np.array(list(made), np.int64)
        parts = np.full((len(model.tokens), 2), -1, np.int64)
        parts[ids] = np.array(list(made.values()), np.int64).reshape(-1, 2)
        return cls(parts, ids, languages)

    def formed(self, usage: Usage) -> Usage:
        """How often each merged token was formed, whether or not it was then merged further."""
        levels = []
        ids, counts = usage
        inside = ids < len(self.parts)  # added tokens may follow the model's
        ids, counts = ids[inside], counts[inside]
        while (merged := self.parts[ids, 0] >= 0).any():
            levels.append(Usage(ids[merged], counts[merged]))
            ids, counts = self.parts[ids[merged]].ravel(), counts[merged].repeat(2)
            if len(ids) > len(self.parts):  # a huge token has millions of parts, and few differ
                ids, counts = Usage.of(ids, counts)
        return Usage.total(levels)


class Growth(NamedTuple):
    """Figures at several sizes of the vocabulary, ascending."""

    sizes: list[int]
    mean_cost: list[float]
    worst_cost: list[float]
    gini: list[float]


def growth(tree: MergeTree, tallies: Mapping[str, TextUsage], unit: CostUnit) -> Growth:
    full = len(tree.parts)
    start = full - len(tree.ids)
    sizes = np.unique(np.geomspace(max(start, full >> HALVINGS), full, POINTS).round().astype(int))
    needed = np.zeros(full, np.int64)  # by token id: the smallest vocabulary that has it
    needed[tree.ids] = np.arange(start + 1, full + 1)
    rows = []
    for tally in tallies.values():
        ids, counts = tree.formed(tally.usage)
        gained = np.bincount(np.searchsorted(sizes, needed[ids]), counts, len(sizes))
        rows.append((tally.usage.tokens + gained.sum() - gained.cumsum()) / tally.extent(unit))
    costs = np.array(rows)
    return Growth(
        sizes.tolist(),
        costs.mean(axis=0).tolist(),
        costs.max(axis=0).tolist(),
        [gini(column) for column in costs.T],
    )
