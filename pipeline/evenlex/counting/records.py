"""The small JSON files that say what is finished."""

import json
from typing import Any

from evenlex import __version__, storage
from evenlex.digests import digest
from evenlex.errors import UserError

FORMAT = 1  # of tables and manifests


def check_format(version: object, url: str) -> None:
    if isinstance(version, int) and version > FORMAT:
        raise UserError(
            f"{storage.redact(url)} is in format {version}, and evenlex {__version__} reads "
            f"formats up to {FORMAT}. Upgrade evenlex."
        )


def write_file(url: str, data: bytes | memoryview, exclusive: bool = False) -> None:
    try:
        storage.write_bytes(url, data, exclusive)
    except storage.Missing:  # another run has finished this table, and swept the draft away
        storage.write_bytes(url, data, exclusive)


def write_record(url: str, content: dict[str, Any], exclusive: bool = False) -> None:
    record = {"format_version": FORMAT, **content, "digest": digest(content)}
    write_file(url, json.dumps(record, indent=1).encode(), exclusive)


def read_record(url: str) -> dict[str, Any] | None:
    """What `write_record` was given, or None if the file is missing or damaged."""
    try:
        content = json.loads(storage.read_bytes(url))
    except (FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError):
        return None
    if not isinstance(content, dict):
        return None
    check_format(content.pop("format_version", None), url)
    return content if content.pop("digest", None) == digest(content) else None
