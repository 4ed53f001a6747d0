"""Rows from the Arrow record batches of parquet files, Arrow files and `Dataset` objects."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from evenlex.kernels.arrays import string_buffers
from evenlex.sources.formats import Rows, missing_column
from evenlex.sources.formats.checks import Place, check_nulls, checked
from evenlex.sources.formats.fields import Record, record_rows, steps_to
from evenlex.sources.shard import BATCH_BYTES, Shard


def columns_to_read(schema: pa.Schema, shard: Shard, labels: Sequence[str]) -> list[str]:
    """The top-level columns that hold the text and those of `labels` that exist, in that order.

    Refuses a schema that will not do.
    """
    reading = shard.reading
    for column in reading.columns:
        head, *steps = steps_to(column, schema.names)
        if schema.names.count(head) > 1:
            raise shard.error(f"several columns are called {head}. Rename all but one.")
        kind = _type_at(schema.field(head).type, steps) if head in schema.names else None
        if kind is None:
            raise missing_column(shard, column, list(_names(pa.struct(schema))))
        is_label = column == reading.language_column and pa.types.is_integer(kind)
        if pa.types.is_struct(kind):
            inner = ", ".join(_names(kind, f"{column}."))
            raise shard.error(f"column {column} holds fields, not text. Name one of {inner}.")
        if not (_is_text(kind) or is_label or kind == pa.null() or column == reading.count_column):
            raise shard.error(f"column {column} holds {kind}, not text. Name another column.")
    heads = (steps_to(name, schema.names)[0] for name in (reading.text_column, *labels))
    return [head for head in dict.fromkeys(heads) if head in schema.names]


def _is_text(kind: pa.DataType) -> bool:
    return str(kind).removeprefix("large_").removesuffix("_view") in ("string", "binary")


def _has_values(kind: pa.DataType) -> bool:
    """Whether it is a list of some kind, or dictionary-encoded."""
    return hasattr(kind, "value_type") and not pa.types.is_map(kind)


def _type_at(kind: pa.DataType, steps: Sequence[str]) -> pa.DataType | None:
    """The type of the values at the end of these steps, or None if there is no such field."""
    if _has_values(kind):
        is_index = steps and steps[0].isdecimal() and not pa.types.is_dictionary(kind)
        return _type_at(kind.value_type, steps[1:] if is_index else steps)
    if not steps or pa.types.is_null(kind):
        return kind
    if pa.types.is_map(kind):
        return _type_at(kind.item_type, steps[1:])
    if pa.types.is_struct(kind):
        index = kind.get_field_index(steps[0])
        return _type_at(kind.field(index).type, steps[1:]) if index >= 0 else None
    return pa.string() if _is_text(getattr(kind, "storage_type", kind)) else None  # JSON text


def _names(kind: pa.DataType, prefix: str = "") -> Iterator[str]:
    while _has_values(kind):
        kind = kind.value_type
    if pa.types.is_struct(kind):
        for field in kind:
            yield from _names(field.type, f"{prefix}{field.name}.")
    else:
        yield prefix.removesuffix(".")


def column_at(batch: pa.RecordBatch | pa.Table, name: str) -> tuple[pa.Array, bool]:
    """A column and True, or the list or JSON text that it lies inside and False."""
    head, *steps = steps_to(name, batch.schema.names)
    column = batch.column(head)
    while steps and pa.types.is_struct(column.type):
        column = column.flatten()[column.type.get_field_index(steps.pop(0))]
    return column, not (steps or pa.types.is_nested(column.type))


def text_nbytes(batch: pa.RecordBatch | pa.Table, shard: Shard) -> int:
    """An estimate. Of a list, it includes the items' other fields."""
    columns_to_read(batch.schema, shard, ())
    return int(column_at(batch, shard.reading.text_column)[0].nbytes)


def table_rows(
    batch: pa.RecordBatch,
    schema: pa.Schema,
    shard: Shard,
    labels: Sequence[str],
    first_row: int,
    within: str = "",
) -> Iterator[Rows]:
    """Check a batch of a file with this schema, and pass it on in slices of a few MB."""
    heads = columns_to_read(schema, shard, labels)
    names = [shard.reading.text_column, *(n for n in labels if steps_to(n, heads)[0] in heads)]
    columns, are_flat = zip(*(column_at(batch, name) for name in names), strict=True)

    def place(row: int) -> str:
        return f"row {first_row + row + 1}{within}"

    if all(are_flat):
        slices = _flat_rows(columns, names, shard, place)
    else:
        slices = _nested_rows(batch.select(heads), names, shard, place)
    for rows in slices:
        check_nulls(rows.text, shard, (field.name for field in schema if _is_text(field.type)))
        yield rows


def _flat_rows(
    columns: Sequence[pa.Array], names: list[str], shard: Shard, place: Place
) -> Iterator[Rows]:
    text = _as_large_string(columns[0])
    offsets = string_buffers(text)[1]
    start = 0
    while start < len(text):
        stop = min(len(text), int(np.searchsorted(offsets, offsets[start] + 2 * BATCH_BYTES)))
        labels = {name: columns[i][start:stop] for i, name in enumerate(names) if i}
        yield Rows(checked(text[start:stop], shard, lambda row: place(start + row)), labels)  # noqa: B023
        start = stop


def _as_large_string(column: pa.Array) -> pa.Array:
    """By way of binary, so that nothing is validated twice or fails without a row's number."""
    column.validate()
    if pa.types.is_dictionary(column.type):
        return _as_large_string(column.dictionary).take(column.indices)
    if pa.types.is_integer(column.type):
        return column.cast(pa.large_string())
    if column.type != pa.large_string():
        column = column.cast(pa.large_binary())
    column.view(pa.large_binary()).validate(full=True)  # the offsets, which kernels trust
    return column.view(pa.large_string())


def _nested_rows(
    batch: pa.RecordBatch, names: list[str], shard: Shard, place: Place
) -> Iterator[Rows]:
    batch.validate()
    step = max(1, len(batch) * BATCH_BYTES // max(batch.nbytes, 1))
    for start in range(0, len(batch), step):
        records = enumerate(_records(batch[start : start + step]), start)
        yield record_rows(records, names, shard, place)


def _records(batch: pa.RecordBatch) -> list[Record | ValueError]:
    """An error stands for a row that is not valid UTF-8."""
    try:
        return batch.to_pylist(maps_as_pydicts="lossy")
    except UnicodeError as error:
        half = len(batch) // 2
        return _records(batch[:half]) + _records(batch[half:]) if half else [error]
