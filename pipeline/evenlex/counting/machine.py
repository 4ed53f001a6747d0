"""What this process may use. It decides how work is cut up, and never what comes out."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager

from evenlex.counting import cgroups
from evenlex.errors import UserError
from evenlex.interpreter import POLARS_ALLOCATOR, is_own_process

INTERPRETER_BYTES = 400 * 10**6  # Python, the libraries, and on a first run the compiler


class OutOfMemory(UserError, MemoryError):
    """The system refused memory."""


def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([allowed or 1, *map(math.ceil, cgroups.cpu_limits())])


def free_memory() -> int:
    """The bytes that this process could grow to."""
    import psutil

    own: int = psutil.Process().memory_info().rss
    in_groups = (limit - max(held - own, 0) for limit, held in cgroups.memory_limits())
    return max(0, min([psutil.virtual_memory().available + own, *in_groups]))


@contextmanager
def explaining_memory_errors() -> Iterator[None]:
    try:
        yield
    except OutOfMemory:
        raise
    except MemoryError as error:
        raise OutOfMemory(
            "Out of memory. Lower `workers` or, to train from a config, set `trainer.memory` to "
            "less than this process may use. Stored counts are kept, and will be reused."
        ) from error


def configure_libraries(threads: int) -> None:
    """Left alone, Arrow and polars keep what they free, and the next stage cannot use it.

    polars reads its settings when it is imported, so this must come first. A program that calls
    evenlex keeps its own settings.
    """
    if not is_own_process():
        return
    import pyarrow as pa

    pa.set_memory_pool(pa.system_memory_pool())
    os.environ.setdefault(POLARS_ALLOCATOR, "dirty_decay_ms:0,muzzy_decay_ms:0")
    os.environ["POLARS_MAX_THREADS"] = str(min(threads, cores()))


def release_memory() -> None:
    """Hand freed memory back to the system. For the system's pool, that is `malloc_trim`."""
    import pyarrow as pa

    if not is_own_process():
        pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()
