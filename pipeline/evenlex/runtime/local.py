"""The engine that runs tasks on this machine, and maps of a function over threads."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from typing import Any

import cloudpickle

from evenlex import progress, storage
from evenlex.errors import UserError
from evenlex.runtime.machine import INTERPRETER_BYTES, cores, free_memory
from evenlex.runtime.tasks import Effort, Task, largest_first, result_of, run_pickled

LEAST_TASK_MEMORY = 128 * 10**6
MOST_TASK_MEMORY = 2 * 10**9
BUSIEST_GIL = 0.5  # the share of the time that threads may need it before they mostly wait for it
SECONDS_WORTH_PROCESSES = 1.0  # twice what one takes to start


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: int, ahead: int
) -> Iterator[Result]:
    """Results in order. The next item is taken once at most `ahead` results are outstanding."""
    pending = deque[Future[Result]]()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_threads[Item, Result](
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


def in_background[Result](function: Callable[[], Result], has_room: bool) -> Callable[[], Result]:
    """Start a call on a thread, and return a function that waits for its result.

    Without room for it, in cores and in memory, the call is made at once in this thread.
    """
    if not has_room:
        done = function()
        return lambda: done
    pool = ThreadPoolExecutor(1)
    result = pool.submit(function).result
    pool.shutdown(wait=False)
    return result


def threads_enough(effort: Effort | None, workers: int) -> int:
    """How many of the workers can be threads of this process. The rest need processes."""
    if effort is None:
        return workers
    threads = max(1, min(workers, int(BUSIEST_GIL * effort.seconds / effort.in_python)))
    return threads if effort.seconds / threads > SECONDS_WORTH_PROCESSES else workers


class LocalEngine:
    """Runs tasks on threads, and on processes too where threads would wait for the GIL."""

    def __init__(self, workers: int, memory: int | None) -> None:
        self._spare = spare = min(memory or 2**63, free_memory()) - INTERPRETER_BYTES
        self.workers = max(1, min(workers, spare // LEAST_TASK_MEMORY))
        self.task_memory = max(LEAST_TASK_MEMORY // 2, min(spare // self.workers, MOST_TASK_MEMORY))
        self._may_spawn = not memory and self.task_memory >= 2 * INTERPRETER_BYTES

    def run[T: Task](
        self, stage: str, tasks: Sequence[T], memory: int = 0
    ) -> Iterator[tuple[T, Any]]:
        workers = max(1, min(self.workers, self._spare // max(memory, 1)))
        threads = threads_enough(Effort.total(tasks), workers) if self._may_spawn else workers
        processes = max(0, min(workers, cores(), len(tasks)) - threads)
        stopped = threading.Event()
        with ExitStack() as stack:
            advance = stack.enter_context(progress.stage(stage, sum(t.nbytes for t in tasks)))

            def report(done: int) -> None:
                if stopped.is_set():
                    raise CancelledError
                advance(done)

            def on_a_thread(task: Task) -> Any:
                return task.run(report)

            idle: list[Callable[[Task], Any]] = [on_a_thread] * (workers - processes)
            if processes:
                idle += [stack.enter_context(_processes(processes, report))] * processes
            stack.callback(stopped.set)

            def run(task: T) -> Any:
                runner = idle.pop()
                try:
                    return runner(task)
                finally:
                    idle.append(runner)

            yield from in_threads(run, largest_first(tasks), workers)


@contextmanager
def _processes(count: int, advance: progress.Advance) -> Iterator[Callable[[Task], Any]]:
    """A function that runs a task in one of so many processes.

    Unlike the standard library's pools, loky does not import the user's main script again.
    """
    import loky

    pool = loky.ProcessPoolExecutor(
        count, initializer=_start_worker, initargs=(os.getpid(), storage.settings())
    )

    def run(task: Task) -> Any:
        try:
            result = result_of(pool.submit(run_pickled, cloudpickle.dumps(task)).result())
        except loky.BrokenProcessPool:
            raise UserError(
                "A worker process was killed, most likely for lack of memory. Lower `workers`. "
                "The same command resumes the run."
            ) from None
        advance(task.nbytes)
        return result

    try:
        yield run
    finally:
        pool.shutdown(kill_workers=True)  # nothing needs to finish: all writes are atomic


def _start_worker(driver: int, settings: Any) -> None:
    def exit_with_driver() -> None:
        while os.getppid() == driver:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver handles Ctrl-C
    threading.Thread(target=exit_with_driver, daemon=True).start()
    storage.adopt_settings(settings)
