"""Names for content. Stored tables and runs depend on these values."""

import hashlib
import json

_to_json = json.JSONEncoder(sort_keys=True).encode


def checksum(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(value: object) -> str:
    """A name for anything that JSON can hold."""
    return checksum(_to_json(value).encode())[:32]
