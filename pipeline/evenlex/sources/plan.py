"""Cuts sources into shards, and sets up the samples that `max_bytes` and quotas ask for."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any

from evenlex.config.source import Source
from evenlex.digests import digest
from evenlex.progress import Advance
from evenlex.runtime.tasks import Engine
from evenlex.sources import sampling
from evenlex.sources.files import look_into, whole_files
from evenlex.sources.formats import reader
from evenlex.sources.quotas import NO_QUOTAS, Quotas, caps_by_source
from evenlex.sources.sampling import Sample, Totals, by_language
from evenlex.sources.sections import sections
from evenlex.sources.shard import SHARD_BYTES, Key, Shard

FILES_OPENED = 64  # of a source: enough to meet a misnamed column now, and not after an hour
MOST_PARTS_OF_A_ROW_GROUP = 4
ENOUGH_SECTIONS = 1 << 14
LARGEST_SECTION = 1 << 30
LEAST_PILOT, LARGEST_PILOT = 8 << 20, 256 << 20
SAMPLING = 2  # in the names of samples, so that those drawn in another way are not reused

Measure = Callable[[list[list[Shard]]], list[Totals]]


class Plan:
    """`shards` hold each document once, by source, file and place in it.

    Files to be sampled stand among them whole and unopened, with the name of their `sample`.
    """

    def __init__(
        self, sources: Sequence[Source], shard_bytes: int = SHARD_BYTES, quotas: Quotas = NO_QUOTAS
    ) -> None:
        self._sources, self._quotas = sources, quotas
        files = [whole_files(source, index) for index, source in enumerate(sources)]
        groups = by_language(chain.from_iterable(files))
        self._shared = [  # those that a quota may limit
            (index, language)
            for index, language in groups
            if not sources[index].count_column
            and (quotas.of(language) if language else quotas.groups)
        ]
        names = self._sample_names(groups)
        self._sampled = {key: [replace(f, sample=names[key]) for f in groups[key]] for key in names}
        shards = list(chain.from_iterable(self._sampled.values()))
        for own in files:
            shards += _split([f for f in own if f.key not in names], shard_bytes)
        shards.sort(key=lambda shard: (shard.source, shard.file.url))
        fair_share = max(shard_bytes, sum(shard.nbytes for shard in shards) // 8)
        self.shards = [part for shard in shards for part in _share_row_group(shard, fair_share)]

    def _sample_names(self, groups: dict[Key, list[Shard]]) -> dict[Key, str]:
        """For each group that is sampled, a digest of all that decides its sample."""

        def inputs(key: Key) -> list[Any]:
            source = self._sources[key[0]]
            return [SAMPLING, source.max_bytes, source.seed, [f.identity for f in groups[key]]]

        capped = (key for key in groups if self._sources[key[0]].max_bytes)
        parts = {key: inputs(key) for key in chain(capped, self._shared)}
        shared = digest([self._quotas.groups, [(key[1], parts[key]) for key in self._shared]])
        parts |= {key: [parts[key], shared] for key in self._shared}
        return {key: digest(own) for key, own in parts.items()}

    def samples(self, wanted: Collection[Key], measure: Measure) -> dict[Key, Sample[Any]]:
        """A new `Sample` for each sampled key in `wanted`. `measure` reads sizes for quotas."""
        keys = [key for key in self._sampled if key in wanted]
        shared = self._shared if set(self._shared).intersection(keys) else []
        files = sampling.estimated({key: self._sampled[key] for key in chain(keys, shared)})
        sizes = self._sizes({key: files[key] for key in shared}, measure) if shared else {}
        caps = caps_by_source(self._sources, sizes, self._quotas)
        return {
            key: Sample(files[key], caps[key[0]], self._sources[key[0]].seed, sizes.get(key))
            for key in keys
        }

    def settled(self, measure: Measure) -> list[Shard]:
        """The shards of each wanted document, in order. Samples are read until they are settled."""
        samples = self.samples(by_language(self.shards), measure).values()
        while unsettled := [sample for sample in samples if sample.pending]:
            found = measure([sample.pending for sample in unsettled])
            for sample, totals in zip(unsettled, found, strict=True):
                sample.take(None, totals)
        shards = [shard for shard in self.shards if not shard.sample]
        shards += chain.from_iterable(sample.settled() for sample in samples)
        return sorted(shards, key=lambda shard: (shard.source, shard.file.url))

    def _sizes(self, files: dict[Key, list[Shard]], measure: Measure) -> dict[Key, dict[str, int]]:
        """Bytes by language: exact where they may fit their share of a quota, else from windows."""
        sizes = sampling.named_sizes(files)
        caps = caps_by_source(self._sources, sizes, self._quotas)
        pilots: dict[Key, tuple[float, list[Shard]]] = {}
        for key, own in files.items():
            if all(whole.reading.is_plain_text for whole in own):
                continue
            index, language = key
            cap, guess = language and caps[index].of(language), sum(f.nbytes for f in own)
            if cap and guess > max(2 * cap, SHARD_BYTES):
                amount = max(LEAST_PILOT, min(cap // 4, LARGEST_PILOT))
                rate, seed = amount / guess, self._sources[index].seed
                count = sampling.WINDOWS
                pilots[key] = rate, sampling.in_windows(own, 0, rate, count, amount // count, seed)
            else:
                pilots[key] = 1, [part for whole in own for part in sections(whole, SHARD_BYTES)]
        found = measure([shards for _, shards in pilots.values()])
        for (key, (rate, _)), totals in zip(pilots.items(), found, strict=True):
            sizes[key] = {name: round(total.kept / rate) for name, total in totals.items()}
        return sizes


def plan_shards(
    sources: Sequence[Source], shard_bytes: int = SHARD_BYTES, quotas: Quotas = NO_QUOTAS
) -> list[Shard]:
    """Shards that together hold each wanted document once. To settle a sample, this reads it."""
    return Plan(sources, shard_bytes, quotas).settled(_measure)


@dataclass(frozen=True)
class _MeasureTask:
    """Reads a shard only for its bytes of each language."""

    group: int
    shard: Shard

    @property
    def nbytes(self) -> int:
        return self.shard.nbytes

    def run(self, advance: Advance) -> Totals:
        return Totals.of(self.shard, advance)


def measure_on(engine: Engine, groups: list[list[Shard]]) -> list[Totals]:
    """The bytes of each language in each group of shards, as the engine's workers read them."""
    sums = [Totals() for _ in groups]
    tasks = [_MeasureTask(index, shard) for index, group in enumerate(groups) for shard in group]
    for task, totals in engine.run("Measuring", tasks) if tasks else ():
        sums[task.group].add(totals)
    return sums


