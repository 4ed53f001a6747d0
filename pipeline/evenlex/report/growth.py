"""Computes what a BPE tokenizer would cost with only its first merges, without encoding again.

Every token is the root of a tree of merges. Undoing one use of a merge adds one token, so the text
under the first k merges is as long as it is now, plus the uses of all the later merges.
"""

import polars as pl

from evenlex.evaluate.metrics import CostUnit, Tally, cost_summary, per_unit
from evenlex.model import Merges, Model

HALVINGS = 5  # the curves start at 1/32 of the vocabulary, where the alphabet allows
POINTS_PER_HALVING = 4


def merge_tree(model: Model, prefix: str) -> pl.DataFrame:
    """A row for each token that this training's merges made, in their order.

    `left` and `right` are the ids that `id` joins, `owner` is the language that it was chosen for,
    and `size` is that of the smallest vocabulary that has it.
    """
    types = {"left": pl.String, "right": pl.String, "frequency": pl.Int64, "owner": pl.String}
    merges = pl.DataFrame(model.merges or Merges([], [], [], []), types, orient="col")
    joined = pl.concat_str("left", pl.col("right").str.strip_prefix(prefix))
    tokens = pl.col("id", "left", "right")
    ids = tokens.replace_strict(model.tokens, range(len(model.tokens)), return_dtype=pl.Int64)
    return (
        merges.with_columns(id=joined)
        .with_columns(ids)
        .filter(
            pl.col("frequency").is_not_null(), pl.col("id") > pl.max_horizontal("left", "right")
        )
        .filter(pl.col("id").is_first_distinct())
        .with_columns(size=len(model.tokens) - pl.int_range(pl.len()).reverse())
    )


def formed(tree: pl.DataFrame, usage: pl.DataFrame) -> pl.DataFrame:
    """The `count` of each merged `id` in each `language`, with its uses inside longer tokens."""
    levels, parts = [], tree.select("id", part=pl.concat_list("left", "right")).explode("part")
    parts = parts.join(tree, left_on="part", right_on="id", how="semi")
    usage = usage.join(tree, "id", "semi").select("language", "id", "count")
    while len(usage):
        levels.append(usage)
        inner = usage.lazy().join(parts.lazy(), "id").group_by("language", id="part")
        usage = inner.agg(pl.col("count").sum()).collect()
    return pl.concat([usage, *levels]).group_by("language", "id").sum()


def costs_at(tree: pl.DataFrame, tally: Tally, unit: CostUnit, sizes: list[int]) -> pl.DataFrame:
    """The `cost` of each `language` at each `size` of the vocabulary. `sizes` ascend."""
    grid = pl.Series("size", sizes)
    step = pl.lit(grid).search_sorted(pl.col("size")).cast(pl.Int64) - 1  # the last without it
    uses = formed(tree, tally.usage).join(tree.select("id", step=step), "id")
    undone = uses.group_by("language", "step").agg(pl.col("count").sum())
    rows = tally.texts.join(grid.to_frame().with_columns(step=pl.int_range(pl.len())), how="cross")
    later = pl.col("count").fill_null(0).cum_sum(reverse=True).over("language", order_by="size")
    rows = rows.join(undone, ["language", "step"], "left")
    return rows.select("language", "size", cost=per_unit(pl.col("tokens") + later, unit))


def curve_sizes(trees: list[pl.DataFrame]) -> list[int]:
    """Ascending sizes that all the trees can be cut to: the full one, half of it, and so on."""
    start, full = max(tree["size"][0] for tree in trees) - 1, trees[0]["size"][-1]
    steps = range(HALVINGS * POINTS_PER_HALVING + 1)
    return sorted({max(start, round(full / 2 ** (step / POINTS_PER_HALVING))) for step in steps})


def growth(
    tree: pl.DataFrame, tally: Tally, unit: CostUnit, sizes: list[int]
) -> dict[str, list[float]]:
    """The columns `size`, `mean_cost`, `worst_cost` and `gini`, by ascending size."""
    curves = costs_at(tree, tally, unit, sizes).group_by("size").agg(**cost_summary())
    return curves.sort("size").to_dict(as_series=False)
