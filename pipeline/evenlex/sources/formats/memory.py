"""`datasets.Dataset` objects. A shard is a range of rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from evenlex.sources.formats import Rows, even_parts
from evenlex.sources.formats.tables import table_rows, text_nbytes
from evenlex.sources.shard import Shard

ROWS_PER_BATCH = 1 << 12


@dataclass(frozen=True)
class DatasetRows:
    """Some rows of a `Dataset` in Arrow format. Pickled, it carries those rows and no others."""

    dataset: Any
    start: int
    stop: int

    def batches(self) -> Iterator[pa.RecordBatch]:
        if isinstance(self.dataset, bytes):
            yield from pa.ipc.open_stream(self.dataset)
            return
        for start in range(self.start, self.stop, ROWS_PER_BATCH):
            table = self.dataset[start : min(start + ROWS_PER_BATCH, self.stop)]
            yield from table.combine_chunks().to_batches()

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(self.dataset, bytes):
            return DatasetRows, (self.dataset, self.start, self.stop)
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, self.dataset[:0].schema) as stream:
            for batch in self.batches():
                stream.write_batch(batch)
        return DatasetRows, (sink.getvalue().to_pybytes(), self.start, self.stop)


def measure(whole: Shard) -> int:
    count = whole.rows.stop
    some = whole.rows.dataset[range(0, count, count // 256 + 1)]
    return int(text_nbytes(some, whole) * count // max(len(some), 1))


def split(whole: Shard, nbytes: int) -> list[Shard]:
    return even_parts(replace(whole, nbytes=measure(whole)), whole.rows.stop, nbytes)


def positions(whole: Shard, nbytes: int) -> int:
    return int(whole.rows.stop)


def read(shard: Shard, labels: Sequence[str]) -> Iterator[Rows]:
    row = shard.start
    for batch in shard.rows.batches():
        yield from table_rows(batch, batch.schema, shard, labels, row)
        row += len(batch)
