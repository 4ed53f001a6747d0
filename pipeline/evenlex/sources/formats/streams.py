"""Opens a file as a stream of decompressed bytes."""

import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa

from evenlex import storage
from evenlex.sources.formats.checks import decoding
from evenlex.sources.patterns import is_visible
from evenlex.sources.shard import BATCH_BYTES, Shard

REQUEST_BYTES = 8 << 20
FAULTS = (EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, zstd.ZstdError)


def fetch_size(shard: Shard) -> int:
    """How much to read at once: much from a store, but little more than a sample keeps."""
    most = BATCH_BYTES // 2 if storage.is_local(shard.file.url) else REQUEST_BYTES
    return most if shard.limit is None else min(most, max(shard.limit // 8, 1 << 14))


@contextmanager
def open_stream(shard: Shard) -> Iterator[Any]:
    """Open the shard's whole file, decompressed."""
    compression = shard.reading.compression
    if compression and not shard.file.size:
        raise shard.error(
            f"it has no bytes, so it is a truncated {compression} file. Fetch it again."
        )
    with io.BufferedReader(storage.open_file(shard.file), fetch_size(shard)) as file:  # type: ignore[type-var]
        if compression is None:
            yield file
        else:
            with decoding(shard, compression, *FAULTS), decompressed(file, shard) as plain:
                yield plain


def decompressed(file: Any, shard: Shard) -> Any:
    """A decompressing reader. Each notices truncation, and reads concatenated streams whole."""
    match shard.reading.compression:
        case "zstd":  # Arrow refuses windows over 128 MB
            longest = zstd.DecompressionParameter.window_log_max
            return zstd.ZstdFile(file, options={longest: longest.bounds()[1]})
        case "xz":
            return lzma.LZMAFile(file)
        case "zip":
            return _only_member(zipfile.ZipFile(file), shard)
        case codec:
            return pa.CompressedInputStream(file, codec)


def _only_member(archive: zipfile.ZipFile, shard: Shard) -> IO[bytes]:
    names = [name for name in archive.namelist() if not name.endswith("/") and is_visible(name)]
    if len(names) != 1:
        raise shard.error(f"it holds {len(names):,} files, and a zip must hold one. Unpack it.")
    try:
        return archive.open(names[0])
    except RuntimeError:
        raise shard.error("it is encrypted, or packed by an unknown method. Unpack it.") from None
