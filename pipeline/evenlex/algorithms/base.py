"""From the `trainer` section of a config to text rules, and from word counts to a model."""

import itertools
from dataclasses import replace

from evenlex import progress
from evenlex.algorithms.bpe.options import MergeOptions, Tables
from evenlex.config import Config
from evenlex.config.parity import ParityBpeConfig
from evenlex.config.tokenizer import TokenizerConfig
from evenlex.config.trainer import (
    BpeConfig,
    MergeConfig,
    UnigramConfig,
    VocabularyConfig,
    WordLevelConfig,
)
from evenlex.errors import UserError
from evenlex.model import Model
from evenlex.model.decoders import decoder_for
from evenlex.model.extend import read_extended
from evenlex.model.start import Start, check_size, special_tokens, start_of
from evenlex.model.templates import with_template
from evenlex.text import TextRules
from evenlex.text.bytelevel import ALPHABET

DEFAULT_SIZE = 30_000
DEFAULT_UNIGRAM_SIZE = 8_000
DEFAULT_PARITY_MERGES = 32_000


def text_rules(config: Config) -> TextRules:
    """A run's rules, with all its special tokens. Refuses what can be known before counting."""
    trainer = config.trainer
    rules = TextRules.from_config(config.tokenizer)
    extended = trainer.extend if isinstance(trainer, BpeConfig) else None
    if extended:
        rules = _kept_rules(extended, config.tokenizer, rules)
    if trainer.template:
        processor = with_template(rules.post_processor, trainer.template, trainer.pair_template)
        rules = replace(rules, post_processor=processor)
    rules = replace(rules, special_tokens=special_tokens(trainer, rules))
    start = start_of(trainer, rules)  # reads the word list, so that a fault in it shows now
    if rules.maps_bytes:
        _check_byte_level(trainer, start)
        _check_not_bytes(rules, start)
    if config.tokenizer.decoder == "inherit" and not extended:
        rules = replace(rules, decoder=decoder_for(rules, start.settings))
    return rules


def _kept_rules(name: str, section: TokenizerConfig, given: TextRules) -> TextRules:
    """The extended tokenizer's rules. The section may replace only what makes no words."""
    old = read_extended(name).rules
    outer = {"post_processor", "decoder"}
    is_given = section.model_dump(exclude=outer) != TokenizerConfig().model_dump(exclude=outer)
    if is_given and given.digest != replace(old, special_tokens=()).digest:
        raise UserError(
            "trainer.extend keeps the text rules of the old tokenizer, and the tokenizer section "
            "gives others. Remove that section."
        )
    replaced = [kind for kind in outer if getattr(section, kind) != "inherit"]
    return replace(old, **{kind: getattr(given, kind) for kind in replaced})


def train_model(
    trainer: VocabularyConfig, rules: TextRules, corpus: Tables, dev: Tables, workers: int
) -> Model:
    """Train as a config asks. `rules` are those of `text_rules`."""
    start = start_of(trainer, rules)
    model = train_from(start, trainer, rules, corpus, dev, workers)
    inherited = start.base.details if start.base else {}
    used = set(model.tokens) if trainer.pad_to_multiple_of > 1 else set()
    names = (name for i in itertools.count() if (name := f"<|padding_{i}|>") not in used)
    padding = list(itertools.islice(names, -len(model.tokens) % trainer.pad_to_multiple_of))
    return replace(
        model,
        tokens=model.tokens + padding,
        scores=model.scores and model.scores + [0.0] * len(padding),
        details=model.details | inherited | {"padding_tokens": len(padding)},
    )


