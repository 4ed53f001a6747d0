"""The `trainer` section for `parity_bpe`."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from evenlex.config.base import ByteSize, Count, Positive, PositiveCount, Section
from evenlex.config.source import Source
from evenlex.config.trainer import BpeConfig
from evenlex.errors import UserError, did_you_mean, listing

Harm = Annotated[float, Field(ge=0, allow_inf_nan=False)] | None  # None is no limit

DEFAULT_HARM = 0.1
VARIANTS_OF = {
    "global_merges": ("base", "window"),
    "window_size": ("window",),
    "alpha": ("window",),
    "protect": ("balanced",),
}


class Group(Section):
    """Languages that are balanced as one. A bare list stands for `languages`."""

    languages: Annotated[list[str], Field(min_length=1)]
    """Its members, by name or wildcard. Its cost is the mean over those with a dev set."""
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
    """By name or wildcard, the length of a text relative to English. `balanced` has defaults."""
    derive_ratios: bool = False
    """Take only ratios from `dev`, and measure every language on its training text."""
    groups: dict[str, Group] = Field(default={})
    """Languages to balance as one, by the group's name."""
    protect: Harm | dict[str, Harm] = DEFAULT_HARM
    """`balanced`: how much more than under standard BPE all, or those named, may cost."""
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
            is_set = getattr(self, key) not in (type(self).model_fields[key].default, None, {})
            if is_set and self.variant not in variants:
                raise ValueError(
                    f"{key} does not apply to variant {self.variant}; "
                    f"remove it, or set variant to {' or '.join(variants)}"
                )
        members = Counter(name for group in self.groups.values() for name in group.languages)
        if twice := [name for name, times in members.items() if times > 1]:
            raise ValueError(f"groups list {listing(twice)} twice; a language has one group")
        return self

    def group_of(self, language: str) -> str | None:
        members = {name: key for key, group in self.groups.items() for name in group.languages}
        return _most_specific("groups", members, [language], None)

    def ratio_of(self, language: str) -> float | None:
        """The ratio that is given for a language, under its own name or its group's."""
        return _most_specific("ratio", self.ratio or {}, self._names(language), None)

    def harm_allowed(self, language: str) -> float | None:
        """The share by which a language may cost more than under standard BPE, if it is limited."""
        if not isinstance(self.protect, dict):
            return self.protect
        return _most_specific("protect", self.protect, self._names(language), DEFAULT_HARM)

    def _names(self, language: str) -> list[str]:
        return [language, self.group_of(language) or language]

    def check_languages(self, corpus: Collection[str], dev: Collection[str]) -> None:
        """Refuse entries that match no language, and settings that leave a cost undefined."""
        for group in self.groups.values():
            _refuse_unmatched("groups", group.languages, corpus)
        group_of = {name: self.group_of(name) or name for name in corpus}
        if taken := [name for name in self.groups if name in corpus and not self.group_of(name)]:
            raise UserError(f"The group {listing(taken)} has the name of a language. Rename it.")
        groups, ratio = set(group_of.values()), self.ratio or {}
        with_dev = {group_of[name] for name in dev if name in corpus}
        if both := sorted(name for name in ratio if group_of.get(name, name) in with_dev):
            raise UserError(
                f"trainer.dev and trainer.ratio both cover {listing(both)}. "
                "Give a ratio only where there is no dev set."
            )
        self._refuse_unmeasured([name for name in corpus if group_of[name] not in with_dev], dev)
        if self.dev and not with_dev:
            raise UserError(
                f"trainer.dev has text for none of {listing(sorted(corpus))}. Check that its "
                "path has {language} in it and gives these names, or remove it."
            )
        protected = self.protect if isinstance(self.protect, dict) else {}
        if grouped := sorted(protected.keys() & group_of.keys() - groups):
            raise UserError(
                f"trainer.protect names {listing(grouped)}, which is balanced as part of a "
                f"group. Name the group, {group_of[grouped[0]]}, instead."
            )
        _refuse_unmatched("ratio", ratio, groups | set(corpus))
        _refuse_unmatched("protect", protected, groups | set(corpus))

    def _refuse_unmeasured(self, without_dev: list[str], dev: Collection[str]) -> None:
        """The published variants have no default ratios."""
        neither = sorted(name for name in without_dev if self.ratio_of(name) is None)
        if neither and self.variant != "balanced":
            given = f" trainer.dev has {listing(sorted(dev))}." if dev else ""
            raise UserError(
                f"There is neither a dev set nor a ratio for {listing(neither)}, and variant "
                f"{self.variant} needs one. Add it, or leave the language out.{given}"
            )


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def _most_specific[T](key: str, entries: Mapping[str, T], names: list[str], default: T) -> T:
    """The value under the first of the names, else under the wildcard with most fixed letters."""
    for name in names:
        if name in entries:
            return entries[name]
    fixed = {
        pattern: len(re.sub(r"[*?]|\[.+?\]", "", pattern))
        for pattern in entries
        if any(_matches(name, pattern) for name in names)
    }
    best = [pattern for pattern in fixed if fixed[pattern] == max(fixed.values())]
    if len({entries[pattern] for pattern in best}) > 1:
        raise UserError(
            f"In trainer.{key}, {listing(best)} match {names[0]} equally well. "
            f"Add an entry for {names[0]} itself."
        )
    return entries[best[0]] if best else default


def _refuse_unmatched(key: str, patterns: Iterable[str], known: Collection[str]) -> None:
    unknown = sorted(
        p for p in patterns if p not in known and not any(_matches(n, p) for n in known)
    )
    if unknown:
        raise UserError(
            f"trainer.{key} names {listing(unknown)}, but the corpus has only "
            f"{listing(sorted(known))}.{did_you_mean(unknown[0], known)}"
        )
