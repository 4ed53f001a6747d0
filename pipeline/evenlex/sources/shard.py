"""A piece of a source that one worker reads, and how to read it."""

from dataclasses import dataclass, field
from typing import Any

from evenlex import storage
from evenlex.config.source import Format
from evenlex.errors import UserError
from evenlex.sources.languages import Languages

MAX_DOCUMENT_BYTES = 256_000_000
BATCH_BYTES = 2 << 20
NEAR_ITS_CAP = 1.1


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


@dataclass(frozen=True, slots=True)
class Caps:
    """The most bytes wanted of each language of a source."""

    max_bytes: int | None
    quotas: dict[str, int] = field(hash=False)

    def of(self, language: str) -> int | None:
        return min(filter(None, (self.max_bytes, self.quotas.get(language))), default=None)


@dataclass(frozen=True, slots=True)
class Thinning:
    """How languages that share files are held to their caps. Their shards share one."""

    caps: Caps
    rates: dict[str, float] = field(hash=False)
    """The share of its rows to keep, for each language that a pilot sample showed to be large."""

    def correction(self, language: str, kept_bytes: int) -> float:
        """The weight that makes up for it where the pilot missed or misjudged a language."""
        cap = self.caps.of(language)
        weight = min(cap / kept_bytes, 1 / self.rates.get(language, 1)) if cap and kept_bytes else 1
        return 1.0 if 1 / NEAR_ITS_CAP < weight < NEAR_ITS_CAP else weight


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
    limit: int | None = None
    """In a sample: reading ends before the document that would exceed this many bytes."""
    thinning: Thinning | None = None
    """In a sample by `language_column`."""
    phase: float = 0.0
    """Shifts which rows `thinning` keeps."""
    sample: str | None = None
    """In a sample: a digest of all that decided it."""
    rows: Any = field(default=None, compare=False, repr=False)
    """The rows themselves, if they come from a `Dataset` and `file` is only its name."""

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
    def part(self) -> list[int | None]:
        return [self.start, self.stop, self.limit]

    def error(self, problem: str, place: str | None = None) -> UserError:
        return UserError(f"{self.file.url}{f', {place}' if place else ''}: {problem}")
