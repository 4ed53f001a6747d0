"""The report of a run, which compares its tokenizer with standard BPE from the same counts."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import pyarrow as pa
from tokenizers import Tokenizer

from evenlex import progress
from evenlex.algorithms.base import train_model
from evenlex.algorithms.bpe.options import Tables
from evenlex.config import Config, TrainerConfig
from evenlex.config.parity import ParityBpeConfig
from evenlex.config.trainer import BpeConfig
from evenlex.counts.tables import hashes
from evenlex.digests import digest
from evenlex.encoding import Encoder
from evenlex.errors import UserError
from evenlex.evaluate import summarize, table_usage, tally_texts
from evenlex.evaluate.metrics import PER_LINE, Evaluation
from evenlex.kernels.arrays import int64s
from evenlex.model import Model
from evenlex.model.files import tokenizer_files
from evenlex.report import vocabulary
from evenlex.report.growth import MergeTree, growth
from evenlex.report.page import BASELINE, Page, Training, with_baseline
from evenlex.report.sentences import sentences
from evenlex.text import TextRules
from evenlex.text.pretrained import TOKENIZER

NAMES = {
    "bpe": "BPE",
    "parity_bpe": "Parity BPE",
    "wordpiece": "WordPiece",
    "wordlevel": "WordLevel",
    "unigram": "Unigram",
}


MOST_KEPT = 8

_kept = ContextVar[dict[str, Model] | None]("baselines", default=None)


class Trained(NamedTuple):
    config: TrainerConfig
    model: Model
    json: bytes
    encoder: Encoder

    def tree(self) -> MergeTree:
        return MergeTree.of(self.model, getattr(self.config, "continuing_subword_prefix", "") or "")


def assess(
    config: Config,
    rules: TextRules,
    own: Trained,
    corpus: Tables,
    test: Mapping[str, pa.Array],
    held_out: bool,
    workers: int,
) -> tuple[Evaluation, Page]:
    name = ", ".join(filter(None, [NAMES[own.config.type], getattr(own.config, "variant", None)]))
    trained, warnings = {name: own}, list(own.model.warnings)
    if own.config.type != "bpe" or own.config.whole_characters or own.config.require_support:
        try:
            trained[BASELINE] = _baseline(own, rules, corpus, workers)
        except UserError as error:  # a WordLevel vocabulary can be smaller than the alphabet
            warnings.append(f"Standard BPE could not be trained for comparison. {error}")

    tallies = {key: tally_texts(each.encoder, test, workers) for key, each in trained.items()}
    metrics = summarize(own.encoder, tallies[name], PER_LINE, held_out)
    if BASELINE in trained:
        metrics["baseline"] = summarize(
            trained[BASELINE].encoder, tallies[BASELINE], PER_LINE, held_out
        )

    trees = {key: each.tree() for key, each in trained.items()}
    # WordPiece has merges too, but does not encode by them.
    grows = isinstance(own.config, BpeConfig) and all(len(tree.ids) for tree in trees.values())
    usage = table_usage(own.encoder, corpus)
    specials = {token.content for token in rules.special_tokens}
    chosen = any(trees[name].languages)
    training = Training(
        settings=_settings(config),
        growth={key: growth(trees[key], tallies[key], PER_LINE) for key in trained if grows},
        shares=vocabulary.shares(
            vocabulary.owners(usage, trees[name]), _groups(own, corpus) if chosen else list(corpus)
        ),
        has_merges=len(trees[name].ids) > 0,
        chosen=chosen,
        rarity=vocabulary.rarity(usage, own.model.tokens, trees[name], specials, rules.byte_level),
    )
    tokenizers = {key: Tokenizer.from_buffer(each.json) for key, each in trained.items()}
    title = f"{name}: {metrics['vocab_size']:,} tokens"
    examples = sentences(tokenizers, test)
    return metrics, Page(title, with_baseline(name, metrics), warnings, examples, training)


def _groups(own: Trained, corpus: Tables) -> list[str]:
    """What merges can be chosen for: groups, and the languages outside them."""
    if not isinstance(own.config, ParityBpeConfig):
        return list(corpus)
    return [*own.config.groups, *(name for name in corpus if not own.config.group_of(name))]


def _baseline(own: Trained, rules: TextRules, corpus: Tables, workers: int) -> Trained:
    config = baseline_config(own.config, len(own.model.tokens))
    model = baseline_model(config, rules, corpus, workers)
    saved = tokenizer_files(model, config, rules)[TOKENIZER]
    return Trained(config, model, saved, Encoder.from_saved(json.loads(saved), rules, workers))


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


def baseline_config(own: TrainerConfig, vocab_size: int) -> BpeConfig:
    """With every setting that the two trainers share, but without the rules on tokens."""
    shared = {key: value for key, value in own if key in BpeConfig.model_fields}
    shared |= {"type": "bpe", "vocab_size": vocab_size, "num_merges": None}
    shared |= {"whole_characters": None, "require_support": None}
    if not isinstance(own, BpeConfig):
        shared["continuing_subword_prefix"] = None
    return BpeConfig(**shared)


def baseline_model(config: BpeConfig, rules: TextRules, corpus: Tables, workers: int) -> Model:
    def train() -> Model:
        progress.note("Training standard BPE on the same counts, for the report.")
        return train_model(config, rules, corpus, {}, workers)

    kept = _kept.get()
    if kept is None:
        return train()
    key = digest([config.model_dump(mode="json"), rules.digest, _fingerprints(corpus)])
    kept[key] = kept.pop(key) if key in kept else train()  # the last one used goes to the end
    if len(kept) > MOST_KEPT:
        del kept[next(iter(kept))]
    return kept[key]


def _fingerprints(corpus: Tables) -> list[int]:
    """Of the tables themselves: weights, quotas and thinning all shape them. Order does not."""
    return [
        int(hashes(table, "baseline") @ int64s(table["count"]).view("uint64"))
        for table in corpus.values()
    ]
