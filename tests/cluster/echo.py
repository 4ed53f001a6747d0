"""A task that returns what it is given, in a module that worker processes can import."""

from dataclasses import dataclass

VALUES = [None, False, 0, b"", [], (None, None), ValueError("returned, not raised")]


@dataclass
class Echo:
    value: object
    nbytes: int = 1

    def run(self, advance):
        return self.value


@dataclass
class Greedy:
    nbytes: int = 1

    def run(self, advance):
        return bytearray(2**60)
