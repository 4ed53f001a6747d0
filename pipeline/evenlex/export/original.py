"""The tokenizer that is exported, and the check that exported files give its ids."""

import operator
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tokenizers import Tokenizer

from evenlex.model import made_plain, saved_model
from evenlex.model.consumers import AWKWARD, Inexpressible
from evenlex.text import TextRules

Files = dict[str, bytes]  # by name
Encode = Callable[[list[str]], Iterable[list[int]]]

TOKENS_PER_LINE = 16


@dataclass(frozen=True)
class Original:
    tokenizer: Tokenizer
    settings: dict[str, Any]  # of transformers
    pre: str | None = None  # llama.cpp's name for the split, if the user gave one

    @cached_property
    def model(self) -> dict[str, Any]:
        return saved_model(self.tokenizer)

    @cached_property
    def rules(self) -> TextRules:
        return TextRules.from_tokenizer(self.tokenizer)

    def sample(self, every_token: bool = True) -> list[str]:
        """Lines to compare ids on: awkward text, random runs of tokens, and all tokens in order."""
        ids, choose = range(len(self.model["vocab"])), random.Random(0).choices
        runs = [choose(ids, k=TOKENS_PER_LINE) for _ in range(2000 if every_token else 200)]
        if every_token:
            runs += [list(ids[at : at + TOKENS_PER_LINE]) for at in ids[::TOKENS_PER_LINE]]
        around = [f"a {token} a{token}a" for token in self.rules.special_tokens]
        return AWKWARD + around + self.tokenizer.decode_batch(runs, skip_special_tokens=False)

    def normalized(self, texts: list[str]) -> list[str]:
        normalizer = self.tokenizer.normalizer
        return list(map(normalizer.normalize_str, texts)) if self.rules.normalizers else texts

    def compare(
        self,
        exported: Encode,
        texts: list[str],
        are_same: Callable[[list[int], list[int]], bool] = operator.eq,
    ) -> None:
        """Raise `Inexpressible` unless `exported` gives this tokenizer's ids for the texts."""
        own = encoding_with(made_plain(self.tokenizer))
        for text, old, new in zip(texts, own(texts), exported(texts), strict=True):
            if not are_same(old, new):
                raise Inexpressible(f"the exported files would give other ids for {text[:100]!r}")


def encoding_with(tokenizer: Tokenizer) -> Encode:
    return lambda texts: (
        encoding.ids for encoding in tokenizer.encode_batch_fast(texts, add_special_tokens=False)
    )
