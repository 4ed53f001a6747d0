"""Reads dev and test text, and aligns its sentences across languages or refuses it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import filterfalse

import numpy as np
import pyarrow as pa

from evenlex.config.source import Source
from evenlex.errors import UserError, character_name, is_invisible, listing
from evenlex.kernels.arrays import string_buffers, string_column
from evenlex.progress import amount
from evenlex.sources.files import look_into, whole_files
from evenlex.sources.formats import Rows
from evenlex.sources.formats.streams import open_stream
from evenlex.sources.languages import check_rows_included
from evenlex.sources.read import read_rows
from evenlex.sources.shard import Shard

ID = "id"
_OTHER_LINE_END = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")


class NotParallel(UserError):
    """The languages' sentences cannot be lined up."""


@dataclass
class _Text:
    """One language's rows. A blank, null or skipped one is an empty string, and keeps its place."""

    lines: list[str] = field(default_factory=list)
    ids: list[object] = field(default_factory=list)
    starts: dict[Shard, int] = field(default_factory=dict)
    """Each file's first index in `lines`."""
    hidden: dict[int, str] = field(default_factory=dict)
    """By index, the first invisible character of a line that is blank but for those."""

    def add(self, whole: Shard, rows: list[Rows]) -> None:
        self.starts[whole] = len(self.lines)
        for text, labels in rows:
            for line in text.to_pylist():
                line = (line or "").rstrip("\r\n")
                if all(c in " \n" or is_invisible(c) for c in line):
                    self.hidden[len(self.lines)], line = line.strip(" \n")[:1], ""
                self.lines.append(line)
            self.ids += labels[ID].to_pylist() if ID in labels else [None] * len(text)
        while len(self.lines) > self.starts[whole] and not self.lines[-1] and self.ids[-1] is None:
            del self.lines[-1], self.ids[-1]

    def place(self, index: int) -> str:
        whole, start = [item for item in self.starts.items() if item[1] <= index][-1]
        unit = "line" if whole.reading.format == "text" else "row"
        return f"{whole.file.url}, {unit} {index - start + 1}"

    def odd_line_ends(self) -> str:
        """For a message: where a character is a line end to only some editors; or nothing."""
        for whole in self.starts:
            if whole.reading.format in ("text", "csv") and (line := _stray_return(whole)):
                name = character_name("\r")
                return f" {whole.file.url}, line {line}, holds {name}, which ends a line."
        for index, sentence in enumerate(self.lines):
            if found := _OTHER_LINE_END.search(sentence.strip()):
                name = character_name(found[0])
                return f" {self.place(index)}, holds {name}, which does not end a line."
        return ""

    @property
    def files(self) -> str:
        return listing((whole.file.url for whole in self.starts), 2)

    @property
    def has_ids(self) -> bool:
        return all(id is not None for id, line in zip(self.ids, self.lines, strict=True) if line)


def _stray_return(whole: Shard) -> int | None:
    """The first line with a CR inside it, in a file whose lines end in LF or CRLF."""
    with open_stream(whole) as stream:
        text = stream.read().decode(whole.reading.encoding, "replace")
    found = re.search(r"\r(?!\n|\Z)", text) if "\n" in text else None
    return text.count("\n", 0, found.start()) + 1 if found else None


def read_parallel(
    source: Source, languages: Iterable[str] | None = None, longest: int | None = None
) -> dict[str, pa.Array]:
    """Sentences without line ends, by language in order of name; row i is the same in each.

    With `languages`, others are not read, and those that the source lacks are simply absent.
    A line of more than `longest` bytes is refused.
    """
    texts = _read(source, languages, longest)
    if all(text.has_ids for text in texts.values()):
        sentences = _join_on_id(texts)
    else:
        sentences = _line_up(texts)
        _check_id_order(texts)
    return {language: string_column(lines) for language, lines in sentences.items()}


