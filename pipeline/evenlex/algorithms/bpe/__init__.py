"""The trainer types that merge pairs: BPE, parity-aware BPE and WordPiece."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from evenlex.algorithms.base import Algorithm, Stages, TrainingInput
from evenlex.algorithms.bpe.groups import LanguageGroups
from evenlex.algorithms.bpe.options import MergeOptions, ParityOptions
from evenlex.algorithms.bpe.parity import train_parity
from evenlex.algorithms.bpe.ratios import group_ratios
from evenlex.algorithms.bpe.scripts import script_table, shared_bytes
from evenlex.algorithms.bpe.standard import train_bpe
from evenlex.algorithms.bpe.superwords import joins_words, stages_of, train_superwords
from evenlex.config.parity import ParityBpeConfig
from evenlex.config.tokenizer import TokenizerConfig
from evenlex.config.trainer import (
    BpeConfig,
    MergeConfig,
    Superwords,
    TrainerConfig,
    WordPieceConfig,
)
from evenlex.model import Model
from evenlex.model.start import Start
from evenlex.sources.quotas import NO_QUOTAS, Quotas
from evenlex.text import TextRules


class _Merging[Settings: MergeConfig](Algorithm[Settings]):
    has_merges = True

    def merge_options(self, given: TrainingInput) -> MergeOptions:
        config, start = self.config, given.start
        is_balanced = self.option("variant") == "balanced"
        rules = {key: self.option(key) for key in ("whole_characters", "require_support")}
        return MergeOptions(
            vocab_size=self.size if config.num_merges is None else None,
            num_merges=config.num_merges,
            first_tokens=start.tokens,
            byte_level=given.rules.byte_level,
            maps_bytes=given.rules.maps_bytes,
            initial_alphabet=start.alphabet,
            limit_alphabet=config.limit_alphabet,
            coverage=config.coverage,
            has_unknown=any(map(start.settings.get, ("unk_token", "byte_fallback"))),
            prefix=start.prefix,
            suffix=start.suffix,
            min_frequency=config.min_frequency,
            max_token_length=self.option("max_token_length"),
            max_words=Superwords().max_words if self.most_bytes(given.rules) else None,
            scripts=script_table(self.option("only_scripts"), given.corpus, given.rules),
            counts_uses=self.counts_uses(start),
            total_symbols=self.option("total_symbols", False),
            workers=given.workers,
            has_budget=bool(config.memory),
            **{key: is_balanced if is_on is None else is_on for key, is_on in rules.items()},
        )

    def fit(self, given: TrainingInput) -> Model:
        options = self.merge_options(given)
        if given.phrases:
            settings = self.option("superwords") or Superwords()
            return train_superwords(self.merge, given, options, settings)
        model = self.merge(given, options, given.start.base)
        if not (len(options.scripts) and options.spells_bytes):
            return model
        new = model.tokens[len(given.start.base.tokens if given.start.base else ()) :]
        return replace(model, warnings=model.warnings + shared_bytes(new, options.scripts))

    def merge(self, given: TrainingInput, options: MergeOptions, base: Model | None) -> Model:
        return train_bpe(given.corpus, options, base)


class WordPiece(_Merging[WordPieceConfig]):
    title = "WordPiece"

    def model_settings(self, unknown: str | None) -> dict[str, Any]:
        return {
            "type": "WordPiece",
            "unk_token": unknown,
            "continuing_subword_prefix": self.config.continuing_subword_prefix or "",
            "max_input_chars_per_word": self.config.max_input_chars_per_word,
        }


class Bpe(_Merging[BpeConfig]):
    title = "BPE"
    spells_unknown_words = True

    @classmethod
    def standard(cls, other: TrainerConfig, vocab_size: int) -> Bpe:
        """Standard BPE with every setting that it shares with another trainer."""
        shared = {key: value for key, value in other if key in BpeConfig.model_fields}
        shared |= {"type": "bpe", "vocab_size": vocab_size, "num_merges": None}
        shared |= {"whole_characters": None, "require_support": None, "superwords": None}
        if not isinstance(other, BpeConfig):
            shared["continuing_subword_prefix"] = None
        return cls(BpeConfig(**shared))

    @property
    def is_standard_bpe(self) -> bool:
        config = self.config
        options = config.whole_characters, config.require_support, config.superwords
        return config.type == "bpe" and not any(options)

    def prepare(self, section: TokenizerConfig) -> tuple[Start, TextRules]:
        if self.config.superwords and not (section.preset or section.like):
            section = section.model_copy(update={"preset": "phrases"})
        return super().prepare(section)

    def counts_uses(self, start: Start) -> bool:
        """The merged words are the corpus's encoding, unless that has other tokens too."""
        config, settings = self.config, start.settings
        drops = config.coverage < 1 or config.limit_alphabet or config.only_scripts
        has_unknown = settings["unk_token"] or settings["byte_fallback"]
        return not (settings["ignore_merges"] or (drops and has_unknown))

    def stages(self, rules: TextRules) -> Stages | None:
        return None if self.config.extend else stages_of(rules, self.config.superwords)

    def most_bytes(self, rules: TextRules) -> int | None:
        return Superwords().max_bytes if self.config.extend and joins_words(rules) else None

    def model_settings(self, unknown: str | None) -> dict[str, Any]:
        config = self.config
        return {
            "type": "BPE",
            "dropout": config.dropout or None,
            "unk_token": unknown,
            "continuing_subword_prefix": config.continuing_subword_prefix or None,
            "end_of_word_suffix": config.end_of_word_suffix or None,
            "fuse_unk": config.fuse_unk,
            "byte_fallback": config.byte_fallback,
            # No merge leads to a listed word, so only a look-up of whole words finds it.
            "ignore_merges": config.ignore_merges or bool(config.initial_vocab),
        }


