"""Sparing the time that the garbage collector and the allocator would take."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


@contextmanager
def few_collections() -> Iterator[None]:
    """For work that makes many objects and little garbage, as imports and vocabularies do."""
    before = gc.get_threshold()
    if not 0 < before[0] < OBJECTS_BETWEEN_COLLECTIONS:  # off, or another call has seen to it
        yield
        return
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def reuse_freed_memory() -> None:
    """glibc would give each batch's memory back to the system, and then fault it in again.

    It stops that for blocks as large as the largest that has been freed, up to 32 MB.
    """
    bytes(31 << 20)


@contextmanager
def own_process() -> Iterator[None]:
    """Settings for a whole process, which the library leaves alone when others call it."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start one a core, to spin
    with few_collections():
        try:
            yield
        finally:
            gc.freeze()  # or exit would search all objects once more