def _read(source: Source, languages: Iterable[str] | None, longest: int | None) -> dict[str, _Text]:
    if source.max_bytes or source.count_column or source.weight != 1:
        raise UserError("max_bytes, count_column and weight are for the corpus. Remove them here.")
    wanted = None if languages is None else {*languages, None}
    files = whole_files(source)
    met = {whole.language for whole in files if whole.language}
    files = [whole for whole in files if wanted is None or whole.language in wanted]

    def read(whole: Shard) -> dict[str, list[Rows]]:
        found: dict[str, list[Rows]] = {whole.language: []} if whole.language else {}
        for language, rows, _ in read_rows(whole, [] if ID in whole.reading.columns else [ID]):
            if longest and np.diff(string_buffers(rows.text)[1]).max(initial=0) > longest:
                raise whole.error(
                    f"a line is longer than {amount(longest)}, which is the limit for dev and test "
                    "text under trainer.memory. Split it."
                )
            met.add(language)
            if wanted is None or language in wanted:
                found.setdefault(language, []).append(rows)
        return found

    texts: dict[str, _Text] = defaultdict(_Text)
    for whole, found in zip(files, look_into(read, files), strict=True):
        for language, rows in found.items():
            texts[language].add(whole, rows)
    check_rows_included(source, met)
    for language, text in texts.items():
        if not any(text.lines):
            raise UserError(f"{text.files}: {language} has no text. Fill the file or remove it.")
    return dict(sorted(texts.items()))


def _line_up(texts: dict[str, _Text]) -> dict[str, list[str]]:
    """Align sentences by position. A blank line is refused unless every language has it."""
    usual = Counter(len(text.lines) for text in texts.values()).most_common(1)[0][0]
    model = next(language for language, text in texts.items() if len(text.lines) == usual)
    for language, text in texts.items():
        for index, (line, other) in enumerate(zip(text.lines, texts[model].lines, strict=False)):
            if bool(line) != bool(other):
                blank, filled = (model, language) if line else (language, model)
                hidden = texts[blank].hidden.get(index)
                cause = f" It holds only {character_name(hidden)}." if hidden else ""
                cause = cause or text.odd_line_ends() or texts[model].odd_line_ends()
                raise NotParallel(
                    f"{texts[blank].place(index)}: {blank} has a blank or unreadable line where "
                    f"{filled} has a sentence, so they may be out of step. Delete the line if it "
                    f"is extra, or fill in its sentence.{cause}"
                )
        if len(text.lines) != usual:
            raise NotParallel(
                f"{text.files}: {language} has {len(text.lines):,} lines but {model} has "
                f"{usual:,}. Give every language the same sentences in the same order."
                f"{text.odd_line_ends() or texts[model].odd_line_ends()}"
            )
    return {language: list(filter(None, text.lines)) for language, text in texts.items()}


def _check_id_order(texts: dict[str, _Text]) -> None:
    """Refuse ids whose order differs between languages that are aligned by position."""
    orders = {tuple(_by_id(text)): text.files for text in texts.values() if text.has_ids}
    if len(orders) > 1:
        raise NotParallel(
            f"The ids of {listing(orders.values(), 2)} differ or are in another order, and other "
            "languages have none to join on. Give every language ids, or the same order."
        )


def _join_on_id(texts: dict[str, _Text]) -> dict[str, list[str]]:
    keyed = {language: _by_id(text) for language, text in texts.items()}
    model = max(keyed, key=lambda language: len(keyed[language]), default="")
    for language, lines in keyed.items():
        if missing := [id for _, id, _ in sorted(keyed[model].keys() - lines.keys())]:
            raise NotParallel(
                f"{texts[language].files}: {language} has no text for {ID} {listing(missing, 3)}, "
                f"which {model} has. Give every language the same sentences, under the same ids."
            )
    order = sorted(next(iter(keyed.values()), ()))
    return {language: [lines[key] for key in order] for language, lines in keyed.items()}


def _by_id(text: _Text) -> dict[tuple[int, str, int], str]:
    """Lines under keys that sort as numeric ids do. Repeats of an id are numbered."""
    turns: Counter[str] = Counter()
    lines = {}
    ids = ("".join(filterfalse(is_invisible, str(id))).strip() for id in text.ids)
    ids = (id.removesuffix(".0") for id in ids)  # as pandas writes whole numbers
    for id, line in zip(ids, text.lines, strict=True):
        turns[id] += 1
        if line:
            lines[len(id), id, turns[id]] = line
    return lines
