"""Shows tokens as readable text, and one sentence of each language as its tokens."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer

from evenlex.encoding import Encoder
from evenlex.kernels.arrays import string_buffers, string_column
from evenlex.text.bytelevel import to_bytes

BYTES_WANTED = 130  # on average over the languages: about one line of the page
MOST_CHARACTERS = 400
MOST_SYMBOLS_SHOWN = 120


class Sentence(NamedTuple):
    text: str
    tokens: dict[str, list[str]]  # by tokenizer, readable


def sentences(
    tokenizers: Mapping[str, Tokenizer],
    encoders: Mapping[str, Encoder],
    texts: Mapping[str, pa.Array],
) -> dict[str, Sentence]:
    """By language, the line with the same number in each. Its length alone chooses it."""
    common = min(map(len, texts.values()))
    lengths = np.mean([np.diff(string_buffers(t[:common])[1]) for t in texts.values()], axis=0)
    row = int(np.abs(lengths - BYTES_WANTED).argmin())
    lines = {language: texts[language][row].as_py()[:MOST_CHARACTERS] for language in sorted(texts)}
    return {
        language: Sentence(
            line, {name: pieces(tokenizers[name], encoders[name], line) for name in tokenizers}
        )
        for language, line in lines.items()
    }


def pieces(tokenizer: Tokenizer, encoder: Encoder, text: str) -> list[str]:
    """The tokens of a text, each in readable form."""
    ids = encoder.encode_block(string_column([text]))[0].tolist()
    return [readable(tokenizer.id_to_token(id) or "", encoder.rules.maps_bytes) for id in ids]


def token_bytes(token: str, maps_bytes: bool) -> bytes:
    """The bytes that a token stands for."""
    try:
        return to_bytes(token) if maps_bytes else token.encode()
    except ValueError:  # an added token, which is written as it reads
        return token.encode()


def readable(token: str, maps_bytes: bool) -> str:
    """A token's text, with spaces, invisible characters and parts of characters made visible."""
    if len(token) > MOST_SYMBOLS_SHOWN:
        return readable(token[:MOST_SYMBOLS_SHOWN], maps_bytes) + "…"
    text = token_bytes(token, maps_bytes).decode(errors="backslashreplace").replace(" ", "␣")
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
