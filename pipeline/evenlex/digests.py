"""What stored tables and runs depend on: their format number, and names for content."""

import hashlib
import json

from evenlex import __version__, storage
from evenlex.errors import UserError

FORMAT = 1  # of tables and manifests

_to_json = json.JSONEncoder(sort_keys=True).encode


def checksum(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(value: object) -> str:
    """A name for anything that JSON can hold."""
    return checksum(_to_json(value).encode())[:32]


def check_format(version: object, url: str) -> None:
    if isinstance(version, int) and version > FORMAT:
        raise UserError(
            f"{storage.redact(url)} is in format {version}, and evenlex {__version__} reads "
            f"formats up to {FORMAT}. Upgrade evenlex."
        )
