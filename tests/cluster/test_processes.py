"""The local engine's worker processes, which take over where threads would wait for the GIL."""

import os
import pickle
import subprocess
import sys

import fsspec
import loky
import psutil
import pytest

import evenlex
from cluster.corpora import assert_same, loaded_counts, settings, write_corpus
from cluster.echo import VALUES, Call
from evenlex import UserError
from internals import (
    Effort,
    Runtime,
    TextRules,
    TokenizerConfig,
    counts_tasks,
    imports,
    runtime_local,
)


@pytest.fixture
def sent(monkeypatch):
    """Makes any corpus worth a process. Lists the tasks that go to one."""
    given, submit = [], loky.ProcessPoolExecutor.submit
    monkeypatch.setattr(counts_tasks, "PER_TASK", Effort(10, 10))
    monkeypatch.setattr(runtime_local, "cores", lambda: 2)
    monkeypatch.setattr(runtime_local, "free_memory", lambda: 10**10)
    monkeypatch.setattr(
        loky.ProcessPoolExecutor, "submit", lambda *call: given.append(call[2]) or submit(*call)
    )
    return given


def in_a_process(function):
    """The first of two tasks goes to the process, and the second to the thread."""
    first = Call(function, nbytes=2)
    with Runtime("local", 2, None, "") as runtime:
        results = list(runtime.engine.run("Calling", [first, Call(int)]))
    return next(result for task, result in results if task is first)


def workers_alive():
    return [child for child in psutil.Process().children() if "Loky" in " ".join(child.cmdline())]


@pytest.mark.parametrize(
    ("nbytes", "shards", "workers", "threads"),
    [
        (10**9, 30, 2, 2),
        (10**8, 30, 64, 64),  # over before a process has started
        (10**11, 3000, 64, 8),
        (10**8, 20_000, 2, 1),
    ],
)
def test_processes_are_used_once_threads_would_wait(nbytes, shards, workers, threads):
    costs = zip(counts_tasks.PER_BYTE, counts_tasks.PER_SHARD, strict=True)
    effort = Effort(*(per_byte * nbytes + per_shard * shards for per_byte, per_shard in costs))
    assert runtime_local.threads_enough(effort, workers) == threads


@pytest.mark.parametrize("size", [10**6, 500])
def test_a_run_is_the_same(tmp_path, expected, reference, sent, shard_bytes, size):
    shard_bytes(size)
    evenlex.train(settings(tmp_path))
    assert sent and not workers_alive()
    assert_same(f"{tmp_path}/run", reference, expected)


def test_credentials_that_the_program_set_reach_the_process(bucket, stored, sent, monkeypatch):
    secret = {"key": "AWS_ACCESS_KEY_ID", "secret": "AWS_SECRET_ACCESS_KEY"}
    given = {option: os.environ[name] for option, name in secret.items()}
    monkeypatch.setitem(fsspec.config.conf, "s3", given)
    for name in secret.values():
        monkeypatch.delenv(name)
    assert loaded_counts(settings(bucket)) == stored
    assert sent


def test_what_only_this_process_can_reach_stays_here(tmp_path, sent):
    root = f"memory://{tmp_path.name}"
    expected = write_corpus(f"{root}/corpus")
    assert loaded_counts(settings(root)) == expected
    assert not sent


def test_a_budget_keeps_to_threads(tmp_path, expected, sent):
    assert loaded_counts(settings(tmp_path, trainer={"memory": "8GB"})) == expected
    assert not sent


def test_a_process_may_return_anything(sent):
    process, values = in_a_process(lambda: (os.getpid(), VALUES))
    assert process != os.getpid() and repr(values) == repr(VALUES)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda: evenlex.open_run("/absent"), UserError, "^There is no finished run"),
        (lambda: bytearray(2**60), MemoryError, "^$"),
        (lambda: os.kill(os.getpid(), 9), UserError, r"was killed.*Lower `workers`"),
    ],
)
def test_a_failure_in_a_process_is_reported_as_it_is(sent, function, error, message):
    with pytest.raises(error, match=message):
        in_a_process(function)
    assert sent and not workers_alive()


def test_a_process_does_not_outlive_a_killed_driver():
    script = f"""
import os, time
{imports("Effort", "Runtime", "runtime_local")}

class Kill:
    nbytes, effort, driver = 1, Effort(10, 10), os.getpid()
    def run(self, advance):
        if os.getpid() != self.driver:
            os.kill(self.driver, 9)
        time.sleep(600)

runtime_local.cores, runtime_local.free_memory = lambda: 2, lambda: 10**10
list(Runtime("local", 2, None, "").engine.run("Killing", [Kill(), Kill()]))
"""
    # Its stderr is the driver's, so this returns only once both have ended.
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert done.returncode == -9 and b"Traceback" not in done.stderr


def test_rules_that_arrive_again_are_the_same_object():
    rules = TextRules.from_config(TokenizerConfig(), ["<s>"])
    first, second = (pickle.loads(pickle.dumps(rules)) for _ in range(2))
    assert first is second and first.digest == rules.digest
