"""Configs: typed, frozen sections of settings. This module has the top level."""

import functools
import operator
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    PlainValidator,
    SerializeAsAny,
    Tag,
    TypeAdapter,
)

from evenlex.config.base import Location, PositiveCount, Section
from evenlex.config.parity import ParityBpeConfig as ParityBpeConfig
from evenlex.config.source import Source
from evenlex.config.tokenizer import TokenizerConfig
from evenlex.config.trainer import SECTIONS, BpeConfig, TrainerConfig


def _trainer_section(trainer: Any) -> Any:
    """The section of its `type`, by default `bpe`. A null takes away a key of other types."""
    if isinstance(trainer, dict):
        trainer = {"type": "bpe", **trainer}
        keys = {kind: set(section.model_fields) for kind, section in SECTIONS.items()}
        foreign = set().union(*keys.values()) - keys.get(str(trainer["type"]), set())
        trainer = {
            k: value for k, value in trainer.items() if value is not None or k not in foreign
        }
    return _adapter(*SECTIONS.values()).validate_python(trainer)


def _any_of(*sections: type[TrainerConfig]) -> Any:
    return Annotated[functools.reduce(operator.or_, sections), Field(discriminator="type")]


@functools.cache
def _adapter(*sections: type[TrainerConfig]) -> TypeAdapter[Any]:
    return TypeAdapter(_any_of(*sections))


def _listed(corpus: Any) -> Any:
    return corpus if isinstance(corpus, list | tuple) else [corpus]


def _one_or_list(given: Any) -> str:
    return "[list]" if isinstance(given, list | tuple) else "[one]"


_Texts = Annotated[Source, Tag("[one]")] | Annotated[list[Source], Tag("[list]")]


class Config(Section):
    """One run of evenlex."""

    output: Location
    """Where the results go: a path or an fsspec URL."""
    counts: Location | None = None
    """Where word-count tables are kept and looked up. The default is `<output>/counts`."""
    engine: Literal["auto", "local", "ray"] = "auto"
    """`local` counts on this machine. `auto` is `ray` in a Ray job or with `RAY_ADDRESS` set."""
    workers: PositiveCount | None = None
    """How many cores to use. The default is all that are available."""
    corpus: Annotated[list[Source], Field(min_length=1), BeforeValidator(_listed)]
    """The training text. Several sources may feed one language."""
    tokenizer: TokenizerConfig = Field(default_factory=TokenizerConfig)
    """How text is normalized and cut into words."""
    trainer: Annotated[
        TrainerConfig,
        PlainValidator(_trainer_section, _any_of(*SECTIONS.values())),
        SerializeAsAny(),
    ] = Field(default_factory=BpeConfig)
    """What is trained."""
    evaluate: Annotated[_Texts, Discriminator(_one_or_list)] | None = None
    """Held-out text, for `metrics.json` and `report.html`: a source of parallel text, or a list of
    any sources. Each in a list is measured apart: per line if it is parallel, or else per byte."""

    @property
    def evaluation_texts(self) -> list[Source]:
        return list(_listed(self.evaluate)) if self.evaluate else []

    @property
    def counts_location(self) -> str:
        return self.counts or f"{self.output.rstrip('/')}/counts"
