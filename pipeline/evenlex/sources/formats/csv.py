"""CSV and TSV with a header, parsed by Python's `csv`, which unlike Arrow's refuses bad quoting.

A quoted cell can hold line ends, so only reading from the start tells where rows begin.
"""

import functools
import importlib.util
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, tee
from typing import Any, NamedTuple

from evenlex.config.source import NO_QUOTE
from evenlex.errors import UserError
from evenlex.kernels.arrays import string_buffers
from evenlex.sources.formats import Rows, extensions, missing_column
from evenlex.sources.formats.checks import TOO_LONG, check_nulls, whole_file
from evenlex.sources.formats.fields import Record, record_rows
from evenlex.sources.formats.text import PROBE_BYTES, start_of, text_size, unchecked_lines
from evenlex.sources.shard import MAX_DOCUMENT_BYTES, Shard

DELIMITERS = ",\t;|"
MOST_LINES_TO_HEADER = 20

# A private copy of the module, as its limit on a cell's length holds for the whole process.
_spec: Any = importlib.util.find_spec("_csv")
_csv: Any = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_csv)
_csv.field_size_limit(MAX_DOCUMENT_BYTES)


class _Header(NamedTuple):
    names: list[str]
    line: int
    delimiter: str
    is_spaced: bool
    """Whether a space follows each delimiter."""
    is_quoted: bool

    def parser(self, lines: Iterable[str], quote: str) -> Any:
        quoting = {"quoting": _csv.QUOTE_NONE} if quote == NO_QUOTE else {"quotechar": quote}
        return _csv.reader(
            lines, delimiter=self.delimiter, skipinitialspace=self.is_spaced, strict=True, **quoting
        )

    def fits(self, cells: list[str]) -> bool:
        """Whether a row has a cell for each name. Spreadsheets add empty ones after those."""
        return len(cells) >= len(self.names) and not any(cells[len(self.names) :])

    def has_quoted_cell(self, line: str) -> bool:
        if self.is_spaced:
            line = line.replace(f"{self.delimiter} ", self.delimiter)
        return line.startswith('"') or f'{self.delimiter}"' in line


def measure(whole: Shard) -> int:
    for rows, nbytes in _read(start_of(whole), ()):
        return text_size(whole, rows.text, nbytes)
    return 0


def split(whole: Shard, nbytes: int) -> list[Shard]:
    _header(_lines(start_of(whole)), whole)  # to meet a misnamed column before any work
    return [whole]


def positions(whole: Shard, nbytes: int) -> int:
    return 0


def read(shard: Shard, labels: Sequence[str]) -> Iterator[Rows]:
    return (rows for rows, _ in _read(shard, labels))


def _lines(shard: Shard) -> Iterator[str]:
    """Invalid bytes pass as surrogates, so that their lines' quotes and delimiters still count."""
    for lines in unchecked_lines(shard):
        if lines is None:
            raise shard.error(TOO_LONG)
        data, offsets = string_buffers(lines)
        yield from io.StringIO(str(data[: offsets[-1]].data, "utf-8", "surrogateescape"))


def _header(lines: Iterator[str], shard: Shard) -> _Header | None:
    """The first line that has `text_column` under some delimiter. None if the file is blank.

    Lines with fewer cells may stand above it, such as a title or Excel's `sep=;`.
    """
    reading, widest = shard.reading, list[str]()
    usual = "\t" if extensions(shard.file.url)[0] in ("tsv", "tab") else ","
    for number, line in enumerate(lines, 1):
        headers = [
            _as_header(line, number, d, shard) for d in reading.delimiter or usual + DELIMITERS
        ]
        header = max(headers, key=lambda one: (reading.text_column in one.names, len(one.names)))
        if len(list(filter(None, header.names))) > len(list(filter(None, widest))):
            widest = header.names
            if reading.text_column in widest:
                break
        if any(widest) and number >= MOST_LINES_TO_HEADER:
            break
    if not any(widest):
        return None
    for column in reading.columns:
        if column not in widest:
            shown = [name[:40].encode(errors="replace").decode() for name in widest]
            raise UserError(
                f"{missing_column(shard, column, shown)} The first row must name the columns; "
                "if it does and they are not told apart, set delimiter."
            )
        if widest.count(column) > 1:
            raise shard.error(f"several columns are called {column}. Rename all but one.")
    return header


def _as_header(line: str, number: int, delimiter: str, shard: Shard) -> _Header:
    quote, plain = shard.reading.quote or '"', line.split(delimiter)
    is_spaced = 0 < line.count(delimiter) == line.count(f"{delimiter} ")
    is_quoted = any(cell.strip().startswith(quote) for cell in plain)
    header = _Header([], number, delimiter, is_spaced, is_quoted)
    try:
        cells = next(header.parser([line], quote))
    except _csv.Error:
        cells = plain
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return header._replace(names=names)


