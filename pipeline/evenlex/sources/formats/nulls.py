"""Refusing a file whose text is mostly null because it is in another column."""

import functools
from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa

from evenlex import storage
from evenlex.errors import UserError
from evenlex.sources.formats import reader
from evenlex.sources.shard import BATCH_BYTES, Reading, Shard


def mostly_without_text(shard: Shard, lacking: int, rows: int, instead: str) -> UserError:
    return shard.error(
        f"{lacking:,} of its {rows:,} rows have no {shard.reading.text_column}{instead}. Give all "
        "rows the same field for their text and name it in text_column, or set skip_invalid: true "
        "on the source to leave those rows out."
    )


def whole_file(shard: Shard) -> Shard:
    """The shard's file from end to end, to be read for its text alone and without refusals."""
    reading = replace(
        shard.reading, skip_invalid=True, language_column=None, languages=None, count_column=None
    )
    return Shard(0, "", shard.file, reading, BATCH_BYTES)


def is_mostly_null(text: pa.Array, shard: Shard) -> bool:
    """If most rows of a file are null then so are most of some batch, however the file is cut."""
    return 2 * text.null_count > len(text) and not shard.reading.skip_invalid


def check_nulls(shard: Shard, others: Iterable[str]) -> None:
    """Refuse the file if most rows are null, and one of the `others` is filled only in those."""
    if shard.rows is not None:  # a `Dataset` is sent without its other columns
        return
    names = tuple(sorted(set(others) - set(shard.reading.columns)))
    whole = whole_file(shard)
    passed = _passed(whole.file, whole.reading)
    if names := tuple(name for name in names if name not in passed):
        _check_file(whole, names)
        passed.update(names)


@functools.lru_cache(maxsize=64)
def _passed(file: storage.File, reading: Reading) -> set[str]:
    """The columns of a file that have been looked at, so that other batches need not look again."""
    return set()


def _check_file(whole: Shard, others: tuple[str, ...]) -> None:
    filled = dict.fromkeys(others, 0)
    rows = nulls = 0
    for text, labels in reader(whole).read(whole, others):
        rows, nulls = rows + len(text), nulls + text.null_count
        for name in list(filled):
            if len(labels[name].filter(text.is_valid()).drop_null()):
                del filled[name]
            else:
                filled[name] += len(text) - labels[name].null_count
        if not filled:
            return
    name = max(filled, key=filled.__getitem__)
    if 2 * nulls > rows and 2 * filled[name] > nulls:
        raise mostly_without_text(whole, nulls, rows, f", and {filled[name]:,} have {name} instead")
