"""A head with much memory, no CPUs and no authentication, and the nodes that join it."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from cluster.corpora import assert_same, finish, saved, settings, start, wait_until
from cluster.echo import Echo, Reserved
from evenlex import UserError
from internals import INTERPRETER_BYTES, RayEngine, ray_engine

pytestmark = pytest.mark.slow
GB = 10**9
TESTS = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def head():
    from ray.cluster_utils import Cluster

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(TESTS), prepend=os.pathsep)
        patch.setenv("RAY_TMPDIR", f"{os.environ['RAY_TMPDIR']}/zero")
        cluster = Cluster(shutdown_at_exit=False, enable_token_auth=False)
        cluster.add_node(
            num_cpus=0, memory=64 * GB, object_store_memory=80_000_000, include_dashboard=False
        )
        patch.setenv("RAY_ADDRESS", cluster.address)
        yield cluster
        cluster.shutdown()


@pytest.fixture
def add_node(head):
    def add(cpus, memory, **environment):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in environment.items():
                patch.setenv(name, value)
            head.add_node(num_cpus=cpus, memory=int(memory), object_store_memory=80_000_000)

    yield add
    for node in list(head.worker_nodes):
        head.remove_node(node)


@pytest.fixture
def engine(add_node):
    with closing(RayEngine(None, "memory://counts")) as engine:
        yield engine


def demand(head):
    """The number of waiting tasks, as an autoscaler is told it."""
    from ray._raylet import GcsClient
    from ray.autoscaler.v2.sdk import get_cluster_resource_state

    state = get_cluster_resource_state(GcsClient(address=head.address))
    return sum(request.count for request in state.pending_resource_requests)


def results(engine, tasks, memory=0):
    return [result for _, result in engine.run("Testing", tasks, memory)]


def test_from_zero_the_plan_is_for_growth_and_for_the_first_nodes_memory(head, add_node, engine):
    assert engine.workers >= 64  # so that 4 GB is cut into tasks of one shard
    with ThreadPoolExecutor(1) as pool:
        memory = pool.submit(lambda: engine.task_memory)
        wait_until(lambda: demand(head) or memory.done())
        add_node(2, 2 * GB)
        assert memory.result(90) == GB - INTERPRETER_BYTES


def test_the_node_with_least_memory_for_each_cpu_decides(add_node, engine):
    add_node(1, 8 * GB)
    add_node(2, 1.5 * GB)
    assert engine.task_memory == 0.75 * GB - INTERPRETER_BYTES


def test_more_tasks_are_queued_as_nodes_join(add_node, engine, monkeypatch):
    monkeypatch.setattr(ray_engine, "QUEUED_TASKS", 1)
    add_node(1, GB)
    assert engine.task_memory
    import ray

    queued, wait = [], ray.wait
    monkeypatch.setattr(ray, "wait", lambda refs, **o: queued.append(len(refs)) or wait(refs, **o))
    stage = engine.run("Testing", [Echo(number) for number in range(40)])
    first = next(stage)
    assert max(queued) == 3
    add_node(2, 2 * GB)
    assert sorted(result for _, result in [first, *stage]) == list(range(40))
    assert max(queued) == 7


def test_a_task_takes_the_cpus_whose_memory_it_needs(add_node, engine):
    add_node(4, 1.2 * GB)
    assert results(engine, [Reserved()]) == [2]
    assert results(engine, [Reserved()], memory=GB // 2) == [3]
    assert results(engine, [Reserved()], memory=100 * GB) == [4]
    assert results(engine, [Reserved(least=3)]) == [4]


def test_a_run_waits_for_its_first_node(head, add_node, tmp_path, expected, reference):
    process = start("train", saved(settings(tmp_path, engine="ray", workers=None), tmp_path))
    wait_until(lambda: demand(head) or process.poll() is not None)
    add_node(1, GB)
    assert "Waiting for a node" in finish(process)[1]
    assert_same(tmp_path / "run", reference, expected)


@pytest.mark.parametrize("token", [{}, {"RAY_AUTH_TOKEN": "0" * 32}])
def test_a_cluster_without_authentication(head, token, tmp_path, expected, monkeypatch):
    monkeypatch.delenv("RAY_AUTH_MODE")
    config = saved(settings(tmp_path, engine="ray"), tmp_path)
    message = finish(start("train", config, env=token), status=2)[1].partition("Error:")[2]
    assert "before Ray 2.61, set RAY_AUTH_MODE=disabled" in " ".join(message.split())


def test_a_cluster_of_another_version(head, tmp_path, expected):
    script = "import ray; from evenlex.cli import main; ray.__version__ = '2.99.0'; main()"
    config = saved(settings(tmp_path, engine="ray"), tmp_path)
    command = [sys.executable, "-c", script, "train", config]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert done.returncode == 2 and "2.99.0" in done.stderr and "evenlex submit" in done.stderr


@pytest.mark.parametrize("module", ["pyarrow", "numba"])  # needed by every task, and by counting
def test_a_node_that_lacks_a_dependency(add_node, module, tmp_path, expected):
    (tmp_path / f"{module}.py").write_text(f"import {module}_is_absent")
    add_node(1, GB, PYTHONPATH=str(tmp_path))
    log = finish(start("train", saved(settings(tmp_path, engine="ray"), tmp_path)), status=2)[1]
    assert f"No module named '{module}_is_absent'" in log and "one image" in log


def test_a_node_that_cannot_install_the_environment(head, add_node):
    import ray

    add_node(1, GB, PIP_NO_INDEX="1")
    # Only the worker installs: these nodes share a folder, in which the head would get in its way.
    environment = {"pip": ["absent-package"], "config": {"eager_install": False}}
    with (
        ray.init(head.address, runtime_env=environment),
        pytest.raises(UserError, match=r"absent-package.*package index") as refusal,
    ):
        results(RayEngine(None, "memory://counts"), [Echo(1)])
    assert "Traceback" not in str(refusal.value) and len(str(refusal.value)) < 500
