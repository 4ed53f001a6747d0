"""Cutting a file without opening it. The worker that reads a section finds the shards in it."""

from dataclasses import replace

from evenlex.sources.formats import reader
from evenlex.sources.shard import SHARD_BYTES, FileSection, Shard
from evenlex.sources.windows import Ranges, covered, overlaps, phase

MOST_PARTS = 4096  # of a file that is cut only to pick among them


def sections(whole: Shard, nbytes: int, ranges: Ranges | None = None) -> list[Shard]:
    """Shards for all of a file, to be cut into parts of `nbytes`, or for windows that wide."""
    size, count = whole.nbytes, -(-whole.nbytes // nbytes) if ranges is None else len(ranges) // 2
    if whole.reading.is_stream:
        count = 1
    elif ranges:
        size = int(size * covered(ranges))
        count = min(count, size // SHARD_BYTES)
    count = 1 if whole.rows else max(count, 1)
    shards = [
        replace(
            whole, nbytes=size // count, section=FileSection(i, count, whole.nbytes, nbytes, ranges)
        )
        for i in range(count)
    ]
    # The rows of a `Dataset` travel with each shard, so it is cut at once.
    return (whole.rows and parts(shards[0])) or shards


def parts(shard: Shard) -> list[Shard]:
    """The shards that a reader takes. They are the same however many sections the file has."""
    if shard.section is None:
        return [shard]
    index, count, file_bytes, nbytes, ranges = shard.section
    whole = replace(shard, nbytes=file_bytes, section=None)
    found = _windows(whole, ranges, nbytes) if ranges else _split(whole, nbytes)
    mine = found[len(found) * index // count : len(found) * (index + 1) // count]
    return [replace(part, phase=phase(shard.phase, part.start)) for part in mine]


def _split(whole: Shard, nbytes: int) -> list[Shard]:
    return [whole] if whole.reading.is_stream else reader(whole).split(whole, nbytes)


def _windows(whole: Shard, ranges: Ranges, width: int) -> list[Shard]:
    """Where reading cannot start at a window, the part around it keeps as large a share of rows."""
    if length := reader(whole).positions(whole, width):
        edges = [int(edge * length) for edge in ranges]
        return [
            whole.between(start, stop, whole.nbytes * (stop - start) // length)
            for start, stop in zip(edges[::2], edges[1::2], strict=True)
            if start < stop
        ]
    around = _split(whole, max(width, whole.nbytes // MOST_PARTS, 1))
    touched = overlaps(ranges, [part.nbytes for part in around])
    return [replace(around[index], keep={None: own}) for index, own in touched.items()]
