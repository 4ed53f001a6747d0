"""Sample text on which an export must give the ids of its tokenizer."""

import random
from collections.abc import Callable, Iterable

from tokenizers import Tokenizer

from evenlex.encoding.library import made_plain

Encode = Callable[[list[str]], Iterable[list[int]]]

TOKENS_PER_LINE = 16
RANDOM_LINES = 2000
AWKWARD = [
    "They'll pay 1234567.89€ for  it,\tWON'T they?  \r\n\n  x = f(a[0]);\n",
    "Ἀθῆναι, Київ, القاهرة, दिल्ली, አዲስ, กรุงเทพ, 東京タワー, 서울",
    "e\u0301, ﬁ, 👩🏽‍🔬, \u00a0\u2028\0",
]


class Inexpressible(Exception):
    """The format cannot hold the tokenizer. The message is the reason, as a clause."""


def sample_text(tokenizer: Tokenizer) -> list[str]:
    """Every token, and random runs of them: so the sample is in the tokenizer's own languages."""
    ids, choose = sorted(tokenizer.get_vocab().values()), random.Random(0).choices
    runs = [ids[at : at + TOKENS_PER_LINE] for at in range(0, len(ids), TOKENS_PER_LINE)]
    runs += [choose(ids, k=TOKENS_PER_LINE) for _ in range(RANDOM_LINES)]
    added = [token.content for token in tokenizer.get_added_tokens_decoder().values()]
    around = [f"a {token} a{token}a" for token in added]
    return AWKWARD + around + tokenizer.decode_batch(runs, skip_special_tokens=False)


def plain(tokenizer: Tokenizer) -> Tokenizer:
    return made_plain(Tokenizer.from_str(tokenizer.to_str()))


def encoding_with(tokenizer: Tokenizer) -> Encode:
    return lambda texts: (
        encoding.ids for encoding in tokenizer.encode_batch_fast(texts, add_special_tokens=False)
    )


def compare(tokenizer: Tokenizer, exported: Encode) -> None:
    texts = sample_text(tokenizer)
    for text, old, new in zip(texts, encoding_with(tokenizer)(texts), exported(texts), strict=True):
        if old != new:
            raise Inexpressible(f"the exported files would give other ids for {text[:100]!r}")
