"""Small tasks, in a module that worker processes can import."""

import os
from dataclasses import dataclass

from internals import Effort

VALUES = [None, False, 0, b"", [], (None, None), ValueError("returned, not raised")]


@dataclass
class Echo:
    value: object
    nbytes: int = 1

    def run(self, advance):
        return self.value


@dataclass
class Call:
    """Calls a function that, as far as the engine knows, holds the GIL for long."""

    function: object
    nbytes: int = 1
    effort = Effort(10, 10)

    def run(self, advance):
        return self.function()


@dataclass
class Reserved:
    """Returns the CPUs that Ray has given it. With fewer than `least`, its worker dies."""

    least: int = 1
    nbytes: int = 1

    def run(self, advance):
        import ray

        cpus = ray.get_runtime_context().get_assigned_resources()["CPU"]
        return cpus if cpus >= self.least else os._exit(1)
