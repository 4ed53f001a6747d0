"""Overlapping the requests to a remote store."""

import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from evenlex.storage.urls import is_local

T = TypeVar("T")
R = TypeVar("R")

REQUESTS_AT_ONCE = 32

_thread = threading.local()


def map_files(url: str, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map a function that opens files in the store of `url`. Requests to a remote one overlap.

    A call from within `function` starts no further threads.
    """
    if len(items) < 2 or is_local(url) or hasattr(_thread, "is_in_pool"):
        return list(map(function, items))
    from multiprocessing.pool import ThreadPool  # whose threads do not hold up a Ctrl-C

    size = min(len(items), REQUESTS_AT_ONCE)
    with ThreadPool(size, setattr, (_thread, "is_in_pool", True)) as pool:
        return list(pool.imap(function, items))
