"""JSON that is not one record a line: an array of records, or objects over several lines.

`json` parses one record at a time from a buffer, so the file need not fit in memory.
"""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

from evenlex.sources.formats.checks import TOO_LONG, decoding
from evenlex.sources.formats.lines import PROBE_BYTES, UNDECODABLE, kind_of, start_of
from evenlex.sources.formats.streams import open_stream
from evenlex.sources.shard import MAX_DOCUMENT_BYTES, Shard

# An array of objects or strings; or an object whose first line ends in an opening bracket.
_START = re.compile(r'\s*(\[\s*[{"\]]|(\{[^\r\n]*)?[\[{][ \t]*[\r\n])')
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_LONGEST_TOKEN = 16  # other than a string or a number: -Infinity, or a pair of \u escapes
_DECODER = json.JSONDecoder()


def is_one_record_a_line(shard: Shard) -> bool:
    if shard.stop is not None:  # only such a file is cut into ranges
        return True
    with open_stream(start_of(shard)) as stream, decoding(shard, kind_of(shard)):
        start = stream.read(1 << 12).decode(shard.reading.encoding, "replace")
    return not _START.match(start.removeprefix("\ufeff"))


def read_values(shard: Shard) -> Iterator[tuple[Any, int, bool]]:
    """The array's items or the objects, each with its length and whether it was valid text."""
    with open_stream(shard) as stream, decoding(shard, kind_of(shard)):
        text = _Buffer(io.TextIOWrapper(stream, shard.reading.encoding, "evenlex"), shard)
        text.take("\ufeff")
        if not text.take("["):
            while text.peek():
                yield text.value()
            return
        while not text.take("]"):
            yield text.value()
            if not text.take(",") and text.peek() != "]":
                raise text.refusal("Expecting ',' or ']'", text.at)
        if text.peek():
            raise text.refusal("Extra data after the array", text.at)


class _Buffer:
    """The text that is read and not yet parsed is `text[at:]`."""

    def __init__(self, stream: io.TextIOBase, shard: Shard) -> None:
        self.stream, self.shard = stream, shard
        self.text, self.at, self.lines_before = "", 0, 0

    def peek(self) -> str:
        """The next character after white space. Empty at the end."""
        while not (found := _NOT_SPACE.search(self.text, self.at)):
            self.at = len(self.text)
            if not self._read_more():
                return ""
        self.at = found.start()
        return found[0]

    def take(self, character: str) -> bool:
        is_next = self.peek() == character
        self.at += is_next
        return is_next

    def value(self) -> tuple[Any, int, bool]:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self.text, self.at)
            except RecursionError:
                raise self.refusal("It is nested too deeply", self.at) from None
            except json.JSONDecodeError as error:
                is_cut = error.pos + _LONGEST_TOKEN > len(self.text) or "Unterminated" in error.msg
                if not (is_cut and self._read_more()):
                    raise self.refusal(error.msg, error.pos) from None
            except ValueError:
                raise self.refusal("A number is too long", self.at) from None
            else:
                if end + _LONGEST_TOKEN <= len(self.text) or not self._read_more():
                    start, self.at = self.at, end
                    return value, end - start, self.text.find(UNDECODABLE, start, end) < 0

    def refusal(self, reason: str, position: int) -> Exception:
        problem = f"invalid or truncated JSON ({reason}). Mend it, or fetch it again."
        return self.shard.error(problem, self._line(position))

    def _line(self, position: int) -> str:
        return f"line {self.lines_before + self.text.count(chr(10), 0, position) + 1}"

    def _read_more(self) -> bool:
        """Doubling keeps the cost of a long record linear."""
        held = len(self.text) - self.at
        if held > MAX_DOCUMENT_BYTES:
            raise self.shard.error(TOO_LONG, self._line(self.at))
        more = self.stream.read(max(min(held, MAX_DOCUMENT_BYTES - held), PROBE_BYTES))
        if more:
            self.lines_before += self.text.count("\n", 0, self.at)
            self.text, self.at = self.text[self.at :] + more, 0
        return bool(more)
