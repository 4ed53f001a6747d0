"""Reads a few megabytes of each language, and estimates the whole corpus's size from them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evenlex.config.source import Source
from evenlex.kernels.arrays import int64s, string_buffers
from evenlex.sources.files import look_into, whole_files
from evenlex.sources.quotas import Quotas, caps_by_source
from evenlex.sources.read import Batch, read_shard, text_bytes
from evenlex.sources.sampling import WINDOWS, by_language, estimated, in_windows, named_sizes
from evenlex.sources.sections import parts
from evenlex.sources.shard import Key, Shard
from evenlex.sources.windows import covered

SAMPLE_BYTES = 64 << 20  # in all, shared evenly among the languages
LEAST_BYTES = 32 << 10  # of each
NARROWEST_WINDOW = 16 << 10
WINDOWS_AMONG_LANGUAGES = 256  # where a column names them, and each should be met
WINDOWS_IN_PARQUET = 256  # of a source, since each may cost a footer and a whole page

Read = list[tuple[str, Batch]]  # each with the URL of its file


@dataclass
class LanguageSample:
    """The text that was read of one language, and the files that hold the language."""

    files: set[str] = field(default_factory=set)
    total_bytes: float = 0  # an estimate for the whole corpus
    batches: list[Batch] = field(default_factory=list)

    @property
    def documents(self) -> pa.ChunkedArray:
        """The sample's documents. Sources that hold ready counts have none."""
        texts = [batch.documents for batch in self.batches if batch.counts is None]
        return pa.chunked_array(texts, pa.large_string())

    @property
    def nbytes(self) -> int:
        return sum(text_bytes(batch.documents) for batch in self.batches)

    def vocabulary(self, table: pa.Table) -> tuple[int, int]:
        """The number and the bytes of the whole corpus's distinct words, by Heaps' law.

        Its exponent is the share of the distinct words that the sample holds only once.
        """
        lengths, once = np.diff(string_buffers(table["word"])[1]), int64s(table["count"]) == 1
        exponent = lengths[once].sum() / max(lengths.sum(), 1)
        growth = max(1, self.total_bytes / max(self.nbytes, 1)) ** exponent
        return int(len(table) * growth), int(lengths.sum() * growth)


def read_samples(
    sources: Sequence[Source], quotas: Quotas, nbytes: int = 0
) -> dict[str, LanguageSample]:
    """A sample of each language, by name. Of those that a column names, rare ones may be missed."""
    files = [whole_files(source, index) for index, source in enumerate(sources)]
    groups = estimated(by_language(chain.from_iterable(files)))
    nbytes = nbytes or SAMPLE_BYTES
    share = max(nbytes // len(groups), LEAST_BYTES)
    first_caps = caps_by_source(sources, named_sizes(groups), quotas)

    def amount(key: Key) -> int:
        if key[1]:
            return min(share, first_caps[key[0]].of(key[1]) or share)
        return max(share, nbytes // (2 * len(sources)))

    found: dict[Key, dict[str, LanguageSample]] = {}
    for index, source in enumerate(sources):
        read: dict[Key, Read] = {key: [] for key in groups if key[0] == index}
        shards = [
            shard
            for key in read
            for shard in _quick_shards(groups[key], amount(key), source.seed, len(read))
        ]
        for shard, batches in zip(shards, look_into(_batches, shards), strict=True):
            read[shard.key] += [(shard.file.url, batch) for batch in batches]
        found |= {key: _by_language(groups[key], amount(key), some) for key, some in read.items()}
    sizes = {key: {name: s.total_bytes for name, s in some.items()} for key, some in found.items()}
    caps = caps_by_source(sources, sizes, quotas)
    samples: dict[str, LanguageSample] = defaultdict(LanguageSample)
    for (index, _), some in found.items():
        for language, part in some.items():
            whole, cap = samples[language], caps[index].of(language)
            whole.total_bytes += min(part.total_bytes, cap or part.total_bytes)
            whole.files |= part.files
            whole.batches += part.batches
    return dict(sorted(samples.items()))


def _quick_shards(files: list[Shard], amount: int, seed: int, languages: int) -> list[Shard]:
    """Shards that cover about `amount` bytes of `files`, planned without opening any."""
    total = sum(whole.nbytes for whole in files)
    if total <= amount:
        return [replace(f, limit=f.nbytes + amount // len(files)) for f in files]
    most = WINDOWS if files[0].language else WINDOWS_AMONG_LANGUAGES
    if files[0].reading.format == "parquet":
        most = min(most, WINDOWS_IN_PARQUET // languages)
    count = max(1, min(most, amount // NARROWEST_WINDOW))
    # As a sample's, they are cut the same wherever the files lie.
    files = [replace(whole, sample="check") for whole in files]
    return in_windows(files, 0, amount / total, count, amount // count, seed)


def _by_language(files: list[Shard], amount: int, read: Read) -> dict[str, LanguageSample]:
    """Groups the batches read from `files` by language, and estimates each language's size."""
    named, total = files[0].language, sum(whole.nbytes for whole in files)
    found: dict[str, LanguageSample] = defaultdict(LanguageSample)
    if named:
        found[named].files.update(whole.file.url for whole in files)
    if not read:  # no document begins in any window
        largest = replace(max(files, key=lambda whole: whole.nbytes), limit=amount)
        read = [(largest.file.url, batch) for batch in _batches(largest)]
    for url, batch in read:
        found[batch.language].batches.append(batch)
        found[batch.language].files.add(url)
    scale = max(1, total / amount)
    for part in found.values():
        part.total_bytes = total if named and total > amount else part.nbytes * scale
    return found


def _batches(shard: Shard) -> list[Batch]:
    """Reads a shard. Of a part that keeps a share of its rows, it reads that much of the start."""
    batches = []
    for part in parts(shard):
        limit = part.nbytes * (covered(part.keep[None]) if part.keep else 2)
        batches += _start(replace(part, keep=None, limit=part.limit or int(limit)))
    return batches


def _start(shard: Shard) -> list[Batch]:
    """Reads a shard up to its limit, or the beginning of a first document that exceeds it."""
    batches = list(read_shard(shard))
    if any(len(batch.documents) for batch in batches):
        return batches
    return [
        batch._replace(documents=pc.utf8_slice_codeunits(batch.documents[:1], 0, shard.limit))
        for batch in islice(read_shard(replace(shard, limit=None)), 1)
        if batch.counts is None
    ]
