"""What every trainer type declares, and the steps before and after training that all share."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from tokenizers import AddedToken

from evenlex import progress, storage
from evenlex.algorithms.scripts import needed_bytes
from evenlex.config.source import Source
from evenlex.config.tokenizer import TokenizerConfig
from evenlex.config.trainer import Superwords, TrainerConfig
from evenlex.counts.budget import Footprint
from evenlex.counts.tables import Tables
from evenlex.errors import UserError
from evenlex.model import Model
from evenlex.model.chat import check_chat_template, read_chat_template
from evenlex.model.decoders import decoder_for
from evenlex.model.extend import MODEL_KEYS, Existing, read_existing
from evenlex.model.files import transformers_config
from evenlex.model.start import (
    BYTE_TOKENS,
    CUSTOMARY_ROLES,
    Start,
    check_size,
    first_characters,
    listed_tokens,
)
from evenlex.model.templates import tokens_added_by, with_template
from evenlex.runtime.machine import INTERPRETER_BYTES
from evenlex.sources.quotas import NO_QUOTAS, Quotas
from evenlex.text import TextRules, distinct_tokens
from evenlex.text.bytelevel import ALPHABET


class Stages(NamedTuple):
    """The rules of the two stages of superwords, and the settings of the second."""

    words: TextRules
    phrases: TextRules
    settings: Superwords


class TrainingInput(NamedTuple):
    start: Start
    rules: TextRules
    corpus: Tables
    dev: Tables
    workers: int
    phrases: TrainingInput | None = None  # for the second stage of superwords


@dataclass(frozen=True)
class Algorithm[Settings: TrainerConfig](ABC):
    """A trainer type with its section of the config. Only these classes read that section.

    A subclass gives `title`, `model_settings` and `fit`, and overrides what else differs.
    """

    config: Settings

    default_size = 30_000
    # Training's peak memory in bytes, as measured: fixed, and per token, distinct word and symbol.
    memory_use = (0, 600, 30, 14)
    has_merges = False
    spells_unknown_words = False  # so over bytes it needs no unknown token
    compares_languages = False  # so mistakes in their labels matter, and `train` looks for them

    @property
    @abstractmethod
    def title(self) -> str:
        """Its name in a report."""

    @abstractmethod
    def model_settings(self, unknown: str | None) -> dict[str, Any]:
        """The `model` of tokenizer.json, without its vocabulary."""

    @abstractmethod
    def fit(self, given: TrainingInput) -> Model:
        """Learn the vocabulary."""

    def option(self, key: str, default: Any = None) -> Any:
        """A setting that only some types have."""
        return getattr(self.config, key, default)

    @property
    def seconds_per_megabyte(self) -> float:
        """Training time for each megabyte of distinct words, as measured on two cores."""
        return 0.06

    @property
    def size(self) -> int:
        """About how many tokens it makes."""
        return self.config.vocab_size or self.option("num_merges") or self.default_size

    @property
    def footprint(self) -> Footprint:
        fixed, per_token, per_word, per_symbol = self.memory_use
        tokens = self.config.vocab_size or self.option("num_merges") or 32_000
        return Footprint(INTERPRETER_BYTES + fixed + per_token * tokens, per_word, per_symbol)

    @property
    def is_standard_bpe(self) -> bool:
        """Whether it is what a report would compare it with."""
        return False

    @property
    def dev(self) -> Source | None:
        return self.option("dev")

    @property
    def quotas(self) -> Quotas:
        return NO_QUOTAS

    def stages(self, rules: TextRules) -> Stages | None:
        """With superwords: the two stages, for the rules that `prepare` gave."""
        return None

    def most_bytes(self, rules: TextRules) -> int | None:
        """The most text to count under these rules, if their table would grow with the corpus."""
        return None

    def counts_uses(self, start: Start) -> bool:
        """Whether training gives `Model.uses`. If not, the tables are kept, and encoded."""
        return False

    def group_of(self, language: str) -> str:
        """The name under which a language is balanced."""
        return language

    def check_languages(self, corpus: Collection[str] | None, dev: Collection[str]) -> None:  # noqa: B027
        """Refuse settings that do not suit these languages. None stands for any, yet unknown."""

    def given_ratios(self, languages: Collection[str]) -> Mapping[str, float]:
        return {}

    def ratios(self, given: TrainingInput) -> Mapping[str, tuple[float, str]]:
        """By language, the ratio that training would use, and its origin."""
        return {}

    @property
    def progress_style(self) -> progress.Style:
        if not self.config.show_progress or self.config.progress_format == "silent":
            return "silent"
        return "json" if self.config.progress_format == "json" else "auto"

    @cached_property
    def extended(self) -> Existing | None:
        return read_existing(name) if (name := self.option("extend")) else None

    @cached_property
    def _like(self) -> Existing | None:
        """The tokenizer whose special tokens are taken."""
        given = self.config.special_tokens
        return None if isinstance(given, list) else read_existing(given.like)

    def prepare(self, section: TokenizerConfig) -> tuple[Start, TextRules]:
        """A run's start, and its text rules with all special tokens. Refuses what is wrong."""
        config, rules, extended = self.config, TextRules.from_config(section), self.extended
        if extended:
            rules = _kept_rules(extended.rules, section, rules)
        if self._like and section.post_processor == "inherit":
            rules = replace(rules, post_processor=self._like.rules.post_processor)
        if config.template:
            processor = with_template(rules.post_processor, config.template, config.pair_template)
            rules = replace(rules, post_processor=processor)
        rules = replace(rules, special_tokens=self._special_tokens(rules))
        start = _with_model_settings(self.start(rules), rules, section)
        if rules.maps_bytes:
            self._check_byte_level(start)
            _check_not_bytes(rules, start)
        if section.decoder == "inherit" and not extended:
            rules = replace(rules, decoder=decoder_for(rules, start.settings))
        return start, rules

    def start(self, rules: TextRules) -> Start:
        """What is settled before training, given rules that hold all special tokens."""
        specials = [token.content for token in rules.special_tokens]
        words = self.option("fixed_vocab") or self.config.initial_vocab
        listed = listed_tokens(words, specials, rules.byte_level)
        listed += BYTE_TOKENS if self.option("byte_fallback") else ()
        # A list may be a model's whole vocabulary, so the special tokens in it keep their places.
        in_list = set(listed)
        tokens = tuple(dict.fromkeys([name for name in specials if name not in in_list] + listed))
        given = first_characters(self.option("initial_alphabet", []))
        settings = self.model_settings(self._unknown_token(rules))
        roles = {role: getattr(self.config, role) for role in CUSTOMARY_ROLES}
        borrowed = self._like.transformers if self._like else {}
        borrowed = {key: value for key, value in borrowed.items() if key not in MODEL_KEYS}
        alphabet = needed_bytes(self.option("only_scripts")) if rules.maps_bytes else given
        start = Start(tokens, alphabet, settings, transformers=borrowed, roles=roles)
        if not (old := self.extended):
            return start
        if (kind := old.settings["type"]) != settings["type"]:
            raise UserError(
                f"trainer.extend: {storage.redact(self.option('extend'))} is a {kind} tokenizer. "
                + (
                    f"Set trainer.type to {kind.lower()}."
                    if kind in ("BPE", "Unigram")
                    else "Only BPE and Unigram can be extended. To start from its words, list "
                    "them in trainer.initial_vocab."
                )
            )
        chosen = ("dropout", "fuse_unk", "ignore_merges")
        settings = old.settings | {key: settings[key] for key in chosen if settings.get(key)}
        return replace(
            start, settings=settings, base=old.model, transformers=old.transformers | borrowed
        )

    def train(self, given: TrainingInput) -> Model:
        """The vocabulary, padded to `pad_to_multiple_of`."""
        start, multiple = given.start, self.config.pad_to_multiple_of
        model = Model(list(start.tokens)) if self.option("fixed_vocab") else self.fit(given)
        used = set(model.tokens) if multiple > 1 else set()
        names = (name for i in itertools.count() if (name := f"<|padding_{i}|>") not in used)
        padding = list(itertools.islice(names, -len(model.tokens) % multiple))
        inherited = start.base.details if start.base else {}
        return replace(
            model,
            tokens=model.tokens + padding,
            scores=model.scores and model.scores + [0.0] * len(padding),
            details=model.details | inherited | {"padding_tokens": len(padding)},
        )

    def _unknown_token(self, rules: TextRules) -> str | None:
        if self.option("extend"):
            return None
        spells_anything = rules.maps_bytes and self.spells_unknown_words
        usual = self._like and self._like.settings["unk_token"]
        return self.config.unk_token or (None if spells_anything else usual or "[UNK]")

    def _special_tokens(self, rules: TextRules) -> tuple[AddedToken, ...]:
        """All the tokens that are cut out of the text, in the order of their ids."""
        listed = self.config.special_tokens if isinstance(self.config.special_tokens, list) else []
        declared = [AddedToken(**token.model_dump()) for token in listed]
        declared += self._like.rules.special_tokens if self._like else ()
        implied = [
            self._unknown_token(rules),
            *(getattr(self.config, role) for role in CUSTOMARY_ROLES),
            *tokens_added_by(rules.post_processor),
            *(f"<|reserved_{number}|>" for number in range(self.config.reserved_tokens)),
        ]
        others = [AddedToken(name, special=True) for name in implied if name]
        return distinct_tokens([*rules.special_tokens, *declared, *others])

    def _check_byte_level(self, start: Start) -> None:
        conflicts = {
            "byte_fallback": self.option("byte_fallback"),
            "coverage": self.option("coverage", 1) < 1,
            "limit_alphabet": (self.option("limit_alphabet") or 256) < 256,
        }
        for key in filter(conflicts.get, conflicts):
            raise UserError(
                f"trainer.{key} does not apply to byte-level text, whose alphabet is the 256 "
                "bytes. Remove it, or set tokenizer.preset to metaspace, whitespace or bert."
            )
        # Only here is the whole alphabet known before counting; elsewhere the trainers refuse.
        if self.config.vocab_size and not (start.prefix or start.suffix):
            alphabet = () if self.option("initial_alphabet") is None else start.alphabet
            inherited = start.base.tokens if start.base else ()
            check_size(self.config.vocab_size, len({*inherited, *start.tokens, *alphabet}))


