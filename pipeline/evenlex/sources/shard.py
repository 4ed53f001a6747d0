"""A piece of a source that one worker reads, and how to read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from evenlex import storage
from evenlex.config.source import Format
from evenlex.errors import UserError
from evenlex.sources.languages import Languages
from evenlex.sources.windows import Ranges

MAX_DOCUMENT_BYTES = 256_000_000
BATCH_BYTES = 2 << 20
SHARD_BYTES = 32 << 20

Key = tuple[int, str | None]  # a source's index, and a language or None if a column names that


@dataclass(frozen=True, slots=True)
class Reading:
    """The settings that decide what text a file yields. Shards of like files share one."""

    format: Format
    compression: str | None
    encoding: str
    text_column: str
    count_column: str | None
    skip_invalid: bool
    language_column: str | None
    """Set only where rows must be asked for their language."""
    languages: Languages | None
    """Renames and picks the values of `language_column`."""
    delimiter: str | None = None
    quote: str | None = None
    """Of CSV and TSV, where the source gives them."""

    @property
    def columns(self) -> list[str]:
        return [self.text_column, *filter(None, (self.language_column, self.count_column))]

    @property
    def is_stream(self) -> bool:
        """Whether the name and settings show that a file can only be read from its start."""
        return bool(self.compression) or self.encoding != "utf-8" or self.format == "csv"

    @property
    def is_plain_text(self) -> bool:
        return self.format == "text" and not self.is_stream


@dataclass(frozen=True, slots=True)
class Caps:
    """The most bytes wanted of each language of a source."""

    max_bytes: int | None
    quotas: dict[str, int] = field(hash=False)

    def of(self, language: str) -> int | None:
        return min(filter(None, (self.max_bytes, self.quotas.get(language))), default=None)

    @property
    def all(self) -> list[int]:
        return list(filter(None, (self.max_bytes, *self.quotas.values())))


class FileSection(NamedTuple):
    """Section `number` of `among` equal ones. Its range is found when the file is opened."""

    number: int
    among: int
    file_bytes: int
    part_bytes: int
    windows: Ranges | None
    """In a sample, the only stretches of the file that are wanted."""


@dataclass(frozen=True, slots=True)
class Shard:
    source: int
    """The index of its source in the config."""
    language: str | None
    """None where a column says."""
    file: storage.File
    reading: Reading
    nbytes: int
    """An estimate of the text in it."""
    start: int = 0
    stop: int | None = None
    """The range, in the units of the file's reader. None is the file's end."""
    section: FileSection | None = None
    """Instead of a range, if the file has not been opened."""
    limit: int | None = None
    """For a quick look: reading ends before the document that would exceed this many bytes."""
    sample: str | None = None
    """In a sample: a digest of all that decides it."""
    round: str | None = None
    """In a sample: a digest of what the round that reads this shard asks for."""
    keep: Mapping[str | None, Ranges] | None = field(default=None, hash=False)
    """The draws of the rows to keep, by language, and under None for all others."""
    phase: float = 0.0
    """Seeds the draws."""
    rows: Any = field(default=None, compare=False, repr=False)
    """The rows themselves, if they come from a `Dataset` and `file` is only its name."""

    @property
    def key(self) -> Key:
        return self.source, self.language

    @property
    def identity(self) -> dict[str, Any]:
        """All that decides the text of this file's shards together, however it is cut."""
        reading = self.reading
        dialect = {"delimiter": reading.delimiter, "quote": reading.quote}
        return {
            "url": self.file.url,
            "size": self.file.size,
            "version": self.file.version,
            "format": reading.format,
            "encoding": reading.encoding,
            "columns": reading.columns,
            "skip_invalid": reading.skip_invalid,
            "languages": reading.languages and reading.languages.digest,
            "sample": self.sample,
            **{key: value for key, value in dialect.items() if value is not None},
            # Tables without this key may have skipped a JSON array's records as invalid lines.
            **({"arrays": True} if reading.format == "jsonl" and reading.skip_invalid else {}),
        }

    @property
    def part(self) -> list[Any]:
        return [self.start, self.stop, self.section and self.section[:4], self.round]

    def between(self, start: int, stop: int, nbytes: int) -> Shard:
        rows = self.rows and replace(self.rows, start=start, stop=stop)
        return replace(self, start=start, stop=stop, nbytes=nbytes, rows=rows)

    def error(self, problem: str, place: str | None = None) -> UserError:
        return UserError(f"{self.file.url}{f', {place}' if place else ''}: {problem}")