def _cells(lines: Iterator[str], header: _Header, shard: Shard) -> Iterator[tuple[list[str], int]]:
    """Rows, each with the number of its first line."""
    number, quote = header.line + 1, shard.reading.quote
    for line in lines:
        if quote is None and header.has_quoted_cell(line):  # until here both readings agree
            quote = _quote_of(whole_file(shard))
        parser = header.parser(chain([line], lines), quote or NO_QUOTE)
        try:
            cells = next(parser)
            if parser.line_num > 1 and not header.fits(cells):  # skipping it could lose many rows
                raise _csv.Error("the row has the wrong number of cells")
        except _csv.Error as error:
            raise shard.error(
                f"a cell opens with a quotation mark and does not close as CSV's do ({error}). "
                f"Mend it, or give the source quote: {NO_QUOTE} if such marks belong to the text.",
                f"line {number}",
            ) from None
        yield cells, number
        number += parser.line_num


@functools.lru_cache(maxsize=64)
def _quote_of(whole: Shard) -> str:
    """Whether quotation marks enclose cells, by the first row that only one reading explains.

    Corpora's TSV files have no quoting, and their sentences can open with a quotation mark. A file
    is refused if no row decides and a quoted cell could be several rows or, in TSV, a quotation.
    """
    lines = _lines(whole)
    header = _header(lines, whole)
    assert header
    if header.is_quoted:
        return '"'
    lines, again = tee(lines)
    parser = header.parser(lines, '"')
    is_tsv, done, doubtful = header.delimiter == "\t", 0, list[int]()
    try:
        for cells in parser:
            raw = list(islice(again, parser.line_num - done))
            number, done = header.line + done + 1, parser.line_num
            if not header.has_quoted_cell(raw[0]):
                continue
            first, *later = header.parser(raw, NO_QUOTE)
            if is_tsv and header.fits(first) and not header.fits(cells):
                return NO_QUOTE
            may_be_rows = any(len(row) >= len(header.names) for row in later)
            if (
                not may_be_rows
                and header.fits(cells)
                and _needs_quotes(cells, "".join(raw), header)
            ):
                return '"'
            if may_be_rows or is_tsv:
                doubtful = doubtful or [number]
    except _csv.Error:
        return NO_QUOTE if is_tsv else '"'
    if doubtful:
        raise whole.error(
            "a cell opens with a quotation mark, and the file can be read in two ways. Give the "
            f"source quote: {NO_QUOTE} if such marks are part of the text, or quote: '\"' if they "
            "enclose cells.",
            f"line {doubtful[0]}",
        )
    return '"'


def _needs_quotes(cells: list[str], raw: str, header: _Header) -> bool:
    """Whether a row's `raw` text has a quoted cell that could not have been written unquoted."""
    special = (cell for cell in cells if {header.delimiter, "\n", '"'}.intersection(cell))
    return any('"{}"'.format(cell.replace('"', '""')) in raw for cell in special)


def _read(shard: Shard, labels: Sequence[str]) -> Iterator[tuple[Rows, int]]:
    """Rows, and about how many bytes of the file they took. An empty cell is null."""
    lines = _lines(shard)
    if (header := _header(lines, shard)) is None:
        return
    names = [shard.reading.text_column, *(label for label in labels if label in header.names)]
    rows = _cells(lines, header, shard)
    while True:
        records, nbytes = [], 0
        for cells, number in rows:
            record, size = _record(cells, header)
            nbytes += size
            # In dev text with one column, a blank row keeps its place as a blank line does.
            if len(header.names) == 1 or any(map(str.strip, cells)):
                records.append((number, record))
                if nbytes >= 2 * PROBE_BYTES:
                    break
        if not records:
            return
        found = record_rows(records, names, shard, "line {}".format)
        check_nulls(found.text, shard, filter(None, header.names))
        yield found, nbytes


def _record(cells: list[str], header: _Header) -> tuple[Record | ValueError, int]:
    """A row's named cells or the error that it has, and its size in bytes."""
    text = header.delimiter.join(cells)
    try:
        size = len(text.encode()) + 1
    except UnicodeError as error:
        return error, len(text)
    if cells and not header.fits(cells):
        counts = f"{len(cells)} cells and the header has {len(header.names)}"
        return ValueError(f"the row has {counts} (check the source's delimiter and quote)"), size
    return {name: cell or None for name, cell in zip(header.names, cells, strict=False)}, size
