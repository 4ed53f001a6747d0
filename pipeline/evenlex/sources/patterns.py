"""Finds the files that a path, folder or pattern names, leaving out those that evenlex wrote.

`*` and `?` match within a name, `**` any depth of folders, and `{language}` a name that it
captures. All else is literal, brackets too. A folder that matches stands for all below it.
"""

import os
import re
from collections.abc import Collection
from typing import Any, NamedTuple
from urllib.parse import unquote

from evenlex import storage
from evenlex.config.source import LANGUAGE
from evenlex.errors import UserError, listing
from evenlex.sources.languages import UNDETERMINED, Languages

_WILDCARD = re.compile(r"(\{language\}|\*+|\?)")
_EXTENSIONS = re.compile(r"(\.[A-Za-z]+){1,2}$")
_BESIDE_THE_DATA = re.compile(
    r"[._].*|.*(~|\.crc|\.md5|\.sha256|\$folder\$)|thumbs\.db|desktop\.ini"
    r"|(readme|licen[cs]e)(\.md|\.txt)?|dataset_(infos?|dict)\.json|state\.json"
    r"|cache-[0-9a-f]{16}\w*\.arrow",  # what `Dataset.map` leaves beside saved data
    re.IGNORECASE | re.DOTALL,
)
_TABLE_FILE = re.compile(
    r"(.*/)?[\w-]{1,40}-[0-9a-f]{32}/"
    r"(table\.json|[0-9a-f]{32,64}\.(parquet|partial)|[0-9a-f]{32}-\d+-\d+\.receipt)",
    re.DOTALL,
)
_SHIPPED_FILE = re.compile(r"(.*/)?shipped-[0-9a-f]{32}/.+", re.DOTALL)  # by `evenlex submit`
_OF_A_RUN = (
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja"),
    *("manifest.json", "merges.parquet", "vocabulary.parquet", "metrics.json", "report.html"),
)
_OF_AN_EXPORT = ("vocab.json", "merges.txt", "vocab.txt", "tokenizer.tiktoken", "tiktoken.json")
# For each file that marks a folder as an output, the files there that are not corpus text.
_BESIDE = {
    ".writing": _OF_A_RUN,
    "tokenizer.json": _OF_A_RUN + _OF_AN_EXPORT,
    "tokenizer_config.json": _OF_A_RUN + _OF_AN_EXPORT,
    "vocab.json": ("vocab.json", "merges.txt"),
    "tokenizer.tiktoken": ("tokenizer.tiktoken", "tiktoken.json"),
    "sweep.json": ("sweep.json", "sweep.html"),
}


class Match(NamedTuple):
    file: storage.File
    language: str | None
    """The name that the pattern captured, before aliases."""
    rows: Any = None
    """The rows of a `Dataset` object, which has no file."""


def name_pattern(name: str) -> re.Pattern[str]:
    """The expression for one name of a path, or for a subset. Its groups capture the language."""
    wildcards = {LANGUAGE: "(.+?)", "?": "."}
    extension = _EXTENSIONS.search(name)
    cut = extension.start() if extension else len(name)
    pieces = _WILDCARD.split(name[:cut])  # literal text and wildcards in turn
    stem = (wildcards.get(p, ".*") if i % 2 else re.escape(p) for i, p in enumerate(pieces))
    return re.compile(f"{''.join(stem)}(?i:{re.escape(name[cut:])})", re.DOTALL)


def is_visible(path: str, is_folder: bool = False) -> bool:
    """False if a name in the path is hidden, a marker such as `_SUCCESS`, or a data set's card."""
    return not any(map(_BESIDE_THE_DATA.fullmatch, path.split("/")))


def partition_value(text: str) -> str:
    return UNDETERMINED if text == "__HIVE_DEFAULT_PARTITION__" else unquote(text)


