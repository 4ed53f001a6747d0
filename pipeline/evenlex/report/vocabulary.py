"""The report's tables of tokens: by language, by how often they are used, and for searching.

`tokens` has the rows of vocabulary.parquet, with `text` in readable form. `tree` is a `merge_tree`.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl

from evenlex.evaluate.metrics import CostUnit, Tally
from evenlex.report.growth import costs_at
from evenlex.text.bytelevel import spans_words

PERIODS = 40
RARE = 10  # occurrences in the whole training text
EXAMPLES = 80
BANDS = ["never", "1 to 9", "10 to 99", "100 to 999", "1,000 to 9,999", "10,000 or more"]

_RESERVED = r"^(<0x[0-9A-F]{2}>|<\|padding_\d+\|>)$"


class Rarity(NamedTuple):
    bands: list[tuple[str, int]]  # numbers of tokens, by how often they occur
    rare: int
    learned: int
    examples: list[tuple[str, int]]  # readable tokens, spread over the rare, and their occurrences


def owners(tokens: pl.DataFrame, tree: pl.DataFrame) -> pl.DataFrame:
    """The `owner` of each merged `id`, or of each used one if there are no merges.

    Where the trainer does not say, that is the token's `language`, which is null if it is shared.
    """
    if tree["owner"].is_not_null().any():
        return tree["id", "owner"]
    owned = tokens.join(tree, "id", "semi") if len(tree) else tokens.filter(pl.col("uses") > 0)
    return owned.select("id", owner="language").sort("id")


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


def rarity(tokens: pl.DataFrame, tree: pl.DataFrame) -> Rarity:
    """Counts the learned tokens by their uses. That leaves out the alphabet and special tokens."""
    token, is_added = pl.col("token"), pl.col("kind").is_in(["special", "added"])
    is_given = (token.str.len_chars() < 2) | is_added | token.str.contains(_RESERVED)
    learned = tokens.join(tree, "id", "semi") if len(tree) else tokens.filter(~is_given)
    band = pl.sum_horizontal(pl.col("uses") >= 10**power for power in range(len(BANDS) - 1))
    sizes = dict(learned.group_by(band).len().rows())
    rare = learned.filter(pl.col("uses") < RARE).sort("uses", "id")
    examples = rare["text", "uses"].gather_every(1 + len(rare) // EXAMPLES).rows()
    bands = [(label, sizes.get(index, 0)) for index, label in enumerate(BANDS)]
    return Rarity(bands, len(rare), len(learned), examples)


def superwords(
    tokens: pl.DataFrame, tree: pl.DataFrame, test: Tally, unit: CostUnit, stage: Mapping[str, int]
) -> dict[str, Any] | None:
    """The most used tokens that span words, and each language's cost without the second stage."""
    later = tree.filter(pl.col("id") >= stage["first_id"])
    if not len(later):
        return None
    sizes = [later["size"][0] - 1, later["size"][-1]]
    cost = pl.col("cost").sort_by("size")
    costs = (
        costs_at(tree, test, unit, sizes)
        .group_by("language")
        .agg(before=cost.first(), after=cost.last())
    )
    gains = costs.with_columns(gain=(1 - pl.col("after") / pl.col("before")).fill_nan(0))
    spanning = tokens.join(later, "id", "semi")
    spanning = spanning.filter(list(map(spans_words, spanning["token"])))
    common = spanning.sort(["uses", "id"], descending=[True, False]).head(EXAMPLES)
    return {
        "tokens": stage["tokens"],
        "merges": len(later),
        "examples": common["text", "uses"].rows(),
        "gains": gains.sort(["gain", "language"], descending=[True, False]).to_dicts(),
    }


def searchable(tokens: pl.DataFrame) -> dict[str, list[Any]]:
    """What the page's search reads: by id, each token's `text`, `uses` and index among `owners`."""
    owners = tokens["language"].drop_nulls().unique().sort().to_list()
    index = pl.col("language").cast(pl.Enum(owners)).to_physical().cast(pl.Int32).fill_null(-1)
    return {"owners": owners, **tokens.select("text", "uses", owner=index).to_dict(as_series=False)}
