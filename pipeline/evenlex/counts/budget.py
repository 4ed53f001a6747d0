"""What training needs in memory, and how far each language must be thinned to fit a budget.

Thinning at a threshold t keeps a word of count c < t with probability c/t and gives it the count
t, so that every pair count stays unbiased. Thresholds follow from the config and the tables alone.
"""

import math
from typing import NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from evenlex.errors import UserError
from evenlex.progress import amount

LEAST_ROOM = 64 * 10**6
REPORT_BYTES = 200 * 10**6  # needed once training has given its own memory back
MOST_SYMBOLS = 3_900_000_000  # the trainers address 2**32, less a margin for chance in sampling
THRESHOLDS = pl.Series("threshold", [1, 2, 3, *(m << e for e in range(58) for m in (4, 5, 6, 7))])


class Footprint(NamedTuple):
    """A training process's peak memory in bytes, as measured, apart from the words' own text."""

    fixed: int
    per_word: int
    per_symbol: int

    def cost[Size: (int, pl.Expr)](self, words: int, text_bytes: Size, symbols: Size) -> Size:
        """Of distinct words that have this many bytes and symbols in all."""
        return text_bytes + self.per_word * words + self.per_symbol * symbols

    def room(self, memory: int) -> int:
        """What a budget leaves for words."""
        return min(memory - self.fixed, MOST_SYMBOLS * self.per_symbol or memory)

    def advised(self, free: int) -> int:
        """The budget to name when so much is free, in whole megabytes. It is never refused."""
        return 10**6 * math.ceil(max(0.9 * free, self.fixed + LEAST_ROOM) / 10**6)


def does_not_fit(footprint: Footprint, memory: int | None, cost: int, free: int) -> UserError:
    """The error for words of this cost, which are already thinned to `memory` if that is set."""
    fixed, megabytes = footprint.fixed, footprint.advised(free) // 10**6
    training = f"Under trainer.memory={amount(memory)}, training" if memory else "Exact training"
    reason = (
        f"needs about {amount(fixed + cost)} of memory, and {amount(free)} is free"
        if fixed + cost > free
        else f"is beyond the limit of {MOST_SYMBOLS:,} symbols in distinct words"
    )
    return UserError(
        f"{training} {reason}. Set trainer.memory={megabytes}MB to train on an unbiased sample of "
        f"the rare words{', or use a larger machine' * (fixed + cost > free)}. "
        "The counts are stored, and will be reused."
    )


def check_budget(footprint: Footprint, memory: int | None, has_report: bool) -> None:
    least = footprint.fixed + (REPORT_BYTES if has_report else LEAST_ROOM)
    if memory and memory < least:
        raise UserError(
            f"trainer.memory is {amount(memory)}, too little for this run. "
            f"Set it to {math.ceil(least / 10**6)}MB or more."
        )


def costs_by_step(
    table: pa.Table, weight: float, footprint: Footprint, byte_level: bool
) -> pl.DataFrame:
    """The `cost` of a table's words, and their `mass`, which is cost times count.

    Each `step` has the words that the threshold of that index is the first to thin.
    """
    nbytes = pc.binary_length(table["word"])
    sizes = {"bytes": nbytes, "symbols": nbytes if byte_level else pc.utf8_length(table["word"])}
    rows = pl.LazyFrame(pa.table(sizes | {"count": table["count"]}))
    cost = footprint.cost(1, pl.col("bytes"), pl.col("symbols"))
    step = pl.lit(THRESHOLDS.cast(pl.Float64)).search_sorted(pl.col("count") * weight, "right")
    costs = rows.group_by("count").agg(cost=cost.sum())
    costs = costs.select("cost", step=step, mass=pl.col("cost") * pl.col("count"))
    return costs.group_by("step").sum().collect()


def cost_curves(costs: pl.DataFrame) -> pl.DataFrame:
    """Each `language`'s expected `cost` at each `step` and `threshold`, in that order.

    `costs` has rows of `costs_by_step`, with their `source`, `language` and `weight`.
    """
    table = ["source", "language", "weight"]
    steps = THRESHOLDS.to_frame().with_row_index("step")
    kept = pl.col("cost").sum() - pl.col("cost").cum_sum()
    sampled = pl.col("mass").cum_sum() * pl.col("weight") / pl.col("threshold")
    return (
        costs.select(table)
        .unique()
        .join(steps, how="cross")
        .join(costs.group_by(*table, "step").sum(), on=[*table, "step"], how="left")
        .fill_null(0)
        .sort("step")
        .with_columns(cost=(kept + sampled.cast(pl.Int64)).over(table))
        .group_by("language", "step", "threshold")
        .agg(pl.col("cost").sum())
        .sort("language", "step")
    )


def choose_thresholds(curves: pl.DataFrame, room: int) -> pl.DataFrame:
    """Each language's row of the curves: one threshold for all, as low as fits in `room`.

    A common threshold costs languages about the same, whatever their script. But none is thinned
    far below half an even share of the room, which keeps small ones exact beside very large ones.
    """
    floor, last = room // (2 * curves["language"].n_unique()), len(THRESHOLDS) - 1
    step = pl.col("step").clip(upper_bound=(pl.col("cost") > floor).sum())
    capped = curves.with_columns(pl.col("threshold", "cost").gather(step).over("language"))
    fits = (pl.col("cost").sum().over("step") <= room) | (pl.col("step") == last)
    return capped.filter(pl.col("step") == pl.col("step").filter(fits).min())
