"""Dev and test text: the same sentences in every language, lined up or refused."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import pyarrow as pa

from evenlex.config.source import Source
from evenlex.errors import UserError, listing
from evenlex.kernels.columns import string_column
from evenlex.sources.files import look_into, whole_files
from evenlex.sources.formats import Rows
from evenlex.sources.languages import check_rows_included
from evenlex.sources.read import read_rows
from evenlex.sources.shard import Shard

ID = "id"


class NotParallel(UserError):
    """The languages' sentences cannot be lined up."""


@dataclass
class _Text:
    """One language's rows. A blank, null or skipped one is an empty string, and keeps its place."""

    lines: list[str] = field(default_factory=list)
    ids: list[object] = field(default_factory=list)
    starts: dict[str, int] = field(default_factory=dict)
    """Each file's first index in `lines`."""

    def add(self, url: str, rows: list[Rows]) -> None:
        self.starts[url] = len(self.lines)
        for text, labels in rows:
            lines = (line or "" for line in text.to_pylist())
            self.lines += (line.rstrip("\r\n") if line.strip() else "" for line in lines)
            self.ids += labels[ID].to_pylist() if ID in labels else [None] * len(text)
        while len(self.lines) > self.starts[url] and not self.lines[-1] and self.ids[-1] is None:
            del self.lines[-1], self.ids[-1]

    def place(self, index: int) -> str:
        url, start = [item for item in self.starts.items() if item[1] <= index][-1]
        return f"{url}, line {index - start + 1}"

    @property
    def files(self) -> str:
        return listing(self.starts, 2)

    @property
    def has_ids(self) -> bool:
        return all(id is not None for id, line in zip(self.ids, self.lines, strict=True) if line)


def read_parallel(source: Source, languages: Iterable[str] | None = None) -> dict[str, pa.Array]:
    """Sentences without line ends, by language in order of name; row i is the same in each.

    With `languages`, others are not read, and those that the source lacks are simply absent.
    """
    texts = _read(source, languages)
    if all(text.has_ids for text in texts.values()):
        sentences = _join_on_id(texts)
    else:
        sentences = _line_up(texts)
        _check_id_order(texts)
    return {language: string_column(lines) for language, lines in sentences.items()}


def _read(source: Source, languages: Iterable[str] | None) -> dict[str, _Text]:
    if source.max_bytes or source.count_column or source.weight != 1:
        raise UserError("max_bytes, count_column and weight are for the corpus. Remove them here.")
    wanted = None if languages is None else set(languages)
    files = whole_files(source)
    met = {whole.language for whole in files if whole.language}
    files = [whole for whole in files if _is_wanted(whole.language, wanted)]

    def read(whole: Shard) -> dict[str, list[Rows]]:
        found: dict[str, list[Rows]] = {whole.language: []} if whole.language else {}
        for language, rows in read_rows(whole, [] if ID in whole.reading.columns else [ID]):
            met.add(language)
            if _is_wanted(language, wanted):
                found.setdefault(language, []).append(rows)
        return found

    texts: dict[str, _Text] = defaultdict(_Text)
    for whole, found in zip(files, look_into(read, files, files), strict=True):
        for language, rows in found.items():
            texts[language].add(whole.file.url, rows)
    check_rows_included(source, met)
    for language, text in texts.items():
        if not any(text.lines):
            raise UserError(f"{text.files}: {language} has no text. Fill the file or remove it.")
    return dict(sorted(texts.items()))


def _is_wanted(language: str | None, wanted: Collection[str] | None) -> bool:
    return wanted is None or language is None or language in wanted


def _line_up(texts: dict[str, _Text]) -> dict[str, list[str]]:
    """By position. A blank line is harmless only where every language has one."""
    usual = Counter(len(text.lines) for text in texts.values()).most_common(1)[0][0]
    model = next(language for language, text in texts.items() if len(text.lines) == usual)
    for language, text in texts.items():
        for index, (line, other) in enumerate(zip(text.lines, texts[model].lines, strict=False)):
            if bool(line) != bool(other):
                blank, filled = (model, language) if line else (language, model)
                raise NotParallel(
                    f"{texts[blank].place(index)}: {blank} has a blank or unreadable line where "
                    f"{filled} has a sentence, so they may be out of step. Delete the line if it "
                    "is extra, or fill in its sentence."
                )
        if len(text.lines) != usual:
            raise NotParallel(
                f"{text.files}: {language} has {len(text.lines):,} lines but {model} has "
                f"{usual:,}. Give every language the same sentences in the same order."
            )
    return {language: list(filter(None, text.lines)) for language, text in texts.items()}


def _check_id_order(texts: dict[str, _Text]) -> None:
    """Where only some languages have ids, position decides, and their ids must agree with it."""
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
    """Keys sort as numbers do. An id that recurs, as in a second file, is told apart by turn."""
    turns: Counter[str] = Counter()
    lines = {}
    ids = (str(id).removesuffix(".0") for id in text.ids)  # as pandas writes whole numbers
    for id, line in zip(ids, text.lines, strict=True):
        turns[id] += 1
        if line:
            lines[len(id), id, turns[id]] = line
    return lines
