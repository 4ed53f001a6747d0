"""The table of vocabulary.parquet: each token's text, kind, language and uses.

A `usage` is a table of how often each token occurs in each language: `language`, `id`, `count`.
"""

import secrets
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from tokenizers import AddedToken

from evenlex.kernels.arrays import Int64s
from evenlex.text.bytelevel import BYTE_OF, printable

COLUMNS = {"language": pl.String, "uses": pl.Int64}  # those that take a corpus


def usage_rows(language: str | None, counts: Int64s) -> pl.DataFrame:
    """The usage of one language, from its counts by id."""
    ids = np.flatnonzero(counts)
    return pl.select(language=pl.lit(language, pl.String), id=ids, count=counts[ids])


def main_languages[Frame: (pl.DataFrame, pl.LazyFrame)](uses: Frame, usage: Frame) -> Frame:
    """By `id`, its `uses`, and the `language` that would have most if all had equally much text.

    `usage` gives the amounts of text. The language is null if none has over half.
    """
    sizes = usage.group_by("language").agg(tokens=pl.col("count").sum())
    uses = uses.join(sizes, "language")
    # Rates are whole numbers, so that their sums do not depend on the order of the rows.
    rate = (pl.col("count") / pl.col("tokens") * 2.0**48).ceil().cast(pl.Int64)
    sums = {"uses": pl.sum("count"), "most": pl.max("rate"), "all": pl.sum("rate")}
    rows = (
        uses.with_columns(rate=rate).group_by("id").agg(pl.col("language").max_by("rate"), **sums)
    )
    return rows.select("id", pl.when(2 * pl.col("most") > pl.col("all")).then("language"), "uses")


def uses_by_id(usage: pl.DataFrame, sample: pl.DataFrame | None = None) -> pl.LazyFrame:
    """`id`, `language` and `uses` of the used tokens. If given, `sample` tells the languages."""
    rows = main_languages(usage.lazy(), usage.lazy())
    if sample is None:
        return rows
    languages = uses_by_id(sample).drop("uses")
    return rows.drop("language").join(languages, "id", "left").select("id", *COLUMNS)


def token_table(
    tokens: list[str], added: Iterable[AddedToken], maps_bytes: bool, settings: dict[str, Any]
) -> pl.DataFrame:
    """`id`, `token`, `text` and `kind`. `settings` is the `model` of tokenizer.json."""
    token, text = pl.col("token"), pl.col("text")
    given = {each.content: "special" if each.special else "added" for each in added}
    bare = token.str.strip_prefix(settings.get("continuing_subword_prefix") or "")
    bare = bare.str.strip_suffix(settings.get("end_of_word_suffix") or "")
    rows = pl.select(token=pl.Series(tokens, dtype=pl.String)).with_columns(text=bare)
    spelled = _decoded(rows["text"]) if maps_bytes else text.str.replace_all("▁", " ")
    rows = rows.with_columns(text=pl.when(token.is_in(list(given))).then(token).otherwise(spelled))
    is_broken = text.str.contains("\ufffd") & ~token.str.contains(f"\ufffd|{printable('\ufffd')}")
    kind = (
        pl.when(is_broken | token.str.contains("^<0x[0-9A-F]{2}>$"))
        .then(pl.lit("bytes"))
        .when(text.str.len_chars() == 1)
        .then(pl.lit("character"))
        .when(text.str.contains("[^ ] +[^ ]"))
        .then(pl.lit("superword"))
        .otherwise(pl.lit("subword"))
    )
    kind = token.replace_strict(given, default=kind, return_dtype=pl.String)
    return rows.select(pl.int_range(pl.len()).alias("id"), token, text, kind=kind)


def _decoded(tokens: pl.Series) -> pl.Series:
    """Each byte-level token's text. One call for all is several times faster than one for each."""
    separator = secrets.token_hex(5) + "|"
    points = np.frombuffer(tokens.str.join(separator).item().encode("utf-16-le"), np.uint16)
    byte_of = np.frombuffer(BYTE_OF.ljust(1 << 16, b"\0"), np.uint8)
    text = byte_of[points].tobytes().decode(errors="replace")
    return pl.Series([text]).str.split(separator).explode()
