"""A config turned into what the stages take. Below this module, nothing reads a whole config."""

from functools import cached_property

import pyarrow as pa

from evenlex import storage
from evenlex.algorithms import algorithm_for
from evenlex.algorithms.base import TrainingInput
from evenlex.config import Config
from evenlex.config.source import Source
from evenlex.counts.budget import check_budget
from evenlex.counts.corpus import Corpus
from evenlex.counts.counter import count_lines
from evenlex.counts.tables import Tables
from evenlex.runtime import Runtime
from evenlex.sources.parallel import read_parallel

Lines = dict[str, pa.Array]  # by language
LONGEST_SENTENCE = 10**6  # under a budget: encoding takes up to 40 bytes for each byte of a line


class Job:
    """What `train`, `count` and `check` share. Making one refuses what shows without any text."""

    def __init__(self, config: Config) -> None:
        self.config, self.algorithm = config, algorithm_for(config.trainer)
        self.start, self.rules = self.algorithm.prepare(config.tokenizer)
        self._location = storage.absolute(config.counts_location)
        self.runtime = Runtime(config.engine, config.workers, config.trainer.memory, self._location)

    @cached_property
    def corpus(self) -> Corpus:
        sources, memory, quotas = (
            self.config.corpus,
            self.config.trainer.memory,
            self.algorithm.quotas,
        )
        return Corpus(sources, self.rules, self._location, self.runtime, memory, quotas)

    def check_budget(self) -> None:
        has_report = bool(self.config.evaluate)
        check_budget(self.algorithm.footprint, self.config.trainer.memory, has_report)

    def parallel_text(self, languages: list[str] | None) -> tuple[Lines, Lines]:
        """Dev and test lines of the corpus's languages, or of all if those are not yet known."""

        def read(source: Source | None, languages: list[str] | None) -> Lines:
            longest = LONGEST_SENTENCE if self.config.trainer.memory else None
            return read_parallel(source, languages, longest) if source else {}

        dev, test = read(self.algorithm.dev, languages), self.config.evaluate
        self.algorithm.check_languages(languages, list(dev))
        # A corpus with no language names is evaluated on every language there is.
        return dev, read(test, languages) or read(test, None)

    def training_input(self, corpus: Tables, dev: Lines) -> TrainingInput:
        dev_tables = count_lines(self.rules, dev)
        return TrainingInput(self.start, self.rules, corpus, dev_tables, self.runtime.cores)
