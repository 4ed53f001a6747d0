"""Called as a library, evenlex leaves its process as it found it."""

import asyncio
import gc
import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cluster.corpora import write_corpus
from internals import process

# A network of its own, with an address besides loopback that Ray would take, and no way out.
ISOLATED = [
    *("unshare", "--map-root-user", "--net", "sh", "-ec"),
    "ip link set lo up; ip address add 10.9.9.9/32 dev lo; "
    'ip route add default dev lo src 10.9.9.9; exec "$@"',
    "-",
]


def changes(folder, calls, prefix=(), unset=()):
    """By call, the settings that it changed in a new process."""
    write_corpus(folder / "corpus", [("eng", 2), ("rus", 1)])
    tuned = ("POLARS_MAX_THREADS", "_RJEM_MALLOC_CONF", "OPENBLAS_NUM_THREADS", *unset)
    environment = {name: value for name, value in os.environ.items() if name not in tuned}
    environment["RAY_TMPDIR"] += "/lib"
    path = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment["PYTHONPATH"] = os.pathsep.join(path)
    command = [*prefix, sys.executable, "-P", Path(__file__).with_name("caller.py"), calls]
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=250
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_no_call_changes_the_process(tmp_path):
    calls = ["import", "count", "train", "BpeTrainer", "BPE", "sweep", "evaluate", "export"]
    assert changes(tmp_path, "local_calls") == [f"{call} []" for call in calls]


@pytest.mark.slow
def test_a_private_ray_keeps_to_loopback_and_leaves_nothing(tmp_path):
    if sys.platform != "linux" or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("needs a network namespace")
    unset = [
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV",
        "RAY_USAGE_STATS_ENABLED",
    ]
    assert changes(tmp_path, "ray_calls", ISOLATED, unset) == ["a private Ray, and Ctrl-C []"]


@pytest.mark.slow
def test_the_callers_ray_stays_connected_and_its_workers_unchanged(tmp_path):
    assert changes(tmp_path, "calls_on_the_callers_ray") == ["the caller's Ray []"]


def test_the_command_line_tunes_its_process(tmp_path):
    write_corpus(tmp_path / "corpus", [("eng", 1)])
    (tmp_path / "config.yaml").write_text("{output: run, corpus: corpus/eng/0.txt, workers: 1}")
    script = """
import atexit, os, pyarrow
from evenlex.cli import main
pool = pyarrow.default_memory_pool
atexit.register(lambda: print(os.environ["POLARS_MAX_THREADS"], pool().backend_name))
main()
"""
    command = [sys.executable, "-c", script, "count", "config.yaml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.endswith("1 system\n"), done.stderr


@pytest.mark.parametrize(("error", "logged"), [(ConnectionResetError, 0), (KeyError, 1)])
def test_our_own_process_logs_no_traceback_for_a_lost_connection(
    error, logged, caplog, monkeypatch
):
    class ClientRequest:
        async def write_bytes(self):
            raise error

    async def abandon():
        await asyncio.wait([asyncio.create_task(ClientRequest().write_bytes())])

    monkeypatch.setattr(process, "_is_own", False)
    monkeypatch.setattr(logging.getLogger("asyncio"), "filters", [])
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    process.claim_process()
    asyncio.run(abandon())
    gc.collect()
    assert caplog.text.count("never retrieved") == logged
