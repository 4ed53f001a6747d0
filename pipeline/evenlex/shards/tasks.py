"""Tokenizing tasks: each turns consecutive shards of a source into token shards."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from evenlex import storage
from evenlex.counts.store import write_record
from evenlex.encoding.rows import Rows
from evenlex.kernels.arrays import Int64s
from evenlex.progress import Advance
from evenlex.runtime.local import map_threads
from evenlex.runtime.tasks import Effort
from evenlex.shards.folder import Folder, checkpoint_name, shard_name
from evenlex.shards.formats import FORMATS
from evenlex.shards.options import ShardOptions
from evenlex.shards.tokenizer import DocumentEncoder
from evenlex.sources.languages import check_language_count
from evenlex.sources.read import Batch, is_shared, read_in_parts, text_bytes
from evenlex.sources.sampling import by_language
from evenlex.sources.shard import Shard

BLOCK_BYTES = 16 << 20  # of text; each distinct word of a block is encoded once
PER_BYTE = Effort(12e-9, 6e-10)  # as measured on one core


def identities(shards: Sequence[Shard]) -> list[Any]:
    """All that decides the documents of some shards, and their languages."""
    return [(shard.language, shard.identity, shard.part) for shard in shards]


def task_inputs(shards: Sequence[Shard], nbytes: int) -> Iterator[list[Shard]]:
    """Consecutive shards of one source and language with at most about `nbytes`, or single ones."""
    for own in by_language(shards).values():
        taken, size = list[Shard](), 0
        for shard in own:
            if taken and size + shard.nbytes > nbytes:
                yield taken
                taken, size = [], 0
            taken.append(shard)
            size += shard.nbytes
        yield taken


class _Draft:
    """A token shard that is still in memory."""

    def __init__(self) -> None:
        self.ids, self.lengths, self.figures = io.BytesIO(), list[Int64s](), Counter[str]()

    def add(self, batch: Batch, rows: Rows) -> None:
        ids, offsets = rows
        self.ids.write(ids.data)
        self.lengths.append(np.diff(offsets))
        self.figures.update(
            documents=len(batch.documents),
            tokens=len(ids),
            bytes=text_bytes(batch.documents),
            skipped_rows=batch.skipped,
        )


@dataclass(frozen=True)
class TokenizeTask:
    """Returns a record for each language of each part of its text, and stores a checkpoint."""

    folder: Folder
    settings: str  # a digest of all but the text that decides the shards
    number: int
    shards: Sequence[Shard]
    options: ShardOptions
    encoder: DocumentEncoder
    threads: int

    @cached_property
    def nbytes(self) -> int:
        return sum(shard.nbytes for shard in self.shards)

    @cached_property
    def checkpoint(self) -> str:
        return checkpoint_name([self.settings, self.number, identities(self.shards)])

    @cached_property
    def effort(self) -> Effort | None:
        """None if another process of this machine could not reach its input or its output."""
        if not is_shared(self.shards[0], self.options.to):
            return None
        return Effort(*(cost * (self.nbytes + 1) for cost in PER_BYTE))

    def run(self, advance: Advance) -> list[dict[str, Any]]:
        records = []
        parts = groupby(read_in_parts(self.shards, self.options.shard_size), lambda pair: pair[0])
        for part, pairs in parts:
            drafts = defaultdict[str, _Draft](_Draft)
            blocks = _blocks(batch for _, batch in pairs)
            for batch, rows in map_threads(self._encode, blocks, self.threads, self.threads):
                drafts[batch.language].add(batch, rows)
                check_language_count(len(drafts), self.shards[0].file.url)
                advance(text_bytes(batch.documents) + batch.left_out)
            self.folder.check_claim()
            records += [self._write(name, part, drafts.pop(name)) for name in sorted(drafts)]
        write_record(storage.join(self.options.to, self.checkpoint), {"records": records})
        return records

    @property
    def _dtype(self) -> np.dtype[Any]:
        return FORMATS[self.options.format].dtype(self.encoder.vocab_size)

    def _encode(self, batch: Batch) -> tuple[Batch, Rows]:
        return batch, self.encoder(batch.documents, self._dtype)

    def _write(self, language: str, part: int, draft: _Draft) -> dict[str, Any]:
        options, sizes = self.options, {}
        if draft.figures["documents"]:
            ids = np.frombuffer(draft.ids.getbuffer(), self._dtype)
            offsets = np.concatenate([[0], *draft.lengths]).cumsum()
            files = FORMATS[options.format].files(ids, offsets, options.model_name)
            for suffix, content in files.items():
                name = shard_name(language, self.number, part) + suffix
                storage.write_bytes(storage.join(options.to, name), content)
                sizes[name] = len(content)
        return {"language": language, **draft.figures, "files": sizes}


def _blocks(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The batches of each language, joined whenever those of all come to BLOCK_BYTES."""
    waiting, size = defaultdict[str, list[Batch]](list), 0
    for batch in batches:
        waiting[batch.language].append(batch)
        size += batch.documents.nbytes + batch.left_out
        if size >= BLOCK_BYTES:
            yield from (_joined(waiting.pop(name)) for name in list(waiting))
            size = 0
    yield from map(_joined, waiting.values())


def _joined(batches: list[Batch]) -> Batch:
    languages, documents, skipped, _, left_out = zip(*batches, strict=True)
    return Batch(languages[0], pa.concat_arrays(documents), sum(skipped), None, sum(left_out))
