"""`evenlex check`: what a config would read and what looks wrong with it, from a sample."""

import os
import time
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evenlex import storage
from evenlex.check import condensed, preflight, review
from evenlex.check.profiles import Profile
from evenlex.check.sampling import Sample, read_samples
from evenlex.config.parity import ParityBpeConfig
from evenlex.config.run import Config
from evenlex.config.source import Source
from evenlex.counting import machine
from evenlex.counting.budget import check_budget, training_bytes
from evenlex.counting.parallel import parallel_text
from evenlex.counting.words import count_documents
from evenlex.errors import UserError, listing
from evenlex.evaluate.table import aligned
from evenlex.kernels.arrays import int64s, string_buffers
from evenlex.progress import amount
from evenlex.sources.files import whole_files
from evenlex.text.counter import is_fast
from evenlex.trainers.configured import text_rules

MOST_REPEATED = 0.5
SHORTEST_COPY = 24  # bytes. Shorter lines recur by chance.
# Of one training, on one laptop core, for each megabyte of distinct words.
SECONDS_PER_MEGABYTE = {"wordlevel": 0.02, "unigram": 1.0, "base": 0.1, "balanced": 0.5}
USUAL_SECONDS_PER_MEGABYTE = 0.06


class Language(NamedTuple):
    files: list[str]
    dev_files: list[str]
    nbytes: float
    script: str
    repeated: float  # the share of the sample's bytes that are in copies of a document
    floor: float | None  # words in a line of parallel text: no vocabulary gives fewer tokens


class Estimate(NamedTuple):
    cores: int
    counting_seconds: float
    training_seconds: float
    training_bytes: int


@dataclass(frozen=True)
class Survey:
    languages: dict[str, Language]
    unused_dev: list[str]  # languages that have a dev set and no corpus
    estimate: Estimate
    warnings: list[str]

    def __str__(self) -> str:
        rows = [["Language", "Corpus", "Dev set", "Script", "Text", "Repeated", "Floor"]]
        for name, found in self.languages.items():
            floor = f"{found.floor:.1f}" if found.floor else "-"
            places = _places(found.files), _places(found.dev_files)
            figures = amount(found.nbytes), f"{found.repeated:.0%}", floor
            rows.append([name, *places, found.script, *figures])
        cores, counting, training, memory = self.estimate
        total = sum(found.nbytes for found in self.languages.values())
        lines = [
            aligned(rows, left=4),
            "",
            "Floor: the tokens a line of parallel text costs even if every word is one token.",
            *([f"Dev sets without a corpus: {listing(self.unused_dev)}."] * bool(self.unused_dev)),
            f"Roughly: {amount(total)} of text, {_duration(counting)} to count on {cores} cores "
            f"like these, then {_duration(training)} and {amount(memory)} of memory to train.",
            "",
            *(f"Warning: {warning}" for warning in self.warnings),
        ]
        return "\n".join(lines if self.warnings else [*lines, "No problems found in the sample."])


def survey(config: Config) -> Survey:
    """Refuses what `train` would refuse, and writes nothing."""
    trainer, cores = config.trainer, config.workers or machine.cores()
    check_budget(trainer)
    rules = text_rules(config)
    count_documents(
        rules, [pa.repeat(pa.scalar("a", pa.large_string()), 1)], 1
    )  # loads the kernels
    start = time.process_time()
    samples = read_samples(config)
    with ThreadPoolExecutor(min(cores, machine.cores())) as pool:
        tables = dict(
            zip(samples, pool.map(lambda s: s.count(rules), samples.values()), strict=True)
        )
    seconds = time.process_time() - start
    empty = [name for name, table in tables.items() if not len(table)]
    if empty or not tables:
        raise UserError(
            f"The sample of {listing(empty) or 'the corpus'} has no words. "
            "Check the files and text_column, or leave the language out with `exclude`."
        )

    dev, test = parallel_text(config, list(samples))
    dev_files = _files(trainer.dev) if isinstance(trainer, ParityBpeConfig) else {}
    dev_tables = {name: count_documents(rules, [lines], 1) for name, lines in dev.items()}
    test_tables = {name: count_documents(rules, [test[name]], 1) for name in test.keys() - dev}
    parallel, parallel_tables = test | dev, test_tables | dev_tables
    languages = {
        name: Language(
            sample.files,
            dev_files.get(name) or dev_files.get(None, []) if name in dev else [],
            sample.total_bytes,
            Profile(tables[name]).script(),
            _repeated(sample.documents),
            _floor(parallel_tables[name], parallel[name]) if name in parallel else None,
        )
        for name, sample in samples.items()
    }
    estimate = _estimate(config, samples, tables, seconds, cores)
    partial = {name for name, found in samples.items() if found.total_bytes > 2 * found.nbytes}
    warnings = [
        *preflight(dev, test),
        *review(config, rules, tables, dev_tables, partial),
        *condensed(_duplicated(languages)),
        *condensed(_copies(samples, dev, "dev set")),
        *condensed(_copies(samples, test, "evaluation text")),
    ]
    if not is_fast(rules):
        warnings.append(
            "These text rules have no fast path, so counting goes through `tokenizers` and takes "
            "many times longer. Every preset has one."
        )
    if not trainer.memory and estimate.training_bytes > machine.free_memory():
        warnings.append(
            f"Exact training may need {amount(estimate.training_bytes)} of memory, and this "
            f"machine has {amount(machine.free_memory())} free. Set `trainer.memory`."
        )
    unused = sorted(name for name in dev_files if name and name not in samples)
    return Survey(languages, unused, estimate, warnings)


