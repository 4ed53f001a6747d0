"""Arrow IPC: files (Feather), and the streams that `save_to_disk` writes.

A shard's range of bytes stands for that share of the file. A stream has no index, so it is shared
out only on a local disk, where mapping it makes other shards' batches free to pass over.
"""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from evenlex import storage
from evenlex.sources.formats import Rows, even_parts
from evenlex.sources.formats.checks import columns_to_read, decoding, table_rows
from evenlex.sources.formats.streams import open_stream
from evenlex.sources.shard import Shard

_MAGIC = b"ARROW1"
_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)

Batches = Iterator[tuple[pa.RecordBatch, int, str]]  # its first row's number, and of what


def _is_mapped(shard: Shard) -> bool:
    return storage.is_local(shard.file.url) and not shard.reading.compression


def _has_index(shard: Shard) -> bool:
    with storage.open_file(shard.file) as file:
        return file.read(len(_MAGIC)) == _MAGIC


def measure(whole: Shard) -> int:
    if not _is_mapped(whole):
        return whole.nbytes
    with decoding(whole, "Arrow"):
        for batch, _, _ in _batches(whole):
            text = batch.column(columns_to_read(batch.schema, whole, ())[0])
            return int(whole.file.size * text.nbytes / max(batch.nbytes, 1))
    return 0


def split(whole: Shard, nbytes: int) -> list[Shard]:
    if _is_mapped(whole) or (whole.nbytes > nbytes and _has_index(whole)):
        return even_parts(whole, whole.file.size, nbytes)
    return [whole]


def read(shard: Shard, labels: Sequence[str]) -> Iterator[Rows]:
    with decoding(shard, "Arrow"):
        for batch, row, within in _batches(shard):
            columns = columns_to_read(batch.schema, shard, labels)
            yield from table_rows(batch.select(columns), shard, row, within)


def _batches(shard: Shard) -> Batches:
    if _is_mapped(shard):
        read_from = _indexed if _has_index(shard) else _mapped_stream
        with pa.memory_map(shard.file.url) as mapped:
            yield from read_from(mapped, shard)
    elif _has_index(shard):
        with storage.open_file(shard.file) as file:
            yield from _indexed(file, shard)
    else:
        with open_stream(shard) as stream:
            row = 0
            for batch in pa.ipc.open_stream(stream, options=_OPTIONS):
                yield batch, row, ""
                row += len(batch)


def _indexed(file: object, shard: Shard) -> Batches:
    batches = pa.ipc.open_file(file, options=_OPTIONS)
    size, count = shard.file.size, batches.num_record_batches
    for index in range(shard.start * count // size, (shard.stop or size) * count // size):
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