def train_from(
    start: Start,
    trainer: VocabularyConfig,
    rules: TextRules,
    corpus: Tables,
    dev: Tables,
    workers: int,
) -> Model:
    """The part of training that configs and the trainer classes share.

    Each trainer is imported when it is chosen, so that a run loads only its own kernels.
    """
    byte_level = rules.byte_level
    if getattr(trainer, "fixed_vocab", None):
        return Model(list(start.tokens))
    if isinstance(trainer, WordLevelConfig):
        from evenlex.algorithms.wordlevel import train_wordlevel

        size = trainer.vocab_size or DEFAULT_SIZE
        return train_wordlevel(
            corpus, start.tokens, size, trainer.min_frequency, byte_level, workers
        )
    if isinstance(trainer, UnigramConfig):
        from evenlex.algorithms.unigram import train_unigram

        size = trainer.vocab_size or DEFAULT_UNIGRAM_SIZE
        return train_unigram(corpus, start, size, trainer, byte_level, workers)
    assert isinstance(trainer, MergeConfig)
    options = merge_options(start, trainer, rules, workers)
    if isinstance(trainer, ParityBpeConfig):
        from evenlex.algorithms.bpe.parity import parity_options, train_parity

        return train_parity(corpus, dev, options, parity_options(trainer, corpus), start.base)
    from evenlex.algorithms.bpe.standard import train_bpe

    return train_bpe(corpus, options, start.base)


def merge_options(
    start: Start, trainer: MergeConfig, rules: TextRules, workers: int
) -> MergeOptions:
    vocab_size, num_merges = trainer.vocab_size, trainer.num_merges
    if vocab_size is None and num_merges is None:
        if isinstance(trainer, ParityBpeConfig):
            num_merges = DEFAULT_PARITY_MERGES
        else:
            vocab_size = DEFAULT_SIZE

    def is_on(rule: str) -> bool:
        given = getattr(trainer, rule, None)
        return getattr(trainer, "variant", None) == "balanced" if given is None else given

    return MergeOptions(
        vocab_size=vocab_size,
        num_merges=num_merges,
        first_tokens=start.tokens,
        byte_level=rules.byte_level,
        maps_bytes=rules.maps_bytes,
        initial_alphabet=start.alphabet,
        limit_alphabet=trainer.limit_alphabet,
        coverage=trainer.coverage,
        has_unknown=bool(start.settings.get("unk_token") or start.settings.get("byte_fallback")),
        prefix=start.settings.get("continuing_subword_prefix") or "",
        suffix=start.settings.get("end_of_word_suffix") or "",
        min_frequency=trainer.min_frequency,
        max_token_length=trainer.max_token_length if isinstance(trainer, BpeConfig) else None,
        whole_characters=is_on("whole_characters"),
        require_support=is_on("require_support"),
        workers=workers,
        has_budget=bool(trainer.memory),
    )


def progress_style(trainer: VocabularyConfig) -> progress.Style:
    if not trainer.show_progress or trainer.progress_format == "silent":
        return "silent"
    return "json" if trainer.progress_format == "json" else "auto"


def _check_byte_level(trainer: VocabularyConfig, start: Start) -> None:
    conflicts = {
        "byte_fallback": getattr(trainer, "byte_fallback", False),
        "coverage": getattr(trainer, "coverage", 1) < 1,
        "limit_alphabet": (getattr(trainer, "limit_alphabet", None) or 256) < 256,
    }
    for key, conflicting in conflicts.items():
        if conflicting:
            raise UserError(
                f"trainer.{key} does not apply to byte-level text, whose alphabet is the 256 "
                "bytes. Remove it, or set tokenizer.preset to metaspace, whitespace or bert."
            )
    # Only here is the whole alphabet known before counting; elsewhere the trainers refuse.
    affixes = ("continuing_subword_prefix", "end_of_word_suffix")
    if trainer.vocab_size and not any(map(start.settings.get, affixes)):
        alphabet = () if isinstance(trainer, WordLevelConfig) else start.alphabet
        inherited = start.base.tokens if start.base else ()
        check_size(trainer.vocab_size, len({*inherited, *start.tokens, *alphabet}))


def _check_not_bytes(rules: TextRules, start: Start) -> None:
    """A byte-level decoder reads a token as bytes if it can, and `§` is a byte of `ধ` and `ç`."""
    for name in (token.content for token in rules.special_tokens):
        spells_bytes = not name.isascii() and set(name).issubset(ALPHABET)
        if spells_bytes and not (start.base and name in start.base.tokens):
            raise UserError(
                f"The special token {name} cannot be told from the bytes that these characters "
                "stand for in a byte-level vocabulary, so text would not decode as it was. "
                "Spell it in ASCII."
            )
