"""Counts the tokens of text in memory, or of a source's shards."""

import threading
from collections.abc import Mapping

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from evenlex import progress
from evenlex.encoding import Encoder
from evenlex.evaluate.metrics import Tally
from evenlex.kernels.arrays import string_buffers
from evenlex.model.vocabulary import usage_rows
from evenlex.runtime.local import in_threads
from evenlex.sources.read import read_shard, text_bytes
from evenlex.sources.shard import Shard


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
        pl.DataFrame({"language": [language], **sizes}), usage_rows(language, np.bincount(ids))
    )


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
