"""Sharing a group's quota of bytes among its languages, and a language's among its sources."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from evenlex.config.source import Source
from evenlex.sources.sampling import language_sizes
from evenlex.sources.shard import Caps, Shard

Quota = tuple[Collection[str], int]  # languages, and the most bytes to read of them together


def caps_by_source(
    sources: Sequence[Source], files: Sequence[list[Shard]], quotas: Sequence[Quota]
) -> list[Caps]:
    """Each source's `max_bytes`, and what the quotas allow it of each language that they limit."""
    even = {name: amount // len(names) for names, amount in quotas for name in names}
    sizes: dict[str, dict[int, int]] = defaultdict(dict)  # by language and source
    for index, source in enumerate(sources):
        if even and not source.count_column:
            for name, size in language_sizes(files[index], even, source.seed).items():
                sizes[name][index] = max(1, min(size, source.max_bytes or size))
    totals = Counter({name: sum(feeds.values()) for name, feeds in sizes.items()})
    mixed = [i for i, each in enumerate(sources) if each.language_column and not each.count_column]

    caps = [Caps(source.max_bytes, {}) for source in sources]
    for names, amount in quotas:
        level = _level({name: totals[name] for name in names}, amount)
        spare = max(1, amount - sum(totals[name] for name in names))
        for name in names:
            for index, size in sizes[name].items() if level else ():
                caps[index].quotas[name] = max(1, level * size // totals[name])
            for index in mixed if not sizes[name] else ():  # it may lie where no pilot looked
                caps[index].quotas[name] = level or spare
    return caps


def _level(sizes: Mapping[str, int], amount: int) -> int:
    """The cap at which the sizes add up to `amount`: small ones leave their share to the rest.

    Zero if all fit.
    """
    for left, size in zip(range(len(sizes), 0, -1), sorted(sizes.values()), strict=True):
        if size * left > amount:
            return max(1, amount // left)
        amount -= size
    return 0
