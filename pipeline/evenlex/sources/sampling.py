"""`max_bytes`: a seeded sample in which every document of a language has the same chance.

Each document has a priority from 0 to 1 that depends only on the data and the seed, and a sample
is the documents below some rate. Only reading tells how much text a rate gives, so a sample is
drawn in rounds: one that falls short is added to, and one that gives too much is discarded.

The priority is the document's place among `windows` or, where all is read, a draw for its row.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evenlex.digests import digest
from evenlex.kernels.arrays import string_buffers
from evenlex.progress import Advance
from evenlex.sources.files import LARGE_FILE, look_into
from evenlex.sources.formats import reader
from evenlex.sources.read import Batch, read_shard, text_bytes
from evenlex.sources.sections import sections
from evenlex.sources.shard import SHARD_BYTES, Caps, Key, Shard
from evenlex.sources.windows import Ranges, phase, windows

TOLERANCE = 0.1
WINDOWS = 32
FEWEST_WINDOWS = 16  # where each may cost the reading of a whole file
WIDEST_WINDOW = 64 << 20
MANY_FILES = 64
SMALL_LANGUAGE = 32 << 20  # in a few files, this is read sooner whole than in windows
HIGHEST_RATE_IN_WINDOWS = 2 / 3
FILES_PROBED = 4
MOST_GROWTH = 8  # of the rate, from a round that found next to nothing
MOST_ROUNDS = 30  # reached only if one row holds a list of documents that exceeds the cap


class Total(NamedTuple):
    """Bytes of one language."""

    kept: int = 0
    read: int = 0
    longest: int = 0
    """The size of the longest document kept."""


class Totals(dict[str, Total]):
    """What some shards of a sample gave, by language."""

    def add(self, other: Mapping[str, Sequence[int]]) -> None:
        for language, (kept, read, longest) in other.items():
            old = self.get(language, Total())
            self[language] = Total(old.kept + kept, old.read + read, max(old.longest, longest))

    def add_batch(self, batch: Batch) -> None:
        lengths = np.diff(string_buffers(batch.documents)[1])
        kept = int(lengths.sum())
        self.add({batch.language: (kept, kept + batch.left_out, int(lengths.max(initial=0)))})

    @classmethod
    def of(cls, shard: Shard, advance: Advance = lambda nbytes: None) -> Totals:
        totals = cls()
        for batch in read_shard(shard):
            totals.add_batch(batch)
            advance(text_bytes(batch.documents))
        return totals


class _Point(NamedTuple):
    rate: float
    nbytes: float


_NOTHING = _Point(0, 0)


@dataclass
class _Search:
    """A search for the rate that gives a language's cap. The bytes never fall as the rate grows."""

    cap: int | None
    rate: float
    """The rate that the present round tries."""
    kept: _Point = _NOTHING
    """What earlier rounds have given. The present one reads on from this rate."""
    longest: int = 0
    below: _Point = _NOTHING
    above: _Point | None = None
    error: float = np.inf

    def exceeds_cap(self, found: Total) -> bool:
        nbytes, longest = self.kept.nbytes + found.kept, max(self.longest, found.longest)
        return bool(self.cap and nbytes - self.cap > max(TOLERANCE * self.cap, longest))

    def advance(self, found: Total, size: int | None, is_kept: bool) -> None:
        """Choose the next round's rate. `size` is that of the whole language, if it was read."""
        point, exceeds = _Point(self.rate, self.kept.nbytes + found.kept), self.exceeds_cap(found)
        if is_kept:
            self.kept, self.longest = point, max(self.longest, found.longest)
        if not self.cap or (size is not None and size <= self.cap):
            self.rate = 1
        elif exceeds and not is_kept:
            self.above = point
            self.rate = self._between(self.cap, point)
        elif self.rate < 1 and point.nbytes < (1 - TOLERANCE) * self.cap:
            self.below, self.above = point, self.above or (_Point(1, size) if size else None)
            self.rate = self._between(self.cap, point)

    def _between(self, cap: int, last: _Point) -> float:
        """Interpolate, or bisect if that has failed to halve the error, as long documents do."""
        low, high = self.below, self.above
        is_slow = abs(last.nbytes - cap) > self.error / 2
        self.error = abs(last.nbytes - cap) if last.rate else np.inf
        if high is None:
            return low.rate * cap / max(low.nbytes, cap / MOST_GROWTH)
        if is_slow:
            return min((low.rate + high.rate) / 2, MOST_GROWTH * (low.rate or 1))
        return low.rate + (high.rate - low.rate) * (cap - low.nbytes) / (high.nbytes - low.nbytes)


