"""Engines run tasks and decide nothing about their results. This one uses this machine."""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import suppress
from typing import IO, Any, NamedTuple, Protocol, TypeVar

from evenlex import progress, storage
from evenlex.errors import UserError
from evenlex.process import own_process
from evenlex.runtime import outcome_of, result_of
from evenlex.runtime.machine import INTERPRETER_BYTES, configure_libraries, cores, free_memory

LEAST_TASK_MEMORY = 128 * 10**6
MOST_TASK_MEMORY = 2 * 10**9
BUSIEST_GIL = 0.5  # the share of the time that threads may need it before they mostly wait for it
SECONDS_WORTH_PROCESSES = 1.0  # twice what one takes to start


SECONDS_BETWEEN_REPORTS = 0.2


class Effort(NamedTuple):
    """Estimates for one core. They decide where a task runs, never what it gives."""

    seconds: float
    in_python: float  # of those, the seconds that hold the GIL

    @classmethod
    def total(cls, efforts: Iterable["Effort"]) -> "Effort":
        return cls(*map(sum, zip(*efforts, strict=True)))


class Task(Protocol):
    """Picklable work that may be done twice. With an `effort`, it may go to another process."""

    @property
    def nbytes(self) -> int: ...

    def run(self, advance: progress.Advance) -> Any: ...


T = TypeVar("T", bound=Task)
Item = TypeVar("Item")
Result = TypeVar("Result")


class Engine(Protocol):
    @property
    def workers(self) -> int:
        """How many tasks at once to plan for."""

    @property
    def task_memory(self) -> int:
        """The bytes that one task should stay within."""

    def run(self, stage: str, tasks: Sequence[T], memory: int = 0) -> Iterator[tuple[T, Any]]:
        """Yield each task with its result as it ends. `memory` is for tasks that need more."""

    def close(self) -> None: ...


def largest_first(tasks: Iterable[T]) -> list[T]:
    return sorted(tasks, key=lambda task: -task.nbytes)


def in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[tuple[Item, Result]]:
    """Items with their results, as they end. An error or Ctrl-C waits for none of the others."""
    pool = ThreadPoolExecutor(workers)
    try:
        futures = {pool.submit(function, item): item for item in items}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def threads_enough(tasks: Sequence[Task], workers: int) -> int:
    """How many of the workers can be threads of this process. The rest need processes."""
    efforts = [effort for task in tasks if (effort := getattr(task, "effort", None))]
    if not efforts or len(efforts) < len(tasks):
        return workers
    seconds, in_python = Effort.total(efforts)
    threads = max(1, min(workers, int(BUSIEST_GIL * seconds / in_python)))
    return threads if seconds / threads > SECONDS_WORTH_PROCESSES else workers


class LocalEngine:
    """Kernels, Arrow and polars release the GIL, so threads do until Python's share adds up."""

    def __init__(self, workers: int, memory: int | None) -> None:
        spare = min(memory or 2**63, free_memory()) - INTERPRETER_BYTES
        self._spare = spare
        self.workers = max(1, min(workers, spare // LEAST_TASK_MEMORY))
        self.task_memory = max(LEAST_TASK_MEMORY // 2, min(spare // self.workers, MOST_TASK_MEMORY))
        self._may_spawn = not memory and self.task_memory >= 2 * INTERPRETER_BYTES
        configure_libraries(workers)

    def run(self, stage: str, tasks: Sequence[T], memory: int = 0) -> Iterator[tuple[T, Any]]:
        workers = max(1, min(self.workers, self._spare // max(memory, 1)))
        threads = threads_enough(tasks, workers) if self._may_spawn else workers
        processes = [WorkerProcess() for _ in range(min(workers, cores(), len(tasks)) - threads)]
        idle: list[WorkerProcess | None] = [*[None] * (workers - len(processes)), *processes]
        stopped = threading.Event()
        with progress.stage(stage, sum(task.nbytes for task in tasks)) as advance:

            def report(done: int) -> None:
                if stopped.is_set():
                    raise CancelledError
                advance(done)

            def run(task: T) -> Any:
                process = idle.pop()
                try:
                    return process.run(task, report) if process else task.run(report)
                finally:
                    idle.append(process)

            try:
                yield from in_threads(run, largest_first(tasks), workers)
            finally:
                stopped.set()
                for process in processes:
                    process.close()

    def close(self) -> None:
        """Threads and processes end with their stage."""


def _send(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


class WorkerProcess:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,  # Ctrl-C is the driver's to handle
        )
        self._settings = storage.settings()

    def run(self, task: Any, advance: progress.Advance) -> Any:
        assert self._process.stdout
        try:
            _send(self._process.stdin, (self._settings, task))
            outcome = None
            while outcome is None:
                done, outcome = pickle.load(self._process.stdout)
                advance(done)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise UserError(
                f"A worker process ended with status {self._process.wait()}, most likely for lack "
                "of memory. Lower `workers`. The same command resumes the run."
            ) from None
        return result_of(outcome)

    def close(self) -> None:
        """Nothing needs to finish: all writes are atomic."""
        self._process.kill()
        with suppress(BrokenPipeError), self._process:
            pass


def _answer(task: Any, answers: IO[bytes]) -> None:
    """Send `(bytes done, None)` now and then, and last `(bytes done, outcome)`."""
    unreported, due = 0, time.monotonic() + SECONDS_BETWEEN_REPORTS

    def advance(done: int) -> None:
        nonlocal unreported, due
        unreported += done
        if time.monotonic() > due:
            _send(answers, (unreported, None))
            unreported, due = 0, time.monotonic() + SECONDS_BETWEEN_REPORTS

    outcome = outcome_of(task, advance)
    _send(answers, (unreported, outcome))


@own_process()
def _serve() -> None:
    answers = open(os.dup(sys.stdout.fileno()), "wb")  # noqa: SIM115
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library may print
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), progress.using("silent"):
        while True:
            settings, task = pickle.load(sys.stdin.buffer)
            storage.adopt_settings(settings)
            _answer(task, answers)
    os._exit(0)  # the driver is gone, so there is nobody to flush to


if __name__ == "__main__":
    _serve()
