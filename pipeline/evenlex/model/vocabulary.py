"""The table of vocabulary.parquet: each token's text, kind, language and uses.

A `usage` is a table of how often each token occurs in each language: `language`, `id`, `count`.
"""

import numpy as np
import polars as pl

from evenlex.kernels.arrays import Int64s


def usage_rows(language: str | None, counts: Int64s) -> pl.DataFrame:
    """The usage of one language, from its counts by id."""
    ids = np.flatnonzero(counts)
    return pl.select(language=pl.lit(language, pl.String), id=ids, count=counts[ids])


def token_uses(usage: pl.DataFrame, tokens: list[str]) -> pl.DataFrame:
    """`id`, `token` and its `uses` in all languages together, by id."""
    uses = usage.group_by("id").agg(uses=pl.col("count").sum())
    rows = pl.DataFrame({"id": range(len(tokens)), "token": tokens})
    return rows.join(uses, "id", "left", maintain_order="left").fill_null(0)


def main_languages(uses: pl.DataFrame, usage: pl.DataFrame) -> pl.DataFrame:
    """`id` and the `language` that would have most of its `uses` if all had equally much text.

    `usage` gives the amounts of text. A token without such a language has no row.
    """
    sizes = usage.group_by("language").agg(tokens=pl.col("count").sum())
    uses = uses.join(sizes, "language")
    # Rates are whole numbers, so that their sums do not depend on the order of the rows.
    rate = (pl.col("count") / pl.col("tokens") * 2.0**48).ceil().cast(pl.Int64)
    totals = uses.group_by("id").agg(total=rate.sum())
    return uses.join(totals, "id").filter(2 * rate > pl.col("total")).select("id", "language")
