"""The engine that runs tasks on a Ray cluster: the one there is, or else one of its own."""

import os
import socket
import sys
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import evenlex
from evenlex import progress, storage
from evenlex.counting.engines import LEAST_TASK_MEMORY, MOST_TASK_MEMORY, T, Task, largest_first
from evenlex.counting.machine import cores, free_memory
from evenlex.counting.outcomes import failure, outcome_of, result_of
from evenlex.counting.ray_connection import connection
from evenlex.errors import UserError
from evenlex.interpreter import claim_process

ATTEMPTS = 4
CONNECT_SECONDS = 5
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


def _execute(task: Task, shared_folder: str | None) -> bytes:
    if shared_folder and not os.path.isdir(shared_folder):
        error = UserError(
            f"The node {socket.gethostname()} cannot see {shared_folder}. On a cluster, set "
            "`output` or `counts` to a URL such as s3://..., or to a disk that all nodes share."
        )
        return failure(error)
    claim_process()
    return outcome_of(task, lambda _: None)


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
            f"running out of memory. Give the nodes {progress.amount(MOST_TASK_MEMORY)} for "
            "each CPU, or lower `workers`. The same command resumes the run."
        ) from None
    progress.note(f"A task lost its worker ({type(error).__name__}). Trying it again.")


class RayEngine:
    """Connects when first used, so a run that finds its tables stored never starts Ray."""

    def __init__(self, workers: int | None, counts: str) -> None:
        self._limit = workers
        self._shared_folder = counts if storage.is_local(counts) else None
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
            try:
                ray = self._connection.enter_context(connection(self._options(address)))
            except ConnectionError as error:
                raise UserError(f"Cannot join the Ray cluster at {address}: {error}") from None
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

    def _cpus(self) -> int:
        return int(self._ray.cluster_resources().get("CPU", 0))

    @cached_property
    def workers(self) -> int:
        if not (cpus := self._cpus()):
            progress.note("The Ray cluster has no CPUs yet. Waiting for nodes to join.")
        return self._limit or max(cpus, 1)

    @cached_property
    def task_memory(self) -> int:
        total = int(self._ray.cluster_resources().get("memory", 0))
        if self._is_private:  # Ray does not see the limit of a nested cgroup
            total = min(total, free_memory())
        each = total // max(self._cpus(), 1)
        return max(LEAST_TASK_MEMORY, min(each, MOST_TASK_MEMORY))

    def run(self, stage: str, tasks: Sequence[T], memory: int = 0) -> Iterator[tuple[T, Any]]:
        ray = self._ray
        # Retries are made here: Ray's own would repeat a task that runs out of memory for ever.
        execute = ray.remote(num_cpus=1, max_retries=0, **self._task_options)(_execute)
        window = self._limit or 2 * self.workers + 256  # waiting tasks make an autoscaler add nodes
        waiting = deque((task, 1) for task in largest_first(tasks))
        running: dict[Any, tuple[T, int]] = {}
        try:
            with progress.stage(stage, sum(task.nbytes for task in tasks)) as advance:
                while waiting or running:
                    while waiting and len(running) < window:
                        entry = waiting.popleft()
                        running[execute.remote(entry[0], self._shared_folder)] = entry
                    for reference in ray.wait(list(running), timeout=0.5)[0]:
                        task, attempt = running.pop(reference)
                        try:
                            result = result_of(ray.get(reference))
                        except _worker_losses(ray) as error:
                            _report_loss(error, attempt)
                            waiting.appendleft((task, attempt + 1))
                        else:
                            advance(task.nbytes)
                            yield task, result
        finally:
            for reference in running:
                ray.cancel(reference)

    def close(self) -> None:
        self._connection.close()
