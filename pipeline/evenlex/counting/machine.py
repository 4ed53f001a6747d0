"""What this process may use. It decides how work is cut up, and never what comes out."""

import ctypes
import gc
import math
import os
import sys
from pathlib import Path

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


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


def tune_process() -> None:
    """Settings of the whole process, which the library leaves alone when others call it."""
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start one a core, to spin
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # glibc would give each batch's memory back to the system, and fault it in again.
        mallopt(M_TRIM_THRESHOLD, 128 << 20)
        mallopt(M_MMAP_THRESHOLD, 32 << 20)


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
