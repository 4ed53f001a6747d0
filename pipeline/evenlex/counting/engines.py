"""Engines run tasks and decide nothing about their results. This one uses threads."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from typing import Any, Protocol, TypeVar

from evenlex import progress
from evenlex.counting.budget import INTERPRETER_BYTES
from evenlex.counting.machine import configure_libraries, free_memory

LEAST_TASK_MEMORY = 128 * 10**6
MOST_TASK_MEMORY = 2 * 10**9


class Task(Protocol):
    """Picklable work that may be done twice."""

    @property
    def nbytes(self) -> int: ...

    def run(self, advance: progress.Advance) -> Any: ...


T = TypeVar("T", bound=Task)
Item = TypeVar("Item")
Result = TypeVar("Result")


class Engine(Protocol):
    @property
    def workers(self) -> int: ...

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


class ThreadEngine:
    """Kernels, Arrow and polars all release the GIL, so threads use every core."""

    def __init__(self, workers: int, memory: int | None) -> None:
        spare = min(memory or 2**63, free_memory()) - INTERPRETER_BYTES
        self._spare = spare
        self.workers = max(1, min(workers, spare // LEAST_TASK_MEMORY))
        self.task_memory = max(LEAST_TASK_MEMORY // 2, min(spare // self.workers, MOST_TASK_MEMORY))
        configure_libraries(workers)

    def run(self, stage: str, tasks: Sequence[T], memory: int = 0) -> Iterator[tuple[T, Any]]:
        workers = max(1, min(self.workers, self._spare // max(memory, 1)))
        stopped = threading.Event()
        with progress.stage(stage, sum(task.nbytes for task in tasks)) as advance:

            def report(done: int) -> None:
                if stopped.is_set():
                    raise CancelledError
                advance(done)

            try:
                yield from in_threads(lambda t: t.run(report), largest_first(tasks), workers)
            finally:
                stopped.set()

    def close(self) -> None:
        """Threads end with their stage."""
