"""A reader for each file format. Each module has the functions that `Reader` lists."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import pairwise
from typing import NamedTuple, Protocol, cast

import pyarrow as pa

from evenlex.config.source import Format
from evenlex.errors import UserError, did_you_mean, listing
from evenlex.sources.shard import Shard

FORMATS: dict[str, Format] = {
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("arrow", "arrows", "feather", "ipc"), "arrow"),
    **dict.fromkeys(("jsonl", "ndjson", "json"), "jsonl"),
    **dict.fromkeys(("csv", "tsv", "tab"), "csv"),
    **dict.fromkeys(("txt", "text", "dev", "devtest"), "text"),  # the last two as in FLORES-200
}
COMPRESSIONS = {
    **dict.fromkeys(("gz", "gzip"), "gzip"),
    **dict.fromkeys(("zst", "zstd"), "zstd"),
    **dict.fromkeys(("xz", "lzma"), "xz"),
    **{name: name for name in ("bz2", "lz4", "zip")},
}


class Rows(NamedTuple):
    """Some rows of a file, in order. Where the text is in a list, each item is a row."""

    text: pa.Array
    """Valid `large_string`, null where a row has no text or was invalid and may be skipped."""
    labels: dict[str, pa.Array]
    """The further columns that were asked for and exist."""


class Reader(Protocol):
    def measure(self, whole: Shard) -> int:
        """Estimate a file's text by looking into it, and refuse it if that shows a fault."""

    def split(self, whole: Shard, nbytes: int) -> list[Shard]:
        """Cut a file into shards of about `nbytes` of text, as far as its format allows."""

    def positions(self, whole: Shard, nbytes: int) -> int:
        """The end of the file's range, if a shard can start anywhere in it, and otherwise 0.

        To get to its start, a shard may pass over up to `nbytes` of text.
        """

    def read(self, shard: Shard, labels: Sequence[str]) -> Iterator[Rows]:
        """Stream a shard, a few MB at a time."""


def reader(shard: Shard) -> Reader:
    name = "memory" if shard.rows is not None else shard.reading.format
    return cast(Reader, import_module(f"{__name__}.{name}"))


def extensions(url: str) -> tuple[str, str | None]:
    """The extension that names the format, and the compression that another after it names."""
    *_, inner, last = "", "", *url.rpartition("/")[2].lower().split(".")[1:]
    return (inner, COMPRESSIONS[last]) if last in COMPRESSIONS else (last, None)


def implied_format(url: str) -> Format | None:
    return FORMATS.get(extensions(url)[0])


def recognize(url: str, given: Format | None) -> tuple[Format, str | None]:
    """A file's format and compression."""
    extension, compression = extensions(url)
    found = given or FORMATS.get(extension)
    if found is None or extension in ("tar", "tgz"):
        raise UserError(
            f"{url}: its name shows no format that evenlex reads (.parquet, .arrow, .jsonl, .json, "
            ".csv, .tsv or .txt, each plain or compressed). If it is one of these, set format on "
            "the source; if not, convert or unpack it, or narrow the pattern."
        )
    return found, compression


def even_parts(whole: Shard, length: int, nbytes: int) -> list[Shard]:
    """Cut the range from 0 to `length` into equal parts with at most about `nbytes` of text."""
    count = min(length, -(-whole.nbytes // nbytes))
    if count <= 1:
        return [whole]
    bounds = pairwise(length * i // count for i in range(count + 1))
    return [whole.between(a, b, whole.nbytes // count) for a, b in bounds]


def missing_column(shard: Shard, column: str, present: Sequence[str]) -> UserError:
    keys = ("language_column", "text_column", "count_column")
    key = next(key for key in keys if getattr(shard.reading, key) == column)
    return shard.error(
        f"there is no column {column}, only {listing(present, 30)}."
        f"{did_you_mean(column, present)} Set {key} on the source."
    )
