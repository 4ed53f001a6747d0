"""Word tables in memory: Arrow tables of distinct `word`s, in any order, with their `count`s."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from evenlex.digests import digest
from evenlex.errors import UserError
from evenlex.kernels.arrays import Int64s, UInt64s, arrow_column, string_buffers
from evenlex.kernels.strings import hash_words

MOST_WORDS = 2**53  # counts stay exact as floats, and pair counts within 64 bits
SCHEMA = pa.schema([("word", pa.large_string()), ("count", pa.int64())])
OCCURRENCES = "occurrences"  # a further column: the real counts, if `count` is weighted or thinned

Tables = Mapping[str, pa.Table]  # by language


class Expendable(dict[str, pa.Table]):
    """Tables that nothing needs after training. A trainer may clear them, to have their memory."""


def word_table(words: pa.Array | pa.ChunkedArray, counts: Int64s) -> pa.Table:
    return pa.Table.from_arrays([words, arrow_column(counts)], schema=SCHEMA)


def rows_of(tables: Iterable[pa.Table]) -> pl.LazyFrame:
    """The rows of one or more tables, for a query."""
    return pl.concat([pl.LazyFrame(table) for table in alike(list(tables))])


def as_table(rows: pl.LazyFrame) -> pa.Table:
    """The result of a query, in the layout that kernels read."""
    return rows.collect().rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())


def alike(tables: Sequence[pa.Table]) -> list[pa.Table]:
    """The tables with one schema: if any has the column of real counts, all do."""
    lacking = [OCCURRENCES not in table.column_names for table in tables]
    return [
        table.append_column(OCCURRENCES, table["count"]) if lacks and not all(lacking) else table
        for table, lacks in zip(tables, lacking, strict=True)
    ]


def add_tables(tables: Iterable[pa.Table]) -> pa.Table:
    """The sum of one or more word tables."""
    tables = list(tables)
    filled = [table for table in tables if len(table)]
    return sum_rows(rows_of(filled)) if len(filled) > 1 else (filled or tables)[0]


def add_by_language(tables: Iterable[tuple[str, pa.Table]]) -> dict[str, pa.Table]:
    """The sum of each language's tables, in order of language."""
    parts = defaultdict(list)
    for language, table in tables:
        parts[language].append(table)
    return {language: add_tables(parts.pop(language)) for language in sorted(parts)}


def sum_rows(rows: pl.LazyFrame) -> pa.Table:
    """A word table from rows in which a word may recur."""
    return as_table(rows.group_by("word").sum())


def sample(table: pa.Table, weight: float, threshold: int, salt: object) -> pa.Table:
    """The table with its counts weighted, and rounded at random so that they stay unbiased.

    Those below the threshold round to it or to nothing, and the others to a whole number.
    """
    if threshold == 1 and weight == 1:
        return table
    chance = pl.lit(pl.Series((hashes(table, salt) >> np.uint64(11)) * 2.0**-53))
    exact = pl.col("count") * float(weight)
    rounded = (
        pl.when(exact < threshold)
        .then((chance * threshold < exact).cast(pl.Int64) * threshold)
        .otherwise(exact.floor().cast(pl.Int64) + (chance < exact - exact.floor()))
    )
    # The words stay in Arrow: converting them to polars and back would double the time.
    real = pl.col(table.column_names[-1]).alias(OCCURRENCES)
    rows = pl.LazyFrame(table.drop_columns("word")).select(rounded.alias("count"), real)
    kept = as_table(rows.with_row_index("word").filter(pl.col("count") > 0))
    return kept.set_column(0, "word", table["word"].take(kept["word"]))


def hashes(table: pa.Table, salt: object) -> UInt64s:
    """A hash of each word that is the same everywhere, and independent between salts."""
    values = np.empty(len(table), np.uint64)
    hash_words(*string_buffers(table["word"]), np.uint64(int(digest(salt)[:16], 16)), values)
    return values


def check_total(words: float) -> None:
    if words > MOST_WORDS:
        raise UserError(
            f"The corpus's counts and weights come to {words:.1e} words, beyond the limit of "
            f"{MOST_WORDS:.1e}. Scale them down."
        )
