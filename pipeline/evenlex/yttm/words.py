"""YouTokenToMe's words: the text between whitespace, each after a mark for the space."""

import re

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

from evenlex.text.components import describe

SPACE = "▁"

_SEPARATORS = f"\t-\r {SPACE}"
_WORD = re.compile(f"[^{_SEPARATORS}]+")
_MOST_REMEMBERED = 1 << 17


def untrained() -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    parted = pre_tokenizers.Split(Regex(f"[{_SEPARATORS}]+"), "removed")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([parted, pre_tokenizers.Metaspace()])
    tokenizer.decoder = decoders.Metaspace()
    return tokenizer


def makes_these_words(tokenizer: Tokenizer) -> bool:
    return (
        tokenizer.normalizer is None
        and not tokenizer.get_added_tokens_decoder()
        and describe(tokenizer.pre_tokenizer) == describe(untrained().pre_tokenizer)
    )


class WordMemory(dict[str, list[int]]):
    """Ids by word. Splitting a sentence is most of what `tokenizers` spends on it."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def __missing__(self, word: str) -> list[int]:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        ids = self[word] = [token.id for token in self._tokenizer.model.tokenize(SPACE + word)]
        return ids

    def encode(self, sentence: str) -> list[int]:
        ids: list[int] = []
        for word in _WORD.findall(sentence):
            ids += self[word]
        return ids
