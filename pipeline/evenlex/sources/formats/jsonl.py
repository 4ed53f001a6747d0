"""JSON. Arrow parses a block of lines at once; what it will not take is read record by record."""

import functools
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.json as pj

from evenlex.errors import listing
from evenlex.kernels.arrays import string_buffers
from evenlex.sources.formats import Rows, lines, missing_column
from evenlex.sources.formats.checks import SKIP_ADVICE, Place, checked, invalid_text, is_valid
from evenlex.sources.formats.fields import (
    Record,
    Row,
    as_columns,
    field_names,
    has_field,
    record_rows,
)
from evenlex.sources.formats.json_values import is_one_record_a_line, read_values
from evenlex.sources.formats.lines import PROBE_BYTES, read_lines, start_of, text_size
from evenlex.sources.formats.nulls import (
    check_nulls,
    is_mostly_null,
    mostly_without_text,
    whole_file,
)
from evenlex.sources.formats.tables import column_at
from evenlex.sources.shard import Shard


class _Block(NamedTuple):
    """Some of a file."""

    lines: pa.Array | None
    """If it has one record a line."""
    values: list[Any]
    """Otherwise, what was parsed. A `ValueError` stands for a value that is not valid text."""
    nbytes: int
    place: Place


def measure(whole: Shard) -> int:
    for block in _blocks(start_of(whole)):
        return text_size(whole, _rows(block, whole, ()).text, block.nbytes)
    return 0


def split(whole: Shard, nbytes: int) -> list[Shard]:
    with suppress(StopIteration):
        next(read(start_of(whole), whole.reading.columns[1:]))  # to meet a mistake before any work
    parts = lines.split(whole, nbytes)
    return parts if len(parts) == 1 or is_one_record_a_line(whole) else [whole]


def read(shard: Shard, labels: Sequence[str]) -> Iterator[Rows]:
    return (_rows(block, shard, labels) for block in _blocks(shard))


def _blocks(shard: Shard) -> Iterator[_Block]:
    if is_one_record_a_line(shard):
        for some, place in read_lines(shard):
            yield _Block(some, [], int(string_buffers(some)[1][-1]), place)
        return
    values: list[Any] = []
    nbytes = before = 0
    for value, length, is_text in read_values(shard):
        value = {shard.reading.text_column: value} if isinstance(value, str) else value
        values.append(value if is_text else UnicodeError())
        nbytes += length + 1
        if nbytes >= PROBE_BYTES:
            yield _Block(None, values, nbytes, functools.partial(_record_number, before))
            values, nbytes, before = [], 0, before + len(values)
    if values:
        yield _Block(None, values, nbytes, functools.partial(_record_number, before))


def _record_number(before: int, index: int) -> str:
    return f"record {before + index + 1}"


def _records(block: _Block) -> Iterator[tuple[int, Record | ValueError]]:
    """Each record, or what is wrong with it, and its index in the block."""
    for index, value in enumerate(block.values if block.lines is None else block.lines.to_pylist()):
        if block.lines is not None:
            if value is not None and not value.strip():
                continue
            value = UnicodeError() if value is None else _parse_line(value)
        is_expected = isinstance(value, dict | ValueError)
        yield index, value if is_expected else ValueError("expected a JSON object")


def _parse_line(line: str) -> Any:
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
    rows = _parse_block(block.lines, names) or _parse_each(block, names, shard)
    columns = {names[0]: rows.text, **rows.labels}
    empty = {name for name, column in columns.items() if column.null_count == len(column)}
    if empty.intersection(shard.reading.columns):
        _check_first_fields(shard)
    _check_text_field(block, rows.text, shard)
    return rows


