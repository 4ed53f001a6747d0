"""What a trainer class is fed, as word tables: files, Python iterators or ready counts."""

import operator
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from evenlex import progress
from evenlex.config.source import Source
from evenlex.counts.tables import count_streams, word_table
from evenlex.errors import UserError
from evenlex.kernels.arrays import string_column
from evenlex.runtime.machine import cores
from evenlex.sources.parallel import read_parallel
from evenlex.sources.plan import SHARD_BYTES, Shard, plan_shards
from evenlex.sources.read import read_shard, text_bytes
from evenlex.text import TextRules

Path = str | os.PathLike[str]
Files = Path | Sequence[Path]
Texts = Iterable[str | Iterable[str]]
WordCounts = Mapping[str, int] | Iterable[tuple[str, int]]

BATCH_CHARACTERS = 1 << 20


class Counted(NamedTuple):
    words: pa.Table
    documents: int


def count_files(rules: TextRules, files: Files) -> Counted:
    shards = plan_shards(_sources(files))
    return _count(rules, _streams(shards), sum(shard.nbytes for shard in shards), cores())


def count_dev_files(rules: TextRules, files: Files) -> Counted:
    """Unlike those of a corpus, the lines of a dev set carry no line end."""
    texts = [lines for source in _sources(files) for lines in read_parallel(source).values()]
    return _count(rules, [texts], None, 1)


def count_texts(rules: TextRules, texts: Texts) -> Counted:
    if isinstance(texts, str | bytes | os.PathLike):
        raise UserError(
            "Expected an iterator of texts, and got one string or path. Put a text in a list, or "
            "pass files to train(tokenizer, files)."
        )
    # The iterator keeps a core busy itself.
    streams = ([_documents(batch)] for batch in _batches(texts))
    return _count(rules, streams, None, max(1, cores() - 1))


def ready_counts(counts: WordCounts) -> pa.Table:
    """A word may recur among pairs; one that is empty or has the count 0 is left out."""
    totals: dict[str, int] = {}
    for word, count in counts.items() if isinstance(counts, Mapping) else counts:
        if not (isinstance(word, str) and hasattr(count, "__index__") and count >= 0):
            raise UserError(
                f"Expected a word and a whole number from 0 up, and got {word!r:.40} and "
                f"{count!r:.40}. Mend that entry of the counts."
            )
        if word and count:
            totals[word] = totals.get(word, 0) + operator.index(count)
    if sum(len(word.encode(errors="replace")) * n for word, n in totals.items()) >> 62:
        raise UserError("The counts stand for 2^62 bytes of text or more. Scale them down.")
    return word_table(_documents(list(totals)), np.array(list(totals.values()), np.int64))


def _sources(files: Files) -> list[Source]:
    paths = [files] if isinstance(files, str | os.PathLike) else files
    return [Source(path=os.fspath(path), format="text") for path in paths]


def _streams(shards: Sequence[Shard]) -> Iterator[Iterable[pa.Array]]:
    """A thread reads a shard itself, unless that is a large file which could not be cut."""
    for shard in shards:
        batches = (batch.documents for batch in read_shard(shard))
        yield from [batches] if shard.nbytes <= SHARD_BYTES else ([batch] for batch in batches)


def _count(
    rules: TextRules, streams: Iterable[Iterable[pa.Array]], nbytes: int | None, workers: int
) -> Counted:
    sizes = []

    def reported(stream: Iterable[pa.Array]) -> Iterator[pa.Array]:
        for batch in stream:
            yield batch
            sizes.append(len(batch))
            advance(text_bytes(batch))

    with progress.stage("Counting", nbytes) as advance:
        return Counted(count_streams(rules, map(reported, streams), workers), sum(sizes))


def _batches(texts: Texts) -> Iterator[list[Any]]:
    batch: list[Any] = []
    size, is_first = 0, True
    for item in texts:
        if isinstance(item, str):
            batch.append(item)
            size += len(item) + 1
        elif isinstance(item, Iterable) and not isinstance(item, Mapping | bytes):
            for text in item:
                batch.append(text)
                size += len(text) + 1 if isinstance(text, str) else BATCH_CHARACTERS
                if size >= BATCH_CHARACTERS:  # one item may be a whole corpus
                    yield batch
                    batch, size, is_first = [], 0, False
        else:
            raise _not_text(item)
        if size >= BATCH_CHARACTERS:
            yield batch
            batch, size, is_first = [], 0, False
    if is_first and batch and all("." in text and os.path.isfile(text) for text in batch):
        raise UserError(
            f"The texts are all names of files, such as {batch[0]}. Pass their lines, or call "
            "train(tokenizer, files)."
        )
    yield batch


def _documents(texts: list[Any]) -> pa.Array:
    try:
        return string_column(texts)
    except TypeError:
        raise _not_text(next(text for text in texts if not isinstance(text, str))) from None


def _not_text(item: object) -> UserError:
    return UserError(
        f"Expected a string or a list of strings, and got a {type(item).__name__}. "
        "Have the iterator yield the text itself."
    )
