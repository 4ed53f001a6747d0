"""JSON lines. Arrow parses a block at once; what it will not take is read line by line."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json as pj

from evenlex.kernels.arrays import string_buffers
from evenlex.kernels.columns import optional_column
from evenlex.sources.formats import Rows, missing_column
from evenlex.sources.formats.checks import SKIP_ADVICE, Place, is_valid
from evenlex.sources.formats.lines import PROBE_BYTES, plain_size, read_lines, split
from evenlex.sources.shard import Shard

__all__ = ["measure", "read", "split"]

_SURROGATE = re.compile("[\ud800-\udfff]")


def measure(whole: Shard) -> int:
    for lines, place in read_lines(_start_of(whole)):
        text = string_buffers(_rows(lines, place, whole, ()).text)[1]
        return int(plain_size(whole) * int(text[-1] - text[0]) / string_buffers(lines)[1][-1])
    return 0


def read(shard: Shard, labels: Sequence[str]) -> Iterator[Rows]:
    return (_rows(lines, place, shard, labels) for lines, place in read_lines(shard))


def _start_of(shard: Shard) -> Shard:
    """A shard whose first block is the same however the file was cut."""
    return replace(shard, start=0, stop=None, nbytes=PROBE_BYTES, limit=4 * PROBE_BYTES)


def _rows(lines: pa.Array, place: Place, shard: Shard, labels: Sequence[str]) -> Rows:
    names = [shard.reading.text_column, *labels]
    columns = _parse_block(lines, names) or _parse_each(lines, names, place, shard)
    empty = {name for name, column in columns.items() if column.null_count == len(column)}
    if empty.intersection(shard.reading.columns):
        _check_fields(shard)
    return Rows(columns.pop(names[0]), columns)


def _parse_block(lines: pa.Array, names: list[str]) -> dict[str, pa.Array] | None:
    """None unless the block is plainly one record a line, so that both parsers agree."""
    data, offsets = string_buffers(lines)
    starts = offsets[:-1][np.diff(offsets) > 1]
    if lines.null_count or not len(starts) or np.any(data[starts] != ord("{")):
        return None
    block = pa.allocate_buffer(int(offsets[-1]))  # Arrow's threads must not hold Python's memory
    np.frombuffer(block, np.uint8)[:] = data[: offsets[-1]]
    schema = pa.schema([(name, pa.large_string()) for name in names])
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
    columns = {name: table.column(name).chunk(0) for name in names}
    return columns if all(map(is_valid, columns.values())) else None


def _parse_each(
    lines: pa.Array, names: list[str], place: Place, shard: Shard
) -> dict[str, pa.Array]:
    rows: list[list[str | None]] = []
    for row, line in enumerate(lines.to_pylist()):
        try:
            if line is None or line.strip():
                rows.append(_fields(_record(line or "{}"), names))
        except ValueError as error:
            if not shard.reading.skip_invalid:
                raise shard.error(f"{error}. Mend it, or {SKIP_ADVICE}.", place(row)) from None
            rows.append([None] * len(names))
    return {name: optional_column([row[i] for row in rows], str) for i, name in enumerate(names)}


def _record(line: str) -> dict[str, Any]:
    try:
        record = json.loads(line.removeprefix("\ufeff"))  # as where files were concatenated
    except json.JSONDecodeError as error:
        record = error
    except RecursionError:
        raise ValueError("the record is nested too deeply") from None
    if isinstance(record, dict):
        return record
    if line.lstrip().startswith("[") or line.strip() == "{":
        raise ValueError("expected one JSON object a line (jq -c converts other layouts)")
    if isinstance(record, json.JSONDecodeError):
        raise ValueError(f"invalid JSON at character {record.pos + 1} ({record.msg})")
    raise ValueError("expected a JSON object")


def _fields(record: dict[str, Any], names: list[str]) -> list[str | None]:
    values = [record.get(name) for name in names]
    if not isinstance(values[0], str | None):
        raise ValueError(f"{names[0]} holds {json.dumps(values[0])[:40]}, not a string")
    fields = [None if value is None else str(value) for value in values]
    if any(map(_SURROGATE.search, filter(None, fields))):
        raise ValueError("a \\u escape is half of a surrogate pair, which is not text")
    return fields


def _check_fields(shard: Shard) -> None:
    """To Arrow a missing field is null, so a misnamed one would lose every row in silence."""
    fields: dict[str, Any] = {}
    for lines, _ in read_lines(_start_of(shard)):
        for line in filter(None, lines.to_pylist()):
            try:
                fields |= _record(line)
            except ValueError:
                continue
            if fields.keys() >= set(shard.reading.columns):
                return
        if fields:
            missing = next(name for name in shard.reading.columns if name not in fields)
            raise missing_column(shard, missing, list(fields))