def _parse_block(some: pa.Array | None, names: list[str]) -> Rows | None:
    """None unless the block is plainly one record a line, so that both parsers agree."""
    if some is None:
        return None
    data, offsets = string_buffers(some)
    starts = offsets[:-1][np.diff(offsets) > 1]
    if some.null_count or not len(starts) or np.any(data[starts] != ord("{")):
        return None
    block = pa.allocate_buffer(int(offsets[-1]))  # Arrow's threads must not hold Python's memory
    np.frombuffer(block, np.uint8)[:] = data[: offsets[-1]]
    dotted = [name for name in names if "." in name]
    schema = pa.schema(_struct([name.split(".") for name in names] + [[name] for name in dotted]))
    try:
        table = pj.read_json(
            pa.BufferReader(block),
            pj.ReadOptions(use_threads=False, block_size=block.size),
            pj.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != len(starts) or table.column(0).num_chunks != 1:
        return None
    if any(table[name].null_count < len(table) for name in dotted):  # keys with dots in them
        return None
    batch = table.drop_columns(dotted).to_batches()[0]
    columns, are_flat = zip(*(column_at(batch, name) for name in names), strict=True)
    if not (all(are_flat) and all(map(is_valid, columns))):
        return None
    return Rows(columns[0], dict(zip(names[1:], columns[1:], strict=True)))


def _struct(paths: list[list[str]]) -> pa.DataType:
    """The type that has a string at the end of each path."""
    below = {p[0]: [other[1:] for other in paths if other[:1] == p[:1]] for p in paths if p}
    fields = [(key, _struct(rests)) for key, rests in below.items()]
    return pa.struct(fields) if fields else pa.large_string()


def _parse_each(block: _Block, names: list[str], shard: Shard) -> Rows:
    rows: list[Row] = []
    indices: list[int] = []
    for index, record in _records(block):
        try:
            if isinstance(record, ValueError):
                raise record
            rows += record_rows(record, names, shard.reading)
        except (ValueError, RecursionError) as error:
            if not shard.reading.skip_invalid:
                problem = f"{error}. Mend it, or {SKIP_ADVICE}."
                problem = invalid_text(shard) if isinstance(error, UnicodeError) else problem
                raise shard.error(problem, block.place(index)) from None
            rows.append([None] * len(names))
        indices += [index] * (len(rows) - len(indices))
    text, labels = as_columns(rows, names)
    return Rows(checked(text, shard, lambda row: block.place(indices[row])), labels)


def _check_first_fields(shard: Shard) -> None:
    """To Arrow a missing field is null, so a misnamed one would lose every row in silence."""
    missing, present = shard.reading.columns, dict[str, None]()
    for block in _blocks(start_of(shard)):
        for record in _valid_records(block):
            if not (missing := [name for name in missing if not has_field(record, name)]):
                return
            present |= dict.fromkeys(field_names(record))
        if present:
            raise missing_column(shard, missing[0], list(present))


def _check_text_field(block: _Block, text: pa.Array, shard: Shard) -> None:
    """If most records of a file lack the field then so do most of some block, however it is cut."""
    if shard.reading.skip_invalid or not text.null_count:
        return
    # Both are at least the number of records: lists add rows, and lines of spaces add lines.
    records = len(block.values) or np.count_nonzero(np.diff(string_buffers(block.lines)[1]) > 2)
    if 2 * text.null_count > min(records, len(text)):
        _count_fields(whole_file(shard))
    if is_mostly_null(text, shard):
        pairs = (pair for record in _valid_records(block) for pair in record.items())
        check_nulls(shard, {key for key, value in pairs if isinstance(value, str)})


@functools.lru_cache(maxsize=64)
def _count_fields(whole: Shard) -> None:
    """Refuse a file in which most records lack the text's field, and name what they have."""
    instead: Counter[str] = Counter()
    usual: set[str] = set()
    rows = lacking = 0
    for block in _blocks(whole):
        for record in _valid_records(block):
            rows += 1
            if not has_field(record, whole.reading.text_column):
                lacking += 1
                instead.update(field_names(record))
            elif not usual:
                usual.update(field_names(record))
    if 2 * lacking > rows:
        names = sorted((name for name, _ in instead.most_common()), key=usual.__contains__)
        raise mostly_without_text(whole, lacking, rows, f", only {listing(names)}" * bool(names))
