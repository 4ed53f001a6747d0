"""`max_bytes`: a seeded sample of each language, spread over its files.

A language's files lie end to end, in a seeded order, and evenly spaced windows are laid over them.
A file contributes as much as the windows cover of it, and picks among its own pieces in the same
way. Only those pieces are read. Nothing here depends on the shard size.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain, pairwise

from evenlex.sources.files import look_into
from evenlex.sources.formats import reader
from evenlex.sources.read import read_shard, text_bytes
from evenlex.sources.shard import Shard

WINDOWS = 32
NARROWEST_WINDOW = 16 << 10
WIDEST_WINDOW = 16 << 20
FILES_MEASURED = 3
PILOT_BYTES = 64 << 20
PILOT_WINDOW = 256 << 10


def sample(files: list[Shard], max_bytes: int, seed: int) -> list[Shard]:
    by_language: dict[str | None, list[Shard]] = defaultdict(list)
    for whole in files:
        by_language[whole.language].append(whole)

    def sample_language(files: list[Shard]) -> list[Shard]:
        pinned = repr([max_bytes, seed, *(whole.file for whole in files)])
        digest = hashlib.sha256(pinned.encode()).hexdigest()
        order = sorted(range(len(files)), key=lambda index: _draw(seed, index))
        files = [replace(files[index], sample=digest) for index in order]
        if files[0].language is None:
            return _thin_rows(_measured(files, PILOT_BYTES), max_bytes, seed)
        window = min(max(max_bytes // WINDOWS, NARROWEST_WINDOW), WIDEST_WINDOW)
        return _pieces(_measured(files, max_bytes), max_bytes, window, seed)

    shards = chain.from_iterable(look_into(sample_language, [*by_language.values()], files[0]))
    return sorted(shards, key=lambda shard: (shard.file.url, shard.start))


def _draw(*key: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:8])


def _measured(files: list[Shard], amount: int) -> list[Shard]:
    """Better estimates, from a few files of each kind; from all, if it is a near thing."""

    def measure(whole: Shard) -> int:
        return reader(whole).measure(whole)

    ratios = {}
    for reading in {whole.reading for whole in files}:
        some = [whole for whole in files if whole.reading == reading][:FILES_MEASURED]
        stored = sum(whole.file.size for whole in some)
        ratios[reading] = sum(map(measure, some)) / max(stored, 1) or 1.0
    sizes = [round(whole.file.size * ratios[whole.reading]) for whole in files]
    if amount / 8 < sum(sizes) < amount * 2:
        sizes = look_into(measure, files, files[0])
    return [replace(whole, nbytes=size) for whole, size in zip(files, sizes, strict=True)]


def _shares(shards: Sequence[Shard], amount: int, window: int, phase: int) -> list[int]:
    """How much of `amount` falls to each shard. Where there is enough for all, by their sizes."""
    ends = [0, *accumulate(max(shard.nbytes, 1) for shard in shards)]
    total, count = ends[-1], max(1, amount // window)

    def covered(position: int) -> int:
        if amount >= total:
            return position * amount // total
        periods, into = divmod(position * count + phase % total, total)
        return (periods * amount + min(into, amount)) // count

    return [after - before for before, after in pairwise(map(covered, ends))]


def _pieces(files: list[Shard], amount: int, window: int, seed: int) -> list[Shard]:
    """Shards whose limits add up to `amount`."""
    quotas = _shares(files, amount, window, _draw(seed))

    def pieces(index: int) -> list[Shard]:
        whole, quota = files[index], quotas[index]
        # Pieces far wider than a window keep most windows in one piece, and the list short.
        size = max(window, whole.nbytes // (16 * (quota // window + 1)))
        parts = reader(whole).split(whole, size)
        if _is_known_to_fit(whole, quota):
            return parts
        limits = _shares(parts, quota, window, _draw(seed, index, "within"))
        return [
            replace(part, limit=limit, nbytes=min(part.nbytes, limit))
            for part, limit in zip(parts, limits, strict=True)
            if limit
        ]

    chosen = [index for index, quota in enumerate(quotas) if quota]
    return list(chain.from_iterable(look_into(pieces, chosen, files[0])))


def _is_known_to_fit(whole: Shard, quota: int) -> bool:
    reading = whole.reading
    is_plain = (reading.format, reading.compression, reading.encoding) == ("text", None, "utf-8")
    return is_plain and whole.file.size <= quota


def _thin_rows(files: list[Shard], max_bytes: int, seed: int) -> list[Shard]:
    """Where a column names the language, all is read, and large languages keep some of their rows.

    A pilot sample tells how large each language is.
    """
    total = sum(whole.nbytes for whole in files)
    found: Counter[str] = Counter()
    for shard in _pieces(files, PILOT_BYTES, PILOT_WINDOW, seed):
        for batch in read_shard(shard):
            found[batch.language] += text_bytes(batch.documents)
    sizes = {name: size * max(1, total / PILOT_BYTES) for name, size in sorted(found.items())}
    rates = tuple((name, max_bytes / size) for name, size in sizes.items() if size > max_bytes)
    parts = look_into(lambda whole: reader(whole).split(whole, WIDEST_WINDOW), files, files[0])
    return [
        replace(part, rates=rates, phase=_draw(seed, index) / 2**64)
        for index, part in enumerate(chain.from_iterable(parts))
    ]
