"""Sharing a group's quota of bytes among its languages, and a language's among its sources."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from evenlex.config.source import Source
from evenlex.sources.shard import Caps, Key

Quota = tuple[str, int]  # a group's name, and the most bytes to read of its languages together
Sizes = Mapping[Key, Mapping[str, float]]  # the bytes of each language in each group of files


class Quotas(NamedTuple):
    of: Callable[[str], Quota | None] = lambda language: None
    groups: Mapping[str, Any] = {}
    """The settings from which `of` answers. Empty if it never gives a quota."""


NO_QUOTAS = Quotas()


def caps_by_source(sources: Sequence[Source], sizes: Sizes, quotas: Quotas) -> list[Caps]:
    """Each source's `max_bytes`, and what the quotas allow it of each language that they limit."""
    offers: dict[str, dict[Key, float]] = defaultdict(dict)  # by language
    for key, found in sizes.items():
        for name, size in found.items() if not sources[key[0]].count_column else ():
            offers[name][key] = max(1, min(size, sources[key[0]].max_bytes or size))
    totals: dict[Quota, Counter[str]] = defaultdict(Counter)
    for name, offer in offers.items():
        if quota := quotas.of(name):
            totals[quota][name] = round(sum(offer.values()))

    caps = [Caps(source.max_bytes, {}) for source in sources]
    for (_, amount), members in totals.items():
        level = _level(members.values(), amount)
        for name, total in members.items():
            for (index, _), size in offers[name].items() if total > level else ():
                caps[index].quotas[name] = max(1, int(level * size / total))
    return caps


def _level(sizes: Collection[int], amount: int) -> float:
    """The cap at which the sizes add up to `amount`: small ones leave their share to the rest."""
    for left, size in zip(range(len(sizes), 0, -1), sorted(sizes), strict=True):
        if size * left > amount:
            return amount / left
        amount -= size
    return float("inf")
