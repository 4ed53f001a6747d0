"""Tokenize text, in memory or from a source, and keep only the counts."""

import threading
from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
import pyarrow as pa

from evenlex import progress
from evenlex.counts.tables import Tables
from evenlex.encoding import Encoder
from evenlex.encoding.rows import longest, row_of
from evenlex.evaluate.metrics import CostUnit, Evaluation, TextUsage, Usage, evaluation
from evenlex.kernels.arrays import Bytes, Int64s, int64s, string_buffers, strings
from evenlex.runtime.local import in_threads
from evenlex.sources.read import read_shard, text_bytes
from evenlex.sources.shard import Shard

Tallies = dict[str, TextUsage]  # by language

BYTES_AT_ONCE = 1 << 22
LONGEST_WORD = 1 << 20  # encoding takes about 35 bytes for each byte of the longest word


def tally(encoder: Encoder, lines: pa.Array) -> TextUsage:
    data, offsets = string_buffers(lines)
    text, starts = data[offsets[0] : offsets[-1]], offsets[:-1] - offsets[0]
    # Words lie between spaces, whatever the tokenizer's own split, so that tokenizers compare.
    filled = text > ord(" ")
    begins = filled.copy()
    begins[1:] &= ~filled[:-1]
    starts = starts[starts < len(text)]
    begins[starts] = filled[starts]
    usage = Usage.of(encoder.encode_block(lines)[0])
    return TextUsage(len(lines), len(text), int(np.count_nonzero(begins)), usage)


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
                    total[language] = TextUsage.total([before, part]) if before else part

    with progress.stage("Evaluating", sum(shard.nbytes for shard in shards)) as advance:
        for shard, _ in in_threads(add, shards, workers):
            advance(shard.nbytes)
    return totals


def table_usage(encoder: Encoder, tables: Tables) -> dict[str, Usage]:
    """The tokens of the text that word tables were counted from, with huge words in parts."""

    def usages(table: pa.Table) -> Iterator[Usage]:
        data, offsets = string_buffers(table["word"])
        counts = int64s(table["count"])
        if longest(offsets) > LONGEST_WORD:
            parts = np.union1d(offsets, list(_cuts(data, offsets)))
            offsets, counts = parts, counts[row_of(offsets, parts[:-1])]
        firsts = offsets.searchsorted(np.arange(offsets[0], offsets[-1], BYTES_AT_ONCE))
        for first, stop in pairwise(sorted({*firsts.tolist(), len(counts)})):
            ids, bounds = encoder.encode_words(strings(data, offsets[first : stop + 1]))
            yield Usage.of(ids, counts[first:stop].repeat(np.diff(bounds)))

    return {language: Usage.total(usages(table)) for language, table in tables.items()}


def _cuts(data: Bytes, offsets: Int64s) -> Iterator[int]:
    """Starts of characters, which part every word that is longer than LONGEST_WORD."""
    for word in np.flatnonzero(np.diff(offsets) > LONGEST_WORD):
        for cut in range(offsets[word] + LONGEST_WORD, offsets[word + 1], LONGEST_WORD):
            while data[cut] & 0xC0 == 0x80:
                cut -= 1
            yield cut


def summarize(
    encoder: Encoder, tallies: Tallies, unit: CostUnit, held_out: bool | None
) -> Evaluation:
    return evaluation(tallies, unit, encoder.vocab_size, encoder.model.unknown, held_out)
