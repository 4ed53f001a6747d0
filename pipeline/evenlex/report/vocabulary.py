"""Finds the language that each token serves, and the tokens that the training text hardly uses."""

from collections.abc import Set
from typing import Any, NamedTuple

import polars as pl

from evenlex.model.vocabulary import main_languages
from evenlex.report.growth import formed
from evenlex.text.bytelevel import to_bytes

PERIODS = 40
RARE = 10  # occurrences in the whole training text
EXAMPLES = 80
MOST_SYMBOLS_SHOWN = 120
BANDS = ["never", "1 to 9", "10 to 99", "100 to 999", "1,000 to 9,999", "10,000 or more"]

_RESERVED = r"^(<0x[0-9A-F]{2}>|<\|padding_\d+\|>)$"


class Rarity(NamedTuple):
    bands: list[tuple[str, int]]  # numbers of tokens, by how often they occur
    rare: int
    learned: int
    examples: list[tuple[str, int]]  # readable tokens, spread over the rare, and their occurrences


def owners(usage: pl.DataFrame, tree: pl.DataFrame) -> pl.DataFrame:
    """The `owner` of each merged `id`, or of each used one if there are no merges; null if shared.

    Where the trainer does not say, that is its main language, with uses inside longer tokens.
    """
    if tree["owner"].is_not_null().any():
        return tree["id", "owner"]
    found = main_languages(formed(tree, usage) if len(tree) else usage, usage)
    ids = tree.select("id") if len(tree) else usage.select(pl.col("id").unique().sort())
    return ids.join(found.select("id", owner="language"), "id", "left", maintain_order="left")


def shares(owned: pl.DataFrame, languages: list[str]) -> list[dict[str, Any]]:
    """Each `owner`'s `tokens`, most first, and `timeline`: its share of each period of training."""
    periods = min(PERIODS, len(owned))
    rows = owned.with_columns(period=pl.int_range(pl.len()) * periods // pl.len())
    names = pl.concat([pl.Series("owner", languages, pl.String), owned["owner"]]).unique()
    lengths = rows.group_by("period").len("length")
    return (
        names.to_frame()
        .join(lengths, how="cross")
        .join(rows.group_by("owner", "period").len(), ["owner", "period"], "left", nulls_equal=True)
        .with_columns(pl.col("len").fill_null(0))
        .group_by("owner")
        .agg(tokens=pl.sum("len"), timeline=(pl.col("len") / pl.col("length")).sort_by("period"))
        .sort(["tokens", "owner"], descending=[True, False], nulls_last=True)
        .to_dicts()
    )


def rarity(uses: pl.DataFrame, tree: pl.DataFrame, specials: Set[str], byte_level: bool) -> Rarity:
    """Counts the learned tokens by their uses. That leaves out the alphabet and special tokens."""
    token = pl.col("token")
    is_given = (token.str.len_chars() < 2) | token.is_in(specials) | token.str.contains(_RESERVED)
    learned = uses.join(tree, "id", "semi") if len(tree) else uses.filter(~is_given)
    band = pl.sum_horizontal(pl.col("uses") >= 10**power for power in range(len(BANDS) - 1))
    sizes = dict(learned.group_by(band).len().rows())
    rare = learned.filter(pl.col("uses") < RARE).sort("uses", "id")
    shown = rare["token", "uses"].gather_every(1 + len(rare) // EXAMPLES).rows()
    examples = [(readable(token, byte_level), count) for token, count in shown]
    bands = [(label, sizes.get(index, 0)) for index, label in enumerate(BANDS)]
    return Rarity(bands, len(rare), len(learned), examples)


def readable(token: str, byte_level: bool) -> str:
    """A token's text, with spaces, invisible characters and parts of characters made visible."""
    if len(token) > MOST_SYMBOLS_SHOWN:
        return readable(token[:MOST_SYMBOLS_SHOWN], byte_level) + "…"
    text = to_bytes(token).decode(errors="backslashreplace") if byte_level else token
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text.replace(" ", "␣"))
