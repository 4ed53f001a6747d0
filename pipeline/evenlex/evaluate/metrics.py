"""From token counts to the figures of `metrics.json`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, NotRequired, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evenlex.kernels.arrays import Floats, Int64s
from evenlex.sources.languages import english

CostUnit = Literal["tokens per line", "tokens per byte"]

PER_LINE: CostUnit = "tokens per line"
PER_BYTE: CostUnit = "tokens per byte"
FORMAT_VERSION = 1
RENYI_ORDER = 2.5


class Usage(NamedTuple):
    """How often tokens occur. It is sparse, so thousands of languages need little memory."""

    ids: Int64s  # distinct and ascending
    counts: Int64s

    @classmethod
    def of(cls, ids: NDArray[np.integer], weights: Int64s | None = None) -> "Usage":
        counts = np.bincount(ids, weights)
        used = np.flatnonzero(counts != 0)
        return cls(used, counts[used].astype(np.int64))

    @classmethod
    def total(cls, parts: Iterable["Usage"]) -> "Usage":
        ids, counts = zip(cls.of(np.zeros(0, np.int64)), *parts, strict=True)
        return cls.of(np.concatenate(ids), np.concatenate(counts))

    @property
    def tokens(self) -> int:
        return int(self.counts.sum())


@dataclass(frozen=True)
class TextUsage:
    """Some text and its tokens."""

    lines: int
    nbytes: int
    words: int
    usage: Usage

    @classmethod
    def total(cls, parts: list["TextUsage"]) -> "TextUsage":
        return cls(
            sum(part.lines for part in parts),
            sum(part.nbytes for part in parts),
            sum(part.words for part in parts),
            Usage.total(part.usage for part in parts),
        )

    def extent(self, unit: CostUnit) -> int:
        """What the number of tokens is divided by to give the cost."""
        return self.lines if unit == PER_LINE else self.nbytes


class TextMetrics(TypedDict):
    tokens: int
    bytes_per_token: float
    tokens_per_word: float
    vocabulary_used: float
    unknown_rate: float
    renyi_efficiency: float


class LanguageMetrics(TextMetrics):
    cost: float
    relative_to_english: float | None


class Evaluation(TextMetrics):
    """One tokenizer on one text. The inherited figures are those of all languages together."""

    format_version: int
    held_out: bool | None  # None where it is unknown what the tokenizer was trained on
    cost_unit: CostUnit
    vocab_size: int
    mean_cost: float
    worst_cost: float
    worst_language: str
    gini: float
    languages: dict[str, LanguageMetrics]
    baseline: NotRequired["Evaluation"]  # standard BPE from the same counts
    dev: NotRequired["Evaluation"]  # the same tokenizer on the dev sets


def gini(costs: ArrayLike) -> float:
    """Half the mean absolute difference between costs, over their mean. 0 is perfectly even."""
    ordered: Floats = np.sort(np.asarray(costs, np.float64))
    n = len(ordered)
    differences = float((ordered * np.arange(1 - n, n, 2)).sum())
    return max(0.0, _ratio(differences, n * float(ordered.sum())))


def renyi_efficiency(counts: Int64s, vocab_size: int) -> float:
    """The tokens' Rényi entropy, over that of a vocabulary whose tokens are used equally often."""
    if len(counts) < 2:
        return 0.0
    entropy = np.log(((counts / counts.sum()) ** RENYI_ORDER).sum()) / (1 - RENYI_ORDER)
    return float(entropy / np.log(vocab_size))


def evaluation(
    tallies: Mapping[str, TextUsage],
    unit: CostUnit,
    vocab_size: int,
    unknown_id: int,
    held_out: bool | None,
) -> Evaluation:
    """`unknown_id` is negative for a tokenizer that has no unknown token."""

    def figures(tally: TextUsage) -> TextMetrics:
        ids, counts = tally.usage
        tokens = tally.usage.tokens
        return TextMetrics(
            tokens=tokens,
            bytes_per_token=_rounded(_ratio(tally.nbytes, tokens)),
            tokens_per_word=_rounded(_ratio(tokens, tally.words)),
            vocabulary_used=_rounded(len(ids) / vocab_size),
            unknown_rate=_rounded(_ratio(int(counts[ids == unknown_id].sum()), tokens)),
            renyi_efficiency=_rounded(renyi_efficiency(counts, vocab_size)),
        )

    costs = {
        name: _ratio(tallies[name].usage.tokens, tallies[name].extent(unit))
        for name in sorted(tallies)
    }
    reference = costs.get(english(costs) or "")
    overall = figures(TextUsage.total(list(tallies.values())))
    worst = max(costs, key=costs.__getitem__)
    return Evaluation(
        format_version=FORMAT_VERSION,
        held_out=held_out,
        cost_unit=unit,
        vocab_size=vocab_size,
        mean_cost=_rounded(sum(costs.values()) / len(costs)),
        worst_cost=_rounded(costs[worst]),
        worst_language=worst,
        gini=_rounded(gini(list(costs.values()))),
        **overall,  # type: ignore[typeddict-item]  # it might hold the optional keys too
        languages={
            name: LanguageMetrics(
                cost=_rounded(cost),
                relative_to_english=_rounded(cost / reference) if reference else None,
                **figures(tallies[name]),
            )
            for name, cost in costs.items()
        },
    )


def _ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else 0.0


def _rounded(value: float) -> float:
    """The last bits of a logarithm differ between processors, and outputs must not."""
    return float(f"{value:.7g}")
