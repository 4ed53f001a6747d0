"""Where text comes from: an entry of `corpus`, or `trainer.dev`, or `evaluate`."""

import codecs
import os
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_serializer, field_validator, model_validator

from evenlex.config.base import ByteSize, Count, Positive, Section, path_as_text

LANGUAGE = "{language}"
NO_QUOTE = "none"

Format = Literal["parquet", "arrow", "jsonl", "csv", "text"]
Name = Annotated[str, Field(min_length=1)]
Names = Annotated[list[Name], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)]


def _is_dataset(value: Any) -> bool:
    return any(kind.__module__.startswith("datasets.") for kind in type(value).__mro__)


class Source(Section):
    """Files or a data set. A bare string stands for `path`."""

    path: Name | None = None
    """A file, folder or glob pattern, local or a URL. `{language}` captures the language's name."""
    dataset: Any = None
    """Instead of `path`: a Hub name, a data set's folder or, in Python, a `datasets.Dataset`."""
    subset: Name | None = None
    """The data set's configuration. `{language}` captures the language's name."""
    split: Name | None = None
    """The data set's split. The default is its only one, or `train`."""
    revision: Name | None = None
    """A branch, tag or commit of a Hub data set. A run reads one commit throughout."""
    format: Format | None = None
    """Overrides the format that extensions imply. `jsonl` covers all JSON, and `csv` TSV too."""
    encoding: str = "utf-8"
    """Of text, JSON and CSV files: any of Python's codecs, such as `utf-16` or `cp1252`."""
    delimiter: str | None = None
    """Of CSV files. By default the comma, tab, semicolon or bar that shows `text_column`."""
    quote: str | None = None
    """The character that encloses cells of CSV files, or `none`. By default the rows decide."""
    text_column: Name = "text"
    """The column that holds the text; dots reach into fields. With `count_column`, `word`."""
    count_column: Name | None = None
    """Makes this a source of ready counts: each row is a word, and this column is its count."""
    language: Name | None = None
    """The language of all the text, where the path does not say. The default is `und`."""
    language_column: Name | None = None
    """The column, field or hive partition that names each row's language."""
    include: Names = Field(default=[])
    """Read only these languages. Names may hold the wildcards `*` and `?`."""
    exclude: Names = Field(default=[])
    """Leave these languages out. A name without wildcards must match one."""
    aliases: dict[Name, Name] = Field(default={})
    """Renames languages, from a name that the data must have to the name in the run."""
    max_bytes: ByteSize | None = None
    """Read a fair sample of about this much text per language."""
    seed: Count = 0
    """Picks the sample."""
    skip_invalid: bool = False
    """Skip and count rows that are invalid or lack the text's field, instead of stopping."""
    weight: Positive = 1.0
    """Multiplies this source's counts when training."""

    @property
    def location(self) -> str:
        """For messages."""
        return self.path or (self.dataset if isinstance(self.dataset, str) else "the Dataset")

    @model_validator(mode="before")
    @classmethod
    def _from_bare_value(cls, value: Any) -> Any:
        if isinstance(value, str | os.PathLike):
            return {"path": value}
        if isinstance(value, dict) and value.get("count_column"):
            return {"text_column": "word", **value}
        return {"dataset": value} if _is_dataset(value) else value

    @field_validator("path", "dataset", mode="before")
    @classmethod
    def _location(cls, value: Any) -> Any:
        value = path_as_text(value)
        if not (value is None or isinstance(value, str) or _is_dataset(value)):
            raise ValueError("expected one name or path; for several, list several sources")
        if isinstance(value, str) and re.search(r"://([^/:@]*:.*@|.*\?[\w%.-]+=)", value):
            raise ValueError("put credentials in the environment, not in the URL")
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
            return codecs.lookup(name).name.removesuffix("-sig")  # a byte-order mark always goes
        except LookupError:
            raise ValueError(f"unknown encoding {name}; try utf-8, utf-16 or cp1252") from None

    @field_validator("delimiter")
    @classmethod
    def _one_delimiter(cls, given: str | None) -> str | None:
        given = "\t" if given in ("\\t", "tab") else given
        if given is not None and (len(given) != 1 or given in '\r\n"'):
            raise ValueError('expected one character, such as ";" or "\\t"')
        return given

    @field_validator("quote", mode="before")
    @classmethod
    def _one_quote(cls, given: Any) -> Any:
        if given is False or given in ("", NO_QUOTE):
            return NO_QUOTE
        if given is not None and not (isinstance(given, str) and re.fullmatch(r"\S", given)):
            raise ValueError(f"expected one character, such as '\"', or {NO_QUOTE}")
        return given

    @field_serializer("dataset", when_used="json")
    def _name_of_dataset(self, dataset: Any) -> str | None:
        return f"<{type(dataset).__name__}>" if _is_dataset(dataset) else dataset

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.path is None) == (self.dataset is None):
            raise ValueError("give either path or dataset")
        for key in ("subset", "split", "revision"):
            if self.path and getattr(self, key):
                raise ValueError(f"{key} belongs to a dataset; with path, name the files instead")
        captured = LANGUAGE in (self.path or self.subset or "")
        if captured + bool(self.language) + bool(self.language_column) > 1:
            raise ValueError(f"give only one of {LANGUAGE}, language and language_column")
        if not (captured or self.language_column) and (self.include or self.exclude):
            raise ValueError(f"include and exclude need {LANGUAGE} or a language_column")
        columns = list(filter(None, (self.text_column, self.language_column, self.count_column)))
        if len(set(columns)) < len(columns):
            raise ValueError("text_column, language_column and count_column must differ")
        if self.quote and self.quote == self.delimiter:
            raise ValueError("delimiter and quote must differ")
        if self.count_column and self.max_bytes:
            raise ValueError("max_bytes samples text, not ready counts; use weight instead")
        return self
