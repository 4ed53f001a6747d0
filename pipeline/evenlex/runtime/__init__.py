"""Runs a job's tasks on threads, processes or Ray. It knows nothing of what they do."""

from typing import Self

from evenlex.process import is_own_process
from evenlex.runtime.local import LocalEngine
from evenlex.runtime.machine import cores
from evenlex.runtime.ray_engine import RayEngine, in_ray_environment
from evenlex.runtime.tasks import Engine


class Runtime:
    """The engines of one job. Use it in a `with` block, whose end disconnects from Ray.

    `kind` is `local`, `ray` or `auto`. `folder` is one that every task must be able to reach.
    """

    def __init__(self, kind: str, workers: int | None, memory: int | None, folder: str) -> None:
        self.cores = min(workers or cores(), cores())  # that the driver may use
        self.local = LocalEngine(workers or self.cores, memory)
        self.on_cores = LocalEngine(self.cores, memory)  # without workers that have no core
        self.is_on_ray = kind == "ray" or (kind == "auto" and in_ray_environment())
        self.engine: Engine = RayEngine(workers, folder) if self.is_on_ray else self.local

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        # After Ctrl-C the command line exits at once, and stopping Ray is slow.
        if isinstance(self.engine, RayEngine) and not (
            error is KeyboardInterrupt and is_own_process()
        ):
            self.engine.close()
