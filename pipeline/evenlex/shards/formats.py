"""The file formats of token shards. All numbers in them are little-endian."""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import humanize
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evenlex.kernels.arrays import Int64s

ROW_GROUP_TOKENS = 1 << 23

type Files = dict[str, bytes | memoryview]


class Format(NamedTuple):
    files: Callable[[NDArray[Any], Int64s, str], Files]
    """From ids, their documents' offsets and the tokenizer's name: contents by suffix.

    The file by which readers find a shard is listed, and so written, last.
    """
    suffixes: tuple[str, ...]
    most_for_uint16: int  # tokens in the vocabulary
    wide: str  # the type of an id beyond that

    def dtype(self, vocab_size: int) -> np.dtype[Any]:
        return np.dtype("<u2" if vocab_size <= self.most_for_uint16 else self.wide)


def _megatron(ids: NDArray[Any], offsets: Int64s, tokenizer: str) -> Files:
    """Each document is one sequence."""
    count, type_code = len(offsets) - 1, 8 if ids.itemsize == 2 else 4
    index: list[Any] = [
        struct.pack("<9sQBQQ", b"MMIDIDX", 1, type_code, count, count + 1),
        np.diff(offsets).astype("<i4").data,
        (offsets[:-1] * ids.itemsize).astype("<i8").data,
        np.arange(count + 1, dtype="<i8").data,
    ]
    return {".bin": ids.view(np.uint8).data, ".idx": b"".join(index)}


def _datatrove(ids: NDArray[Any], offsets: Int64s, tokenizer: str) -> Files:
    metadata = f"{tokenizer}|{ids.itemsize}\n{len(ids)}\n{humanize.metric(len(ids), 'T')}"
    return {
        ".ds.index": offsets[1:].astype("<u8").tobytes(),
        ".ds.metadata": metadata.encode(),
        ".ds": ids.view(np.uint8).data,
    }


def _parquet(ids: NDArray[Any], offsets: Int64s, tokenizer: str) -> Files:
    from pyarrow import parquet

    count, file = len(offsets) - 1, pa.BufferOutputStream()
    values = pa.Array.from_buffers(pa.int32(), len(ids), [None, pa.py_buffer(ids)])
    kind, buffers = pa.large_list(pa.int32()), [None, pa.py_buffer(offsets)]
    lists = pa.Array.from_buffers(kind, count, buffers, children=[values])
    rows = max(1, count * ROW_GROUP_TOKENS // max(len(ids), ROW_GROUP_TOKENS))
    parquet.write_table(pa.Table.from_arrays([lists], ["input_ids"]), file, row_group_size=rows)
    return {".parquet": memoryview(file.getvalue())}


FORMATS = {
    "megatron": Format(_megatron, (".bin", ".idx"), 65_499, "<i4"),
    "datatrove": Format(_datatrove, (".ds.index", ".ds.metadata", ".ds"), 65_536, "<u4"),
    "parquet": Format(_parquet, (".parquet",), 0, "<i4"),
}