def _files(source: Source | None) -> dict[str | None, list[str]]:
    found = defaultdict(list)
    for whole in whole_files(source) if source else ():
        found[whole.language].append(whole.file.url)
    return found


def _floor(table: pa.Table, lines: pa.Array) -> float:
    return int(int64s(table["count"]).sum()) / len(lines)


def _repeated(documents: pa.ChunkedArray) -> float:
    total = pc.sum(pc.binary_length(documents)).as_py()
    return 1 - pc.sum(pc.binary_length(documents.unique())).as_py() / total if total else 0.0


def _duplicated(languages: Mapping[str, Language]) -> dict[str, str]:
    return {
        name: f"{found.repeated:.0%} of the sample of {name} is copies of other documents. "
        "What is repeated gets tokens of its own. Remove the duplicates."
        for name, found in languages.items()
        if found.repeated > MOST_REPEATED
    }


def _copies(
    samples: Mapping[str, Sample], texts: Mapping[str, pa.Array], what: str
) -> dict[str, str]:
    found = {}
    for name in [name for name in texts if name in samples]:
        lines = pc.list_flatten(pc.split_pattern(samples[name].documents, "\n"))
        lines, wanted = pc.ascii_trim_whitespace(lines), pc.ascii_trim_whitespace(texts[name])
        copies = pc.filter(lines, pc.is_in(lines, wanted)).unique()
        count = np.count_nonzero(np.diff(string_buffers(copies)[1]) >= SHORTEST_COPY)
        if count > 1:
            found[name] = (
                f"{count:,} of the {len(wanted):,} lines in the {what} of {name} are also in the "
                "sample of its corpus, so it will look cheaper than it is. Remove them there."
            )
    return found


def _estimate(
    config: Config,
    samples: Mapping[str, Sample],
    tables: Mapping[str, pa.Table],
    sample_seconds: float,
    cores: int,
) -> Estimate:
    trainer = config.trainer
    sizes = [sample.vocabulary(tables[name]) for name, sample in samples.items()]
    words, nbytes = map(sum, zip(*sizes, strict=True))
    exact = training_bytes(trainer, words, nbytes, nbytes)
    memory = min(exact, trainer.memory or exact)
    method = getattr(trainer, "variant", trainer.type).replace("window", "base")
    rate = SECONDS_PER_MEGABYTE.get(method, USUAL_SECONDS_PER_MEGABYTE)
    total = sum(sample.total_bytes for sample in samples.values())
    counting = sample_seconds * total / sum(sample.nbytes for sample in samples.values()) / cores
    return Estimate(cores, counting, rate * nbytes / 1e6 * memory / exact, memory)


def _places(urls: list[str]) -> str:
    here = os.getcwd() + os.sep
    names = [storage.redact(url).removeprefix(here) for url in urls]
    if len(names) > 1:
        return f"{names[0]} and {len(names) - 1:,} more"
    return names[0] if names else "-"


def _duration(seconds: float) -> str:
    for length, unit in ((3600, "h"), (60, "min")):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
