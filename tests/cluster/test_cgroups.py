"""Limits on cores and memory, read from copies of what Linux shows in /proc and /sys."""

import os

import psutil
import pytest

from internals import cores, free_memory, runtime_machine

V2 = "30 24 0:26 {root} {mount} rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
V1 = (
    "31 24 0:27 {root} {mount}/cpu,cpuacct rw shared:5 - cgroup cgroup rw,cpu,cpuacct\n"
    "32 24 0:28 {root} {mount}/memory rw - cgroup cgroup rw,memory\n"
    "33 24 0:29 / {mount}/unified rw - cgroup2 cgroup2 rw\n"
)
OTHER = "22 1 8:1 / /a\\040disk rw - ext4  rw\n"
NO_V1_LIMIT = 9223372036854771712

LAYOUTS = {
    "container, v2": (V2, "/", "0::/", {"cpu.max": "250000 100000", "memory.max": 5000}),
    "systemd, v2": (
        V2,
        "/",
        "0::/user.slice/run:1.scope",
        {
            "user.slice/cpu.max": "300000 100000",
            "user.slice/memory.max": 9000,
            "user.slice/run:1.scope/cpu.max": "max 100000",
            "user.slice/run:1.scope/memory.max": "max",
            "user.slice/run:1.scope/memory.high": 5000,
            "system.slice/memory.max": 1,
        },
    ),
    "Slurm, v1": (
        V1,
        "/",
        "4:memory:/slurm/job_7/step_0\n3:cpu,cpuacct:/job_7\n1:name=systemd:/other\n0::/",
        {
            "cpu,cpuacct/cpu.cfs_quota_us": -1,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
            "cpu,cpuacct/job_7/cpu.cfs_quota_us": 150000,
            "cpu,cpuacct/job_7/cpu.cfs_period_us": 50000,
            "memory/memory.limit_in_bytes": NO_V1_LIMIT,
            "memory/slurm/job_7/memory.limit_in_bytes": 5000,
            "memory/slurm/job_7/step_0/memory.limit_in_bytes": NO_V1_LIMIT,
        },
    ),
    "container, v1": (
        V1,
        "/docker/abc",
        "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc",
        {
            "cpu,cpuacct/cpu.cfs_quota_us": 300000,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 5000,
        },
    ),
}


@pytest.fixture(autouse=True)
def machine_of_64_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime_machine, "PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_tightest_limit_above_the_process_applies(tmp_path, layout):
    mounts, root, groups, files = LAYOUTS[layout]
    (tmp_path / "mountinfo").write_text(OTHER + mounts.format(root=root, mount=tmp_path / "sys"))
    (tmp_path / "cgroup").write_text(f"{groups}\n")
    for name, content in files.items():
        (file := tmp_path / "sys" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{content}\n")
    assert (cores(), free_memory()) == (3, 5000)


@pytest.mark.parametrize(
    ("layout", "folder", "limit", "stat"),
    [
        ("container, v2", "", "memory.max", "anon {0}\nfile {1}\nshmem {0}\n"),
        (
            "container, v1",
            "memory",
            "memory.limit_in_bytes",
            "rss 1\nshmem 1\ntotal_cache {1}\ntotal_rss {0}\ntotal_shmem {0}\n",
        ),
    ],
)
def test_what_other_processes_of_the_group_hold_is_not_free(tmp_path, layout, folder, limit, stat):
    mounts, root, groups, _ = LAYOUTS[layout]
    (tmp_path / "mountinfo").write_text(mounts.format(root=root, mount=tmp_path / "sys"))
    (tmp_path / "cgroup").write_text(f"{groups}\n")
    (group := tmp_path / "sys" / folder).mkdir(parents=True)
    (group / limit).write_text(str(10**11))
    (group / "memory.stat").write_text(stat.format(5 * 10**10, 10**9))
    assert free_memory() == pytest.approx(psutil.Process().memory_info().rss, rel=0.1)


def test_a_system_without_cgroups_has_no_limits():
    assert cores() == 64 and free_memory() > 10**7
