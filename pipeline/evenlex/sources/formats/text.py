"""Reads files as lines. In plain text each line is a document, and ends in LF."""

import codecs
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from evenlex import storage
from evenlex.kernels.arrays import Bytes, string_buffers, strings
from evenlex.kernels.strings import CR, LF, count_line_ends, line_offsets
from evenlex.sources.formats import Rows, even_parts
from evenlex.sources.formats.checks import TOO_LONG, Place, checked, decoding
from evenlex.sources.formats.streams import FAULTS, decompressed, fetch_size, open_stream
from evenlex.sources.shard import BATCH_BYTES, MAX_DOCUMENT_BYTES, Shard

PROBE_BYTES = 1 << 17

Fill = Callable[[Bytes], int]  # reads into an array and says how much; 0 at the end

_LINE_END = re.compile(rb"\n|\r\n?")
# The first bytes of files that are mistaken for text, each with what to tell the user.
_NOT_LINES = {
    (b"\x1f\x8b\x08",): "it is gzip. End its name in .gz.",
    (b"\x28\xb5\x2f\xfd",): "it is zstd. End its name in .zst.",
    (b"\xfd7zXZ\x00",): "it is xz. End its name in .xz.",
    (b"\x04\x22\x4d\x18",): "it is lz4. End its name in .lz4.",
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): "it is bz2. End its name in .bz2.",
    (b"PK\x03\x04",): "it is zip. End its name in .zip or, if it is a workbook, save it as CSV.",
    (b"PAR1\x15",): "it is parquet. Name it so, or give the source format: parquet.",
    (b"version https://git-lfs.",): "it is a Git LFS pointer. Fetch the data with git lfs pull.",
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "it is UTF-32. Give the source encoding: utf-32.",
}
# What cannot be decoded becomes a surrogate, so its line fails as invalid UTF-8 does.
UNDECODABLE = "\udcff"
codecs.register_error("evenlex", lambda error: (UNDECODABLE, error.end))


def split(whole: Shard, nbytes: int) -> list[Shard]:
    return even_parts(whole, positions(whole, nbytes), nbytes)


def positions(whole: Shard, nbytes: int) -> int:
    return 0 if whole.reading.is_stream else whole.file.size


def measure(whole: Shard) -> int:
    """The file's size once decompressed, estimated from its start."""
    if whole.reading.compression is None:
        return whole.file.size
    with storage.open_file(whole.file) as file:
        start = file.read(PROBE_BYTES)
    size = 0
    try:
        plain = decompressed(io.BytesIO(start), whole)
        while size < 100 * PROBE_BYTES and (more := len(plain.read(1 << 14))):
            size += more
    except (OSError, *FAULTS):  # the probe ends in mid-stream; real damage shows in reading
        pass
    return whole.file.size * size // len(start) if size else whole.nbytes


def text_size(whole: Shard, text: pa.Array, nbytes: int) -> int:
    """An estimate of a file's text, from the `text` in its first `nbytes`."""
    offsets = string_buffers(text)[1]
    return measure(whole) * int(offsets[-1] - offsets[0]) // nbytes


def start_of(shard: Shard) -> Shard:
    """A shard whose first block is the same however the file was cut."""
    return replace(shard, start=0, stop=None, nbytes=PROBE_BYTES, limit=4 * PROBE_BYTES)


def read_lines(shard: Shard) -> Iterator[tuple[pa.Array, Place]]:
    """Valid lines, a few MB at a time, each time with a function that names a line's place."""
    seen = 0
    for lines in unchecked_lines(shard):

        def place(row: int, before: int = seen) -> str:
            return f"line {_lines_before(shard) + before + row + 1}"

        if lines is None:
            raise shard.error(TOO_LONG, place(0))
        yield checked(lines, shard, place), place
        seen += len(lines)


def _lines_before(shard: Shard) -> int:
    """The number of lines before the shard. It reads them all, so only errors call it."""
    before = replace(shard, start=0, stop=shard.start, limit=None)
    return sum(len(lines or ()) for lines in unchecked_lines(before)) if shard.start else 0


def unchecked_lines(shard: Shard) -> Iterator[pa.Array | None]:
    if not shard.reading.is_stream:
        with storage.open_file(shard.file) as file:
            yield from _cut(_range(file, shard), shard)
    else:
        with open_stream(shard) as stream, decoding(shard, kind_of(shard)):
            is_utf8 = shard.reading.encoding == "utf-8"
            yield from _cut(stream.readinto if is_utf8 else _transcoded(stream, shard), shard)


