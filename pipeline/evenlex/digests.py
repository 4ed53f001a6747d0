"""Names for content. Stored tables and runs depend on these values."""

import hashlib
import json


def checksum(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(value: object) -> str:
    """A name for anything that JSON can hold."""
    return checksum(json.dumps(value, sort_keys=True).encode())[:32]
