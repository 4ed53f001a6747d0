"""Counts the tokens of text in memory, or of a source's shards."""

import threading
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from evenlex import progress
from evenlex.encoding import Encoder
from evenlex.evaluate.bigram import bigram_bits
from evenlex.evaluate.metrics import Tally
from evenlex.kernels.arrays import string_buffers
from evenlex.model.vocabulary import usage_rows
from evenlex.runtime.local import in_threads
from evenlex.sources.read import read_shard
from evenlex.sources.shard import Shard

BYTES_AT_ONCE = 1 << 20  # encoding takes up to 40 bytes for each


def tally(encoder: Encoder, language: str, lines: pa.Array, scores: bool = True) -> Tally:
    """Counts the tokens of lines. With `scores`, a bigram model scores their second half."""
    data, offsets = string_buffers(lines)
    text, starts = data[offsets[0] : offsets[-1]], offsets[:-1] - offsets[0]
    # Words lie between spaces, whatever the tokenizer's own split, so that tokenizers compare.
    filled = text > ord(" ")
    begins = filled.copy()
    begins[1:] &= ~filled[:-1]
    starts = starts[starts < len(text)]
    begins[starts] = filled[starts]
    ids, bounds = encoder.encode_block(lines)
    half = (len(lines) + 1) // 2
    scored = int(offsets[-1] - offsets[half]) if scores else 0
    bits = bigram_bits(ids, bounds, half, encoder.vocab_size) if scored else 0
    sizes = {"lines": len(lines), "bytes": len(text), "words": int(begins.sum())}
    sizes |= {"tokens": len(ids), "scored_bytes": scored, "microbits": round(1e6 * bits)}
    texts = pl.DataFrame([{"language": language, **sizes}])
    return Tally(texts, usage_rows(language, np.bincount(ids)))


def tally_texts(encoder: Encoder, texts: Mapping[str, pa.Array], workers: int) -> Tally:
    parts = in_threads(lambda language: tally(encoder, language, texts[language]), texts, workers)
    return Tally.total(part for _, part in parts)


def without_line_ends(documents: pa.Array) -> pa.Array:
    return pc.ascii_rtrim(documents, characters="\r\n")


def tally_shards(encoders: list[Encoder], shards: list[Shard], workers: int) -> list[Tally]:
    """A tally for each encoder, or none if there is no text. The text need not fit in memory."""
    totals: list[dict[str, Tally]] = [{} for _ in encoders]
    lock = threading.Lock()

    def add(shard: Shard) -> None:
        for language, documents, *_ in read_shard(shard):
            for lines in _parts(without_line_ends(documents)):
                for encoder, total in zip(encoders, totals, strict=True):
                    part = tally(encoder, language, lines, scores=False)
                    with lock:
                        before = total.get(language)
                        total[language] = Tally.total([before, part]) if before else part

    with progress.stage("Evaluating", sum(shard.nbytes for shard in shards)) as advance:
        for shard, _ in in_threads(add, shards, workers):
            advance(shard.nbytes)
    return [Tally.total(total.values()) for total in totals if total]


def _parts(lines: pa.Array) -> list[pa.Array]:
    """Slices of about `BYTES_AT_ONCE`, or none if the lines hold no text."""
    offsets = string_buffers(lines)[1]
    firsts = offsets.searchsorted(np.arange(offsets[0], offsets[-1], BYTES_AT_ONCE)).tolist()
    return [lines[first:stop] for first, stop in pairwise(sorted({*firsts, len(lines)}))]
