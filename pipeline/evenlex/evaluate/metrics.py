"""Computes the figures of `metrics.json` from token counts."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict, cast

import polars as pl

from evenlex.encoding import Encoder
from evenlex.sources.languages import english

CostUnit = Literal["tokens per line", "tokens per byte"]

PER_LINE: CostUnit = "tokens per line"
PER_BYTE: CostUnit = "tokens per byte"
FORMAT_VERSION = 1
RENYI_ORDER = 2.5


class Tally(NamedTuple):
    """The size of some text, and how often each token occurs in it. Rows are in any order."""

    # `microbits` are those of the bigram model in `scored_bytes`. Whole numbers add in any order.
    texts: pl.DataFrame  # language, lines, bytes, words, tokens, scored_bytes, microbits
    usage: pl.DataFrame  # language, id, count

    @classmethod
    def total(cls, parts: Iterable[Tally]) -> Tally:
        texts, usage = map(pl.concat, zip(*parts, strict=True))
        return cls(texts.group_by("language").sum(), usage.group_by("language", "id").sum())


class TextMetrics(TypedDict):
    tokens: int
    bytes_per_token: float
    tokens_per_word: float
    vocabulary_used: float
    unknown_rate: float
    renyi_efficiency: float
    bits_per_byte: float | None  # None without a second line to score


_KEYS = list(TextMetrics.__annotations__)


class LanguageMetrics(TextMetrics):
    cost: float
    relative_to_english: float | None


class Evaluation(TextMetrics):
    """The figures of one tokenizer on one text. The inherited ones are over all languages."""

    format_version: int
    held_out: bool | None  # None where it cannot be known
    cost_unit: CostUnit
    vocab_size: int
    mean_cost: float
    worst_cost: float
    worst_language: str
    gini: float
    languages: dict[str, LanguageMetrics]
    baseline: NotRequired[Evaluation]  # standard BPE from the same counts
    dev: NotRequired[Evaluation]  # the same tokenizer on the dev sets
    texts: NotRequired[list[Evaluation]]  # the same tokenizer on each further text
    health: NotRequired[dict[str, Any]]


def gini(cost: pl.Expr) -> pl.Expr:
    """Half the mean absolute difference between costs, over their mean. 0 is perfectly even."""
    ordered, n = cost.sort(), cost.len().cast(pl.Int64)
    differences = (ordered * pl.int_range(1 - n, n, 2)).sum()
    return _ratio(differences, n * ordered.sum()).clip(0)


def per_unit(tokens: pl.Expr, unit: CostUnit) -> pl.Expr:
    """A number of tokens as a cost, in the rows of `Tally.texts`."""
    return _ratio(tokens, pl.col("lines" if unit == PER_LINE else "bytes"))


def cost_summary() -> dict[str, pl.Expr]:
    """Aggregates the `cost` of languages. Sorting makes sums independent of the order of rows."""
    cost = pl.col("cost")
    return {"mean_cost": cost.sort().mean(), "worst_cost": cost.max(), "gini": gini(cost)}


def summarize(encoder: Encoder, tally: Tally, unit: CostUnit, held_out: bool | None) -> Evaluation:
    """The figures of each language, and of all together."""
    rows = _figures(encoder, tally).with_columns(cost=per_unit(pl.col("tokens"), unit))
    rows = rows.sort("language")
    reference = dict(rows["language", "cost"].rows()).get(english(rows["language"]))
    relative = pl.col("cost") / (reference or None)
    by_language = rows.select("language", "cost", relative.alias("relative_to_english"), *_KEYS)
    joined = Tally(*(frame.with_columns(language=pl.lit("")) for frame in tally))
    worst = pl.col("language").get(pl.col("cost").arg_max())
    head = {"format_version": FORMAT_VERSION, "held_out": held_out, "cost_unit": unit}
    figures = {
        **head,
        "vocab_size": encoder.vocab_size,
        **_rounded(rows.select(**cost_summary(), worst_language=worst))[0],
        **_rounded(_figures(encoder, Tally.total([joined]))[_KEYS])[0],
        "languages": {row.pop("language"): row for row in _rounded(by_language)},
    }
    return cast(Evaluation, figures)


def _figures(encoder: Encoder, tally: Tally) -> pl.DataFrame:
    """The rows of `tally.texts`, with the columns of `TextMetrics`."""
    count, tokens, size = pl.col("count"), pl.col("tokens"), encoder.vocab_size
    entropy = (count.sort() / count.sum()).pow(RENYI_ORDER).sum().log() / (1 - RENYI_ORDER)
    used = tally.usage.group_by("language").agg(
        vocabulary_used=pl.len(),
        unknown_rate=count.filter(pl.col("id") == encoder.model.unknown).sum() / count.sum(),
        renyi_efficiency=_ratio(entropy.abs(), pl.lit(size).log()),
    )
    rows = tally.texts.join(used, "language", "left").fill_null(0)
    return rows.with_columns(
        # polars divides by a single number through its reciprocal, which is less exact.
        vocabulary_used=pl.col("vocabulary_used") / pl.Series([size] * len(rows)),
        bytes_per_token=_ratio(pl.col("bytes"), tokens),
        tokens_per_word=_ratio(tokens, pl.col("words")),
        bits_per_byte=pl.col("microbits") / pl.col("scored_bytes").replace(0, None) / 1e6,
    )


def _ratio(numerator: pl.Expr, denominator: pl.Expr) -> pl.Expr:
    return pl.when(denominator > 0).then(numerator / denominator).otherwise(0.0)


def _rounded(rows: pl.DataFrame) -> list[dict[str, Any]]:
    """The rows with 7 significant digits, as a logarithm's last bits differ between processors."""
    return [
        {key: float(f"{x:.7g}") if isinstance(x, float) else x for key, x in row.items()}
        for row in rows.to_dicts()
    ]
