"""A whole config."""

import os
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from evenlex.config.base import PositiveCount, Section
from evenlex.config.parity import ParityBpeConfig
from evenlex.config.source import Source
from evenlex.config.tokenizer import TokenizerConfig
from evenlex.config.trainer import BpeConfig


def _typed(trainer: Any) -> Any:
    return {"type": "bpe", **trainer} if isinstance(trainer, dict) else trainer


def _listed(corpus: Any) -> Any:
    return corpus if isinstance(corpus, list | tuple) else [corpus]


def _text(path: Any) -> Any:
    return os.fspath(path) if isinstance(path, os.PathLike) else path


Location = Annotated[str, Field(min_length=1), BeforeValidator(_text)]
TrainerConfig = BpeConfig | ParityBpeConfig


class Config(Section):
    """One run of evenlex."""

    output: Location
    """Where the results go: a path or an fsspec URL."""
    counts: Location | None = None
    """Where word-count tables are kept and looked up. The default is `<output>/counts`."""
    engine: Literal["auto", "local", "ray"] = "auto"
    """`local` counts on threads. `auto` is `ray` in a Ray job or with `RAY_ADDRESS` set."""
    workers: PositiveCount | None = None
    """How many cores to use. The default is all that are available."""
    corpus: Annotated[list[Source], Field(min_length=1), BeforeValidator(_listed)]
    """The training text. Several sources may feed one language."""
    tokenizer: TokenizerConfig = Field(default_factory=TokenizerConfig)
    """How text is normalized and cut into words."""
    trainer: Annotated[TrainerConfig, Field(discriminator="type"), BeforeValidator(_typed)] = Field(
        default_factory=BpeConfig
    )
    """What is trained."""
    evaluate: Source | None = None
    """Held-out parallel text, for `metrics.json` and `report.html`."""

    @property
    def counts_location(self) -> str:
        return self.counts or f"{self.output.rstrip('/')}/counts"
