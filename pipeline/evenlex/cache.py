"""Where compiled kernels and automata are kept between runs. Anything there can be deleted.

An entry is one file, named by all that determines its content, and appears whole. There is no
index, so any number of processes and machines may write at once.
"""

import hashlib
import os
import uuid
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def cache_folder(name: str) -> Path:
    """A folder under the user's cache. It may not exist yet."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("EVENLEX_CACHE") or Path(home, "evenlex"), name)


def read_entry(path: Path) -> bytes | None:
    """What `write_entry` was given, or None if the file is missing or fails zlib's checksum."""
    try:
        return zlib.decompress(path.read_bytes())
    except (OSError, zlib.error):
        return None


def write_entry(path: Path, data: bytes) -> OSError | None:
    """Returns the error of a full or read-only disk, which costs only later runs' time."""
    draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(zlib.compress(data, 1))
        draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        return error
    return None


def sources_digest(salt: str, files: Iterable[Path]) -> str:
    """Names what is derived from these source files, so that it is derived anew if one changes."""
    digest = hashlib.sha256(salt.encode())
    for file in sorted(files):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
