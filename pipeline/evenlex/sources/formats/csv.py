"""CSV and TSV with a header, parsed by Python's `csv`, which unlike Arrow's refuses bad quoting.

A quoted cell can hold line ends, so only reading from the start tells where rows begin.
"""

import functools
import importlib.util
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from evenlex.config.source import NO_QUOTE
from evenlex.errors import UserError
from evenlex.kernels.arrays import string_buffers, strings
from evenlex.kernels.columns import byte_rows
from evenlex.sources.formats import Rows, extensions, missing_column
from evenlex.sources.formats.checks import SKIP_ADVICE, TOO_LONG, checked
from evenlex.sources.formats.lines import PROBE_BYTES, start_of, text_size, unchecked_lines
from evenlex.sources.formats.nulls import check_nulls, is_mostly_null, whole_file
from evenlex.sources.shard import MAX_DOCUMENT_BYTES, Shard

DELIMITERS = ",\t;|"
_EXCEL_HINT = re.compile(r'"?sep=."?\n')  # a first line that tells Excel the delimiter
_QUOTE_ADVICE = (
    f"Give the source quote: {NO_QUOTE} if quotation marks are part of the text, "
    "or quote: '\"' if they enclose cells."
)


class _Header(NamedTuple):
    names: list[str]
    delimiter: str
    is_spaced: bool
    """Whether a space follows each delimiter."""
    is_quoted: bool
    line: int

    def fits(self, cells: list[str]) -> bool:
        """Spreadsheets add empty cells at the end of a row."""
        width = len(self.names)
        return len(cells) == width or (len(cells) > width and not any(cells[width:]))


@functools.cache
def _csv() -> Any:
    """A copy of the module, as its limit on a cell's length would hold for the whole process."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_DOCUMENT_BYTES)
    return module


def _parser(lines: Iterable[str], delimiter: str, quote: str, is_spaced: bool = False) -> Any:
    csv = _csv()
    quoting = {"quoting": csv.QUOTE_NONE} if quote == NO_QUOTE else {"quotechar": quote}
    return csv.reader(
        lines, delimiter=delimiter, skipinitialspace=is_spaced, strict=True, **quoting
    )


def measure(whole: Shard) -> int:
    for rows, nbytes in _read(start_of(whole), ()):
        return text_size(whole, rows.text, nbytes)
    return 0


def split(whole: Shard, nbytes: int) -> list[Shard]:
    _header(_lines(start_of(whole)), whole)  # to meet a misnamed column before any work
    return [whole]


def read(shard: Shard, labels: Sequence[str]) -> Iterator[Rows]:
    return (rows for rows, _ in _read(shard, labels))


def _lines(shard: Shard) -> Iterator[str]:
    """Invalid bytes pass as surrogates, so that their lines' quotes and delimiters still count."""

    def blocks() -> Iterator[io.StringIO]:
        for lines in unchecked_lines(shard):
            if lines is None:
                raise shard.error(TOO_LONG)
            data, offsets = string_buffers(lines)
            yield io.StringIO(str(data[: offsets[-1]].data, "utf-8", "surrogateescape"))

    return chain.from_iterable(blocks())


def _header(lines: Iterator[str], shard: Shard) -> _Header | None:
    """The first row, under the delimiter that shows the text's column. None if there is no row."""
    reading = shard.reading
    filled = (
        (number, line)
        for number, line in enumerate(lines, 1)
        if line.strip(f"{DELIMITERS} \n") and not _EXCEL_HINT.fullmatch(line)
    )
    number, line = next(filled, (0, ""))
    if not line:
        return None
    usual = "\t" if extensions(shard.file.url)[0] in ("tsv", "tab") else ","
    quote = reading.quote or '"'
    headers = []
    for delimiter in reading.delimiter or usual + DELIMITERS:
        is_spaced = 0 < line.count(delimiter) == line.count(f"{delimiter} ")
        try:
            cells = next(_parser([line], delimiter, quote, is_spaced))
        except _csv().Error:
            cells = line.split(delimiter)
        names = [cell.strip() for cell in cells]
        while len(names) > 1 and not names[-1]:
            names.pop()
        is_quoted = any(cell.strip().startswith(quote) for cell in line.split(delimiter))
        headers.append(_Header(names, delimiter, is_spaced, is_quoted, number))
    header = max(headers, key=lambda one: (reading.text_column in one.names, len(one.names)))
    for column in reading.columns:
        if column not in header.names:
            shown = [name[:40] if name.isprintable() else repr(name[:40]) for name in header.names]
            raise UserError(
                f"{missing_column(shard, column, shown)} The first row must name the columns; "
                "if it does and they are not told apart, set delimiter."
            )
        if header.names.count(column) > 1:
            raise shard.error(f"several columns are called {column}. Rename all but one.")
    return header


