"""Cutting sources into shards."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise

from evenlex.config.source import Source
from evenlex.sources.files import look_into, whole_files
from evenlex.sources.formats import reader
from evenlex.sources.quotas import Quota, caps_by_source
from evenlex.sources.sampling import sample
from evenlex.sources.shard import Caps, Shard

__all__ = ["SHARD_BYTES", "Shard", "plan_shards"]

SHARD_BYTES = 32 << 20
SMALL_FILES_OPENED = 64  # enough to meet a misnamed column now, and not after an hour
MOST_PARTS_OF_A_ROW_GROUP = 4


def plan_shards(
    sources: Sequence[Source], shard_bytes: int = SHARD_BYTES, quotas: Sequence[Quota] = ()
) -> list[Shard]:
    """Shards that together hold each wanted document once, by source, file and place in it."""
    files = [whole_files(source, index) for index, source in enumerate(sources)]
    caps = caps_by_source(sources, files, quotas)
    shards: list[Shard] = []
    for source, own_files, own_caps in zip(sources, files, caps, strict=True):
        shards += _plan_source(own_files, own_caps, source.seed, shard_bytes)
    fair_share = max(shard_bytes, sum(shard.nbytes for shard in shards) // 8)
    return [part for shard in shards for part in _share_row_group(shard, fair_share)]


def _plan_source(files: list[Shard], caps: Caps, seed: int, shard_bytes: int) -> list[Shard]:
    capped: list[Shard] = []
    free: list[Shard] = []
    for whole in files:
        is_capped = caps.of(whole.language) if whole.language else caps.max_bytes or caps.quotas
        (capped if is_capped else free).append(whole)
    shards = [*_split(free, shard_bytes), *sample(capped, caps, seed)]
    return sorted(shards, key=lambda shard: (shard.file.url, shard.start))


def _split(files: list[Shard], shard_bytes: int) -> list[Shard]:
    def split(index: int) -> list[Shard]:
        whole = files[index]
        if index >= SMALL_FILES_OPENED and whole.nbytes < shard_bytes // 2:
            return [whole]
        return reader(whole).split(whole, shard_bytes)

    return list(chain.from_iterable(look_into(split, range(len(files)), files)))


def _share_row_group(shard: Shard, fair_share: int) -> list[Shard]:
    """Cut a row group that would keep most workers idle.

    A group can only be decoded from its start, so each part repeats that work for the rows before
    it. This pays only for a large share of the whole corpus, and only for a few parts.
    """
    if shard.reading.format != "parquet" or shard.stop is None or shard.sample:
        return [shard]
    rows = shard.stop - shard.start
    count = max(1, min(shard.nbytes // fair_share, MOST_PARTS_OF_A_ROW_GROUP, rows))
    bounds = pairwise(shard.start + rows * i // count for i in range(count + 1))
    return [replace(shard, start=a, stop=b, nbytes=shard.nbytes // count) for a, b in bounds]
