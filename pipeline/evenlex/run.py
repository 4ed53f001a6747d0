"""A whole run: plan, count, train, assess and publish, skipping what is already stored."""

import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from evenlex import progress, storage
from evenlex.algorithms import algorithm_for
from evenlex.check import preflight, review
from evenlex.config import Config
from evenlex.config.load import ConfigLike, load_config
from evenlex.counts.tables import Expendable
from evenlex.errors import UserError, explaining_memory_errors, listing
from evenlex.evaluate.overlap import with_held_out
from evenlex.evaluate.texts import evaluation_texts
from evenlex.job import Job
from evenlex.model.files import tokenizer_files
from evenlex.outputs import METRICS, REPORT, Run
from evenlex.outputs.manifest import describe_counts, describe_run, run_id
from evenlex.outputs.publish import check_output, check_permissions, publish
from evenlex.outputs.vocabulary import vocabulary_file
from evenlex.process import library_call, release_memory
from evenlex.report import assessment
from evenlex.runtime.local import in_background
from evenlex.text.pretrained import MERGES, VOCABULARY


@explaining_memory_errors()
@library_call()
def train(config: ConfigLike, overrides: Sequence[str] = (), overwrite: bool = False) -> Run:
    """Run a config, given as a path, a URL or a dict, with overrides such as `workers=4`.

    The same call resumes a run that was stopped, and returns at once if the run is finished.
    A different run in the output, or another tokenizer's files, are replaced only with `overwrite`.
    """
    config = load_config(config, overrides)
    with progress.using(algorithm_for(config.trainer).progress_style):
        return _train(config, overwrite)


@explaining_memory_errors()
@library_call()
def count(config: ConfigLike, overrides: Sequence[str] = ()) -> dict[str, Any]:
    """Stop once the tables are stored. Returns their `location`, `languages` and `tables`."""
    job = Job(load_config(config, overrides))
    with progress.using(job.algorithm.progress_style), job.runtime:
        job.corpus.check_location()
        job.count(verify=True)
    return {"location": job.corpus.location, **describe_counts(job.corpus)}


def _train(config: Config, overwrite: bool) -> Run:
    output, seconds = storage.absolute(config.output), dict[str, float]()
    with _timed(seconds, "plan"):
        check_permissions(output, overwrite)
        job = Job(config)
        job.check_budget()
        algorithm, corpus = job.algorithm, job.corpus
        _refuse_empty(corpus.empty_languages)
        dev = job.dev_text(corpus.known_languages)
        texts = evaluation_texts(job, corpus.known_languages)
        identity = run_id(job, [dev, *([text.identity for text in texts] or [{}])])
        is_written = {MERGES: algorithm.has_merges, METRICS: dev or texts, REPORT: texts}
        optional = [VOCABULARY, *(name for name, written in is_written.items() if written)]
        if not overwrite and (run := check_output(output, identity, optional)):
            progress.note("This run is already finished.")
            return run
        corpus.check_location()
        warnings = _warn(preflight(dev, texts))
    with job.runtime:
        with _timed(seconds, "count"):
            job.count()
        if texts:  # before the tables take their memory
            with _timed(seconds, "overlap"):
                texts = with_held_out(job, texts, dev)
                release_memory()
        with _timed(seconds, "load"):
            (tables, thresholds), phrases = job.load()
    with _timed(seconds, "train"):
        _refuse_empty([name for name in corpus.named_languages if not len(tables.get(name, ()))])
        _refuse_empty([] if tables else ["The corpus"])
        dev = {language: lines for language, lines in dev.items() if language in tables}
        texts[:1] = [text.within(tables) for text in texts[:1]]
        is_needed_again = texts or not algorithm.counts_uses(job.start)
        keep = dict if is_needed_again else Expendable
        given = job.training_input(tables := keep(tables), dev, phrases and keep(phrases.tables))
        sampled, phrases = phrases and phrases.thresholds, None
        algorithm.check_languages(list(tables), list(dev))
        findings = in_background(
            lambda: _warn(review(algorithm, given) if algorithm.compares_languages else ()),
            job.has_room,
        )
        model = algorithm.train(given)
        model = replace(model, warnings=warnings + findings() + _warn(model.warnings))
        with ThreadPoolExecutor(given.workers) as pool:
            vocabulary = pool.submit(vocabulary_file, job, given, model)
            files = pool.submit(tokenizer_files, model, job.start, job.rules).result()
            files[VOCABULARY] = vocabulary.result()
    if dev or texts:
        with _timed(seconds, "evaluate"):
            release_memory()
            assessed, details = assessment(job, given, model, files, dev, texts)
            files, model = files | assessed, replace(model, details=model.details | details)
    manifest = describe_run(identity, job, thresholds, sampled, model, seconds)
    return publish(output, files, manifest, overwrite)


@contextmanager
def _timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[stage] = time.perf_counter() - start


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
