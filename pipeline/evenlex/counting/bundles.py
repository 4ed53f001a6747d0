"""Handing counting tasks to an engine, the small ones several at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evenlex.counting.engines import Effort, Engine, largest_first
from evenlex.counting.tables import Table
from evenlex.counting.tasks import Counted, CountTask
from evenlex.progress import Advance

BUNDLE_SECONDS = 0.05


@dataclass(frozen=True)
class Bundle:
    """Tasks that go to a worker together, since each is too small to be worth the trip."""

    tasks: list[CountTask]

    @property
    def nbytes(self) -> int:
        return sum(task.nbytes for task in self.tasks)

    @property
    def effort(self) -> Effort | None:
        is_portable = all(task.is_portable for task in self.tasks)
        return Effort.total(task.effort for task in self.tasks) if is_portable else None

    def run(self, advance: Advance) -> list[Table | Counted]:
        return [task.run(advance) for task in self.tasks]


def _bundled(tasks: Sequence[CountTask], workers: int) -> list[Bundle]:
    most = min(BUNDLE_SECONDS, sum(task.effort.seconds for task in tasks) / (8 * workers))
    bundles, room = list[Bundle](), 0.0
    for task in largest_first(tasks):
        if task.effort.seconds > room:
            bundles.append(Bundle([]))
            room = most
        bundles[-1].tasks.append(task)
        room -= task.effort.seconds
    return bundles


def run_bundled(
    engine: Engine, tasks: Sequence[CountTask]
) -> Iterator[tuple[CountTask, Table | Counted]]:
    for bundle, results in engine.run("Counting", _bundled(tasks, engine.workers)):
        yield from zip(bundle.tasks, results, strict=True)
