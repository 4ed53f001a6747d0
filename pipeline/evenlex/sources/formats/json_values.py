"""JSON that is not one record a line: an array of records, or objects over several lines.

`json` parses one record at a time, so the file need not fit in memory. ijson would too, but it
refuses the NaN that Python writes, and turns half of a surrogate pair into other text.
"""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

from evenlex.sources.formats.checks import TOO_LONG, decoding
from evenlex.sources.formats.streams import open_stream
from evenlex.sources.formats.text import PROBE_BYTES, UNDECODABLE, kind_of, start_of
from evenlex.sources.shard import MAX_DOCUMENT_BYTES, Shard

# An array; or an object whose first line ends in an opening bracket or a comma.
_START = re.compile(r'[\s\ufeff]*(\[\s*[][{"]|(\{|\{.*[\[{,])[ \t]*[\r\n])')
_BETWEEN_RECORDS = re.compile(r"[][,\s\ufeff]*")
_LONGEST_TOKEN = 16  # other than a string or a number: -Infinity, or a pair of \u escapes


def is_one_record_a_line(shard: Shard) -> bool:
    if shard.stop is not None:  # only such a file is cut into ranges
        return True
    with open_stream(start_of(shard)) as stream, decoding(shard, kind_of(shard)):
        return not _START.match(stream.read(1 << 12).decode(shard.reading.encoding, "replace"))


def read_values(shard: Shard) -> Iterator[tuple[Any, int]]:
    """Each record and its length. A `UnicodeError` stands for one that is not valid text."""
    decoder, text, at, line, open_arrays = json.JSONDecoder(), "", 0, 1, 0
    with open_stream(shard) as stream, decoding(shard, kind_of(shard)):
        file = io.TextIOWrapper(stream, shard.reading.encoding, "evenlex")
        while True:
            between = _BETWEEN_RECORDS.match(text, at)
            assert between
            at, open_arrays = between.end(), open_arrays + between[0].count("[")
            open_arrays -= between[0].count("]")
            try:
                value, end = decoder.raw_decode(text, at)
            except json.JSONDecodeError as error:
                if len(text) - at > MAX_DOCUMENT_BYTES:
                    raise shard.error(
                        TOO_LONG, f"line {line + text.count(chr(10), 0, at)}"
                    ) from None
                is_cut = error.pos + _LONGEST_TOKEN > len(text) or "Unterminated" in error.msg
                if is_cut and (more := file.read(max(len(text) - at, PROBE_BYTES))):
                    text, at, line = text[at:] + more, 0, line + text.count("\n", 0, at)
                elif at == len(text) and not open_arrays:
                    return
                else:
                    problem = (
                        f"invalid or truncated JSON ({error.msg}). Mend it, or fetch it again."
                    )
                    raise shard.error(problem, f"line {line + error.lineno - 1}") from None
            except (RecursionError, ValueError) as error:
                raise shard.error(f"the JSON cannot be read ({error}). Mend it.") from None
            else:
                yield UnicodeError() if UNDECODABLE in text[at:end] else value, end - at
                at = end
