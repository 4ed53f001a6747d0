"""Refusing a file in which many rows have their text in another column than `text_column`."""

import functools
from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa

from evenlex.errors import UserError, listing
from evenlex.sources.formats import reader
from evenlex.sources.shard import BATCH_BYTES, Shard

MANY = 0.1  # of a file's rows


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
