"""Reads JSON: one record a line, an array of records, or objects over several lines.

Arrow parses a block of lines at once, and `json` parses the rest a record at a time. ijson would
too, but it refuses the NaN that Python writes, and turns half of a surrogate pair into other text.
"""

import functools
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.json as pj

from evenlex.errors import listing
from evenlex.kernels.arrays import string_buffers
from evenlex.kernels.strings import is_utf8
from evenlex.sources.formats import Rows, fields, missing_column
from evenlex.sources.formats import text as plain
from evenlex.sources.formats.checks import TOO_LONG, Place, check_nulls, decoding, without_text
from evenlex.sources.formats.fields import Record, Records, has_field, record_rows, steps_to
from evenlex.sources.formats.streams import open_stream
from evenlex.sources.formats.tables import column_at
from evenlex.sources.formats.text import PROBE_BYTES, UNDECODABLE, kind_of, start_of
from evenlex.sources.shard import MAX_DOCUMENT_BYTES, Shard

# An array; or an object whose first line ends in an opening bracket or a comma.
_START = re.compile(r'[\s\ufeff]*(\[\s*[][{"]|(\{|\{.*[\[{,])[ \t]*[\r\n])')
_BETWEEN_RECORDS = re.compile(r"[][,\s\ufeff]*")
_LONGEST_TOKEN = 16  # other than a string or a number: -Infinity, or a pair of \u escapes


class _Block(NamedTuple):
    """Consecutive records of a file."""

    lines: pa.Array | None
    """The unparsed lines, if the file has one record a line."""
    values: list[Any]
    """The parsed records of any other file."""
    nbytes: int
    place: Place


def measure(whole: Shard) -> int:
    for block in _blocks(start_of(whole)):
        return plain.text_size(whole, _rows(block, whole, ()).text, block.nbytes)
    return 0


def split(whole: Shard, nbytes: int) -> list[Shard]:
    with suppress(StopIteration):
        next(read(start_of(whole), whole.reading.columns[1:]))  # to meet a mistake before any work
    parts = plain.split(whole, nbytes)
    return parts if len(parts) == 1 or _is_one_record_a_line(whole) else [whole]


def positions(whole: Shard, nbytes: int) -> int:
    length = plain.positions(whole, nbytes)
    return length if length and _is_one_record_a_line(whole) else 0


def read(shard: Shard, labels: Sequence[str]) -> Iterator[Rows]:
    return (_rows(block, shard, labels) for block in _blocks(shard))


def _blocks(shard: Shard) -> Iterator[_Block]:
    if _is_one_record_a_line(shard):
        for some, place in plain.read_lines(shard):
            yield _Block(some, [], int(string_buffers(some)[1][-1]), place)
        return
    values: list[Any] = []
    nbytes = before = 0
    for value, length in _read_values(shard):
        values.append({shard.reading.text_column: value} if isinstance(value, str) else value)
        nbytes += length + 1
        if nbytes >= PROBE_BYTES:
            yield _Block(None, values, nbytes, functools.partial(_record_number, before))
            values, nbytes, before = [], 0, before + len(values)
    if values:
        yield _Block(None, values, nbytes, functools.partial(_record_number, before))


def _is_one_record_a_line(shard: Shard) -> bool:
    if shard.stop is not None:  # only such a file is cut into ranges
        return True
    with open_stream(start_of(shard)) as stream, decoding(shard, kind_of(shard)):
        return not _START.match(stream.read(1 << 12).decode(shard.reading.encoding, "replace"))


def _read_values(shard: Shard) -> Iterator[tuple[Any, int]]:
    """Each record and its length. A `UnicodeError` stands for one that is not valid text."""
    decoder, text, at, line, open_arrays = json.JSONDecoder(), "", 0, 1, 0
    with open_stream(shard) as stream, decoding(shard, kind_of(shard)):
        file = io.TextIOWrapper(stream, shard.reading.encoding, "evenlex")
        while True:
            between = _BETWEEN_RECORDS.match(text, at)
            assert between
            at, open_arrays = between.end(), open_arrays + between[0].count("[")
            open_arrays -= between[0].count("]")
            try:
                value, end = decoder.raw_decode(text, at)
            except json.JSONDecodeError as error:
                if len(text) - at > MAX_DOCUMENT_BYTES:
                    line += text.count("\n", 0, at)
                    raise shard.error(TOO_LONG, f"line {line}") from None
                is_cut = error.pos + _LONGEST_TOKEN > len(text) or "Unterminated" in error.msg
                if is_cut and (more := file.read(max(len(text) - at, PROBE_BYTES))):
                    text, at, line = text[at:] + more, 0, line + text.count("\n", 0, at)
                elif at == len(text) and not open_arrays:
                    return
                else:
                    problem = (
                        f"invalid or truncated JSON ({error.msg}). Mend it, or fetch it again."
                    )
                    raise shard.error(problem, f"line {line + error.lineno - 1}") from None
            except (RecursionError, ValueError) as error:
                raise shard.error(f"the JSON cannot be read ({error}). Mend it.") from None
            else:
                yield UnicodeError() if UNDECODABLE in text[at:end] else value, end - at
                at = end


