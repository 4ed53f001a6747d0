"""Classes that train a `tokenizers.Tokenizer` in place, with the arguments of its own trainers."""

from collections.abc import Sequence
from dataclasses import dataclass

from tokenizers import AddedToken, Tokenizer

from evenlex.config.trainer import BpeConfig, UnigramConfig, WordLevelConfig, WordPieceConfig
from evenlex.trainers.base import Trainer
from evenlex.trainers.inputs import (
    UNNAMED,
    Files,
    Texts,
    WordCounts,
    count_files,
    count_texts,
    count_words,
    words_of,
)
from evenlex.trainers.parity import ParityBpeTrainer as ParityBpeTrainer


@dataclass(kw_only=True)
class _OneCorpusTrainer(Trainer):
    vocab_size: int = 30_000
    show_progress: bool = True
    special_tokens: Sequence[str | AddedToken] = ()

    def train(self, tokenizer: Tokenizer, files: Files) -> None:
        """Train `tokenizer` in place on the lines of text files: paths, patterns or URLs."""
        with self._rules(tokenizer) as rules:
            self._fit(tokenizer, rules, {UNNAMED: words_of(count_files(rules, files))}, {})

    def train_from_iterator(
        self, tokenizer: Tokenizer, iterator: Texts, length: int | None = None
    ) -> None:
        """Train `tokenizer` in place on strings or batches of them. `length` is not needed."""
        with self._rules(tokenizer) as rules:
            self._fit(tokenizer, rules, {UNNAMED: words_of(count_texts(rules, iterator))}, {})

    def train_from_counts(self, tokenizer: Tokenizer, counts: WordCounts) -> None:
        """Train `tokenizer` in place on readable words that are already normalized and split."""
        with self._rules(tokenizer) as rules:
            self._fit(tokenizer, rules, {UNNAMED: words_of(count_words(rules, counts))}, {})


@dataclass(kw_only=True)
class _MergeTrainer(_OneCorpusTrainer):
    min_frequency: int = 0
    limit_alphabet: int | None = None
    initial_alphabet: Sequence[str] | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None


@dataclass(kw_only=True)
class BpeTrainer(_MergeTrainer):
    """Trains a `models.BPE`. A token may be as long as `max_token_length`."""

    MODEL, CONFIG = "BPE", (BpeConfig, "bpe")

    max_token_length: int | None = None
    whole_characters: bool = False
    require_support: bool = False


@dataclass(kw_only=True)
class WordPieceTrainer(_MergeTrainer):
    """Trains a `models.WordPiece`, which cannot use an `end_of_word_suffix`."""

    MODEL, CONFIG = "WordPiece", (WordPieceConfig, "wordpiece")

    continuing_subword_prefix: str | None = "##"


@dataclass(kw_only=True)
class WordLevelTrainer(_OneCorpusTrainer):
    """Trains a `models.WordLevel`."""

    MODEL, CONFIG = "WordLevel", (WordLevelConfig, "wordlevel")

    min_frequency: int = 0


@dataclass(kw_only=True)
class UnigramTrainer(_OneCorpusTrainer):
    """Trains a `models.Unigram`. `unk_token` comes first unless it is among the special tokens."""

    MODEL, CONFIG = "Unigram", (UnigramConfig, "unigram")

    vocab_size: int = 8_000
    initial_alphabet: Sequence[str] = ()
    shrinking_factor: float = 0.75
    unk_token: str | None = None
    max_piece_length: int = 16
    n_sub_iterations: int = 2
