"""The trainer class that takes a corpus for each language."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from pydantic import model_validator
from tokenizers import AddedToken, Tokenizer

from evenlex.config.parity import DEFAULT_HARM, ParityBpeConfig
from evenlex.counts.counter import Counts
from evenlex.errors import UserError, listing
from evenlex.text import TextRules
from evenlex.trainers.base import Trainer
from evenlex.trainers.inputs import (
    Files,
    Texts,
    WordCounts,
    count_dev_files,
    count_files,
    count_texts,
    count_words,
    words_of,
)

type ByLanguage[T] = Sequence[T] | Mapping[str, T]
type Count[T] = Callable[[TextRules, T], Counts]


class _Arguments(ParityBpeConfig):
    @model_validator(mode="before")
    @classmethod
    def _base_has_no_window(cls, given: dict[str, Any]) -> dict[str, Any]:
        """As in `tokenizers`, `base` ignores the arguments of `window`."""
        ignored = ("window_size", "alpha") if given["variant"] == "base" else ()
        return {key: value for key, value in given.items() if key not in ignored}


@dataclass
class ParityBpeTrainer(Trainer):
    """Trains a `models.BPE` whose merges are shared fairly among languages.

    Corpora, dev sets and ratios are lists in one order, or dicts by language. Dev sets win over
    ratios. `balanced` needs neither; the published variants need one for each language.
    """

    MODEL, CONFIG = "BPE", (_Arguments, "parity_bpe")

    num_merges: int = 32_000
    variant: str = "base"
    min_frequency: int = 0
    ratio: ByLanguage[float] | None = None
    global_merges: int = 0
    window_size: int = 100
    alpha: float = 2.0
    total_symbols: bool = False
    special_tokens: Sequence[str | AddedToken] | None = None
    show_progress: bool = True
    limit_alphabet: int | None = None
    initial_alphabet: Sequence[str] | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    max_token_length: int | None = None
    whole_characters: bool | None = None
    require_support: bool | None = None
    protect: float | Mapping[str, float | None] | None = DEFAULT_HARM
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def train_from_iterator(
        self,
        tokenizer: Tokenizer,
        train_iterators: ByLanguage[Texts],
        dev_iterators: ByLanguage[Texts] | None = None,
        ratio: ByLanguage[float] | None = None,
    ) -> None:
        """Train `tokenizer` in place. Each iterator yields strings, or batches of them."""
        self._train(tokenizer, (count_texts, count_texts), train_iterators, dev_iterators, ratio)

    def train(
        self,
        tokenizer: Tokenizer,
        files: ByLanguage[Files],
        dev_files: ByLanguage[Files] | None = None,
        ratio: ByLanguage[float] | None = None,
    ) -> None:
        """Train `tokenizer` in place on the lines of one or more text files for each language."""
        self._train(tokenizer, (count_files, count_dev_files), files, dev_files, ratio)

    def train_from_counts(
        self,
        tokenizer: Tokenizer,
        counts: ByLanguage[WordCounts],
        dev_counts: ByLanguage[WordCounts] | None = None,
        ratio: ByLanguage[float] | None = None,
    ) -> None:
        """Train `tokenizer` in place on readable words that are already normalized and split."""
        self._train(tokenizer, (count_words, count_words), counts, dev_counts, ratio)

    def _config(self, **changes: Any) -> ParityBpeConfig:
        own = {} if self.ratio is None else _named(self.ratio)
        return cast(ParityBpeConfig, super()._config(**{"ratio": own} | changes))

    def _train[T](
        self,
        tokenizer: Tokenizer,
        counters: tuple[Count[T], Count[T]],
        corpus: ByLanguage[T],
        dev: ByLanguage[T] | None,
        ratio: ByLanguage[float] | None,
    ) -> None:
        if not (texts := _named(corpus)):
            raise UserError("There are no languages to train on. Give a corpus for each.")
        ratio = self.ratio if ratio is None else ratio
        languages, by_name = list(texts), isinstance(corpus, Mapping)
        dev_texts = _matched("dev set", dev, languages, by_name)
        dev_texts = {name: dev_texts[name] for name in languages if name in dev_texts}
        given = {} if len(dev_texts) == len(texts) else _matched("ratio", ratio, languages, by_name)
        ratios = {name: value for name, value in given.items() if name not in dev_texts}
        config = self._config(ratio=ratios)
        if dev_texts or ratios or config.variant == "balanced":
            config.check_languages(languages, dev_texts)
        elif len(languages) > 1:
            raise UserError(
                "Give dev sets or a ratio for each language. With neither, the language with the "
                "most text would take the merges."
            )
        count, count_dev = counters
        with self._rules(tokenizer) as rules:
            dev_sets = {name: count_dev(rules, text) for name, text in dev_texts.items()}
            _check_parallel(dev_sets)
            tables = {name: words_of(count(rules, text)) for name, text in texts.items()}
            dev_tables = {name: words_of(counted) for name, counted in dev_sets.items()}
            self._fit(tokenizer, rules, tables, dev_tables, ratio=ratios)


def _named[T](values: ByLanguage[T]) -> dict[str, T]:
    """A dict's languages go in order of name; a list's keep their order and are numbered."""
    if isinstance(values, Mapping):
        return dict(sorted(values.items(), key=lambda entry: entry[0]))
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise UserError("Expected a list with one entry for each language, or a dict by language.")
    return {str(number): value for number, value in enumerate(values)}


def _matched[T](
    what: str, values: ByLanguage[T] | None, languages: list[str], by_name: bool
) -> dict[str, T]:
    if values is None or not (named := _named(values)):
        return {}
    if isinstance(values, Mapping) != by_name:
        raise UserError(f"Give the corpora and the {what}s both as lists, or both as dicts.")
    if not by_name and len(named) != len(languages):
        raise UserError(
            f"There are {len(languages)} corpora but {len(named)} {what}s. Give one for each."
        )
    return named


def _check_parallel(dev_sets: Mapping[str, Counts]) -> None:
    rows = {name: sum(f["rows"] for f in own.read.values()) for name, own in dev_sets.items()}
    if len(set(rows.values())) > 1:
        sizes = listing(f"{name} has {count:,}" for name, count in rows.items())
        warnings.warn(
            f"The dev sets differ in their number of texts (language {sizes}). A language with a "
            "shorter one gets too few merges. Give the same sentences in every language.",
            stacklevel=4,
        )
