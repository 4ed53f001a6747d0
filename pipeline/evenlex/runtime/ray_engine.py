"""The engine that runs tasks on a Ray cluster: the one there is, or else one of its own."""

import math
import os
import socket
import sys
import tempfile
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import cloudpickle

import evenlex
from evenlex import progress, storage
from evenlex.errors import UserError
from evenlex.runtime.local import LEAST_TASK_MEMORY, MOST_TASK_MEMORY
from evenlex.runtime.machine import INTERPRETER_BYTES, cores, memory_limits
from evenlex.runtime.ray_connection import connection, import_failure, setup_failure
from evenlex.runtime.tasks import Task, failure, largest_first, result_of, run_pickled

ATTEMPTS = 4
CONNECT_SECONDS = 5
# Ray does not tell how far a cluster can grow, so work is cut for at least this many workers.
# More would gain nothing: by the time that nodes have started, so few tasks are done.
WORKERS_TO_GROW_TO = 256
QUEUED_TASKS = 1024  # beyond those that can run. An autoscaler adds nodes for tasks that wait.
JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"  # set for the driver of a Ray job
PACKAGE = str(Path(evenlex.__file__).parent)


def in_ray_environment() -> bool:
    return bool(os.environ.get("RAY_ADDRESS") or os.environ.get(JOB_VARIABLE))


def check_reachable(address: str) -> None:
    """Ray itself keeps trying for minutes."""
    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        port = url.port or {"http": 80, "https": 443, "ray": 10001}.get(url.scheme, 6379)
        socket.create_connection((url.hostname or "", port), CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot reach the Ray cluster at {storage.redact(address)}: {error}. "
            "Check the address, and that the cluster is running."
        ) from None


def _cluster_address() -> str | None:
    """RAY_ADDRESS, or the note that `ray start` leaves."""
    if address := os.environ.get("RAY_ADDRESS"):
        return None if address == "local" else address
    note = Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir(), "ray/ray_current_cluster")
    with suppress(FileNotFoundError, UserError):  # the note outlives a cluster that has crashed
        check_reachable(address := note.read_text().strip())
        return address
    return None


def _execute(task: bytes, shared_folder: str | None) -> bytes:
    if shared_folder and not os.path.isdir(shared_folder):
        error = UserError(
            f"The node {socket.gethostname()} cannot see {shared_folder}. On a cluster, set "
            "`output` or `counts` to a URL such as s3://..., or to a disk that all nodes share."
        )
        return failure(error)
    return run_pickled(task)


class _NodeLimit:
    """A task that gives its node's id and its limit on memory. Ray sees none in nested cgroups."""

    nbytes = 0

    def run(self, advance: progress.Advance) -> tuple[str, float]:
        import ray

        limits = (limit for limit, _ in memory_limits())
        return ray.get_runtime_context().get_node_id(), min(limits, default=math.inf)


def _outcome(ray: Any, reference: Any) -> bytes:
    try:
        outcome: bytes = ray.get(reference)
    except ray.exceptions.RuntimeEnvSetupError as error:
        raise UserError(setup_failure(str(error))) from None
    except ray.exceptions.RayError as error:
        if message := import_failure(str(error)):
            raise UserError(message) from None
        raise
    return outcome


def _worker_losses(ray: Any) -> tuple[type[Exception], ...]:
    """The errors after which a task should run again."""
    errors = ray.exceptions
    return (
        MemoryError,
        errors.OutOfMemoryError,
        errors.WorkerCrashedError,
        errors.NodeDiedError,
        errors.LocalRayletDiedError,
        errors.ObjectLostError,
    )


def _report_loss(error: Exception, attempt: int) -> None:
    """A note, or an error after the last attempt."""
    if attempt == ATTEMPTS:
        raise UserError(
            f"A task lost its worker {ATTEMPTS} times ({type(error).__name__}), most likely by "
            "running out of memory. Give the nodes more memory, or lower `workers`. "
            "The same command resumes the run."
        ) from None
    progress.note(f"A task lost its worker ({type(error).__name__}). Trying it again.")


