"""Which of a source's languages a run reads, and under what names."""

import json
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Self

from evenlex.config.source import Source
from evenlex.digests import checksum
from evenlex.errors import UserError, did_you_mean, listing

UNDETERMINED = "und"
MAX_LANGUAGES = 10_000


@dataclass(frozen=True)
class Languages:
    include: frozenset[str]
    exclude: frozenset[str]
    aliases: dict[str, str] = field(hash=False)

    @classmethod
    def of(cls, source: Source) -> Self:
        return cls(frozenset(source.include), frozenset(source.exclude), source.aliases)

    def rename(self, found: str | None) -> str | None:
        """The run's name for a language found in the data; None if it is not to be read."""
        found = unicodedata.normalize("NFC", (found or "").strip()) or UNDETERMINED
        names = {found, self.aliases.get(found, found)}
        included, excluded = self._wildcards
        if _is_listed(names, self.exclude, excluded):
            return None
        if self.include and not _is_listed(names, self.include, included):
            return None
        return self.aliases.get(found, found)

    def check_included(self, found: Collection[str], where: str) -> None:
        """Refuse a language that was asked for and is not in the data, or having none left."""
        if unmatched := self.unmatched(found):
            raise UserError(
                f"{where} has no language {unmatched[0]}, which include names."
                f"{did_you_mean(unmatched[0], found)} It has {listing(sorted(found))}."
            )
        if not any(map(self.rename, found)):
            raise UserError(f"exclude leaves none of the languages of {where}. Exclude fewer.")

    def unmatched(self, found: Collection[str]) -> list[str]:
        """The names in `include` that match nothing. `found` may be renamed already."""
        known = {*found, *(self.aliases.get(name, name) for name in found)}
        known |= {name for name, alias in self.aliases.items() if alias in found}
        unknown = sorted(self.include - known)
        return [name for name in unknown if not any(fnmatchcase(other, name) for other in known)]

    @cached_property
    def digest(self) -> str:
        rules = [sorted(self.include), sorted(self.exclude), sorted(self.aliases.items())]
        return checksum(json.dumps(rules).encode())

    @cached_property
    def _wildcards(self) -> list[list[str]]:
        """Kept apart, so that a list of 2,000 plain names costs one look-up and not 2,000."""
        lists = (self.include, self.exclude)
        return [[name for name in names if set(name) & set("*?[")] for names in lists]


def _is_listed(names: set[str], listed: frozenset[str], wildcards: list[str]) -> bool:
    return bool(names & listed) or any(fnmatchcase(a, b) for a in names for b in wildcards)


def english(languages: Iterable[str]) -> str | None:
    """The name under which English goes: `en`, `eng_Latn`, `en-US`, `English`."""
    codes = {name: name.lower().replace("-", "_").split("_")[0] for name in sorted(languages)}
    return next((name for name, code in codes.items() if code in ("en", "eng", "english")), None)


def check_name(language: str, url: str) -> None:
    """Names are printed and stored. Python reads a file name that is not UTF-8 as surrogates."""
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in language):
        raise UserError(
            f"{url!r}: {language[:40]!r} cannot name a language, as it is not printable UTF-8. "
            "Rename it, or check what {language} or language_column picks out."
        )


def check_language_count(count: int, where: str) -> None:
    if count > MAX_LANGUAGES:
        raise UserError(
            f"{where} has more than {MAX_LANGUAGES:,} languages, which is the limit. "
            "Check that {language} or language_column picks out the language and nothing else."
        )


def check_rows_included(source: Source, found: Collection[str]) -> None:
    """Only reading all its rows tells the languages of a source with `language_column`."""
    if source.language_column and (unmatched := Languages.of(source).unmatched(found)):
        raise UserError(
            f"No row of {source.location} has {listing(unmatched)} in column "
            f"{source.language_column}, but include names it. Correct or remove the name; "
            "without include, `evenlex check` lists the languages."
        )