class _Pattern:
    """The names of a pattern from the first that holds a wildcard."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.expressions = [name_pattern(name) for name in names]

    def match(self, names: list[str], is_folder: bool, at: int = 0) -> list[str] | None:
        """What a path captures, or None. A folder matches if something in it could."""
        if not names:
            return [] if is_folder or at == len(self.names) else None
        wanted = self.names[at] if at < len(self.names) else "**"
        if wanted == "**" and at < len(self.names):
            captured = self.match(names, is_folder, at + 1)
            if captured is not None:
                return captured
        if _WILDCARD.match(wanted) and not is_visible(names[0]):
            return None
        if wanted == "**":
            return self.match(names[1:], is_folder, at)
        here = self.expressions[at].fullmatch(names[0])
        below = self.match(names[1:], is_folder, at + 1) if here else None
        if here is None or below is None:
            return None
        captured = [*map(_language, here.groups()), *below]
        return captured if len(set(captured)) <= 1 else None


def _language(captured: str) -> str:
    """The captured name or, of a hive folder such as `lang=fra`, its value."""
    return partition_value(captured.rpartition("=")[2])


def find_files(path: str, languages: Languages | None = None, counts: bool = False) -> list[Match]:
    """The files of the wanted languages, sorted. Refuses a path that names none.

    What evenlex wrote is passed over, except for stored tables if they are all that matches and
    ready counts are wanted.
    """
    names = storage.pin(path).split("/")
    first = next((i for i, name in enumerate(names) if _WILDCARD.search(name)), len(names))
    if first == 2 and not storage.is_local(path):
        raise UserError(f"{path}: a bucket's name cannot be a pattern. List one source for each.")
    # The working directory is no part of the pattern, whatever its name holds.
    root = storage.absolute("/".join(names[:first]) or ("/" if path.startswith("/") else "."))
    if first == len(names) and (file := storage.describe(root)):
        return [Match(file, None)]

    pattern = _Pattern([name for name in names[first:] if name not in ("", ".")])
    found: dict[str, tuple[str, str | None]] = {}
    listed: set[str] = set()
    left_out: set[str] = set()

    def wanted(name: str, is_folder: bool) -> bool:
        listed.add(name)
        captured = pattern.match(name.rstrip("/").split("/"), is_folder)
        if captured and languages and not languages.rename(captured[0]):
            left_out.add(captured[0])
            return False
        if captured is not None and not is_folder:
            found[storage.join(root, name)] = name, captured[0] if captured else None
        return captured is not None

    files = storage.list_files(root, wanted)
    files = [file for file in files if not is_output(found[file.url][0], listed)]
    files = [file for file in files if not is_table_file(file.url)] or (files if counts else [])
    matches = [Match(file, found[file.url][1]) for file in files]
    if not matches and not left_out:
        raise UserError(f"No file matches {path}. {_what_is_there(root, path)}")
    if languages and LANGUAGE in path:
        languages.check_found({*filter(None, (m.language for m in matches)), *left_out}, path)
    if not matches:
        raise UserError(f"No file of the included languages matches {path}. Check the pattern.")
    return matches


def _what_is_there(folder: str, path: str) -> str:
    names: set[str] = set()

    def note(name: str, is_folder: bool) -> bool:
        names.add(name.rstrip("/") + "/" * is_folder)
        return False

    storage.list_files(folder, note)
    while not names and storage.is_local(folder) and not os.path.isdir(folder):
        folder = os.path.dirname(folder)
        storage.list_files(folder, note)
    there = f"holds {listing(sorted(names))}" if names else "is empty or does not exist"
    has_others = set(path.replace(LANGUAGE, "")) & set("[{")
    rules = f" The wildcards are *, ?, ** and {LANGUAGE}." if has_others else ""
    return f"{folder} {there}. Check the path.{rules}"


def is_table_file(url: str) -> bool:
    return bool(_TABLE_FILE.fullmatch(url))


def is_output(name: str, listed: Collection[str]) -> bool:
    """Whether a file is part of a run, an export or a sweep. Names are relative to one folder."""
    folder, slash, base = name.rpartition("/")
    return bool(_SHIPPED_FILE.fullmatch(name)) or any(
        base in names and f"{folder}{slash}{mark}" in listed for mark, names in _BESIDE.items()
    )
