"""Tokenize text, in memory or from a source, and keep only the counts."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from evenlex import progress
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
    with ThreadPoolExecutor(workers) as pool:
        found = pool.map(lambda lines: tally(encoder, lines), texts.values())
        return dict(zip(texts, found, strict=True))


def tally_shards(encoders: list[Encoder], shards: list[Shard], workers: int) -> list[Tallies]:
    """For each encoder. The text is read once, and need not fit in memory."""
    import pyarrow.compute as pc

    def read(shard: Shard) -> list[tuple[str, list[Tally]]]:
        found = []
        for batch in read_shard(shard):
            lines = pc.ascii_rtrim(batch.documents, characters="\r\n")  # as in parallel text
            if text_bytes(lines):
                found.append((batch.language, [tally(encoder, lines) for encoder in encoders]))
        advance(shard.nbytes)
        return found

    totals: list[Tallies] = [{} for _ in encoders]
    with (
        progress.stage("Evaluating", sum(shard.nbytes for shard in shards)) as advance,
        ThreadPoolExecutor(workers) as pool,
    ):
        for found in pool.map(read, shards):
            for language, tallies in found:
                for total, part in zip(totals, tallies, strict=True):
                    before = total.get(language)
                    total[language] = Tally.total([before, part]) if before else part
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