def _cells(lines: Iterator[str], header: _Header, shard: Shard) -> Iterator[tuple[list[str], int]]:
    """Rows, each with the number of its first line."""
    before, quote = header.line, shard.reading.quote
    if quote is None:
        for line in lines:  # until a cell opens with a quotation mark, both readings agree
            if '"' in line and _has_quoted_cell(line, header):
                lines = chain([line], lines)
                break
            before += 1
            cells = line[:-1].split(header.delimiter)
            yield [cell.lstrip(" ") for cell in cells] if header.is_spaced else cells, before
        else:
            return
        quote = _quote_of(whole_file(shard))
    parser = _parser(lines, header.delimiter, quote, header.is_spaced)
    first = before + 1
    try:
        for cells in parser:
            following = before + parser.line_num + 1
            if following > first + 1 and not header.fits(cells):  # skipping it could lose many rows
                raise _csv().Error(f"the row that ends in line {following - 1} has the wrong width")
            yield cells, first
            first = following
    except _csv().Error as error:
        raise _bad_quoting(shard, error, first) from None


def _has_quoted_cell(line: str, header: _Header) -> bool:
    return line.startswith('"') or f'{header.delimiter}{" " * header.is_spaced}"' in line


def _bad_quoting(shard: Shard, error: Exception, line: int) -> UserError:
    return shard.error(
        f"a cell opens with a quotation mark and does not close as CSV's do ({error}). Mend it, "
        f"or give the source quote: {NO_QUOTE} if quotation marks are part of the text.",
        f"line {line}",
    )


@functools.lru_cache(maxsize=64)
def _quote_of(whole: Shard) -> str:
    """Whether quotation marks enclose cells, by the first row that only one reading explains.

    Corpora's TSV files have no quoting, and their sentences can open with a quotation mark.
    """
    lines = _lines(whole)
    header = _header(lines, whole)
    assert header
    if header.is_quoted:
        return '"'
    raw: list[str] = []  # the lines of the present row
    noted = (raw.append(line) or line for line in lines)  # type: ignore[func-returns-value]
    is_tsv, first, doubtful = header.delimiter == "\t", header.line + 1, 0
    try:
        for cells in _parser(noted, header.delimiter, '"', header.is_spaced):
            if len(raw) > 1 or _has_quoted_cell(raw[0], header):
                plain = [line[:-1].split(header.delimiter) for line in raw]
                if is_tsv and not header.fits(cells) and header.fits(plain[0]):
                    return NO_QUOTE
                if any(len(row) >= len(header.names) for row in plain[1:]):
                    doubtful = doubtful or first  # the cell may have swallowed rows
                elif header.fits(cells) and _needs_quotes(cells, "".join(raw), header):
                    return '"'
                elif is_tsv:
                    doubtful = doubtful or first
            first += len(raw)
            raw.clear()
    except _csv().Error as error:
        if is_tsv:
            return NO_QUOTE
        raise _bad_quoting(whole, error, first) from None
    if doubtful:
        problem = "a cell opens with a quotation mark, and the file can be read in two ways."
        raise whole.error(f"{problem} {_QUOTE_ADVICE}", f"line {doubtful}")
    return '"'


def _needs_quotes(cells: list[str], raw: str, header: _Header) -> bool:
    """Whether a row's `raw` text has a quoted cell that could not have been written unquoted."""
    special = (cell for cell in cells if {header.delimiter, "\n", '"'}.intersection(cell))
    return any('"{}"'.format(cell.replace('"', '""')) in raw for cell in special)


def _read(shard: Shard, labels: Sequence[str]) -> Iterator[tuple[Rows, int]]:
    """Rows, and about how many bytes of the file they took."""
    lines = _lines(shard)
    if (header := _header(lines, shard)) is None:
        return
    names = [shard.reading.text_column, *(label for label in labels if label in header.names)]
    width, blank = len(header.names), [""] * len(header.names)
    rows: list[list[str]] = []
    numbers: list[int] = []
    nbytes = 0
    for cells, number in _cells(lines, header, shard):
        nbytes += len(header.delimiter.join(cells)) + 1
        if not any(map(str.strip, cells)):
            if width > 1:
                continue
            cells = cells or blank  # in dev text, it keeps its place as a blank line does
        elif len(cells) != width and not header.fits(cells):
            if not shard.reading.skip_invalid:
                raise shard.error(
                    f"the row has {len(cells)} cells and the header has {width}. Mend it, check "
                    f"the source's delimiter and quote, or {SKIP_ADVICE}.",
                    f"line {number}",
                )
            cells = blank
        rows.append(cells)
        numbers.append(number)
        if nbytes >= 2 * PROBE_BYTES:
            yield _columns(rows, numbers, header, names, shard)
            rows, numbers, nbytes = [], [], 0
    if rows:
        yield _columns(rows, numbers, header, names, shard)


def _columns(
    rows: list[list[str]], numbers: list[int], header: _Header, names: list[str], shard: Shard
) -> tuple[Rows, int]:
    def column(name: str) -> pa.Array:
        """An empty cell is null."""
        index = header.names.index(name)
        data, offsets = byte_rows([row[index].encode(errors="surrogateescape") for row in rows])
        valid = pa.py_buffer(np.packbits(np.diff(offsets) > 0, bitorder="little"))
        buffers = [valid, *strings(data, offsets).buffers()[1:]]
        cells = pa.Array.from_buffers(pa.large_string(), len(rows), buffers)
        return checked(cells, shard, lambda row: f"line {numbers[row]}")

    text, *labels = map(column, names)
    if is_mostly_null(text, shard):
        check_nulls(shard, filter(None, header.names))
    nbytes = len("\n".join(map(header.delimiter.join, rows)).encode(errors="surrogateescape")) + 1
    return Rows(text, dict(zip(names[1:], labels, strict=True))), nbytes
