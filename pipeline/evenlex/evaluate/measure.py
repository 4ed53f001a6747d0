"""Tokenize text, in memory or from a source, and keep only the counts."""

import threading
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from evenlex import progress
from evenlex.counting.engines import in_threads
from evenlex.encoding.encoder import Encoder
from evenlex.evaluate.metrics import CostUnit, Evaluation, Tally, Usage, evaluation
from evenlex.kernels.arrays import int64s, string_buffers
from evenlex.sources.plan import Shard
from evenlex.sources.read import read_shard, text_bytes
from evenlex.trainers.options import Tables

Tallies = dict[str, Tally]  # by language

WORDS_AT_ONCE = 1 << 20


def tally(encoder: Encoder, lines: pa.Array) -> Tally:
    data, offsets = string_buffers(lines)
    text, starts = data[offsets[0] : offsets[-1]], offsets[:-1] - offsets[0]
    # Words lie between spaces, whatever the tokenizer's own split, so that tokenizers compare.
    filled = text > ord(" ")
    begins = filled.copy()
    begins[1:] &= ~filled[:-1]
    starts = starts[starts < len(text)]
    begins[starts] = filled[starts]
    usage = Usage.of(encoder.encode_block(lines)[0])
    return Tally(len(lines), len(text), int(np.count_nonzero(begins)), usage)


def tally_texts(encoder: Encoder, texts: Mapping[str, pa.Array], workers: int) -> Tallies:
    found = dict(in_threads(lambda language: tally(encoder, texts[language]), texts, workers))
    return {language: found[language] for language in texts}


def tally_shards(encoders: list[Encoder], shards: list[Shard], workers: int) -> list[Tallies]:
    """For each encoder. The text is read once, and need not fit in memory."""
    import pyarrow.compute as pc

    totals: list[Tallies] = [{} for _ in encoders]
    lock = threading.Lock()

    def add(shard: Shard) -> None:
        for language, documents, *_ in read_shard(shard):
            lines = pc.ascii_rtrim(documents, characters="\r\n")  # as in parallel text
            for encoder, total in zip(encoders, totals, strict=True) if text_bytes(lines) else ():
                part = tally(encoder, lines)
                with lock:
                    before = total.get(language)
                    total[language] = Tally.total([before, part]) if before else part

    with progress.stage("Evaluating", sum(shard.nbytes for shard in shards)) as advance:
        for shard, _ in in_threads(add, shards, workers):
            advance(shard.nbytes)
    return totals


def table_usage(encoder: Encoder, tables: Tables) -> dict[str, Usage]:
    """The tokens of the text that word tables were counted from."""

    def usage(table: pa.Table) -> Usage:
        ids, offsets = encoder.encode_words(table["word"])
        return Usage.of(ids, int64s(table["count"]).repeat(np.diff(offsets)))

    return {
        language: Usage.total(
            usage(table.slice(start, WORDS_AT_ONCE))
            for start in range(0, len(table), WORDS_AT_ONCE)
        )
        for language, table in tables.items()
    }


def summarize(
    encoder: Encoder, tallies: Tallies, unit: CostUnit, held_out: bool | None
) -> Evaluation:
    return evaluation(tallies, unit, encoder.vocab_size, encoder.model.unknown, held_out)
