"""Builds the report of a run, which compares it with standard BPE from the same counts."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import polars as pl
from tokenizers import Tokenizer

from evenlex import progress
from evenlex.algorithms.base import TrainingInput
from evenlex.algorithms.bpe import Bpe
from evenlex.config import Config
from evenlex.counts.tables import hashes
from evenlex.digests import digest
from evenlex.encoding import Encoder
from evenlex.errors import UserError
from evenlex.evaluate.metrics import CostUnit, Evaluation, Tally, summarize
from evenlex.evaluate.sentences import sentences
from evenlex.evaluate.texts import Text, measure, tallies
from evenlex.job import Job
from evenlex.kernels.arrays import int64s
from evenlex.model import Model
from evenlex.model.files import tokenizer_files
from evenlex.process import release_memory
from evenlex.report import vocabulary
from evenlex.report.growth import curve_sizes, growth, merge_tree
from evenlex.report.page import BASELINE, Page, Training
from evenlex.text.pretrained import TOKENIZER

MOST_KEPT = 8

_kept = ContextVar[dict[str, Model] | None]("baselines", default=None)


class Trained(NamedTuple):
    tokenizer: Tokenizer
    encoder: Encoder
    tree: pl.DataFrame  # of merges


def assess(
    job: Job,
    given: TrainingInput,
    model: Model,
    own: Trained,
    tokens: pl.DataFrame,
    texts: Sequence[Text],
) -> tuple[Evaluation, Page]:
    """A run's metrics on its evaluation texts, and its report."""
    name, workers, test = job.algorithm.title, given.workers, texts[0]
    trained, warnings = {name: own}, list(model.warnings)
    if not job.algorithm.is_standard_bpe:
        try:
            trained[BASELINE] = _baseline(
                Bpe.standard(job.config.trainer, len(model.tokens)), given
            )
        except UserError as error:  # a WordLevel vocabulary can be smaller than the alphabet
            warnings.append(f"Standard BPE could not be trained for comparison. {error}")

    encoders = {key: each.encoder for key, each in trained.items()}
    counted = dict(zip(trained, tallies(list(encoders.values()), test, workers), strict=True))
    results = {
        key: summarize(encoders[key], counted[key], test.unit, test.held_out) for key in trained
    }
    for text in texts[1:]:
        release_memory()
        found = measure(list(encoders.values()), text, workers)
        for result, other in zip(results.values(), found, strict=True):
            result.setdefault("texts", []).append(other)
    release_memory()
    metrics = results[name]
    if BASELINE in results:
        metrics["baseline"] = results[BASELINE]

    # WordPiece has merges too, but does not encode by them.
    grows = job.start.settings["type"] == "BPE" and all(len(t.tree) for t in trained.values())
    sizes = curve_sizes([each.tree for each in trained.values()]) if grows else []
    curves = {
        key: growth(trained[key].tree, counted[key], test.unit, sizes) for key in trained if grows
    }
    training = _training(job, given, model, own, tokens, counted[name], test.unit, curves)
    examples = sentences(
        {key: each.tokenizer for key, each in trained.items()}, encoders, test.lines
    )
    title = f"{name}: {metrics['vocab_size']:,} tokens"
    return metrics, Page(title, results, warnings, examples, training)


def _training(
    job: Job,
    given: TrainingInput,
    model: Model,
    own: Trained,
    tokens: pl.DataFrame,
    test: Tally,
    unit: CostUnit,
    curves: dict[str, Any],
) -> Training:
    corpus, tree = given.corpus, own.tree
    chosen = tree["owner"].is_not_null().any()
    languages = list(map(job.algorithm.group_of, corpus) if chosen else corpus)
    second_stage = model.details.get("superwords") if len(tree) else None
    return Training(
        settings=_settings(job.config),
        growth=curves,
        is_standard=job.algorithm.is_standard_bpe,
        shares=vocabulary.shares(vocabulary.owners(tokens, tree), languages),
        has_merges=len(tree) > 0,
        chosen=chosen,
        rarity=vocabulary.rarity(tokens, tree),
        superwords=second_stage and vocabulary.superwords(tokens, tree, test, unit, second_stage),
        vocabulary=vocabulary.searchable(tokens),
    )


def _settings(config: Config) -> dict[str, str]:
    """The settings that differ from the defaults, without paths, as reports get passed on."""
    hidden = {"dev", "extend", "initial_vocab", "fixed_vocab", "show_progress", "progress_format"}
    hidden |= set() if isinstance(config.trainer.special_tokens, list) else {"special_tokens"}
    sections = config.model_dump(
        mode="json",
        include={"tokenizer": True, "trainer": True},
        exclude={"tokenizer": {"like", "chat_template"}, "trainer": hidden},
        exclude_defaults=True,
    )
    return {
        f"{section}.{key}": json.dumps(value, ensure_ascii=False)
        for section, values in sections.items()
        for key, value in values.items()
    }


@contextmanager
def sharing_baselines() -> Iterator[None]:
    """Runs in this block that have the same baseline train it once."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def _baseline(standard: Bpe, given: TrainingInput) -> Trained:
    """Standard BPE, trained on a run's own counts."""
    rules, start, kept = given.rules, standard.start(given.rules), _kept.get()
    kept = {} if kept is None else kept
    # Weights, quotas and thinning all shape the tables, so the key is of their contents.
    contents = [
        int(hashes(table, "baseline") @ int64s(table["count"]).view("uint64"))
        for table in given.corpus.values()
    ]
    key = digest([standard.config.model_dump(mode="json"), rules.digest, contents])
    if key not in kept:
        progress.note("Training standard BPE on the same counts, for the report.")
        kept[key] = standard.train(given._replace(start=start, dev={}, phrases=None))
    model = kept[key] = kept.pop(key)  # the last one used goes to the end
    if len(kept) > MOST_KEPT:
        del kept[next(iter(kept))]
    tokenizer = Tokenizer.from_buffer(tokenizer_files(model, start, rules)[TOKENIZER])
    return Trained(tokenizer, Encoder(tokenizer), merge_tree(model, start.prefix))
