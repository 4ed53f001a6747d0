"""Builds the report of a run, which compares it with standard BPE from the same counts."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import polars as pl
from tokenizers import Tokenizer

from evenlex import progress
from evenlex.algorithms.base import TrainingInput
from evenlex.algorithms.bpe import Bpe
from evenlex.config import Config
from evenlex.counts.tables import hashes
from evenlex.digests import digest
from evenlex.encoding import Encoder
from evenlex.encoding.usage import table_usage
from evenlex.errors import UserError
from evenlex.evaluate import tally_texts
from evenlex.evaluate.metrics import PER_LINE, Evaluation, summarize
from evenlex.job import Job, Lines
from evenlex.kernels.arrays import int64s
from evenlex.model import Model
from evenlex.model.files import tokenizer_files
from evenlex.model.vocabulary import token_uses
from evenlex.report import vocabulary
from evenlex.report.growth import growth, merge_tree
from evenlex.report.page import BASELINE, Page, Training, with_baseline
from evenlex.report.sentences import sentences
from evenlex.text.pretrained import TOKENIZER

MOST_KEPT = 8

_kept = ContextVar[dict[str, Model] | None]("baselines", default=None)


def assess(
    job: Job,
    given: TrainingInput,
    model: Model,
    tokenizer: Tokenizer,
    encoder: Encoder,
    test: Lines,
    held_out: bool,
) -> tuple[Evaluation, Page]:
    """A run's metrics on the test text, and its report."""
    name, rules, corpus, workers = job.algorithm.title, job.rules, given.corpus, given.workers
    corpus = given.phrases.corpus if given.phrases else corpus
    tree, warnings = merge_tree(model, job.start.prefix), list(model.warnings)
    tally, tokenizers = tally_texts(encoder, test, workers), {name: tokenizer}
    metrics, merged = summarize(encoder, tally, PER_LINE, held_out), {name: (tree, tally)}
    if not job.algorithm.is_standard_bpe:
        standard = Bpe.standard(job.config.trainer, len(model.tokens))
        try:
            other_tree, tokenizers[BASELINE] = _baseline(standard, given)
        except UserError as error:  # a WordLevel vocabulary can be smaller than the alphabet
            warnings.append(f"Standard BPE could not be trained for comparison. {error}")
        else:
            other = Encoder(tokenizers[BASELINE])
            merged[BASELINE] = other_tree, tally_texts(other, test, workers)
            metrics["baseline"] = summarize(other, merged[BASELINE][1], PER_LINE, held_out)

    # WordPiece has merges too, but does not encode by them.
    grows = job.start.settings["type"] == "BPE" and all(len(each) for each, _ in merged.values())
    usage = table_usage(encoder, corpus)
    uses = token_uses(usage, model.tokens)
    specials = {token.content for token in rules.special_tokens}
    chosen = tree["owner"].is_not_null().any()
    languages = list(map(job.algorithm.group_of, corpus) if chosen else corpus)
    training = Training(
        settings=_settings(job.config),
        growth={key: growth(*each) for key, each in merged.items() if grows},
        shares=vocabulary.shares(vocabulary.owners(usage, tree), languages),
        has_merges=len(tree) > 0,
        chosen=chosen,
        rarity=vocabulary.rarity(uses, tree, specials, rules.byte_level),
    )
    title = f"{name}: {metrics['vocab_size']:,} tokens"
    examples = sentences(tokenizers, test)
    return metrics, Page(title, with_baseline(name, metrics), warnings, examples, training)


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


def _baseline(standard: Bpe, given: TrainingInput) -> tuple[pl.DataFrame, Tokenizer]:
    """The merge tree and tokenizer of standard BPE, trained on a run's own counts."""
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
    saved = tokenizer_files(model, start, rules)[TOKENIZER]
    return merge_tree(model, start.prefix), Tokenizer.from_buffer(saved)
