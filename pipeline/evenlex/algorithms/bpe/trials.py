"""The trainings of the balanced variant: from each group's weight to its cost.

Phrases hardly repeat, so their counts cannot be tempered. The second stage of superwords therefore
trains on the phrases and on the words, which are weighted as in the first. It discounts
tokens of long words, which are mostly one source's terms and gain little on other text.
"""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from evenlex import progress
from evenlex.algorithms.bpe.engine import MergeEngine, Policy, take_turns
from evenlex.algorithms.bpe.groups import LanguageGroups
from evenlex.algorithms.bpe.options import MergeOptions
from evenlex.algorithms.bpe.ratios import symbols
from evenlex.algorithms.bpe.standard import MergeInput
from evenlex.algorithms.bpe.weights import Trial
from evenlex.counts import budget
from evenlex.counts.budget import Footprint
from evenlex.counts.tables import Tables, sample
from evenlex.kernels.arrays import Floats, Int64s
from evenlex.kernels.bpe import Records

# Counts are raised to a power below 1, which tames the words that one source repeats. That pays
# more the further training reaches into rare words: these are powers by merges per group.
TEMPER = {300: 0.85, 2000: 0.6}
TOTAL_WEIGHT = 2.0**55


class Weighing:
    """Turns the groups' weights into those of runs of words, or of phrases."""

    def __init__(
        self, words: Tables, first_shares: Floats, options: MergeOptions, merges: int
    ) -> None:
        self.first_shares, each = first_shares, merges / len(words)
        self._power = float(np.interp(np.log1p(each), np.log(list(TEMPER)), list(TEMPER.values())))
        sizes = [_cells_by_occurrences(table, options) for table in words.values()]
        self._totals = {
            power: np.array(
                [np.sum(cells * _rounded(seen ** (power - 1))) for seen, cells in sizes]
            )
            for power in (self._power, 1.0)
        }

    def of_words(self, runs: Records, groups: Int64s, fair: Floats, weights: Floats) -> Floats:
        """Tempered counts for the fair weights, and plain ones for what protection adds."""
        tempered = _rounded(runs["occurrences"] ** (self._power - 1))
        tempered *= self._scale(np.exp(fair), self._power)[groups]
        return runs["count"] * (tempered + self._scale(np.exp(weights) - np.exp(fair), 1.0)[groups])

    def of_phrases(self, runs: Records, weights: Floats) -> Floats:
        """A phrase counts once however often it occurs, so that boilerplate gains nothing."""
        scale = self._scale(np.exp(weights), 1.0)[runs["text"]]
        return runs["count"] / runs["occurrences"] * scale

    def _scale(self, factors: Floats, power: float) -> Floats:
        return _rounded(TOTAL_WEIGHT * self.first_shares * factors / self._totals[power])


def _cells_by_occurrences(table: pa.Table, options: MergeOptions) -> tuple[Int64s, Floats]:
    """The distinct numbers of occurrences, and the count-weighted cells of the words with each."""
    length = (pc.binary_length if options.byte_level else pc.utf8_length)(table["word"])
    seen = table[table.column_names[-1]]
    rows = pl.LazyFrame(pa.table({"seen": seen, "count": table["count"], "length": length}))
    cells = (pl.col("count") * (pl.col("length") + 1)).sum()
    sums = rows.group_by("seen").agg(cells=cells).sort("seen").collect()
    return sums["seen"].to_numpy(), sums["cells"].to_numpy().astype(np.float64)


def _rounded(values: Any) -> Floats:
    """Powers and logarithms differ between processors in their last bit, which this drops."""
    return values.astype(np.float32).astype(np.float64)


class Trials:
    """Trains again and again on one layout of the words.

    A group's cost is its judged text's tokens per symbol, times its ratio. The texts are the
    groups' corpora, the dev sets and, if the corpora are phrases, the groups' words.
    """

    def __init__(
        self,
        training: MergeInput,
        groups: LanguageGroups,
        ratio: Floats,
        weighing: Weighing,
        advance: progress.Advance,
        keeps_models: bool = True,
    ) -> None:
        self._keeps_models = keeps_models
        self._training, self._groups, self._advance = training, groups, advance
        self._weighing, self._words = weighing, training.words()
        groups.refuse_unspelled(self._words.lengths)
        sizes = [symbols(table, training.options) for table in training.tables]
        self._cost_per_token = ratio / np.array(sizes)[groups.judged_texts]
        self._has_phrases = len(sizes) > len(groups.names) + len(groups.dev)
        self.count = 0  # of calls of `train`

    def standard_costs(self) -> Floats:
        """Each group's cost under standard BPE: a row at this size, and one after superwords."""
        engine, costs = self._training.start(deepcopy(self._words), is_standard=True), []
        for merges in (self._training.wanted, engine.wanted):
            engine.run(Policy(take_turns()), self._advance, merges)
            costs.append(engine.words.lengths[self._groups.judged_texts] * self._cost_per_token)
        return np.array(costs)

    def costs_without_superwords(self, fair: Floats, weights: Floats) -> Floats:
        """Each group's cost if the second stage made only the merges that words ask for."""
        engine = self._training.start(deepcopy(self._words))
        self._weigh(engine.words.runs, fair, weights)
        engine.words.runs["weight"][engine.words.runs["text"] < len(fair)] = 1  # they give support
        return self._run(engine) * self._cost_per_token

    def train(self, fair: Floats, weights: Floats, is_last: bool = False) -> Trial:
        engine = self._training.start(self._words if is_last else deepcopy(self._words))
        self._weigh(engine.words.runs, fair, weights)
        lengths, names = self._run(engine), self._groups.names
        owners = [*names, *self._groups.dev, *names]
        model = self._training.model(engine, owners) if self._keeps_models else None
        self.count += 1
        return Trial(fair, weights, lengths * self._cost_per_token, lengths, model)

    def _run(self, engine: MergeEngine) -> Int64s:
        """Run an engine, and return the lengths of the judged texts."""
        audit = self._keeps_models or self._training.options.min_frequency > 1
        engine.run(Policy(take_turns(), audit=audit, discounts=self._has_phrases), self._advance)
        return engine.words.lengths[self._groups.judged_texts]

    def _weigh(self, runs: Records, fair: Floats, weights: Floats) -> None:
        size = len(weights)
        corpus = runs[: runs["text"].searchsorted(size)]
        words = runs[runs["text"].searchsorted(size + len(self._groups.dev)) :]
        if not self._has_phrases:
            corpus["weight"] = np.ceil(
                self._weighing.of_words(corpus, corpus["text"], fair, weights)
            )
            return
        corpus["weight"] = np.ceil(self._weighing.of_phrases(corpus, weights))
        groups = words["text"] - size - len(self._groups.dev)
        words["weight"] = np.ceil(self._weighing.of_words(words, groups, fair, weights))
        words["count"] = words["occurrences"] = 0  # the phrases hold the same text


def thinned(tables: Tables, room: int, workers: int) -> Tables:
    """Unbiased samples of the tables, with about so many bytes of distinct words in all."""

    def costs(name: str) -> pl.DataFrame:
        own = budget.costs_by_step(tables[name], 1.0, Footprint(0, 0, 0), True)
        return own.with_columns(source=0, language=pl.lit(name), weight=1.0)

    with ThreadPoolExecutor(workers) as pool:
        curves = budget.cost_curves(pl.concat(pool.map(costs, tables)))
        chosen = dict(budget.choose_thresholds(curves, room).select("language", "threshold").rows())
        samples = pool.map(lambda name: sample(tables[name], 1, chosen[name], "search"), tables)
        return dict(zip(tables, samples, strict=True))
