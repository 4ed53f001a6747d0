"""The settings of the merge engine and of parity, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from evenlex.kernels.arrays import Bytes


@dataclass(frozen=True)
class MergeOptions:
    """Settings of the trainers that merge pairs. Exactly one of the two sizes is given."""

    vocab_size: int | None = None
    num_merges: int | None = None
    first_tokens: tuple[str, ...] = ()  # take the first ids, in this order: specials and the like
    byte_level: bool = False  # symbols are the words' bytes, and tokens their printable forms
    maps_bytes: bool = False  # tokens are printable forms of bytes, even if symbols are not
    initial_alphabet: tuple[str, ...] = ()  # characters as tokens spell them
    limit_alphabet: int | None = None
    coverage: float = 1.0
    has_unknown: bool = False  # a dropped character parts its neighbours, rather than vanishing
    prefix: str = ""
    suffix: str = ""
    min_frequency: int = 0
    max_token_length: int | None = None
    whole_characters: bool = False
    require_support: bool = False
    max_words: int | None = None
    scripts: Bytes = field(default_factory=lambda: np.zeros(0, np.uint8))  # see `script_table`
    counts_uses: bool = False  # the model is to have `uses`
    total_symbols: bool = False  # `num_merges` includes the initial vocabulary
    full_size: int | None = None  # in either stage of superwords, the size after both
    workers: int = 1
    has_budget: bool = False  # no memory may be spent on speed

    @property
    def spells_bytes(self) -> bool:
        return self.byte_level or self.maps_bytes


@dataclass(frozen=True)
class ParityOptions:
    """How merges are shared among languages. Ties go to the language that comes first."""

    variant: Literal["balanced", "base", "window"] = "base"
    ratio: Mapping[str, float] = field(default_factory=dict)  # by language
    derive_ratios: bool = False
    groups: Mapping[str, str] = field(default_factory=dict)  # by language, its group
    protect: Mapping[str, float] = field(default_factory=dict)  # by language, the harm allowed
    global_merges: int = 0
    window_size: int = 100
    alpha: float = 2.0
