"""Reads a shard as batches of valid documents, by language."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evenlex import storage
from evenlex.errors import UserError
from evenlex.kernels.arrays import Int64s, arrow_column, int64s, string_buffers
from evenlex.runtime.local import map_threads
from evenlex.sources.formats import Rows, reader
from evenlex.sources.formats.checks import decoding
from evenlex.sources.formats.streams import REQUEST_BYTES
from evenlex.sources.languages import check_language_count, check_name
from evenlex.sources.sections import parts
from evenlex.sources.shard import Shard
from evenlex.sources.windows import RowDraws, phase

BATCHES_AHEAD = 2


class Batch(NamedTuple):
    language: str
    documents: pa.Array
    """`large_string`, valid UTF-8, no nulls. It can be empty."""
    skipped: int
    """Rows left out: null ones and, with `skip_invalid`, bad ones."""
    counts: Int64s | None = None
    """With `count_column`, `documents` are words, which may recur, and these are their counts."""
    left_out: int = 0
    """Bytes that were read, and are not in the sample."""


type Cut = Callable[[Iterator[Rows]], Iterator[Rows]]  # gives the same rows in other batches


def read_in_parts(shards: Sequence[Shard], nbytes: int) -> Iterator[tuple[int, Batch]]:
    """The shards' documents, each batch with the number of its part.

    Part n has the rows that start from `n * nbytes` of text on, counted before any is left out. So
    the parts do not depend on the size of batches, even where languages take turns.
    """
    part = position = 0

    def cut(stream: Iterator[Rows]) -> Iterator[Rows]:
        nonlocal part, position
        for rows in stream:
            offsets = string_buffers(rows.text)[1]
            numbers = (offsets[:-1] + (position - offsets[0])) // nbytes
            position += text_bytes(rows.text)
            firsts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
            for first, stop in pairwise([*firsts, len(numbers)]):
                part = int(numbers[first])
                yield _slice(rows, first, stop)

    return ((part, batch) for shard in shards for batch in read_shard(shard, cut))


def is_shared(shard: Shard, output: str) -> bool:
    """Whether another process of this machine could read the shard, and write to `output`."""
    return shard.rows is None and all(map(storage.is_shared, (output, shard.file.url)))


def read_shard(shard: Shard, cut: Cut = iter) -> Iterator[Batch]:
    """The shard's documents. They may be trusted once the iterator has ended without an error."""
    for language, rows, left_out in read_rows(shard, (), cut):
        skipped = rows.text.null_count
        documents = rows.text.drop_null() if skipped else rows.text
        yield Batch(language, documents, skipped, _counts(rows, shard), left_out)


def _counts(rows: Rows, shard: Shard) -> Int64s | None:
    column = shard.reading.count_column
    if column is None:
        return None
    try:
        counts = rows.labels[column].filter(rows.text.is_valid()).cast(pa.int64())
        if not counts.null_count and int64s(counts).min(initial=0) >= 0:
            return int64s(counts)
        fault = "one is missing or negative"
    except pa.ArrowException as error:
        fault = str(error)
    raise shard.error(f"column {column} must hold whole numbers from 0 up ({fault}). Mend it.")


def text_bytes(documents: pa.Array | pa.ChunkedArray) -> int:
    offsets = string_buffers(documents)[1]
    return int(offsets[-1] - offsets[0])


def read_rows(
    shard: Shard, labels: Sequence[str], cut: Cut = iter
) -> Iterator[tuple[str, Rows, int]]:
    """A language, its rows (null ones too) with the columns `labels`, and the bytes not sampled."""
    try:
        for part in parts(shard):
            stream = reader(part).read(part, [*part.reading.columns[1:], *labels])
            if part.limit is not None:
                stream = _up_to(part.limit, stream)
            elif part.nbytes > REQUEST_BYTES and not storage.is_local(part.file.url):
                # A thread fetches the next rows while the caller works on these.
                fetched = map_threads(lambda s: next(s, None), repeat(stream), 1, BATCHES_AHEAD)
                stream = iter(fetched.__next__, None)
            yield from _kept(_by_language(cut(stream), part), part)
    except UserError as error:
        if not isinstance(error, storage.Unreachable):
            _check_unchanged(shard)  # which would be the true cause
        raise
    except OSError as error:
        raise shard.error(f"it cannot be read ({error}). Check the disk.") from None
    _check_unchanged(shard)


def _check_unchanged(shard: Shard) -> None:
    """Refuse a file that has changed since it was listed. Call it after reading."""
    if shard.rows is not None or storage.is_pinned(shard.file.url):
        return
    now = storage.describe(shard.file.url)
    if now != shard.file:
        raise shard.error(
            f"it {'has changed' if now else 'is gone'} since the run listed it. "
            "Run the same command again when nothing is writing there."
        ) from None


def _up_to(limit: int, stream: Iterator[Rows]) -> Iterator[Rows]:
    for rows in stream:
        offsets = string_buffers(rows.text)[1]
        count = int(np.searchsorted(offsets, offsets[0] + limit, side="right")) - 1
        yield _slice(rows, 0, count)
        if count < len(rows.text):
            return
        limit -= text_bytes(rows.text)


def _by_language(stream: Iterator[Rows], shard: Shard) -> Iterator[tuple[str, Rows]]:
    seen: set[str] = set()
    for rows in stream:
        if shard.language is not None:
            yield shard.language, rows
            continue
        for language, indices in _group(rows, shard):
            if language not in seen:
                check_name(language, shard.file.url)
                seen.add(language)
            yield language, _take(rows, indices)
        check_language_count(len(seen), shard.file.url)


def _kept(stream: Iterator[tuple[str, Rows]], shard: Shard) -> Iterator[tuple[str, Rows, int]]:
    """The rows that the shard's sample keeps, with the bytes of the others."""
    draws: dict[str, RowDraws] = {}
    for language, rows in stream:
        if not shard.keep or (ranges := shard.keep.get(language, shard.keep[None])) == (0, 1):
            yield language, rows, 0
            continue
        if language not in draws:
            draws[language] = RowDraws(ranges, phase(shard.phase, language))
        lengths = np.diff(string_buffers(rows.text)[1])
        picked = draws[language].pick(lengths)
        yield language, _take(rows, np.flatnonzero(picked)), int(lengths[~picked].sum())


def _slice(rows: Rows, first: int, stop: int) -> Rows:
    return Rows(rows.text[first:stop], {name: c[first:stop] for name, c in rows.labels.items()})


def _take(rows: Rows, indices: Int64s) -> Rows:
    taken = arrow_column(indices)
    return Rows(rows.text.take(taken), {name: c.take(taken) for name, c in rows.labels.items()})


def _group(rows: Rows, shard: Shard) -> Iterator[tuple[str, Int64s]]:
    """The wanted languages among some rows, and for each its rows' indices in order."""
    column, languages = shard.reading.language_column, shard.reading.languages
    assert column and languages
    with decoding(shard, f"a file whose column {column} holds text"):
        values = rows.labels.pop(column).cast(pa.large_string()).dictionary_encode("encode")
        names = [languages.rename(value) or "" for value in values.dictionary.to_pylist()]
    distinct = {name: code for code, name in enumerate(sorted(set(names)))}
    codes = np.array([distinct[name] for name in names], np.int64)[int64s(values.indices)]
    order = np.argsort(codes, kind="stable")
    groups = np.split(order, np.cumsum(np.bincount(codes)))
    return ((name, groups[code]) for name, code in distinct.items() if name)
