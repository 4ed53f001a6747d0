"""The report of a run, which compares its tokenizer with standard BPE from the same counts."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from tokenizers import Tokenizer

from evenlex import progress
from evenlex.algorithms.base import TrainingInput
from evenlex.algorithms.bpe import Bpe
from evenlex.config import Config
from evenlex.counts.tables import Tables, hashes
from evenlex.digests import digest
from evenlex.encoding import Encoder
from evenlex.errors import UserError
from evenlex.evaluate import summarize, table_usage, tally_texts
from evenlex.evaluate.metrics import PER_LINE, Evaluation
from evenlex.job import Job, Lines
from evenlex.kernels.arrays import int64s
from evenlex.model import Model
from evenlex.model.files import tokenizer_files
from evenlex.model.start import Start
from evenlex.report import vocabulary
from evenlex.report.growth import MergeTree, growth
from evenlex.report.page import BASELINE, Page, Training, with_baseline
from evenlex.report.sentences import sentences
from evenlex.text.pretrained import TOKENIZER

MOST_KEPT = 8

_kept = ContextVar[dict[str, Model] | None]("baselines", default=None)


class Trained(NamedTuple):
    start: Start
    model: Model
    json: bytes
    encoder: Encoder


def assess(
    job: Job, given: TrainingInput, own: Trained, test: Lines, held_out: bool
) -> tuple[Evaluation, Page]:
    name, rules, corpus, workers = job.algorithm.title, job.rules, given.corpus, given.workers
    trained, warnings = {name: own}, list(own.model.warnings)
    if not job.algorithm.is_standard_bpe:
        try:
            trained[BASELINE] = _baseline(
                Bpe.standard(job.config.trainer, len(own.model.tokens)), given
            )
        except UserError as error:  # a WordLevel vocabulary can be smaller than the alphabet
            warnings.append(f"Standard BPE could not be trained for comparison. {error}")

    tallies = {key: tally_texts(each.encoder, test, workers) for key, each in trained.items()}
    metrics = summarize(own.encoder, tallies[name], PER_LINE, held_out)
    if BASELINE in trained:
        metrics["baseline"] = summarize(
            trained[BASELINE].encoder, tallies[BASELINE], PER_LINE, held_out
        )

    trees = {key: MergeTree.of(each.model, each.start.prefix) for key, each in trained.items()}
    # WordPiece has merges too, but does not encode by them.
    grows = own.start.settings["type"] == "BPE" and all(len(tree.ids) for tree in trees.values())
    usage = table_usage(own.encoder, corpus)
    specials = {token.content for token in rules.special_tokens}
    chosen = any(trees[name].languages)
    training = Training(
        settings=_settings(job.config),
        growth={key: growth(trees[key], tallies[key], PER_LINE) for key in trained if grows},
        shares=vocabulary.shares(
            vocabulary.owners(usage, trees[name]),
            list(map(job.algorithm.group_of, corpus) if chosen else corpus),
        ),
        has_merges=len(trees[name].ids) > 0,
        chosen=chosen,
        rarity=vocabulary.rarity(usage, own.model.tokens, trees[name], specials, rules.byte_level),
    )
    tokenizers = {key: Tokenizer.from_buffer(each.json) for key, each in trained.items()}
    title = f"{name}: {metrics['vocab_size']:,} tokens"
    examples = sentences(tokenizers, test)
    return metrics, Page(title, with_baseline(name, metrics), warnings, examples, training)


def _settings(config: Config) -> dict[str, str]:
    """The choices that shaped the tokenizer. Locations are left out, as reports get passed on."""
    sections = config.model_dump(
        mode="json",
        include={"tokenizer": True, "trainer": True},
        exclude={
            "tokenizer": {"like"},
            "trainer": {
                "dev",
                "extend",
                "initial_vocab",
                "fixed_vocab",
                "show_progress",
                "progress_format",
            },
        },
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


def _fingerprints(corpus: Tables) -> list[int]:
    """Of the tables themselves: weights, quotas and thinning all shape them. Order does not."""
    return [
        int(hashes(table, "baseline") @ int64s(table["count"]).view("uint64"))
        for table in corpus.values()
    ]


def _baseline(standard: Bpe, given: TrainingInput) -> Trained:
    """Standard BPE from a run's own counts. Within `sharing_baselines`, it is trained once."""
    rules, start, kept = given.rules, standard.start(given.rules), _kept.get()
    kept = {} if kept is None else kept
    key = digest(
        [standard.config.model_dump(mode="json"), rules.digest, _fingerprints(given.corpus)]
    )
    if key not in kept:
        progress.note("Training standard BPE on the same counts, for the report.")
        kept[key] = standard.train(given._replace(start=start, dev={}))
    model = kept[key] = kept.pop(key)  # the last one used goes to the end
    if len(kept) > MOST_KEPT:
        del kept[next(iter(kept))]
    saved = tokenizer_files(model, start, rules)[TOKENIZER]
    return Trained(start, model, saved, Encoder.from_saved(json.loads(saved), rules, given.workers))
