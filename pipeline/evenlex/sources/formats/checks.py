"""What every document must be: valid UTF-8 of a bounded length."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from evenlex.errors import UserError
from evenlex.kernels.arrays import string_buffers
from evenlex.kernels.columns import optional_column
from evenlex.kernels.utf8 import is_utf8
from evenlex.progress import amount
from evenlex.sources.formats import Rows, missing_column
from evenlex.sources.shard import BATCH_BYTES, MAX_DOCUMENT_BYTES, Shard

Place = Callable[[int], str]  # names a batch's row for a message: "line 12"

SKIP_ADVICE = "set skip_invalid: true on the source to skip and count such rows"
TOO_LONG = f"a document is longer than {amount(MAX_DOCUMENT_BYTES)}, which is the limit. Split it."


def is_valid(text: pa.Array) -> bool:
    return is_utf8(*string_buffers(text))


def checked(text: pa.Array, shard: Shard, place: Place) -> pa.Array:
    """Refuse invalid rows of a `large_string` array, or make them null if they may be skipped."""
    data, offsets = string_buffers(text)
    if len(data) > MAX_DOCUMENT_BYTES and (lengths := np.diff(offsets)).max() > MAX_DOCUMENT_BYTES:
        raise shard.error(TOO_LONG, place(int(lengths.argmax())))
    if is_utf8(data, offsets):
        return text
    rows: list[str | None] = []
    for row in text.view(pa.large_binary()).to_pylist():
        try:
            rows.append(None if row is None else row.decode())
        except UnicodeDecodeError:
            if not shard.reading.skip_invalid:
                raise shard.error(_invalid_text(shard), place(len(rows))) from None
            rows.append(None)
    return optional_column(rows, str)


def _invalid_text(shard: Shard) -> str:
    if shard.reading.format in ("parquet", "arrow"):
        return f"the text is not valid UTF-8. Mend it, or {SKIP_ADVICE}."
    return (
        f"the text is not valid {shard.reading.encoding.upper()}. Give the source the file's "
        f"encoding (such as encoding: cp1252), or {SKIP_ADVICE}."
    )


@contextmanager
def decoding(shard: Shard, kind: str) -> Iterator[None]:
    """Blame the file for what Arrow cannot decode."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        reason = "".join(filter(str.isprintable, str(error).partition("\n")[0])).rstrip(". ")
        raise shard.error(
            f"it is not {kind}, or is truncated or damaged ({reason}). "
            "Fetch it again, or name it for what it is."
        ) from None


def columns_to_read(schema: pa.Schema, shard: Shard, labels: Sequence[str]) -> list[str]:
    """The text column and those of `labels` that exist. Refuses a schema that will not do."""
    reading = shard.reading
    for column in reading.columns:
        if column not in schema.names:
            raise missing_column(shard, column, schema.names)
        if schema.names.count(column) > 1:
            raise shard.error(f"several columns are called {column}. Rename all but one.")
        kind = schema.field(column).type
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        is_text = str(kind).removeprefix("large_").removesuffix("_view") in ("string", "binary")
        is_label = column != reading.text_column and pa.types.is_integer(kind)
        if not (is_text or is_label or pa.types.is_null(kind) or column == reading.count_column):
            raise shard.error(f"column {column} holds {kind}, not text. Name another column.")
    return [reading.text_column, *(label for label in labels if label in schema.names)]


def table_rows(
    batch: pa.RecordBatch, shard: Shard, first_row: int, within: str = ""
) -> Iterator[Rows]:
    """Check a batch whose first column is the text, and pass it on in slices of a few MB."""
    text = _as_large_string(batch.column(0))
    offsets = string_buffers(text)[1]
    start = 0
    while start < len(text):
        stop = min(len(text), int(np.searchsorted(offsets, offsets[start] + 2 * BATCH_BYTES)))

        def place(row: int, before: int = first_row + start) -> str:
            return f"row {before + row + 1}{within}"

        labels = {name: batch.column(name)[start:stop] for name in batch.schema.names[1:]}
        yield Rows(checked(text[start:stop], shard, place), labels)
        start = stop


def _as_large_string(column: pa.Array) -> pa.Array:
    """By way of binary, so that nothing is validated twice or fails without a row's number."""
    column.validate()
    if pa.types.is_dictionary(column.type):
        return _as_large_string(column.dictionary).take(column.indices)
    if column.type != pa.large_string():
        column = column.cast(pa.large_binary())
    column.view(pa.large_binary()).validate(full=True)  # the offsets, which kernels trust
    return column.view(pa.large_string())