def kind_of(shard: Shard) -> str:
    return shard.reading.compression or f"{shard.reading.encoding} text"


def _range(file: Any, shard: Shard) -> Fill:
    size = shard.file.size
    stop = size if shard.stop is None else shard.stop
    start = _line_start(file, shard.start, stop)
    # One byte past the limit is enough to have a line refused.
    farthest = min(size, stop + MAX_DOCUMENT_BYTES + 1)
    left = _line_start(file, stop, farthest) - start if start < stop else 0
    file.seek(start)

    def fill(room: Bytes) -> int:
        nonlocal left
        count: int = file.readinto(room[:left].data)
        left -= count
        return count

    return fill


def _line_start(file: BinaryIO, position: int, farthest: int) -> int:
    """The first start of a line at or after `position`, or `farthest` if that comes sooner."""
    step = 1 << 12
    while 0 < position < farthest:
        file.seek(position - 1)
        end = _LINE_END.search(file.read(step + 1))  # one more, to see an LF that follows a CR
        if end and end.start() < step:
            return min(position - 1 + end.end(), farthest)
        position, step = position + step, min(4 * step, BATCH_BYTES)
    return min(position, farthest)


def _transcoded(stream: Any, shard: Shard) -> Fill:
    decoder = codecs.getincrementaldecoder(shard.reading.encoding)("evenlex")

    def fill(room: Bytes) -> int:
        while True:
            raw = stream.read(len(room) // 8)  # no codec makes a byte into more than four
            text = decoder.decode(raw, final=not raw).encode(errors="surrogatepass")
            if text or not raw:
                room[: len(text)] = np.frombuffer(text, np.uint8)
                return len(text)

    return fill


def _cut(fill: Fill, shard: Shard) -> Iterator[pa.Array | None]:
    """Whole lines from a stream. None stands for a line that is too long, and ends it."""
    most = fetch_size(shard)
    if shard.reading.is_stream:  # a stream fetches for itself, so its blocks can fit the cache
        most = min(most, BATCH_BYTES // 2)
    size = min(most, 2 * shard.nbytes + (1 << 12))
    rest, at_start = np.zeros(0, np.uint8), shard.start == 0
    while len(rest) <= MAX_DOCUMENT_BYTES:
        # Doubling keeps the cost of a long line linear. Arrow's pool reuses its pages.
        room = max(size, min(len(rest), MAX_DOCUMENT_BYTES + size - len(rest)))
        data = np.frombuffer(pa.allocate_buffer(len(rest) + room + 1), np.uint8)
        data[: len(rest)] = rest
        count = fill(data[len(rest) : -1])
        if count == 0 and len(rest) == 0:
            return
        if count == 0:
            data[len(rest)] = LF
        data = data[: len(rest) + max(count, 1)]
        if at_start:
            data, at_start = _without_mark(data, shard), False
        lines, rest = _whole_lines(data, max(len(rest) - 1, 0))
        if len(lines):
            yield lines
        size = min(most, 2 * size) if count == room else size
    yield None


def _without_mark(data: Bytes, shard: Shard) -> Bytes:
    """The start of a file, without its byte-order mark. Refuses one that is plainly no text."""
    for beginnings, problem in _NOT_LINES.items():
        if data[:32].tobytes().startswith(beginnings):
            raise shard.error(problem)
    start = data[:16].tobytes()
    # Much UTF-16 passes for UTF-8 with a NUL after each letter.
    wide = len(start) == 16 and (any(start[::2]) != any(start[1::2]))
    if wide or start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        order = "" if not wide else "-le" if start[0] else "-be"
        raise shard.error(f"it looks like UTF-16. Give the source encoding: utf-16{order}.")
    return data[3:] if start.startswith(codecs.BOM_UTF8) else data


def _whole_lines(data: Bytes, searched: int) -> tuple[pa.Array, Bytes]:
    """The lines that end in `data`, and the bytes after them. None ends before `searched`."""
    feeds, has_returns = count_line_ends(data[searched:])
    if has_returns:
        # A CR in the last place waits for the next read, which may begin with its LF.
        returns = searched + np.flatnonzero(data[searched:-1] == CR)
        paired = data[returns + 1] == LF
        data[returns[~paired]] = LF
        data, feeds = np.delete(data, returns[paired]), feeds + int((~paired).sum())
    offsets = line_offsets(data, searched, feeds)
    return strings(data, offsets), data[offsets[-1] :]


def read(shard: Shard, labels: Sequence[str]) -> Iterator[Rows]:
    return (Rows(lines, {}) for lines, _ in read_lines(shard))
