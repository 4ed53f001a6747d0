"""A few megabytes of each language, and what they say about the whole corpus."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evenlex.config.run import Config
from evenlex.counting.words import add_tables, count_documents, word_table
from evenlex.kernels.arrays import int64s, string_buffers
from evenlex.sources.files import look_into, whole_files
from evenlex.sources.quotas import caps_by_source
from evenlex.sources.read import Batch, read_shard, text_bytes
from evenlex.sources.sampling import by_language, pilot
from evenlex.sources.shard import Caps, Shard
from evenlex.text.rules import TextRules

SAMPLE_BYTES = 64 << 20  # in all, shared evenly among the languages
LEAST_BYTES = 32 << 10  # of each


@dataclass
class Sample:
    """Of one language."""

    files: set[str] = field(default_factory=set)
    total_bytes: float = 0  # an estimate for the whole corpus
    batches: list[Batch] = field(default_factory=list)

    def add(self, other: "Sample") -> None:
        self.files |= other.files
        self.total_bytes += other.total_bytes
        self.batches += other.batches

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
    sources = config.corpus
    files = [whole_files(source, index) for index, source in enumerate(sources)]
    caps = caps_by_source(sources, files, config.quotas)
    groups = [by_language(own, source.seed) for source, own in zip(sources, files, strict=True)]
    share = max(SAMPLE_BYTES // sum(map(len, groups)), LEAST_BYTES)

    def read(group: list[Shard]) -> dict[str, Sample]:
        index, language = group[0].source, group[0].language
        if language:
            amount = min(share, caps[index].of(language) or share)
        else:
            amount = max(share, SAMPLE_BYTES // (2 * len(sources)))
        return _read_group(group, amount, caps[index], sources[index].seed)

    samples: dict[str, Sample] = defaultdict(Sample)
    for own_groups, own_files in zip(groups, files, strict=True):
        for found in look_into(read, own_groups, own_files):
            for language, part in found.items():
                samples[language].add(part)
    return dict(sorted(samples.items()))


def _read_group(files: list[Shard], amount: int, caps: Caps, seed: int) -> dict[str, Sample]:
    """From the files of one language, or from those whose rows name theirs."""
    shards, total = pilot(files, amount, seed)
    named = files[0].language
    found: dict[str, Sample] = defaultdict(Sample)
    if named:
        found[named].files.update(whole.file.url for whole in files)
    for shard, batches in zip(shards, look_into(_batches, shards, files), strict=True):
        for batch in batches:
            found[batch.language].batches.append(batch)
            found[batch.language].files.add(shard.file.url)
    for language, part in found.items():
        size = total if named and total > amount else part.nbytes * max(1, total / amount)
        part.total_bytes = min(size, caps.of(language) or size)
    return found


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
