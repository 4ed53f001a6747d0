"""Refuses invalid UTF-8, overlong documents, damaged files, and text outside `text_column`."""

import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa

from evenlex.errors import UserError, listing
from evenlex.kernels.arrays import string_buffers, string_column
from evenlex.kernels.strings import is_utf8
from evenlex.progress import amount
from evenlex.sources.formats import reader
from evenlex.sources.shard import BATCH_BYTES, MAX_DOCUMENT_BYTES, Shard

Place = Callable[[int], str]  # names a batch's row for a message: "line 12"

SKIP_ADVICE = "set skip_invalid: true on the source to skip and count such rows"
TOO_LONG = f"a document is longer than {amount(MAX_DOCUMENT_BYTES)}, which is the limit. Split it."
MANY = 0.1  # of a file's rows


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
                raise shard.error(invalid_text(shard), place(len(rows))) from None
            rows.append(None)
    return string_column(rows)


def invalid_text(shard: Shard) -> str:
    if shard.reading.format in ("parquet", "arrow"):
        return f"the text is not valid UTF-8. Mend it, or {SKIP_ADVICE}."
    return (
        f"the text is not valid {shard.reading.encoding.upper()}. Give the source the file's "
        f"encoding (such as encoding: cp1252), or {SKIP_ADVICE}."
    )


@contextmanager
def decoding(shard: Shard, kind: str, *faults: type[Exception]) -> Iterator[None]:
    """Turn Arrow's decoding errors, and `faults`, into an error that names the file."""
    try:
        yield
    except UserError, MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError, *faults) as error:
        reason = "".join(filter(str.isprintable, str(error).partition("\n")[0])).rstrip(". ")
        raise shard.error(
            f"it is not {kind}, or is truncated or damaged ({reason}). "
            "Fetch it again, or name it for what it is."
        ) from None


def without_text(shard: Shard, problem: str) -> UserError:
    return shard.error(
        f"{problem}. Give all rows the same field for their text and name it in text_column, "
        "or set skip_invalid: true on the source to leave those rows out."
    )


def whole_file(shard: Shard) -> Shard:
    """The shard's file from end to end, read for its text alone and skipping what is invalid."""
    reading = replace(
        shard.reading, skip_invalid=True, language_column=None, languages=None, count_column=None
    )
    return Shard(0, "", shard.file, reading, BATCH_BYTES)


def check_nulls(text: pa.Array, shard: Shard, others: Iterable[str]) -> None:
    """Refuse the file if one of the columns `others` is filled in many rows, all without text.

    If many rows of a file are null then so are many of some batch, however the file is cut. Only
    such a batch has the file searched. A `Dataset` is sent to workers without its other columns.
    """
    if text.null_count > MANY * len(text) and not shard.reading.skip_invalid and not shard.rows:
        whole = whole_file(shard)
        searched = _searched_columns(whole)
        if names := sorted(set(others) - set(shard.reading.columns) - searched):
            _search(whole, names)
            searched.update(names)


@functools.lru_cache(maxsize=64)
def _searched_columns(whole: Shard) -> set[str]:
    return set()


def _search(whole: Shard, others: list[str]) -> None:
    filled, rows = dict.fromkeys(others, 0), 0
    for text, labels in reader(whole).read(whole, others):
        rows += len(text)
        filled = {
            name: count + len(text) - labels[name].null_count
            for name, count in filled.items()
            if not len(labels[name].filter(text.is_valid()).drop_null())
        }
        if not filled:
            return
    if instead := [name for name, count in filled.items() if count > MANY * rows]:
        problem = (
            f"{max(filled.values()):,} of its {rows:,} rows have no {whole.reading.text_column}"
        )
        raise without_text(whole, f"{problem}, but have {listing(instead)}")
