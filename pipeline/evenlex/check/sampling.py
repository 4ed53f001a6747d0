"""A few megabytes of each language, and what they say about the whole corpus."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evenlex.config.run import Config
from evenlex.counting.words import add_tables, count_documents, word_table
from evenlex.kernels.arrays import int64s, string_buffers
from evenlex.sources.files import look_into, whole_files
from evenlex.sources.plan import Shard, plan_shards
from evenlex.sources.read import Batch, read_shard, text_bytes
from evenlex.sources.sampling import sample
from evenlex.sources.shard import Caps
from evenlex.text.rules import TextRules

SAMPLE_BYTES = 64 << 20  # in all, shared evenly among the languages
LEAST_BYTES = 32 << 10  # of each
_MIXED = "\0"


@dataclass
class Sample:
    """Of one language."""

    files: list[str] = field(default_factory=list)
    total_bytes: float = 0  # an estimate for the whole corpus
    batches: list[Batch] = field(default_factory=list)

    @property
    def documents(self) -> pa.ChunkedArray:
        """Without the words of sources that hold ready counts."""
        texts = [batch.documents for batch in self.batches if batch.counts is None]
        return pa.chunked_array(texts, pa.large_string())

    @property
    def nbytes(self) -> int:
        return sum(text_bytes(batch.documents) for batch in self.batches)

    def count(self, rules: TextRules) -> pa.Table:
        ready = [word_table(b.documents, b.counts) for b in self.batches if b.counts is not None]
        return add_tables([count_documents(rules, self.documents.chunks, 1), *ready])

    def vocabulary(self, table: pa.Table) -> tuple[int, int]:
        """The number and the bytes of the whole corpus's distinct words, by Heaps' law.

        Its exponent is the share of the distinct words that the sample holds only once.
        """
        lengths, once = np.diff(string_buffers(table["word"])[1]), int64s(table["count"]) == 1
        exponent = lengths[once].sum() / max(lengths.sum(), 1)
        growth = max(1, self.total_bytes / max(self.nbytes, 1)) ** exponent
        return int(len(table) * growth), int(lengths.sum() * growth)


def read_samples(config: Config) -> dict[str, Sample]:
    """By language, in order. Of languages that a column names, the rarest may be missed."""
    planned = Counter[tuple[int, str | None]]()
    for shard in plan_shards(config.corpus, quotas=config.quotas):
        planned[shard.source, shard.language] += shard.nbytes
    share = max(SAMPLE_BYTES // max(len(planned), 1), LEAST_BYTES)

    samples: dict[str, Sample] = defaultdict(Sample)
    for index, source in enumerate(config.corpus):
        files = whole_files(source, index)
        for whole in files:
            if whole.language:
                samples[whole.language].files.append(whole.file.url)
        read = _read(files, min(share, source.max_bytes or share), source.seed)
        sampled = Counter[str | None]()
        for shard, batch in read:
            sampled[shard.language] += text_bytes(batch.documents)
        for shard, batch in read:
            found = samples[batch.language]
            found.batches.append(batch)
            part = text_bytes(batch.documents) / max(sampled[shard.language], 1)
            found.total_bytes += part * planned[index, shard.language]
            if not shard.language and shard.file.url not in found.files:
                found.files.append(shard.file.url)
    return dict(sorted(samples.items()))


def _read(files: list[Shard], share: int, seed: int) -> list[tuple[Shard, Batch]]:
    # Posing as one language, files with a language column are sampled without being scanned.
    posing = [replace(whole, language=whole.language or _MIXED) for whole in files]
    shards = [
        replace(shard, language=None) if shard.language == _MIXED else shard
        for shard in sample(posing, Caps(share, {}), seed)
    ]
    found = look_into(_batches, shards, files)
    return [(shard, b) for shard, batches in zip(shards, found, strict=True) for b in batches]


def _batches(shard: Shard) -> list[Batch]:
    """If the first document is longer than the shard's limit, its beginning stands in."""
    batches = list(read_shard(shard))
    if shard.limit is None or any(len(batch.documents) for batch in batches):
        return batches
    return [
        batch._replace(documents=pc.utf8_slice_codeunits(batch.documents[:1], 0, shard.limit))
        for batch in islice(read_shard(replace(shard, limit=None)), 1)
        if batch.counts is None
    ]
