"""One sentence of parallel text, cut into tokens in every language."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer

from evenlex.kernels.arrays import string_buffers

BYTES_WANTED = 130  # on average over the languages: about one line of the page
MOST_CHARACTERS = 400


class Segment(NamedTuple):
    """Whole characters: one token, or several that cut through a character."""

    text: str
    tokens: int


def sentences(
    tokenizers: Mapping[str, Tokenizer], texts: Mapping[str, pa.Array]
) -> dict[str, dict[str, list[Segment]]]:
    """The pieces of one line, by language and then by tokenizer. Its length alone chooses it."""
    lengths = np.mean([np.diff(string_buffers(lines)[1]) for lines in texts.values()], axis=0)
    row = int(np.abs(lengths - BYTES_WANTED).argmin())
    return {
        language: {
            name: pieces(tokenizer, lines[row].as_py()[:MOST_CHARACTERS])
            for name, tokenizer in tokenizers.items()
        }
        for language, lines in sorted(texts.items())
    }


def pieces(tokenizer: Tokenizer, text: str) -> list[Segment]:
    """The text cut into tokens. What a tokenizer drops, such as spaces, joins a neighbour."""
    found: list[Segment] = []
    done = 0
    for start, end in tokenizer.encode(text, add_special_tokens=False).offsets:
        before = found.pop() if found and (start < done or end <= done) else Segment("", 0)
        found.append(Segment(before.text + text[done:end], before.tokens + 1))
        done = max(done, end)
    last = found.pop() if found else Segment("", 0)
    return [*found, Segment(last.text + text[done:], last.tokens)]
