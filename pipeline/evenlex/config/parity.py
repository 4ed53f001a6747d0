"""The `trainer` section for `parity_bpe`."""

from collections import Counter
from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from evenlex.config.base import ByteSize, Count, Positive, PositiveCount, Section
from evenlex.config.source import Source
from evenlex.config.trainer import BpeConfig
from evenlex.errors import UserError, did_you_mean, listing

VARIANTS_OF = {
    "global_merges": ("base", "window"),
    "window_size": ("window",),
    "alpha": ("window",),
    "protect": ("balanced",),
}


class Group(Section):
    """Languages that are balanced as one. A bare list stands for `languages`."""

    languages: Annotated[list[str], Field(min_length=1)]
    """Its members. The group's cost is the mean over those that have a dev set."""
    max_bytes: ByteSize | None = None
    """The most training text to read, shared evenly among the members that have enough."""

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, value: Any) -> Any:
        return {"languages": value} if isinstance(value, list) else value


class ParityBpeConfig(BpeConfig):
    """Parity-aware BPE, which shares the vocabulary fairly among languages."""

    type: Literal["parity_bpe"]  # type: ignore[assignment]
    variant: Literal["balanced", "base", "window"] = "balanced"
    """`balanced` is evenlex's own method; `base` and `window` are the published ones."""
    dev: Source | None = None
    """Parallel text, the same sentences in every language, whose cost is to be made even."""
    ratio: dict[str, Positive] | None = None
    """For languages or groups without a dev set: the length of their text, relative to others'."""
    derive_ratios: bool = False
    """Take only ratios from `dev`, and measure every language on its training text."""
    groups: dict[str, Group] = Field(default={})
    """Languages to balance as one, by the group's name."""
    protect: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = Field(default={})
    """`balanced`: by how much a language's cost may exceed standard BPE's; 0.05 is 5%."""
    global_merges: Count = 0
    """`base` and `window`: this many first merges are chosen on all the text together."""
    window_size: PositiveCount = 100
    """`window`: how many of the last picks are remembered."""
    alpha: Positive = 2.0
    """`window`: a language may hold this many times its even share of the window."""
    total_symbols: bool = False
    """Count the initial vocabulary towards `num_merges`."""

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        if self.derive_ratios and self.dev is None:
            raise ValueError("derive_ratios needs dev, the parallel text to derive them from")
        for key, variants in VARIANTS_OF.items():
            is_set = getattr(self, key) != type(self).model_fields[key].default
            if is_set and self.variant not in variants:
                raise ValueError(
                    f"{key} does not apply to variant {self.variant}; "
                    f"remove it, or set variant to {' or '.join(variants)}"
                )
        members = Counter(name for group in self.groups.values() for name in group.languages)
        if twice := [name for name, times in members.items() if times > 1]:
            raise ValueError(f"groups list {listing(twice)} twice; a language has one group")
        return self

    def check_languages(self, corpus: Collection[str], dev: Collection[str]) -> None:
        """Refuse unless every language, or its group, has either a dev set or a ratio."""
        group_of = {name: key for key, group in self.groups.items() for name in group.languages}
        _refuse_unknown("groups", group_of, corpus)
        if taken := [name for name in self.groups if name in corpus and name not in group_of]:
            raise UserError(f"The group {listing(taken)} has the name of a language. Rename it.")
        units = {group_of.get(name, name) for name in corpus}
        with_dev = {group_of.get(name, name) for name in dev if name in corpus}
        ratio = self.ratio or {}
        if both := sorted(with_dev & ratio.keys()):
            raise UserError(
                f"trainer.dev and trainer.ratio both cover {listing(both)}. "
                "Give a ratio only where there is no dev set."
            )
        if neither := sorted(units - with_dev - ratio.keys()):
            hint = ""
            if spare := sorted({*dev, *ratio} - units - set(corpus)):
                hint = f" These match no language of the corpus: {listing(spare)}."
            if self.dev and not with_dev:
                hint += " trainer.dev gives none of them: does its path have {language} in it?"
            raise UserError(
                f"There is neither a dev set nor a ratio for {listing(neither)}. Add one, or "
                f"leave the language out.{hint}"
            )
        if grouped := sorted((ratio.keys() | self.protect.keys()) & group_of.keys() - units):
            raise UserError(
                f"trainer.ratio or trainer.protect names {listing(grouped)}, which is balanced as "
                f"part of a group. Name the group, {group_of[grouped[0]]}, instead."
            )
        _refuse_unknown("protect", self.protect, units)


def _refuse_unknown(key: str, names: Collection[str], known: Collection[str]) -> None:
    if unknown := sorted(set(names) - set(known)):
        raise UserError(
            f"trainer.{key} names {listing(unknown)}, but the corpus has only "
            f"{listing(sorted(known))}.{did_you_mean(unknown[0], known)}"
        )
