"""The time and memory of a run, scaled up from a sample."""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from evenlex.check.sampling import Sample
from evenlex.config.run import Config
from evenlex.counting import machine
from evenlex.counting.budget import training_bytes
from evenlex.progress import amount

# Training time for each megabyte of distinct words, as measured on two cores.
SECONDS_PER_MEGABYTE = {"wordlevel": 0.01, "unigram": 0.25, "base": 0.1, "balanced": 0.4}
USUAL_SECONDS_PER_MEGABYTE = 0.06


class Estimate(NamedTuple):
    text_bytes: float
    cores: int
    counting_seconds: float
    training_seconds: float
    training_bytes: int

    def __str__(self) -> str:
        return (
            f"Roughly: {amount(self.text_bytes)} of text, {_duration(self.counting_seconds)} to "
            f"count on {self.cores} cores like these, then {_duration(self.training_seconds)} and "
            f"{amount(self.training_bytes)} of memory to train."
        )


def estimate(
    config: Config,
    samples: Mapping[str, Sample],
    tables: Mapping[str, pa.Table],
    sample_seconds: float,
) -> Estimate:
    """`sample_seconds` is the processor time that reading and counting the samples took."""
    trainer, cores = config.trainer, config.workers or machine.cores()
    sizes = [sample.vocabulary(tables[name]) for name, sample in samples.items()]
    words, nbytes = map(sum, zip(*sizes, strict=True))
    exact = training_bytes(trainer, words, nbytes, nbytes)
    memory = min(exact, trainer.memory or exact)
    method = getattr(trainer, "variant", trainer.type).replace("window", "base")
    rate = SECONDS_PER_MEGABYTE.get(method, USUAL_SECONDS_PER_MEGABYTE)
    total = sum(sample.total_bytes for sample in samples.values())
    counting = sample_seconds * total / sum(sample.nbytes for sample in samples.values()) / cores
    return Estimate(total, cores, counting, rate * nbytes / 1e6 * memory / exact, memory)


def _duration(seconds: float) -> str:
    for length, unit in ((3600, "h"), (60, "min")):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
