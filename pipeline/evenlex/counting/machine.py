"""What this process may use. It decides how work is cut up, and never what comes out."""

import math
import os
from pathlib import Path


def _cgroup(name: str) -> list[int]:
    """A container's limit, as numbers; empty where there is none."""
    try:
        return [int(field) for field in Path("/sys/fs/cgroup", name).read_text().split()]
    except (OSError, ValueError):
        return []


def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = _cgroup("cpu.max")
    return min(allowed or 1, math.ceil(quota[0] / quota[1])) if quota else allowed or 1


def free_memory() -> int:
    """The bytes that this process could grow to."""
    import psutil

    reach: int = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    return min([reach, *_cgroup("memory.max")])


def configure_libraries(threads: int) -> None:
    """Left alone, Arrow and polars keep what they free, and the next stage cannot use it.

    polars reads its settings when it is imported, which only a reduce does.
    """
    import pyarrow as pa

    pa.set_memory_pool(pa.system_memory_pool())
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:0,muzzy_decay_ms:0")
    os.environ["POLARS_MAX_THREADS"] = str(min(threads, cores()))


def release_memory() -> None:
    """Hand freed memory back to the system. For this pool, that is glibc's `malloc_trim`."""
    import pyarrow as pa

    pa.system_memory_pool().release_unused()
