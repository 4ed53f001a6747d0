"""Counting what a trainer class is given: files, Python iterators or ready counts."""

import operator
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from evenlex import progress
from evenlex.config.source import Source
from evenlex.counts.counter import Amounts, Counts, count_streams, streams_of
from evenlex.counts.tables import add_tables, rows_of, sum_rows, word_table
from evenlex.errors import UserError
from evenlex.kernels.arrays import string_column
from evenlex.runtime.machine import cores
from evenlex.sources.parallel import read_parallel
from evenlex.sources.plan import plan_shards
from evenlex.sources.read import Batch
from evenlex.text import TextRules

Path = str | os.PathLike[str]
Files = Path | Sequence[Path]
Texts = Iterable[str | Iterable[str]]
WordCounts = Mapping[str, int] | Iterable[tuple[str, int]]

BATCH_CHARACTERS = 1 << 20
UNNAMED = "und"


def count_files(rules: TextRules, files: Files) -> Counts:
    shards = plan_shards(_sources(files))
    return _count(rules, streams_of(shards), sum(shard.nbytes for shard in shards), cores())


def count_dev_files(rules: TextRules, files: Files) -> Counts:
    """Unlike those of a corpus, the lines of a dev set carry no line end."""
    texts = [lines for source in _sources(files) for lines in read_parallel(source).values()]
    return _count(rules, [[Batch(UNNAMED, lines, 0) for lines in texts]], None, 1)


def count_texts(rules: TextRules, texts: Texts) -> Counts:
    if isinstance(texts, str | bytes | os.PathLike):
        raise UserError(
            "Expected an iterator of texts, and got one string or path. Put a text in a list, or "
            "pass files to train(tokenizer, files)."
        )
    streams = ([Batch(UNNAMED, string_column(batch), 0)] for batch in _batches(texts))
    return _count(rules, streams, None, max(1, cores() - 1))  # the iterator takes a core itself


def count_words(_: TextRules, counts: WordCounts) -> Counts:
    """A word may recur among pairs; one that is empty or has the count 0 is left out."""
    words, numbers = [], []
    for word, count in counts.items() if isinstance(counts, Mapping) else counts:
        if not (isinstance(word, str) and hasattr(count, "__index__") and count >= 0):
            raise UserError(
                f"Expected a word and a whole number from 0 up, and got {word!r:.40} and "
                f"{count!r:.40}. Mend that entry of the counts."
            )
        if word and count:
            words.append(word)
            numbers.append(operator.index(count))
    sizes = (len(word.encode(errors="replace")) for word in words)
    if sum(map(operator.mul, sizes, numbers, strict=True)) >> 62:
        raise UserError("The counts stand for 2^62 bytes of text or more. Scale them down.")
    table = word_table(string_column(words), np.array(numbers, np.int64))
    return Counts({UNNAMED: sum_rows(rows_of([table]))}, Amounts())


def words_of(counts: Counts) -> pa.Table:
    """The one table of what a trainer class has counted, which may be empty."""
    return add_tables(
        [word_table(string_column([]), np.zeros(0, np.int64)), *counts.tables.values()]
    )


def _sources(files: Files) -> list[Source]:
    paths = [files] if isinstance(files, str | os.PathLike) else files
    return [Source(path=os.fspath(path), format="text") for path in paths]


def _count(
    rules: TextRules, streams: Iterable[Iterable[Batch]], nbytes: int | None, workers: int
) -> Counts:
    with progress.stage("Counting", nbytes) as advance:
        return count_streams(rules, streams, workers, advance)


def _batches(texts: Texts) -> Iterator[list[str]]:
    batch: list[str] = []
    size, is_first = 0, True
    for item in texts:
        is_batch = isinstance(item, Iterable) and not isinstance(item, str | Mapping | bytes)
        for text in item if is_batch else [item]:  # one item may be a whole corpus
            if not isinstance(text, str):
                raise UserError(
                    f"Expected a string or a list of strings, and got a {type(text).__name__}. "
                    "Have the iterator yield the text itself."
                )
            batch.append(text)
            size += len(text) + 1
            if size >= BATCH_CHARACTERS:
                yield batch
                batch, size, is_first = [], 0, False
    if is_first and batch and all("." in text and os.path.isfile(text) for text in batch):
        raise UserError(
            f"The texts are all names of files, such as {batch[0]}. Pass their lines, or call "
            "train(tokenizer, files)."
        )
    yield batch