class Sample[Result]:
    """A sample of one language's files, or of those whose rows name their languages.

    Read the `pending` shards and call `take`, until there are none. The sample is then what the
    rounds in `results` gave.
    """

    def __init__(
        self, files: list[Shard], caps: Caps, seed: int, sizes: Mapping[str, int] | None = None
    ) -> None:
        """`files` come from `estimated`. `sizes` are those of their languages, if measured."""
        self._files, self._caps, self._seed, self._round = files, caps, seed, 0
        language, size = files[0].language, sum(whole.nbytes for whole in files)
        sizes = sizes or ({language: size} if language else {})
        cap = caps.of(language) if language else None
        self._windows = _window_count(files, cap) if cap and not _is_read_whole(files, cap) else 0
        # Unless all may fit, a first round that keeps nothing tells the sizes of unknown languages.
        self._first_rate = float(all(size <= cap for cap in caps.all))
        self._start(sizes)

    def _start(self, sizes: Mapping[str, float]) -> None:
        self.results: list[Result] = []
        self._searches = {}
        for language, size in sizes.items():
            cap = self._caps.of(language)
            rate = cap / size if cap and size > (1 + TOLERANCE / 2) * cap else 1
            self._searches[language] = _Search(cap, rate)
        self.pending = self._shards()

    def take(self, result: Result, totals: Totals) -> None:
        """Judge the `totals` of the pending shards, and keep `result` if the round stands."""
        for language in totals.keys() - self._searches.keys():
            self._searches[language] = _Search(self._caps.of(language), self._first_rate)
        pairs = [(search, totals.get(name, Total())) for name, search in self._searches.items()]
        self._round += 1
        is_kept = self._round > MOST_ROUNDS or not any(s.exceeds_cap(found) for s, found in pairs)
        for search, found in pairs:
            search.advance(found, None if self._windows else found.read, is_kept)
        if is_kept:
            self.results.append(result)
        if all(search.rate == search.kept.rate for search, _ in pairs):
            self.pending = []
        elif self._windows and pairs[0][0].rate > HIGHEST_RATE_IN_WINDOWS:
            self._windows = 0  # the language may fit, and only reading all of it can tell
            self._start(dict.fromkeys(self._searches, 0))
        else:
            self.pending = self._shards()

    def settled(self) -> list[Shard]:
        """Once none is pending: shards with the documents of all rounds, in the files' order."""
        return self._shards(is_whole=True)

    def _shards(self, is_whole: bool = False) -> list[Shard]:
        ranges = {
            name: (0 if is_whole else s.kept.rate, s.rate) for name, s in self._searches.items()
        }
        name = digest([ranges, self._windows, [whole.nbytes for whole in self._files]])
        files = [replace(whole, round=name) for whole in self._files]
        if self._windows:
            [(low, high)], [search] = ranges.values(), self._searches.values()
            width = (search.cap or 0) // self._windows
            return in_windows(files, low, high, self._windows, width, self._seed)
        keep = dict[str | None, Ranges]([(None, (0, self._first_rate)), *ranges.items()])
        return [
            part
            for index, whole in enumerate(files)
            for part in sections(
                replace(whole, keep=keep, phase=phase(self._seed, index)), SHARD_BYTES
            )
        ]


def _is_read_whole(files: list[Shard], cap: int) -> bool:
    """Whether windows would save too little to be worth their coarser sample."""
    size = sum(whole.nbytes for whole in files)
    is_small = len(files) <= MANY_FILES and size <= SMALL_LANGUAGE
    are_few_streams = len(files) <= FEWEST_WINDOWS and all(f.reading.is_stream for f in files)
    return size <= 2 * cap or is_small or are_few_streams


def _window_count(files: list[Shard], cap: int) -> int:
    reading = files[0].reading
    has_lines = reading.format in ("text", "jsonl") and not reading.is_stream
    fewest = WINDOWS if has_lines or len(files) <= MANY_FILES else FEWEST_WINDOWS
    return max(fewest, cap // WIDEST_WINDOW)


def in_windows(
    files: list[Shard], low: float, high: float, count: int, width: int, seed: int
) -> list[Shard]:
    """Shards with the documents whose place among `count` windows is from `low` up to `high`."""
    found = windows([whole.nbytes for whole in files], low, high, count, seed)
    return [
        part
        for index, ranges in found.items()
        for part in sections(replace(files[index], phase=phase(seed, index)), width, ranges)
    ]


def by_language(files: Iterable[Shard]) -> dict[Key, list[Shard]]:
    """The files of each source and language. Those with a language column are one group."""
    groups = defaultdict(list)
    for whole in files:
        groups[whole.key].append(whole)
    return dict(groups)


def named_sizes(groups: Mapping[Key, list[Shard]]) -> dict[Key, dict[str, int]]:
    """The guessed bytes of each language, but for those that a column names."""
    return {key: {key[1]: sum(f.nbytes for f in own)} for key, own in groups.items() if key[1]}


def estimated(groups: Mapping[Key, list[Shard]]) -> dict[Key, list[Shard]]:
    """The same files with better guesses of their text, from a few of each kind in each group.

    The highest ratio of text to size counts, since too low a rate wastes less than too high a one.
    """
    ratios: dict[object, float] = defaultdict(float)
    for source in sorted({source for source, _ in groups}):  # each may be in another store
        files = [f for key, group in groups.items() if key[0] == source for f in _probed(group)]
        sizes = look_into(lambda whole: reader(whole).measure(whole), files)
        for whole, size in zip(files, sizes, strict=True):
            kind = whole.key, whole.reading
            ratios[kind] = max(ratios[kind], size / max(whole.file.size, 1))
    return {
        key: [replace(f, nbytes=round(f.file.size * (ratios[key, f.reading] or 1))) for f in group]
        for key, group in groups.items()
    }


def _probed(files: list[Shard]) -> list[Shard]:
    """A few evenly spaced files of each kind, or a single one if they are large."""
    chosen = []
    for reading in dict.fromkeys(whole.reading for whole in files):
        like = [whole for whole in files if whole.reading == reading]
        ends = np.cumsum([whole.file.size for whole in like])
        count = 1 if ends[-1] > LARGE_FILE * len(like) else FILES_PROBED
        places = np.searchsorted(ends, (np.arange(count) + 0.5) / count * ends[-1])
        chosen += [like[index] for index in np.unique(places)]
    return chosen
