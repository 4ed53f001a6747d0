"""What a task and an engine are, and how a task travels to another process and back."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import cloudpickle

from evenlex import progress, storage
from evenlex.errors import UserError
from evenlex.process import claim_process, tune_libraries

BUNDLE_SECONDS = 0.05


class Task(Protocol):
    """Picklable work that may be run twice, and may return anything that can be pickled.

    One that has an `effort` may be bundled with others, and go to another process of this machine.
    """

    @property
    def nbytes(self) -> int:
        """Its size, by which tasks are ordered and progress is shown."""

    def run(self, advance: progress.Advance) -> Any: ...


class Effort(NamedTuple):
    """Estimated times on one core. They decide where a task runs, and never its result."""

    seconds: float
    in_python: float  # of those, the seconds that hold the GIL

    @classmethod
    def total(cls, tasks: Iterable[Task]) -> Effort | None:
        """None unless there are tasks and all of them have an effort."""
        efforts: list[Any] = [getattr(task, "effort", None) for task in tasks]
        return cls(*map(sum, zip(*efforts, strict=True))) if efforts and all(efforts) else None


class TaskFailure(Exception):
    """An error that the driver handles. It arrives there as it was raised, like a `UserError`."""


class Engine(Protocol):
    """Runs tasks."""

    @property
    def workers(self) -> int:
        """How many tasks at once to plan for."""

    @property
    def task_memory(self) -> int:
        """The bytes that one task should stay within."""

    def run[T: Task](
        self, stage: str, tasks: Sequence[T], memory: int = 0
    ) -> Iterator[tuple[T, Any]]:
        """Yield each task with its result as it ends. `memory` is for tasks that need more."""


def largest_first[T: Task](tasks: Iterable[T]) -> list[T]:
    return sorted(tasks, key=lambda task: -task.nbytes)


@dataclass(frozen=True)
class _Bundle:
    tasks: list[Any]

    @property
    def nbytes(self) -> int:
        return sum(task.nbytes for task in self.tasks)

    @property
    def effort(self) -> Effort | None:
        return Effort.total(self.tasks)

    def run(self, advance: progress.Advance) -> list[Any]:
        return [task.run(advance) for task in self.tasks]


def run_bundled[T: Task](engine: Engine, stage: str, tasks: Sequence[T]) -> Iterator[tuple[T, Any]]:
    """`engine.run`, with tasks that take less time than sending them sent several at once."""
    total = Effort.total(tasks)
    most = min(BUNDLE_SECONDS, total.seconds / (8 * engine.workers)) if total else 0
    bundles, room = list[_Bundle](), 0.0
    for task in largest_first(tasks):
        seconds = task.effort.seconds if total else 1  # type: ignore[attr-defined]
        if seconds > room:
            bundles.append(_Bundle([]))
            room = most
        bundles[-1].tasks.append(task)
        room -= seconds
    for bundle, results in engine.run(stage, bundles):
        yield from zip(bundle.tasks, results, strict=True)


def run_pickled(task: bytes) -> bytes:
    """On a worker: run a task, and return its result or its expected error, pickled.

    The task is unpickled only here, since that imports polars, which must first be tuned. The
    result travels as bytes, since Ray would hand the driver arrays as views of its object store,
    which other jobs overwrite once the connection has closed.
    """
    claim_process()
    tune_libraries(threads=1)
    storage.be_patient()  # the driver has reached the stores, so silence means an outage
    try:
        return cloudpickle.dumps((pickle.loads(task).run(lambda _: None), None))
    except (UserError, TaskFailure) as error:
        return failure(error)
    except MemoryError:
        return failure(MemoryError())


def failure(error: Exception) -> bytes:
    """What `run_pickled` returns for a task that raised this error."""
    return pickle.dumps((None, error))


def result_of(outcome: bytes) -> Any:
    """On the driver: what the task returned. Raises what it raised."""
    result, error = pickle.loads(outcome)
    if error is not None:
        raise error
    return result
