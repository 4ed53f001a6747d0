"""A config turned into what the stages take. Below this module, nothing reads a whole config."""

from functools import cached_property

import pyarrow as pa

from evenlex import storage
from evenlex.algorithms import algorithm_for
from evenlex.algorithms.base import TrainingInput
from evenlex.algorithms.bpe.superwords import phrase_caps
from evenlex.config import Config
from evenlex.counts.budget import Footprint, check_budget
from evenlex.counts.corpus import Corpus
from evenlex.counts.counter import count_lines
from evenlex.counts.load import Loaded
from evenlex.counts.tables import Tables, sample
from evenlex.runtime import Runtime
from evenlex.sources.parallel import read_parallel
from evenlex.sources.quotas import Quotas
from evenlex.text import TextRules

Lines = dict[str, pa.Array]  # by language
PHRASE_BYTES = 60, 5  # the peak memory of the second stage, per distinct phrase and symbol
WORD_COPIES = 3  # `balanced` also lays the words out for the second stage
LONGEST_SENTENCE = 10**6  # under a budget: encoding takes up to 40 bytes for each byte of a line


class Job:
    """What `train`, `count` and `check` share. Making one refuses what shows without any text."""

    def __init__(self, config: Config) -> None:
        self.config, self.algorithm = config, algorithm_for(config.trainer)
        self.start, rules = self.algorithm.prepare(config.tokenizer)
        self.stages = self.algorithm.stages(rules)
        # The corpus is counted under `word_rules`, and the tokenizer has `rules`.
        self.word_rules, self.rules = self.stages[:2] if self.stages else (rules, rules)
        self._location = storage.absolute(config.counts_location)
        self.runtime = Runtime(config.engine, config.workers, config.trainer.memory, self._location)

    @cached_property
    def corpus(self) -> Corpus:
        quotas = self.algorithm.quotas
        if most := self.algorithm.most_bytes(self.rules):
            own = quotas
            quotas = Quotas(lambda name: own.of(name) or ("", most), {**own.groups, "": most})
        return self._corpus(self.word_rules, quotas)

    @cached_property
    def phrases(self) -> Corpus | None:
        """With superwords, the sample for the second stage. `corpus` must have been counted."""
        if not self.stages:
            return None
        caps = phrase_caps(self.corpus.sizes(), self.stages.settings.max_bytes)
        quotas = Quotas(lambda name: (name, caps[name]) if name in caps else None, caps)
        return self._corpus(self.rules, quotas if caps else self.algorithm.quotas)

    def _corpus(self, rules: TextRules, quotas: Quotas) -> Corpus:
        sources, memory = self.config.corpus, self.config.trainer.memory
        return Corpus(sources, rules, self._location, self.runtime, memory, quotas)

    def count(self, verify: bool = False) -> None:
        self.corpus.count(verify)
        if self.phrases:
            self.phrases.count(verify)

    def load(self) -> tuple[Loaded, Loaded | None]:
        """The word tables and, with superwords, those of phrases."""
        footprint = self.algorithm.footprint
        if not self.phrases:
            return self.corpus.load(footprint), None
        # Each stage leaves room for the other's tables.
        reserved = max(0, (self.config.trainer.memory or 0) - footprint.fixed) // 4
        words = self.corpus.load(footprint._replace(fixed=footprint.fixed + reserved))
        held = WORD_COPIES * sum(table.nbytes for table in words.tables.values())
        tables, thresholds = self.phrases.load(Footprint(footprint.fixed + held, *PHRASE_BYTES))
        whole, read = self.corpus.sizes(), self.phrases.sizes()
        weighted = {  # so that languages weigh as in the whole corpus
            name: sample(tables.pop(name), whole[name] / read[name], 1, name)
            if name in tables
            else own
            for name, own in words.tables.items()
        }
        return words, Loaded(weighted, thresholds)

    def check_budget(self) -> None:
        has_report = bool(self.config.evaluate)
        check_budget(self.algorithm.footprint, self.config.trainer.memory, has_report)

    @property
    def has_room(self) -> bool:
        """Whether the driver may do two steps at once: it has the cores, and no memory budget."""
        return self.runtime.cores > 1 and not self.config.trainer.memory

    @property
    def longest_line(self) -> int | None:
        """The most bytes in a line of dev or evaluation text that is held in memory."""
        return LONGEST_SENTENCE if self.config.trainer.memory else None

    def dev_text(self, languages: list[str] | None) -> Lines:
        """The dev lines of the corpus's languages, or of all if those are not yet known."""
        source = self.algorithm.dev
        dev = read_parallel(source, languages, self.longest_line) if source else {}
        self.algorithm.check_languages(languages, list(dev))
        return dev

    def training_input(
        self, corpus: Tables, dev: Lines, phrases: Tables | None = None
    ) -> TrainingInput:
        def under(rules: TextRules, tables: Tables) -> TrainingInput:
            return TrainingInput(
                self.start, rules, tables, count_lines(rules, dev), self.runtime.cores
            )

        second = under(self.rules, phrases) if phrases else None
        return under(self.word_rules, corpus)._replace(phrases=second)
