"""Real processes and a real S3 server, with faults placed at chosen requests."""

import signal
import subprocess
import sys
import threading
import time

import polars as pl
import pytest

import evenlex
from cluster.corpora import assert_same, finish, saved, settings, start, trap
from evenlex import UserError
from internals import imports
from places import files_under, write_file

pytestmark = pytest.mark.slow

MOMENTS = {
    "planning": ("GET", "list-type"),
    "counting": ("PUT", ".partial"),
    "recording a task": ("PUT", ".receipt"),
    "reducing": ("GET", ".partial"),
    "committing a table": ("PUT", "table.json"),
    "cleaning up": ("POST", "delete"),
    "loading": ("GET", r"counts/.*\.parquet"),
    "after training": ("PUT", ".writing"),
    "publishing": ("PUT", "tokenizer_config.json"),
    "finishing": ("PUT", "manifest.json"),
}
READING_BACK = ["trainer.memory=2GB"]  # without a budget, small tables stay in memory


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_killed_driver(bucket, stored, reference, s3_server, tmp_path, moment):
    trap(s3_server, *MOMENTS[moment], lambda: process.kill(), then_refuse=True)
    overrides = READING_BACK if moment in ("reducing", "loading") else []
    process = start("train", saved(settings(bucket), tmp_path), *overrides)
    finish(process, status=-signal.SIGKILL)
    with pytest.raises(UserError, match="no finished run"):
        evenlex.open_run(f"{bucket}/run")
    s3_server.requests.clear()
    evenlex.train(settings(bucket))
    assert_same(f"{bucket}/run", reference, stored)
    if moment in ("reducing", "loading", "publishing"):
        assert not [r for r in s3_server.requests if r[0] == "HEAD" and r[1].endswith(".txt")]


def test_ctrl_c_waits_for_no_thread(bucket, stored, reference, s3_server, tmp_path):
    release = threading.Event()
    reached = trap(s3_server, "PUT", ".partial", lambda: release.wait(250))
    process = start("train", saved(settings(bucket), tmp_path))
    assert reached.wait(120)
    process.send_signal(signal.SIGINT)
    assert "resumes" in finish(process, status=130)[1]
    release.set()
    evenlex.train(settings(bucket))
    assert_same(f"{bucket}/run", reference, stored)


def test_ctrl_c_waits_for_no_call():
    script = imports("stopping_at_once") + (
        "import hashlib, os, signal, threading\n"
        "with stopping_at_once():\n"
        "    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()\n"
        "    hashlib.pbkdf2_hmac('sha512', b'for', b'hours', 2**31 - 1, 4096)"
    )
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 130


@pytest.mark.parametrize("fault", ["overloaded", "down"])
def test_a_passing_fault_of_the_store(bucket, stored, reference, s3_server, tmp_path, fault):
    reached = trap(s3_server, "PUT", ".partial", lambda: None)
    process = start("train", saved(settings(bucket), tmp_path))
    assert reached.wait(120)
    with getattr(s3_server, fault)():
        time.sleep(7)
        assert process.poll() is None
    finish(process)
    assert_same(f"{bucket}/run", reference, stored)


def test_a_store_that_stays_down_and_then_returns(bucket, stored, reference, s3_server, tmp_path):
    reached = trap(s3_server, "PUT", ".receipt", lambda: None)
    config = saved(settings(bucket), tmp_path)
    process = start("train", config, env={"EVENLEX_STORE_PATIENCE": "1"})
    assert reached.wait(120)
    with s3_server.down():
        assert "unreachable" in finish(process, status=2)[1]
    finish(start("train", config))
    assert_same(f"{bucket}/run", reference, stored)


def test_damaged_pieces_and_tables(bucket, stored, reference, s3_server):
    def damage(suffix):
        names = [name for name in files_under(f"{bucket}/run/counts") if name.endswith(suffix)]
        write_file(f"{bucket}/run/counts/{names[-1]}", b"damaged")

    reached = trap(s3_server, "GET", ".partial", lambda: damage(".partial"))
    evenlex.count(settings(bucket), READING_BACK)
    assert reached.is_set()
    damage(".parquet")
    evenlex.train(settings(bucket))
    assert_same(f"{bucket}/run", reference, stored)


@pytest.mark.parametrize("size", [300, 200])
def test_two_runs_at_once(bucket, stored, reference, s3_server, tmp_path, size):
    together = threading.Barrier(2, timeout=120)
    s3_server.refuse = lambda method, path: (
        method == "PUT" and path.endswith(".writing") and together.wait() is None
    )
    config = saved(settings(bucket), tmp_path)
    runs = [
        start("train", config),
        start("train", config, "workers=5", f"trainer.vocab_size={size}"),
    ]
    logs = [run.communicate(timeout=200)[1] for run in runs]
    assert sorted(run.returncode for run in runs) == ([0, 0] if size == 300 else [0, 2]), logs
    if runs[0].returncode:
        assert evenlex.open_run(f"{bucket}/run").tokenizer.get_vocab_size() == 200
        evenlex.train(config, overwrite=True)
    assert_same(f"{bucket}/run", reference, stored)


def test_2000_languages_in_20000_files(tmp_path):
    for language in range(2000):
        (tmp_path / f"corpus/l{language}").mkdir(parents=True)
        for index in range(10):
            (tmp_path / f"corpus/l{language}/{index}.txt").write_text(f"all w{language} f{index}\n")
    run = evenlex.train(settings(tmp_path))
    assert len(run.manifest["languages"]) == 2000
    assert run.counts.filter(word="all")["count"].to_list() == [10] * 2000
    assert len(files_under(f"{run.url}/counts")) == 2 * 2000


def test_2000_languages_in_a_column(tmp_path):
    rows = pl.DataFrame({"lang": [f"l{index}" for index in range(2000)]})
    for index in range(10):
        rows.with_columns(text="all " + pl.col("lang")).write_parquet(tmp_path / f"{index}.parquet")
    source = {"path": f"{tmp_path}/*.parquet", "language_column": "lang"}
    run = evenlex.train(settings(tmp_path, corpus=source))
    assert run.counts["count"].to_list() == [10] * 4000
    assert len(files_under(f"{run.url}/counts")) == 2
