"""Plain text: each line is a document, and ends in LF."""

from collections.abc import Iterator, Sequence

from evenlex.sources.formats import Rows
from evenlex.sources.formats.lines import plain_size, positions, read_lines, split
from evenlex.sources.shard import Shard

__all__ = ["measure", "positions", "read", "split"]

measure = plain_size


def read(shard: Shard, labels: Sequence[str]) -> Iterator[Rows]:
    return (Rows(lines, {}) for lines, _ in read_lines(shard))