def _kept_rules(old: TextRules, section: TokenizerConfig, given: TextRules) -> TextRules:
    """The extended tokenizer's rules. The section may replace only what makes no words."""
    outer, inner = {"post_processor", "decoder"}, {"preset", "like", "normalizer", "pre_tokenizer"}
    is_given = section.model_dump(include=inner) != TokenizerConfig().model_dump(include=inner)
    if is_given and given.digest != replace(old, special_tokens=()).digest:
        raise UserError(
            "trainer.extend keeps the text rules of the old tokenizer, and the tokenizer section "
            "gives others. Remove that section."
        )
    replaced = [kind for kind in outer if getattr(section, kind) != "inherit"]
    return replace(old, **{kind: getattr(given, kind) for kind in replaced})


def _with_model_settings(start: Start, rules: TextRules, section: TokenizerConfig) -> Start:
    """The start with the section's `chat_template` and `model_max_length`."""
    given: dict[str, Any] = section.model_dump(include={"model_max_length"}, exclude_none=True)
    if section.chat_template:
        given["chat_template"] = template = read_chat_template(section.chat_template)
        specials = [token.content for token in rules.special_tokens]
        inherited = str(start.transformers.get("chat_template"))
        check_chat_template(template, specials, transformers_config(rules, start), inherited)
    return replace(start, transformers=start.transformers | given)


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
