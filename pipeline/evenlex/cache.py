"""Where compiled kernels and automata are kept between runs. Anything there can be deleted.

An entry is one file, named by all that determines its content, and appears whole. There is no
index, so any number of processes and machines may write at once.
"""

import functools
import hashlib
import os
import pickle
import sys
import threading
import uuid
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import tokenizers

from evenlex.digests import checksum

_lock = threading.Lock()


def cache_folder(name: str) -> Path:
    """A folder under the user's cache. It may not exist yet."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("EVENLEX_CACHE") or Path(home, "evenlex"), name)


def read_entry(path: Path) -> bytes | None:
    """What `write_entry` was given, or None if the file is missing or fails zlib's checksum."""
    try:
        return zlib.decompress(path.read_bytes())
    except OSError, zlib.error:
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


def stored[Key, Value](derive: Callable[[Key], Value]) -> Callable[[Key], Value]:
    """Keep a function's results between runs, by the `repr` of its argument."""

    @functools.wraps(derive)
    def lookup(key: Key) -> Value:
        name = checksum(f"{derive.__name__} {key!r}".encode())[:32]
        path = cache_folder(f"text-{_sources_digest()}") / name
        with _lock:  # threads that start together derive it once
            if entry := read_entry(path):
                found: Value = pickle.loads(entry)
                return found
            value = derive(key)
            write_entry(path, pickle.dumps(value))
            return value

    return lookup


@functools.cache
def _sources_digest() -> str:
    here = Path(__file__).parent / "text"
    files = [*here.glob("*.py"), *here.parent.glob("kernels/text/*.py")]
    return sources_digest(
        f"{tokenizers.__version__} {np.__version__} {sys.version_info[:2]}", files
    )