class RayEngine:
    """Connects when first used, so a run that finds its tables stored never starts Ray."""

    def __init__(self, workers: int | None, folder: str) -> None:
        """`folder` is one that every task must be able to reach."""
        self._limit = workers
        self._shared_folder = folder if storage.is_local(folder) else None
        self._connection = ExitStack()
        self._is_private = False
        self._task_options: dict[str, Any] = {}

    @cached_property
    def _ray(self) -> Any:
        ray = sys.modules.get("ray")
        if ray and ray.is_initialized():
            # Tasks tune their workers. Ray shares none between different runtime environments.
            self._task_options = {"runtime_env": {"env_vars": {"EVENLEX_WORKER": "1"}}}
        else:
            address = _cluster_address()
            self._is_private = address is None
            ray = self._connection.enter_context(connection(self._options(address)))
        if self._shared_folder:
            os.makedirs(self._shared_folder, exist_ok=True)
        return ray

    def _options(self, address: str | None) -> dict[str, Any]:
        if address is None:
            cpus = self._limit or cores()
            return {"address": "local", "num_cpus": cpus, "include_dashboard": False}
        if address.startswith(("http://", "https://")):
            raise UserError(
                f"RAY_ADDRESS is {storage.redact(address)}, which is a job server. "
                "Use `evenlex submit` to run there, or engine=local to run here."
            )
        if address != "auto":
            check_reachable(address)
        if JOB_VARIABLE in os.environ:  # the job has brought the code, and Ray refuses it twice
            return {"address": address}
        return {"address": address, "runtime_env": {"py_modules": [PACKAGE]}}

    def _nodes(self) -> dict[str, dict[str, float]]:
        """The resources of the nodes that can run a task now, by id."""
        alive = {node["NodeID"]: node["Resources"] for node in self._ray.nodes() if node["Alive"]}
        return {name: has for name, has in alive.items() if has.get("CPU", 0) >= 1}

    def _cpus(self) -> list[int]:
        return [int(has["CPU"]) for has in self._nodes().values()]

    @cached_property
    def workers(self) -> int:
        cpus = sum(self._cpus())
        return self._limit or (cpus if self._is_private else max(cpus, WORKERS_TO_GROW_TO))

    @cached_property
    def _memory_per_cpu(self) -> int:
        """On the node that has least. A first task makes an autoscaler start one, if need be."""
        if not self._nodes():
            progress.note("The Ray cluster has no CPUs yet. Waiting for a node to join.")
        shares: list[float] = []
        while not shares:  # the node may have left since
            [(_, (tried, limit))] = self._results([_NodeLimit()], cpus=1)
            for name, has in self._nodes().items():
                memory = min(has.get("memory", 0), limit if name == tried else math.inf)
                shares.append(memory / has["CPU"])
        return max(1, int(min(shares)))

    @property
    def task_memory(self) -> int:
        spare = self._memory_per_cpu - INTERPRETER_BYTES
        return max(LEAST_TASK_MEMORY, min(spare, MOST_TASK_MEMORY))

    def run[T: Task](
        self, stage: str, tasks: Sequence[T], memory: int = 0
    ) -> Iterator[tuple[T, Any]]:
        """A task reserves memory by taking more CPUs: an autoscaler may know no node's memory."""
        needed = INTERPRETER_BYTES + max(memory, self.task_memory)
        results = self._results(tasks, math.ceil(needed / self._memory_per_cpu))
        with progress.stage(stage, sum(task.nbytes for task in tasks)) as advance, closing(results):
            for task, result in results:
                advance(task.nbytes)
                yield task, result

    def _results[T: Task](self, tasks: Sequence[T], cpus: int) -> Generator[tuple[T, Any]]:
        """Each attempt takes twice the CPUs of the last, and so shares its node with fewer."""
        ray = self._ray
        # Retries are made here: Ray's own would repeat a task that runs out of memory for ever.
        execute = cache(
            lambda cpus: ray.remote(num_cpus=cpus, max_retries=0, **self._task_options)(_execute)
        )
        waiting = deque((task, 1) for task in largest_first(tasks))
        running: dict[Any, tuple[T, int]] = {}
        try:
            while waiting or running:
                nodes = self._cpus() if waiting else []
                while waiting and len(running) < (self._limit or 2 * sum(nodes) + QUEUED_TASKS):
                    task, attempt = entry = waiting.popleft()
                    taken = min(cpus * 2 ** (attempt - 1), min(nodes, default=1))
                    pickled = cloudpickle.dumps(task)
                    running[execute(taken).remote(pickled, self._shared_folder)] = entry
                ray.wait(list(running), timeout=0.5)
                for reference in ray.wait(list(running), num_returns=len(running), timeout=0)[0]:
                    task, attempt = running.pop(reference)
                    try:
                        result = result_of(_outcome(ray, reference))
                    except _worker_losses(ray) as error:
                        _report_loss(error, attempt)
                        waiting.appendleft((task, attempt + 1))
                    else:
                        yield task, result
        finally:
            for reference in running:
                ray.cancel(reference)

    def close(self) -> None:
        self._connection.close()
