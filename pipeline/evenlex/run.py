"""A whole run: plan, count, train, assess and publish, skipping what is already stored."""

import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from evenlex import progress, storage
from evenlex.algorithms.base import progress_style, text_rules, train_model
from evenlex.algorithms.bpe.options import Expendable, Tables
from evenlex.config import Config
from evenlex.config.load import ConfigLike, load_config
from evenlex.config.parity import ParityBpeConfig
from evenlex.config.trainer import MergeConfig
from evenlex.counts.budget import check_budget
from evenlex.counts.corpus import Corpus
from evenlex.counts.parallel import Lines, parallel_text
from evenlex.counts.store import check_location
from evenlex.counts.tables import count_documents
from evenlex.errors import UserError, listing
from evenlex.model.files import tokenizer_files
from evenlex.outputs import MERGES, METRICS, REPORT, Run
from evenlex.outputs.manifest import describe_counts, describe_run, run_id
from evenlex.outputs.publish import check_output, check_permissions, publish
from evenlex.process import library_call
from evenlex.runtime.machine import explaining_memory_errors, release_memory
from evenlex.text import TextRules
from evenlex.text.pretrained import TOKENIZER


@explaining_memory_errors()
@library_call()
def train(config: ConfigLike, overrides: Sequence[str] = (), overwrite: bool = False) -> Run:
    """Run a config, given as a path, a URL or a dict, with overrides such as `workers=4`.

    The same call resumes a run that was stopped, and returns at once if the run is finished.
    A different run in the output, or another tokenizer's files, are replaced only with `overwrite`.
    """
    config = load_config(config, overrides)
    with progress.using(progress_style(config.trainer)):
        return _train(config, overwrite)


@explaining_memory_errors()
@library_call()
def count(config: ConfigLike, overrides: Sequence[str] = ()) -> dict[str, Any]:
    """Stop once the tables are stored. Returns their `location`, `languages` and `tables`."""
    config = load_config(config, overrides)
    with (
        progress.using(progress_style(config.trainer)),
        Corpus(config, text_rules(config)) as corpus,
    ):
        _check_counts(corpus)
        corpus.count(verify=True)
    return {"location": corpus.location, **describe_counts(corpus)}


def _train(config: Config, overwrite: bool) -> Run:
    output, seconds = storage.absolute(config.output), dict[str, float]()
    with _timed(seconds, "plan"):
        check_budget(config)
        check_permissions(output, overwrite)
        rules = text_rules(config)
        corpus = Corpus(config, rules)
        _refuse_empty(corpus.empty_languages)
        dev, test = parallel_text(config, corpus.known_languages)
        identity = run_id(config, rules, corpus, [dev, test])
        is_written = {
            MERGES: isinstance(config.trainer, MergeConfig),
            METRICS: dev or test,
            REPORT: test,
        }
        optional = [name for name, written in is_written.items() if written]
        if not overwrite and (run := check_output(output, identity, optional)):
            progress.note("This run is already finished.")
            return run
        _check_counts(corpus)
        warnings = _warn(_preflight(dev, test))
    with corpus, ThreadPoolExecutor(1) as meanwhile:
        if corpus.is_on_ray and isinstance(config.trainer, MergeConfig):
            from evenlex.algorithms.bpe.standard import rehearse

            meanwhile.submit(rehearse, rules.byte_level)  # the driver is idle, and often new
        with _timed(seconds, "count"):
            corpus.count()
        with _timed(seconds, "load"):
            tables, thresholds = corpus.load()
    with _timed(seconds, "train"):
        _refuse_empty([name for name in corpus.named_languages if not len(tables.get(name, ()))])
        _refuse_empty([] if tables else ["The corpus"])
        dev = {language: lines for language, lines in dev.items() if language in tables}
        test = {language: lines for language, lines in test.items() if language in tables} or test
        dev_tables = {name: count_documents(rules, [lines], 1) for name, lines in dev.items()}
        warnings += _warn(_review(config, rules, tables, dev_tables))
        tables = tables if test else Expendable(tables)  # only the report looks at them again
        model = train_model(config.trainer, rules, tables, dev_tables, corpus.cores)
        model = replace(model, warnings=warnings + _warn(model.warnings))
        files = tokenizer_files(model, config.trainer, rules)
    if dev or test:
        with _timed(seconds, "evaluate"):
            from evenlex.report import assessment_files

            release_memory()
            files |= assessment_files(
                config, rules, model, files[TOKENIZER], tables, dev, test, corpus.cores
            )
    manifest = describe_run(identity, config, corpus, thresholds, model, seconds)
    return publish(output, files, manifest, overwrite)


@contextmanager
def _timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[stage] = time.perf_counter() - start


def _check_counts(corpus: Corpus) -> None:
    check_location(corpus.location, [corpus.folder(group) for group in corpus.groups])


def _warn(warnings: Iterable[str]) -> list[str]:
    warnings = list(warnings)
    for warning in warnings:
        progress.warn(warning)
    return warnings


def _refuse_empty(names: list[str]) -> None:
    if names:
        raise UserError(
            f"{listing(names)} {'has' if len(names) == 1 else 'have'} no words to train on. "
            "Check the files, text_column and weight, or leave the language out with `exclude`."
        )


def _preflight(dev: Lines, test: Lines) -> list[str]:
    if not (dev or test):
        return []
    from evenlex.check import preflight

    return preflight(dev, test)


def _review(config: Config, rules: TextRules, corpus: Tables, dev: Tables) -> list[str]:
    if not isinstance(config.trainer, ParityBpeConfig):
        return []
    from evenlex.check import review

    config.trainer.check_languages(list(corpus), list(dev))
    return review(config, rules, corpus, dev)
