"""A file's bytes, decompressed."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from evenlex import storage
from evenlex.sources.formats.checks import decoding
from evenlex.sources.shard import BATCH_BYTES, Shard

REQUEST_BYTES = 8 << 20


def fetch_size(shard: Shard) -> int:
    """How much to read at once: much from a store, but little more than a sample keeps."""
    most = BATCH_BYTES // 2 if storage.is_local(shard.file.url) else REQUEST_BYTES
    return most if shard.limit is None else min(most, max(shard.limit // 8, 1 << 14))


@contextmanager
def open_stream(shard: Shard) -> Iterator[Any]:
    """The whole file from its start. Arrow's decompressors, unlike others, notice truncation."""
    compression = shard.reading.compression
    if compression and not shard.file.size:
        raise shard.error(
            f"it has no bytes, so it is a truncated {compression} file. Fetch it again."
        )
    with io.BufferedReader(storage.open_file(shard.file), fetch_size(shard)) as file:  # type: ignore[type-var]
        if compression is None:
            yield file
        else:
            with decoding(shard, compression), pa.CompressedInputStream(file, compression) as plain:
                yield plain
