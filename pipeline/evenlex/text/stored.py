"""A disk cache for tables that take up to a second to derive."""

import contextlib
import functools
import os
import pickle
import tempfile
import threading
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import tokenizers

from evenlex.cache import cache_folder, sources_digest
from evenlex.digests import checksum

Key = TypeVar("Key")
Value = TypeVar("Value")

_lock = threading.Lock()


def stored(derive: Callable[[Key], Value]) -> Callable[[Key], Value]:
    """Keep a function's results between runs, by the `repr` of its argument."""

    @functools.wraps(derive)
    def lookup(key: Key) -> Value:
        name = checksum(f"{derive.__name__} {key!r}".encode())[:32]
        path = cache_folder(f"text-{_sources_digest()}") / name
        with _lock:  # threads that start together derive it once
            with contextlib.suppress(OSError, zlib.error):  # absent or damaged
                found: Value = pickle.loads(zlib.decompress(path.read_bytes()))
                return found
            value = derive(key)
            with contextlib.suppress(OSError):  # the next run derives it again
                with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
                    file.write(zlib.compress(pickle.dumps(value), 1))
                os.replace(file.name, path)
            return value

    return lookup


@functools.cache
def _sources_digest() -> str:
    here = Path(__file__).parent
    files = [*here.glob("*.py"), *here.parent.glob("kernels/text/*.py")]
    return sources_digest(tokenizers.__version__, files)
