"""A vocabulary of the most frequent whole words."""

from typing import Any

import polars as pl

from evenlex.algorithms.base import Algorithm, TrainingInput
from evenlex.config.trainer import WordLevelConfig
from evenlex.counts.tables import Tables, rows_of
from evenlex.model import Model
from evenlex.model.start import check_size, shortfall
from evenlex.text.bytelevel import printable


class WordLevel(Algorithm[WordLevelConfig]):
    title = "WordLevel"
    memory_use = (0, 600, 48, 0)
    seconds_per_megabyte = 0.01

    def model_settings(self, unknown: str | None) -> dict[str, Any]:
        return {"type": "WordLevel", "unk_token": unknown}

    def fit(self, given: TrainingInput) -> Model:
        """The first tokens, then the words by descending count, and equal ones by code point."""
        first, size = given.start.tokens, self.size
        check_size(size, len(first))
        words = _most_frequent(given.corpus, size, self.config.min_frequency)
        if given.rules.byte_level:
            words = words.with_columns(
                word=pl.Series(map(printable, words["word"]), dtype=pl.String)
            )
        ranked = words.sort("count", "word", descending=[True, False])["word"]
        tokens = list(dict.fromkeys([*first, *ranked.to_list()]))[:size]
        return Model(tokens, warnings=shortfall(len(tokens), size))


def _most_frequent(corpus: Tables, size: int, min_frequency: int) -> pl.DataFrame:
    """The words whose total is at least the `size`th greatest.

    Most words are rare, and summing them would double a run's time. So the greatest rows give a
    lower bound on that total, and a word is summed only if some language has its share of it.
    """
    rows, count = rows_of(corpus.values()).select("word", "count"), pl.col("count")

    def nth_greatest(sums: pl.DataFrame) -> int:
        greatest = sums["count"].top_k(size).sort()
        return max(min_frequency, greatest[0] if len(greatest) == size else 0)

    bound = nth_greatest(rows.filter(count > 8).group_by("word").sum().collect())
    candidates = rows.filter(count * len(corpus) >= bound).select("word")
    sums = rows.join(candidates, on="word", how="semi").group_by("word").sum().collect()
    return sums.filter(count >= nth_greatest(sums))
