"""Arrow IPC: files (Feather), and the streams that `save_to_disk` writes.

A shard of a file is a range of record batches. A stream has no index, so its shard is a range of
bytes, which stands for that share of the rows of each batch that it touches. A stream is shared
out only on a local disk, where mapping it makes other shards' batches free to pass over; but never
in a sample, which must be the same wherever the file lies.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from evenlex import storage
from evenlex.sources.formats import Rows, even_parts, text
from evenlex.sources.formats.checks import decoding
from evenlex.sources.formats.streams import open_stream
from evenlex.sources.formats.tables import table_rows, text_nbytes
from evenlex.sources.shard import BATCH_BYTES, Shard

_MAGIC = b"ARROW1"
_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)

Batches = Iterator[tuple[pa.RecordBatch, int, str]]  # its first row's number, and of what


def _is_mapped(shard: Shard) -> bool:
    return storage.is_local(shard.file.url) and not shard.reading.compression


def _has_index(shard: Shard) -> bool:
    with open_stream(replace(shard, limit=len(_MAGIC))) as stream:
        return bool(stream.read(len(_MAGIC)) == _MAGIC)


def _batch_count(shard: Shard) -> int:
    with storage.open_file(shard.file) as file, decoding(shard, "Arrow"):
        return int(pa.ipc.open_file(file, options=_OPTIONS).num_record_batches)


def measure(whole: Shard) -> int:
    if whole.reading.compression:
        return text.measure(whole)
    with decoding(whole, "Arrow"):
        for batch, _, _ in _batches(replace(whole, limit=BATCH_BYTES)):
            nbytes = text_nbytes(batch, whole)
            if _has_index(whole):  # its batches may be compressed
                return nbytes * _batch_count(whole)
            return int(whole.file.size * nbytes / max(batch.nbytes, 1))
    return 0


def split(whole: Shard, nbytes: int) -> list[Shard]:
    if whole.nbytes > nbytes and not whole.reading.compression and _has_index(whole):
        return even_parts(whole, _batch_count(whole), nbytes)
    is_shared = _is_mapped(whole) and not whole.sample
    return even_parts(whole, whole.file.size, nbytes) if is_shared else [whole]


def positions(whole: Shard, nbytes: int) -> int:
    return 0


def read(shard: Shard, labels: Sequence[str]) -> Iterator[Rows]:
    with decoding(shard, "Arrow"):
        for batch, row, within in _batches(shard):
            yield from table_rows(batch, batch.schema, shard, labels, row, within)


def _batches(shard: Shard) -> Batches:
    if _is_mapped(shard):
        read_from = _indexed if _has_index(shard) else _mapped_stream
        with pa.memory_map(shard.file.url) as mapped:
            yield from read_from(mapped, shard)
    elif _has_index(shard):
        is_packed = shard.reading.compression
        with open_stream(shard) if is_packed else storage.open_file(shard.file) as file:
            yield from _indexed(pa.BufferReader(file.read()) if is_packed else file, shard)
    else:
        with open_stream(shard) as stream:
            row = 0
            for batch in pa.ipc.open_stream(stream, options=_OPTIONS):
                yield batch, row, ""
                row += len(batch)


def _indexed(file: object, shard: Shard) -> Batches:
    batches = pa.ipc.open_file(file, options=_OPTIONS)
    for index in range(shard.start, shard.stop or batches.num_record_batches):
        yield batches.get_batch(index), 0, f" of record batch {index + 1}"


def _mapped_stream(mapped: pa.MemoryMappedFile, shard: Shard) -> Batches:
    stop, row, begin = shard.stop or shard.file.size, 0, 0
    for batch in pa.ipc.open_stream(mapped, options=_OPTIONS):
        end = mapped.tell()
        first, last = (
            (min(max(bound, begin), end) - begin) * len(batch) // (end - begin)
            for bound in (shard.start, stop)
        )
        if first < last:
            yield batch[first:last], row + first, ""
        if end > stop:
            return
        row, begin = row + len(batch), end
