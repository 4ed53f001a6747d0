"""A whole config."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field

from evenlex.config.base import Location, PositiveCount, Section, type_of
from evenlex.config.parity import ParityBpeConfig
from evenlex.config.source import Source
from evenlex.config.tokenizer import TokenizerConfig
from evenlex.config.trainer import BpeConfig, OtherTrainers


def _typed(trainer: Any) -> Any:
    """The default type is `bpe`. A null takes away a key that belongs to other types."""
    if not isinstance(trainer, dict):
        return trainer
    trainer = {"type": "bpe", **trainer}
    keys = {type_of(section): set(section.model_fields) for section in get_args(TrainerConfig)}
    foreign = set().union(*keys.values()) - keys.get(str(trainer["type"]), set())
    return {key: value for key, value in trainer.items() if value is not None or key not in foreign}


def _listed(corpus: Any) -> Any:
    return corpus if isinstance(corpus, list | tuple) else [corpus]


TrainerConfig = OtherTrainers | ParityBpeConfig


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
    trainer: Annotated[TrainerConfig, Field(discriminator="type"), BeforeValidator(_typed)] = Field(
        default_factory=BpeConfig
    )
    """What is trained."""
    evaluate: Source | None = None
    """Held-out parallel text, for `metrics.json` and `report.html`."""

    @property
    def counts_location(self) -> str:
        return self.counts or f"{self.output.rstrip('/')}/counts"

    def quota_of(self, language: str) -> tuple[str, int] | None:
        """A language's group and the most bytes to read of that group, if there is such a limit."""
        if isinstance(self.trainer, ParityBpeConfig) and (name := self.trainer.group_of(language)):
            most = self.trainer.groups[name].max_bytes
            return (name, most) if most else None
        return None