def _measure(groups: list[list[Shard]]) -> list[Totals]:
    sums = [Totals() for _ in groups]
    for total, shards in zip(sums, groups, strict=True):
        for found in look_into(Totals.of, shards):
            total.add(found)
    return sums


def _split(files: list[Shard], shard_bytes: int) -> list[Shard]:
    first = files[:FILES_OPENED]
    shards = look_into(lambda whole: reader(whole).split(whole, shard_bytes), first)
    total = sum(whole.nbytes for whole in files)
    size = max(shard_bytes, min(total // ENOUGH_SECTIONS, LARGEST_SECTION))
    shards += [sections(f, size) if f.nbytes > size else [f] for f in files[FILES_OPENED:]]
    return list(chain.from_iterable(shards))


def _share_row_group(shard: Shard, fair_share: int) -> list[Shard]:
    """Cut a row group that would keep most workers idle.

    A group can only be decoded from its start, so each part repeats that work for the rows before
    it. This pays only for a large share of the whole corpus, and only for a few parts.
    """
    if shard.reading.format != "parquet" or shard.stop is None:
        return [shard]
    rows = shard.stop - shard.start
    count = max(1, min(shard.nbytes // fair_share, MOST_PARTS_OF_A_ROW_GROUP, rows))
    bounds = pairwise(shard.start + rows * i // count for i in range(count + 1))
    return [shard.between(a, b, shard.nbytes // count) for a, b in bounds]
