"""The `trainer` section for `parity_bpe`."""

from typing import Literal, Self

from pydantic import model_validator

from evenlex.config.base import Count, Positive, PositiveCount
from evenlex.config.source import Source
from evenlex.config.trainer import BpeConfig


class ParityBpeConfig(BpeConfig):
    """Parity-aware BPE, which shares the vocabulary fairly among languages."""

    type: Literal["parity_bpe"]  # type: ignore[assignment]
    variant: Literal["balanced", "base", "window"] = "balanced"
    """`balanced` is evenlex's own method; `base` and `window` are the published ones."""
    dev: Source | None = None
    """Parallel text, the same sentences in every language, whose cost is to be made even."""
    ratio: dict[str, Positive] | None = None
    """Instead of `dev`: each language's target compression, relative to the others'."""
    global_merges: Count = 0
    """`base` and `window`: this many first merges are chosen as standard BPE would."""
    window_size: PositiveCount = 100
    """`window`: how many of the last picks are remembered."""
    alpha: Positive = 2.0
    """`window`: a language may hold this many times its even share of the window."""
    total_symbols: bool = False
    """Count the initial vocabulary towards `num_merges`."""

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if self.dev is not None and self.ratio is not None:
            raise ValueError("give either dev or ratio, not both")
        return self
