"""Pieces: parquet files of `language`, `word` and `count`, named by their checksum.

A name means the same bytes whoever wrote them, so tasks may be repeated and runs may overlap.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from evenlex import storage
from evenlex.counting.records import write_file
from evenlex.counting.words import SCHEMA
from evenlex.digests import checksum
from evenlex.kernels.arrays import int64s
from evenlex.kernels.columns import string_column
from evenlex.sources.read import text_bytes

FINAL = ".parquet"  # its words are in no other piece of the table
PARTIAL = ".partial"  # still to be summed with others
GROUP_ROWS = 2**20

_LANGUAGE = pa.dictionary(pa.int32(), pa.large_string())
_FILE_SCHEMA = SCHEMA.insert(0, pa.field("language", _LANGUAGE))


class Piece(NamedTuple):
    name: str
    nbytes: int


class Tally(defaultdict[str, Counter[str]]):
    """Figures by language, such as `rows` and `bytes`."""

    def __init__(self, *_: object) -> None:  # pickle passes defaultdict's argument
        super().__init__(Counter)

    def add(self, other: Mapping[str, Mapping[str, int]]) -> None:
        for language, figures in other.items():
            self[language].update(figures)


class DamagedPiece(Exception):
    """The piece at this URL has been changed or removed."""


def sizes(tables: Mapping[str, pa.Table]) -> Tally:
    tally = Tally()
    for language, table in tables.items():
        tally[language].update(
            words=int(int64s(table["count"]).sum()),
            distinct_words=len(table),
            distinct_bytes=text_bytes(table["word"]),
        )
    return tally


def write_piece(folder: str, tables: Mapping[str, pa.Table], suffix: str) -> Piece:
    """Each row group holds one language, and the file's metadata lists which."""
    sink, languages = pa.BufferOutputStream(), []
    with pq.ParquetWriter(
        sink,
        _FILE_SCHEMA,
        compression="none",
        use_dictionary=["language"],
        write_statistics=False,
        store_schema=False,
        write_batch_size=2**14,
    ) as writer:
        for language, table in tables.items():
            for start in range(0, len(table), GROUP_ROWS):
                rows = table.slice(start, GROUP_ROWS)
                rows = rows.add_column(0, "language", _repeated(language, len(rows)))
                writer.write_table(rows, GROUP_ROWS)
                languages.append(language)
        writer.add_key_value_metadata({"languages": json.dumps(languages)})
    data = memoryview(sink.getvalue())
    piece = Piece(checksum(data) + suffix, len(data))
    write_file(storage.join(folder, piece.name), data)
    return piece


def _repeated(text: str, rows: int) -> pa.Array:
    zeros = [None, pa.py_buffer(np.zeros(rows, np.int32))]
    return pa.DictionaryArray.from_buffers(_LANGUAGE, rows, zeros, string_column([text]))


def read_verified(folder: str, piece: Piece) -> bytes:
    url = storage.join(folder, piece.name)
    try:
        data = storage.read_bytes(url)
    except FileNotFoundError:
        raise DamagedPiece(url) from None
    if not piece.name.startswith(checksum(data)):
        raise DamagedPiece(url)
    return data


def read_piece(folder: str, piece: Piece) -> Iterator[tuple[str, pa.Table]]:
    """Word tables with their languages. A large language comes in several."""
    data = read_verified(folder, piece)
    file = pq.ParquetFile(pa.BufferReader(data), binary_type=pa.large_binary())
    for group, language in enumerate(json.loads(file.metadata.metadata[b"languages"])):
        yield language, file.read_row_group(group, SCHEMA.names, use_threads=False)
