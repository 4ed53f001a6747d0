"""The cores and memory that this process may use. They never affect a result.

The limits of its Linux control group, v1 or v2, and of every group above it apply. Slurm and
systemd nest groups, while loky and Ray read only the topmost.
"""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

PROCESS = Path("/proc/self")


INTERPRETER_BYTES = 400 * 10**6  # Python, the libraries, and on a first run the compiler


def cpu_limits() -> Iterator[float]:
    """In cores."""
    for group in _groups("cpu"):
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                yield quota / period


def memory_limits() -> Iterator[tuple[int, int]]:
    """In bytes, each with what its group holds and cannot drop, as it can the cache of files.

    Above `memory.high` a process is not killed, but all but stopped.
    """
    for group in _groups("memory"):
        for limit in _numbers(group, "memory.max", "memory.high", "memory.limit_in_bytes"):
            stat = dict(map(str.split, _text(group / "memory.stat").splitlines()))
            kinds = ("total_rss", "total_shmem") if "total_rss" in stat else ("anon", "shmem")
            yield limit, sum(int(stat.get(kind, 0)) for kind in kinds)


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of those above it, as far as they are mounted."""
    paths: dict[str, PurePosixPath] = {}  # by controller; v2 names none
    for line in _text(PROCESS / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        paths |= dict.fromkeys(controllers.split(","), PurePosixPath(path))
    for line in _text(PROCESS / "mountinfo").splitlines():
        _, _, _, root, mount_point, *_, kind, _, options = line.split(" ")
        if kind == "cgroup2":
            own = paths.get("")
        elif kind == "cgroup" and controller in options.split(","):
            own = paths.get(controller)
        else:
            continue
        if own and own.is_relative_to(root):
            below = own.relative_to(root)
            yield from (Path(mount_point, group) for group in (below, *below.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """Those in the files that exist, less the `max` or `-1` that stands for no limit."""
    return [int(word) for name in names for word in _text(group / name).split() if word.isdigit()]


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="surrogateescape")
    except OSError:
        return ""


def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([allowed or 1, *map(math.ceil, cpu_limits())])


def free_memory() -> int:
    """The bytes that this process could grow to."""
    own: int = psutil.Process().memory_info().rss
    in_groups = (limit - max(held - own, 0) for limit, held in memory_limits())
    return max(0, min([psutil.virtual_memory().available + own, *in_groups]))