def _record_number(before: int, index: int) -> str:
    return f"record {before + index + 1}"


def _records(block: _Block) -> Records:
    values: Iterator[tuple[int, Any]] = enumerate(block.values)
    if block.lines is not None:
        numbered = enumerate(block.lines.to_pylist())
        values = ((i, _parse_line(line)) for i, line in numbered if line is None or line.strip())
    for index, value in values:
        is_expected = isinstance(value, dict | ValueError)
        yield index, value if is_expected else ValueError("expected a JSON object")


def _parse_line(line: str | None) -> Any:
    """The line's value, or the error that it has. `line` is None if it is not valid text."""
    if line is None:
        return UnicodeError()
    try:
        return json.loads(line.removeprefix("\ufeff"))  # as where files were concatenated
    except json.JSONDecodeError as error:
        return ValueError(f"invalid JSON at character {error.pos + 1} ({error.msg})")
    except RecursionError:
        return ValueError("the record is nested too deeply")
    except ValueError as error:
        return error


def _valid_records(block: _Block) -> Iterator[Record]:
    return (record for _, record in _records(block) if isinstance(record, dict))


def _rows(block: _Block, shard: Shard, labels: Sequence[str]) -> Rows:
    names = [shard.reading.text_column, *labels]
    rows = _parse_block(block.lines, names)
    rows = rows or record_rows(_records(block), names, shard, block.place)
    if rows.text.null_count or any(label.null_count for label in rows.labels.values()):
        _check_first_fields(start_of(shard))
    check_nulls(rows.text, shard, _fields_without_text(block, rows.text))
    return rows


def _fields_without_text(block: _Block, text: pa.Array) -> Iterator[str]:
    """The string fields of records, at least of some that have no text."""
    if block.lines is not None and len(block.lines) == len(text):
        block = block._replace(lines=block.lines.filter(text.is_null())[:16])
    for record in _valid_records(block):
        yield from (key for key, value in record.items() if isinstance(value, str))


def _parse_block(some: pa.Array | None, names: list[str]) -> Rows | None:
    """The rows as Arrow parses them, or None wherever `json` might read them otherwise."""
    if some is None:
        return None
    data, offsets = string_buffers(some)
    starts = offsets[:-1][np.diff(offsets) > 1]
    if some.null_count or not len(starts) or np.any(data[starts] != ord("{")):
        return None
    block = pa.allocate_buffer(int(offsets[-1]))  # Arrow's threads must not hold Python's memory
    np.frombuffer(block, np.uint8)[:] = data[: offsets[-1]]
    try:
        table = pj.read_json(
            pa.BufferReader(block),
            pj.ReadOptions(use_threads=False, block_size=block.size),
            _parse_options(*names),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != len(starts) or table.column(0).num_chunks != 1:
        return None
    batch = table.to_batches()[0]
    for name in names:
        if "." in name:
            if batch[name].null_count < len(batch):  # a key has the dots in it
                return None
            batch = batch.drop_columns(name)
    columns, are_flat = zip(*(column_at(batch, name) for name in names), strict=True)
    if not (all(are_flat) and all(is_utf8(*string_buffers(column)) for column in columns)):
        return None
    return Rows(columns[0], dict(zip(names[1:], columns[1:], strict=True)))


@functools.cache
def _parse_options(*names: str) -> pj.ParseOptions:
    paths = [name.split(".") for name in names] + [[name] for name in names if "." in name]
    return pj.ParseOptions(pa.schema(_struct(paths)), unexpected_field_behavior="ignore")


def _struct(paths: list[list[str]]) -> pa.DataType:
    """The type that has a string at the end of each path."""
    below = {p[0]: [other[1:] for other in paths if other[:1] == p[:1]] for p in paths if p}
    fields = [(key, _struct(rests)) for key, rests in below.items()]
    return pa.struct(fields) if fields else pa.large_string()


@functools.lru_cache(maxsize=64)
def _check_first_fields(start: Shard) -> None:
    """Refuse a file whose first records all lack a column's field, or mostly lack the text's.

    A missing field is read as null, so a misnamed one would otherwise lose rows in silence.
    """
    records = next(filter(None, (list(_valid_records(block)) for block in _blocks(start))), [])
    for name in start.reading.columns:
        lacking = [record for record in records if not has_field(record, steps_to(name, record))]
        if 2 * len(lacking) > len(records):
            present = list(
                {field: None for record in lacking for field in fields.field_names(record)}
            )
            if len(lacking) == len(records):
                raise missing_column(start, name, present)
            if name == start.reading.text_column and not start.reading.skip_invalid:
                problem = f"{len(lacking):,} of its first {len(records):,} rows have no {name}"
                raise without_text(start, problem + f", only {listing(present)}" * bool(present))
