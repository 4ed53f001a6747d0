"""A disk cache for tables that take up to a second to derive."""

import functools
import pickle
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import tokenizers

from evenlex.cache import cache_folder, read_entry, sources_digest, write_entry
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
            if entry := read_entry(path):
                found: Value = pickle.loads(entry)
                return found
            value = derive(key)
            write_entry(path, pickle.dumps(value))
            return value

    return lookup


@functools.cache
def _sources_digest() -> str:
    here = Path(__file__).parent
    files = [*here.glob("*.py"), *here.parent.glob("kernels/text/*.py")]
    return sources_digest(
        f"{tokenizers.__version__} {np.__version__} {sys.version_info[:2]}", files
    )
