"""The `trainer` section, for every type but `parity_bpe`."""

from typing import Literal

from evenlex.config.base import ByteSize, Count, PositiveCount, Section


class VocabularyConfig(Section):
    """Settings of every trainer."""

    vocab_size: PositiveCount | None = None
    """The exact number of tokens, special ones included."""
    special_tokens: list[str] = []
    """Tokens that take the first ids, and are cut out of the text before counting."""
    unk_token: str | None = None
    """Stands for unknown text. The default is `[UNK]`, or none where text is byte level."""
    memory: ByteSize | None = None
    """A budget for the driver process, or with threads the whole run. Tables are thinned to fit."""


class MergeConfig(VocabularyConfig):
    """Settings of the trainers that merge pairs."""

    num_merges: Count | None = None
    """The number of merges, instead of `vocab_size`."""
    min_frequency: Count = 0
    """Pairs that occur less often are never merged."""
    limit_alphabet: PositiveCount | None = None
    """Keep only this many characters, the most frequent."""
    initial_alphabet: list[str] = []
    """Characters to include even if the corpus lacks them."""
    continuing_subword_prefix: str | None = None
    """Marks tokens that do not start a word."""
    max_token_length: PositiveCount | None = None
    """The most characters in a token (bytes, where text is byte level), affixes not counted."""


class BpeConfig(MergeConfig):
    """Standard BPE."""

    type: Literal["bpe"] = "bpe"
    end_of_word_suffix: str | None = None
    """Marks tokens that end a word."""