class ParityBpe(Bpe):
    config: ParityBpeConfig

    default_size = 32_000  # merges
    memory_use = (100 * 10**6, 1400, 32, 16)
    compares_languages = True

    @property
    def title(self) -> str:  # type: ignore[override]
        return f"Parity BPE, {self.config.variant}"

    @property
    def seconds_per_megabyte(self) -> float:
        return 0.4 if self.config.variant == "balanced" else 0.1

    @property
    def quotas(self) -> Quotas:
        groups = self.config.groups

        def quota_of(language: str) -> tuple[str, int] | None:
            name = self.config.group_of(language)
            return (name, most) if name and (most := groups[name].max_bytes) else None

        if not any(group.max_bytes for group in groups.values()):
            return NO_QUOTAS
        return Quotas(quota_of, {name: group.model_dump() for name, group in groups.items()})

    def group_of(self, language: str) -> str:
        return self.config.group_of(language) or language

    def check_languages(self, corpus: Collection[str] | None, dev: Collection[str]) -> None:
        if corpus:
            self.config.check_languages(corpus, dev)
        elif not (dev or self.config.ratio or self.config.variant == "balanced"):
            self.config.check_languages(["the languages of language_column"], [])

    def given_ratios(self, languages: Collection[str]) -> Mapping[str, float]:
        return _by_language(self.config.ratio_of, languages)

    def ratios(self, given: TrainingInput) -> Mapping[str, tuple[float, str]]:
        if self.config.variant != "balanced":
            return {}
        groups = LanguageGroups(given.corpus, given.dev, self._parity(given.corpus))
        ratios = group_ratios(groups, self.merge_options(given))
        return {language: ratios[self.group_of(language)] for language in given.corpus}

    def merge_options(self, given: TrainingInput) -> MergeOptions:
        options = super().merge_options(given)
        if self.config.vocab_size or self.config.num_merges is not None:
            return options
        return replace(options, vocab_size=None, num_merges=self.default_size)

    def merge(self, given: TrainingInput, options: MergeOptions, base: Model | None) -> Model:
        parity = self._parity(given.corpus)
        if options.full_size and base and base.merges:  # the first stage has made these
            left = max(0, parity.global_merges - len(base.merges.left))
            parity = replace(parity, global_merges=left)
        return train_parity(given.corpus, given.dev, options, parity, base)

    def _parity(self, languages: Collection[str]) -> ParityOptions:
        """The settings of parity, with wildcards resolved for these languages."""
        config = self.config
        return ParityOptions(
            variant=config.variant,
            ratio=self.given_ratios(languages),
            derive_ratios=config.derive_ratios,
            groups=_by_language(config.group_of, languages),
            protect=_by_language(config.harm_allowed, languages),
            global_merges=config.global_merges,
            window_size=config.window_size,
            alpha=config.alpha,
        )


def _by_language[Value](
    setting: Callable[[str], Value | None], languages: Collection[str]
) -> dict[str, Value]:
    return {name: value for name in languages if (value := setting(name)) is not None}
