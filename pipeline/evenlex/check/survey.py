"""`evenlex check`: what a config would read and what looks wrong with it, from a sample."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from evenlex import storage
from evenlex.check import condensed, contents, preflight, review
from evenlex.check.profiles import Profile
from evenlex.config import Config
from evenlex.config.source import Source
from evenlex.counts.counter import count_lines, count_streams
from evenlex.counts.tables import Tables
from evenlex.errors import UserError, listing
from evenlex.evaluate.sampling import LanguageSample, read_samples
from evenlex.evaluate.table import aligned
from evenlex.evaluate.texts import evaluation_texts, text_name
from evenlex.job import Job
from evenlex.kernels.arrays import int64s, string_column
from evenlex.model.consumers import consumers
from evenlex.progress import amount
from evenlex.runtime.machine import cores, free_memory
from evenlex.sources.files import whole_files
from evenlex.sources.languages import Languages
from evenlex.text import TextRules
from evenlex.text.counter import is_fast


def _estimate(
    job: Job, samples: Mapping[str, LanguageSample], tables: Tables, sample_seconds: float
) -> tuple[str, int]:
    """A sentence on the run's time and memory, and that memory in bytes."""
    footprint, workers = job.algorithm.footprint, job.config.workers or cores()
    sizes = [sample.vocabulary(tables[name]) for name, sample in samples.items()]
    words, nbytes = map(sum, zip(*sizes, strict=True))
    exact = footprint.fixed + footprint.cost(words, nbytes, nbytes)
    memory = min(exact, job.config.trainer.memory or exact)
    total = sum(sample.total_bytes for sample in samples.values())
    counting = sample_seconds * total / sum(sample.nbytes for sample in samples.values()) / workers
    training = job.algorithm.seconds_per_megabyte * nbytes / 1e6 * memory / exact
    return (
        f"Roughly: {amount(total)} of text, {_duration(counting)} to count on {workers} cores like "
        f"these, then {_duration(training)} and {amount(memory)} of memory to train."
    ), memory


def _duration(seconds: float) -> str:
    for length, unit in ((3600, "h"), (60, "min")):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


class Language(NamedTuple):
    files: list[str]
    dev_files: list[str]
    nbytes: float
    script: str
    repeated: float
    floor: float | None  # words in a line of parallel text: no vocabulary gives fewer tokens
    ratio: tuple[float, str] | None  # with its origin, under `balanced`


@dataclass(frozen=True)
class Survey:
    languages: dict[str, Language]
    unused_dev: list[str]  # languages that have a dev set and no corpus
    estimate: str
    consumers: dict[str, str]  # by library, whether it will give the tokenizer's ids
    warnings: list[str]

    def __str__(self) -> str:
        rows = [["Language", "Corpus", "Dev set", "Script", "Text", "Repeated", "Floor"]]
        rows[0] += ["Ratio", "From"] * any(found.ratio for found in self.languages.values())
        for name, found in self.languages.items():
            floor = f"{found.floor:.1f}" if found.floor else "-"
            places = _places(found.files), _places(found.dev_files)
            figures = amount(found.nbytes), f"{found.repeated:.0%}", floor
            ratio = [f"{found.ratio[0]:.2f}", found.ratio[1]] if found.ratio else []
            rows.append([name, *places, found.script, *figures, *ratio])
        lines = [
            aligned(rows, left=4),
            "",
            "Floor: the tokens a line of parallel text costs even if every word is one token.",
            *([f"Dev sets without a corpus: {listing(self.unused_dev)}."] * bool(self.unused_dev)),
            self.estimate,
            "",
            *(f"Same ids in {library}: {answer}." for library, answer in self.consumers.items()),
            "",
            *(f"Warning: {warning}" for warning in self.warnings),
        ]
        return "\n".join(lines if self.warnings else [*lines, "No problems found in the sample."])


def survey(config: Config) -> Survey:
    """Checks a config on a sample of its corpus. Refuses what `train` would; writes nothing."""
    job = Job(config)
    job.check_budget()
    samples, tables, seconds = _counted_samples(job)
    dev, texts = job.dev_text(list(samples)), evaluation_texts(job, list(samples))
    test = texts[0].lines if texts and not texts[0].shards else {}
    dev_files, parallel = _files(job.algorithm.dev), test | dev
    given, words = job.training_input(tables, dev), count_lines(job.word_rules, parallel)
    floors = {name: int64s(words[name]["count"]).sum() / len(parallel[name]) for name in parallel}
    repeated = {name: contents.repeated(sample.documents) for name, sample in samples.items()}
    ratios = job.algorithm.ratios(given)
    languages = {
        name: Language(
            sorted(sample.files),
            dev_files.get(name) or dev_files.get(None, []) if name in dev else [],
            sample.total_bytes,
            Profile(tables[name]).script(),
            repeated[name],
            floors.get(name),
            ratios.get(name),
        )
        for name, sample in samples.items()
    }
    estimate, memory = _estimate(job, samples, tables, seconds)
    partial = {name for name, found in samples.items() if found.total_bytes > 2 * found.nbytes}
    warnings = [
        *preflight(dev, texts),
        *review(job.algorithm, given, partial),
        *condensed(contents.duplicated(repeated)),
        *condensed(contents.leaked(samples, dev, "dev set")),
        *(
            warning
            for index, text in enumerate(texts)
            for warning in condensed(contents.leaked(samples, text.lines, text_name(index)))
        ),
        *condensed(contents.records(samples)),
        *_setting_warnings(config, job.word_rules, list(samples), memory),
    ]
    unused = sorted(name for name in dev_files if name and name not in samples)
    return Survey(languages, unused, estimate, consumers(job.start, job.rules), warnings)


def _setting_warnings(
    config: Config, rules: TextRules, languages: list[str], memory: int
) -> Iterator[str]:
    for source in config.corpus:
        if source.language_column and (unmet := Languages.of(source).unmatched(languages)):
            yield (
                f"No row in the sample of {source.location} has {listing(unmet)}, which include "
                "names. Check the spelling: `train` stops after counting if no row at all has it."
            )
    if not is_fast(rules):
        yield (
            "These text rules have no fast path, so counting goes through `tokenizers` and takes "
            "many times longer. Every preset has one."
        )
    if not config.trainer.memory and memory > free_memory():
        yield (
            f"Exact training may need {amount(memory)} of memory, and this "
            f"machine has {amount(free_memory())} free. Set `trainer.memory`."
        )


def _counted_samples(job: Job) -> tuple[dict[str, LanguageSample], Tables, float]:
    """The samples, their word tables, and the processor time they took."""
    count_lines(
        job.word_rules, {"": string_column(["a"])}
    )  # loading kernels is no part of that time
    start = time.process_time()
    samples = read_samples(job.config.corpus, job.algorithm.quotas)
    tables = count_streams(
        job.word_rules, (own.batches for own in samples.values()), cores()
    ).tables
    empty = [name for name in samples if not len(tables.get(name, ()))]
    if empty or not tables:
        raise UserError(
            f"The sample of {listing(empty) or 'the corpus'} has no words. "
            "Check the files and text_column, or leave the language out with `exclude`."
        )
    return samples, tables, time.process_time() - start


def _files(source: Source | None) -> dict[str | None, list[str]]:
    found = defaultdict(list)
    for whole in whole_files(source) if source else ():
        found[whole.language].append(whole.file.url)
    return found


def _places(urls: list[str]) -> str:
    here = os.getcwd() + os.sep
    names = [storage.redact(url).removeprefix(here) for url in urls]
    if len(names) > 1:
        return f"{names[0]} and {len(names) - 1:,} more"
    return names[0] if names else "-"
