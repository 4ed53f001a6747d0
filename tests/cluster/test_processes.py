"""The local engine's worker processes, which take over where threads would wait for the GIL."""

import os
import pickle
import subprocess
import sys
from types import SimpleNamespace

import fsspec
import psutil
import pytest

import evenlex
from cluster.corpora import assert_same, loaded_counts, settings, write_corpus
from evenlex import UserError
from evenlex.config.tokenizer import TokenizerConfig
from evenlex.counts import engines, tasks
from evenlex.counts.tasks import Bundle
from evenlex.runtime.local import Effort, WorkerProcess, threads_enough
from evenlex.text import TextRules


@pytest.fixture
def sent(monkeypatch):
    """Makes any corpus worth a process. Lists the tasks that go to one."""
    given, run = [], WorkerProcess.run
    monkeypatch.setattr(tasks, "PER_TASK", Effort(10, 10))
    monkeypatch.setattr(engines, "cores", lambda: 2)
    monkeypatch.setattr(engines, "free_memory", lambda: 10**10)
    monkeypatch.setattr(WorkerProcess, "run", lambda *call: given.append(call[1]) or run(*call))
    return given


def workers_alive():
    children = psutil.Process().children()
    return [child for child in children if "evenlex.runtime.local" in child.cmdline()]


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
    shard = SimpleNamespace(nbytes=nbytes // shards, rows=None, file=SimpleNamespace(url="a.txt"))
    task = tasks.CountTask("counts", [shard] * shards, None, None, 0, False)
    assert threads_enough([Bundle([task])], workers) == threads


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


def test_a_mistake_in_the_data_is_reported_as_it_is(tmp_path, expected, sent):
    evenlex.count(settings(tmp_path))
    with open(sent[0].tasks[0].shards[0].file.url, "ab") as file:
        file.write(b"more")
    process = WorkerProcess()
    with pytest.raises(UserError, match="has changed since the run listed it"):
        process.run(sent[0], lambda _: None)
    process.close()


def test_a_killed_process_ends_the_run_which_then_resumes(
    tmp_path, expected, reference, sent, monkeypatch
):
    def doomed():
        process = WorkerProcess()
        process._process.kill()
        return process

    with monkeypatch.context() as patch:
        patch.setattr(engines, "WorkerProcess", doomed)
        with pytest.raises(UserError, match=r"status -9.*Lower `workers`"):
            evenlex.train(settings(tmp_path))
    evenlex.train(settings(tmp_path))
    assert_same(f"{tmp_path}/run", reference, expected)


def test_a_process_does_not_outlive_a_killed_driver():
    script = """
import os
import pickle
from evenlex.runtime.local import WorkerProcess
print(WorkerProcess()._process.pid, flush=True)
os.kill(os.getpid(), 9)
"""
    # Its stderr is the driver's, so this returns only once both have ended.
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (-9, b"")
    assert int(done.stdout) > 0


def test_rules_that_arrive_again_are_the_same_object():
    rules = TextRules.from_config(TokenizerConfig(), ["<s>"])
    first, second = (pickle.loads(pickle.dumps(rules)) for _ in range(2))
    assert first is second and first.digest == rules.digest
