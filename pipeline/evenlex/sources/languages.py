"""Picks, renames and checks the language names of a source."""

import json
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Self

from evenlex.config.source import Source
from evenlex.digests import checksum
from evenlex.errors import ZERO_WIDTH, UserError, did_you_mean, listing

UNDETERMINED = "und"
MAX_LANGUAGES = 10_000


def _name(found: str | None) -> str:
    """Without the spaces and zero-width marks that copying leaves around a name."""
    name = (found or "").strip().strip(ZERO_WIDTH).strip()
    return unicodedata.normalize("NFC", name) or UNDETERMINED


@dataclass(frozen=True)
class Languages:
    include: frozenset[str]
    exclude: frozenset[str]
    aliases: dict[str, str] = field(hash=False)

    @classmethod
    def of(cls, source: Source) -> Self:
        include, exclude = (
            frozenset(map(_name, some)) for some in (source.include, source.exclude)
        )
        return cls(include, exclude, {_name(old): new for old, new in source.aliases.items()})

    def rename(self, found: str | None) -> str | None:
        """The run's name for a language found in the data; None if it is not to be read."""
        found = _name(found)
        names = {found, self.aliases.get(found, found)}
        included, excluded = self._wildcards
        if _is_listed(names, self.exclude, excluded):
            return None
        if self.include and not _is_listed(names, self.include, included):
            return None
        return self.aliases.get(found, found)

    def check_found(self, found: Collection[str], where: str) -> None:
        """Refuse a name that is not among those `found` in the data, or having none left."""
        found = set(map(_name, found))
        self.check_used(found, where)
        if unmatched := self.unmatched(found):
            raise UserError(
                f"{where} has no language {unmatched[0]}, which include names."
                f"{did_you_mean(unmatched[0], found)} It has {listing(sorted(found))}."
            )
        if not any(map(self.rename, found)):
            raise UserError(f"exclude leaves none of the languages of {where}. Exclude fewer.")

    def check_used(self, found: Collection[str | None], where: str) -> None:
        """Refuse a name in `aliases` or `exclude` that does nothing."""
        if unused := self.unused(found):
            (key, name), known = unused[0], sorted(set(map(_name, found)))
            raise UserError(
                f"{where} has no language {name}, which {key} names.{did_you_mean(name, known)} "
                f"It has {listing(known)}. Correct or remove the name."
            )

    def unused(self, found: Collection[str | None]) -> list[tuple[str, str]]:
        """Each key and name that matches nothing `found` in the data. Wildcards need not."""
        known = set(map(_name, found))
        renamed = {self.aliases.get(name, name) for name in known}
        excluded = self.exclude.difference(self._wildcards[1], known, renamed)
        return [
            *(("aliases", name) for name in sorted(self.aliases.keys() - known)),
            *(("exclude", name) for name in sorted(excluded)),
        ]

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
        """The patterns in `include` and `exclude`. Plain names need only a look-up in a set."""
        lists = (self.include, self.exclude)
        return [[name for name in names if set(name) & set("*?[")] for names in lists]


def _is_listed(names: set[str], listed: frozenset[str], wildcards: list[str]) -> bool:
    return bool(names & listed) or any(fnmatchcase(a, b) for a in names for b in wildcards)


def english(languages: Iterable[str]) -> str | None:
    """The name under which English goes: `en`, `eng_Latn`, `en-US`, `English`."""
    codes = {name: name.lower().replace("-", "_").split("_")[0] for name in sorted(languages)}
    return next((name for name, code in codes.items() if code in ("en", "eng", "english")), None)


def check_name(language: str, url: str) -> None:
    """Refuse control characters, and the surrogates of a file name that is not UTF-8."""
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
    """Refuse a name in `include` that no row had, once a `language_column` has been read."""
    if source.language_column and (unmatched := Languages.of(source).unmatched(found)):
        raise UserError(
            f"No row of {source.location} has {listing(unmatched)} in column "
            f"{source.language_column}, but include names it. Correct or remove the name; "
            "without include, `evenlex check` lists the languages."
        )
