"""`max_bytes`: a seeded sample of each language, spread over its files.

A language's files lie end to end, in a seeded order, and evenly spaced windows are laid over them.
A file contributes as much as the windows cover of it, and picks among its own pieces in the same
way. Only those pieces are read. Nothing here depends on the shard size.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, pairwise

from evenlex.digests import checksum
from evenlex.sources.files import look_into
from evenlex.sources.formats import reader
from evenlex.sources.read import read_shard, text_bytes
from evenlex.sources.shard import Caps, Shard, Thinning

WINDOWS = 32
WINDOWS_AMONG_LANGUAGES = 256  # where a column names them, and each should be met
NARROWEST_WINDOW = 16 << 10
WIDEST_WINDOW = 16 << 20
FILES_MEASURED = 3
PILOT_BYTES = 64 << 20


def sample(files: list[Shard], caps: Caps, seed: int) -> list[Shard]:
    """Sample each language down to its cap. Every language that a file's name gives has one."""

    def sample_language(files: list[Shard]) -> list[Shard]:
        language = files[0].language
        amount = caps.of(language) if language else None
        amounts = amount or (caps.max_bytes, sorted(caps.quotas.items()))
        pinned = repr([amounts, seed, *sorted(whole.file for whole in files)])
        digest = checksum(pinned.encode())
        files = [replace(whole, sample=digest) for whole in files]
        if amount is None:
            return _thin_rows(files, caps, seed)
        return _pieces(_measured(files, amount), amount, seed)

    return list(chain.from_iterable(look_into(sample_language, by_language(files, seed), files)))


def language_sizes(files: list[Shard], near: Mapping[str, int], seed: int) -> dict[str, int]:
    """Estimated bytes of the languages in `near`, most closely where they are near that amount."""

    def sizes(files: list[Shard]) -> dict[str, int]:
        language = files[0].language
        if language is None:
            return _pilot_sizes(files, seed)
        return {language: sum(whole.nbytes for whole in _measured(files, near[language]))}

    wanted = [whole for whole in files if whole.language is None or whole.language in near]
    found = look_into(sizes, by_language(wanted, seed), files)
    return {name: size for some in found for name, size in some.items() if name in near}


def pilot(files: list[Shard], amount: int, seed: int) -> tuple[list[Shard], int]:
    """Shards with `amount` of one group of `by_language`, and an estimate of all its text."""
    files = _measured([replace(whole, sample="pilot") for whole in files], amount)
    return _pieces(files, amount, seed), sum(whole.nbytes for whole in files)


def by_language(files: list[Shard], seed: int) -> list[list[Shard]]:
    """Each language's files, in a seeded order. Those with a language column are one group."""
    groups: dict[str | None, list[Shard]] = defaultdict(list)
    for whole in files:
        groups[whole.language].append(whole)
    return [
        [group[index] for index in sorted(range(len(group)), key=partial(_draw, seed))]
        for group in groups.values()
    ]


def _draw(*key: object) -> int:
    return int(checksum(repr(key).encode())[:16], 16)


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
        sizes = look_into(measure, files, files)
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


def _pieces(files: list[Shard], amount: int, seed: int) -> list[Shard]:
    """Shards whose limits add up to `amount`."""
    windows = WINDOWS if files[0].language else WINDOWS_AMONG_LANGUAGES
    window = min(max(amount // windows, NARROWEST_WINDOW), WIDEST_WINDOW)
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
    return list(chain.from_iterable(look_into(pieces, chosen, files)))


def _is_known_to_fit(whole: Shard, quota: int) -> bool:
    reading = whole.reading
    is_plain = (reading.format, reading.compression, reading.encoding) == ("text", None, "utf-8")
    return is_plain and whole.file.size <= quota


def _pilot_sizes(files: list[Shard], seed: int) -> dict[str, int]:
    """Where a column names the language, only a sample of rows can tell the languages' sizes."""
    shards, total = pilot(files, PILOT_BYTES, seed)
    scale = max(1, total / PILOT_BYTES)

    def tally(shard: Shard) -> list[tuple[str, int]]:
        return [(batch.language, text_bytes(batch.documents)) for batch in read_shard(shard)]

    found: Counter[str] = Counter()
    for language, size in chain.from_iterable(look_into(tally, shards, files)):
        found[language] += size
    return {language: round(size * scale) for language, size in sorted(found.items())}


def _thin_rows(files: list[Shard], caps: Caps, seed: int) -> list[Shard]:
    """Languages that share files cannot be skipped over: large ones keep some of their rows."""
    sizes = _pilot_sizes(files, seed).items()
    rates = {name: cap / size for name, size in sizes if (cap := caps.of(name)) and cap < size}
    thinning = Thinning(caps, rates)
    parts = look_into(lambda whole: reader(whole).split(whole, WIDEST_WINDOW), files, files)
    return [
        replace(part, thinning=thinning, phase=_draw(seed, index) / 2**64)
        for index, part in enumerate(chain.from_iterable(parts))
    ]
