"""Counts the tokens of text in memory, of a source's shards, or of word tables."""

import threading
from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from evenlex import progress
from evenlex.counts.tables import Tables
from evenlex.encoding import Encoder
from evenlex.encoding.rows import longest, row_of
from evenlex.evaluate.metrics import Tally
from evenlex.kernels.arrays import Bytes, Int64s, int64s, string_buffers, strings
from evenlex.runtime.local import in_threads
from evenlex.sources.read import read_shard, text_bytes
from evenlex.sources.shard import Shard

BYTES_AT_ONCE = 1 << 22
LONGEST_WORD = 1 << 20  # encoding takes about 35 bytes for each byte of the longest word


def tally(encoder: Encoder, language: str, lines: pa.Array) -> Tally:
    data, offsets = string_buffers(lines)
    text, starts = data[offsets[0] : offsets[-1]], offsets[:-1] - offsets[0]
    # Words lie between spaces, whatever the tokenizer's own split, so that tokenizers compare.
    filled = text > ord(" ")
    begins = filled.copy()
    begins[1:] &= ~filled[:-1]
    starts = starts[starts < len(text)]
    begins[starts] = filled[starts]
    ids = encoder.encode_block(lines)[0]
    sizes = {"lines": len(lines), "bytes": len(text), "words": begins.sum(), "tokens": len(ids)}
    return Tally(
        pl.DataFrame({"language": [language], **sizes}), _usage(language, np.bincount(ids))
    )


def _usage(language: str, counts: Int64s) -> pl.DataFrame:
    """`language`, `id` and `count` of the tokens that occur, from counts by id."""
    ids = np.flatnonzero(counts)
    return pl.select(language=pl.lit(language), id=ids, count=counts[ids])


def tally_texts(encoder: Encoder, texts: Mapping[str, pa.Array], workers: int) -> Tally:
    parts = in_threads(lambda language: tally(encoder, language, texts[language]), texts, workers)
    return Tally.total(part for _, part in parts)


def tally_shards(encoders: list[Encoder], shards: list[Shard], workers: int) -> list[Tally]:
    """A tally for each encoder, or none if there is no text. The text need not fit in memory."""
    totals: list[dict[str, Tally]] = [{} for _ in encoders]
    lock = threading.Lock()

    def add(shard: Shard) -> None:
        for language, documents, *_ in read_shard(shard):
            lines = pc.ascii_rtrim(documents, characters="\r\n")  # as in parallel text
            for encoder, total in zip(encoders, totals, strict=True) if text_bytes(lines) else ():
                part = tally(encoder, language, lines)
                with lock:
                    before = total.get(language)
                    total[language] = Tally.total([before, part]) if before else part

    with progress.stage("Evaluating", sum(shard.nbytes for shard in shards)) as advance:
        for shard, _ in in_threads(add, shards, workers):
            advance(shard.nbytes)
    return [Tally.total(total.values()) for total in totals if total]


def table_usage(encoder: Encoder, tables: Tables) -> pl.DataFrame:
    """`language`, `id` and `count` of the tokens in word tables. Huge words are cut into parts."""

    def uses(table: pa.Table) -> Int64s:
        data, offsets = string_buffers(table["word"])
        counts, total = int64s(table["count"]), np.zeros(encoder.vocab_size)
        if longest(offsets) > LONGEST_WORD:
            parts = np.union1d(offsets, list(_cuts(data, offsets)))
            offsets, counts = parts, counts[row_of(offsets, parts[:-1])]
        firsts = offsets.searchsorted(np.arange(offsets[0], offsets[-1], BYTES_AT_ONCE))
        for first, stop in pairwise(sorted({*firsts.tolist(), len(counts)})):
            ids, bounds = encoder.encode_words(strings(data, offsets[first : stop + 1]))
            total += np.bincount(ids, counts[first:stop].repeat(np.diff(bounds)), len(total))
        return total.astype(np.int64)

    return pl.concat(_usage(language, uses(table)) for language, table in tables.items())


def _cuts(data: Bytes, offsets: Int64s) -> Iterator[int]:
    """The offsets at which to cut words longer than LONGEST_WORD. Each starts a character."""
    for word in np.flatnonzero(np.diff(offsets) > LONGEST_WORD):
        for cut in range(offsets[word] + LONGEST_WORD, offsets[word + 1], LONGEST_WORD):
            while data[cut] & 0xC0 == 0x80:
                cut -= 1
            yield cut
