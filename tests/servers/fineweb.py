"""A made-up data set in the shape of FineWeb-2, whose terabytes take a few megabytes to hold."""

import io
import random

import pyarrow as pa
import pyarrow.parquet as pq

from servers.hub import card

SUBSETS = 3783
ROWS_IN_A_GROUP = 1000
GROUPS_IN_A_LARGE_FILE = 2800
_OTHER_COLUMNS = ("id", "dump", "url", "date", "file_path", "language", "score", "script", "size")


class _Ends(io.RawIOBase):
    """Counts what is written, and keeps it only while `kept` is set."""

    def __init__(self):
        self.kept, self.length = bytearray(), 0

    def writable(self):
        return True

    def write(self, data):
        self.length += len(data)
        if self.kept is not None:
            self.kept += data
        return len(data)


class RepeatedGroups:
    """The bytes of a parquet file of equal row groups. Uncompressed, they cost most requests."""

    def __init__(self, groups):
        draw = random.Random(0)
        words = [draw.randbytes(draw.randint(1, 5)).hex() for _ in range(5000)]
        rows = range(ROWS_IN_A_GROUP)
        texts = [" ".join(draw.choices(words, k=draw.randint(20, 420))) for _ in rows]
        others = {name: [draw.randbytes(7).hex() for _ in rows] for name in _OTHER_COLUMNS}
        table, sink = pa.table({"text": texts, **others}), _Ends()
        settings = {"compression": "none", "use_dictionary": False}
        with pq.ParquetWriter(sink, table.schema, write_statistics=[*others], **settings) as writer:
            writer.write_table(table)
            self._group, sink.kept = bytes(sink.kept[4:]), None
            for _ in range(groups - 1):
                writer.write_table(table)
            self._body, sink.kept = sink.length, bytearray()
        assert self._body == 4 + groups * len(self._group)
        self.footer, self.oid = bytes(sink.kept), f"{groups:040}"
        self.text_bytes = groups * sum(map(len, texts))

    def __len__(self):
        return self._body + len(self.footer)

    def __getitem__(self, span):
        start, stop, _ = span.indices(len(self))
        parts = [b"PAR1"[start:stop]]
        at, end = max(start, 4), min(stop, self._body)
        while at < end:
            parts.append(memoryview(self._group)[(at - 4) % len(self._group) :][: end - at])
            at += len(parts[-1])
        parts.append(self.footer[max(start - self._body, 0) : max(stop - self._body, 0)])
        return b"".join(parts)


def language(rank):
    return f"l{rank:04}_Latn"


def files():
    """The language of rank n has 400 / n**1.5 large files. Those past the 100th are tiny."""
    large, small, tiny = map(RepeatedGroups, (GROUPS_IN_A_LARGE_FILE, 280, 1))
    found, subsets = {}, {}
    for rank in range(1, SUBSETS + 1):
        folder, tenths = f"data/{language(rank)}", int(4000 / rank**1.5)
        own = [large] * (tenths // 10) + [small] * (tenths % 10) if rank <= 100 else []
        own = own or [tiny] * (1 + (rank < 500))
        found |= {f"{folder}/train/{i:05}.parquet": file for i, file in enumerate(own)}
        found[f"{folder}/test/00000.parquet"] = tiny
        subsets[language(rank)] = {split: f"{folder}/{split}/*" for split in ("train", "test")}
    return found | {"README.md": card(subsets)}
