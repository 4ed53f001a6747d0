"""Small tasks, in a module that worker processes can import."""

import os
from dataclasses import dataclass

VALUES = [None, False, 0, b"", [], (None, None), ValueError("returned, not raised")]


@dataclass
class Echo:
    value: object
    nbytes: int = 1

    def run(self, advance):
        return self.value


@dataclass
class Reserved:
    """Returns the CPUs that Ray has given it. With fewer than `least`, its worker dies."""

    least: int = 1
    nbytes: int = 1

    def run(self, advance):
        import ray

        cpus = ray.get_runtime_context().get_assigned_resources()["CPU"]
        return cpus if cpus >= self.least else os._exit(1)
