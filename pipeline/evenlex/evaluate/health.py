"""Checks any tokenizer for lost text, for faulty tokens, and for how it splits numbers and code."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl
import pyarrow as pa
from tokenizers import Tokenizer

from evenlex.encoding import Encoder
from evenlex.encoding.decoder import Decoder
from evenlex.errors import UserError
from evenlex.evaluate.sentences import pieces, readable, token_bytes
from evenlex.evaluate.texts import Text
from evenlex.kernels.arrays import string_column, strings
from evenlex.model import saved_model

EXAMPLES = 12
LONG_CHARACTERS = 32
CONTEXT = 20  # characters shown on either side of the first one that decoding changes
NUMBERS = ("7", "42", "2024", "1234567", "3.14159", "1,000,000")
INDENTED = (":\n  x", ":\n    x", ":\n        x", f":\n{' ' * 16}x", ":\n\t\tx")
# What the text at hand may lack, and any user's text may hold.
PROBES = {
    "capitals": "Ab CD",
    "accents": "café señor",
    "repeated spaces": "a  b",
    "a leading space": " a",
    "tabs and line ends": "a\tb\nc\r\nd",
    "emoji": "a 😀 b",
    "rare scripts": "ᏣᎳᎩ 𐌰𐌹",
}
# Text before and after a token, with which the split may leave the token in one word.
# `s`, `e` and `l` complete the English contractions that many splits keep together.
_SURROUNDINGS = [(a, b) for a in ("", *"aA1! 字") for b in ("", *"selA1! \n")]
_BYTE_TOKEN = re.compile("<0x[0-9A-F]{2}>")


def health(tokenizer: Tokenizer, encoder: Encoder, texts: Sequence[Text]) -> dict[str, Any]:
    """The findings, as `evaluate --json` prints them. Tokens in them are in readable form."""
    model, maps_bytes = saved_model(tokenizer), encoder.rules.maps_bytes
    affixes = [model.get(key) or "" for key in ("continuing_subword_prefix", "end_of_word_suffix")]
    given = {*tokenizer.get_added_tokens_decoder(), encoder.model.unknown}
    ids = tokenizer.get_vocab(with_added_tokens=False)
    # Single symbols and byte tokens are there so that any text can be spelled, and are no fault.
    stems = {
        token: stem
        for token in sorted(ids, key=ids.__getitem__)
        if len(stem := token.removeprefix(affixes[0]).removesuffix(affixes[1])) > 1
        and ids[token] not in given
        and not _BYTE_TOKEN.fullmatch(token)
    }
    spelled = {token: token_bytes(stem, maps_bytes) for token, stem in stems.items()}
    text = {token: data.decode(errors="ignore") for token, data in spelled.items()}
    partial = {token for token, data in spelled.items() if len(text[token].encode()) < len(data)}
    is_made = _model_test(tokenizer, model, affixes)
    # Most tokens come out of their own text, which is quick to try for all at once.
    encoded = _if_encodable(encoder.encode, string_column(list(text.values())))
    met = set(encoded[0].tolist() if encoded else ())

    def is_reachable(token: str) -> bool:
        if ids[token] in met:
            return True
        in_word = token in partial or _fits_a_word(tokenizer, stems[token], text[token])
        return in_word and is_made(token)

    def listed(tokens: list[str]) -> dict[str, Any]:
        shown = [readable(token, maps_bytes) for token in tokens[:EXAMPLES]]
        return {"tokens": len(tokens), "examples": shown}

    def split(probes: Sequence[str]) -> dict[str, list[str] | None]:
        return {probe: _if_encodable(pieces, tokenizer, encoder, probe) for probe in probes}

    long = [token for token in stems if len(text[token]) > LONG_CHARACTERS]
    digits = re.findall(r"\d+", " ".join(text.values()))
    return {
        "round_trip": _round_trip(tokenizer, encoder, texts),
        "unreachable": listed([token for token in stems if not is_reachable(token)]),
        "broken": listed([t for t in stems if t in partial and not _starts_character(spelled[t])]),
        "long": listed(sorted(long, key=lambda token: -len(text[token]))),
        "most_digits": max(map(len, digits), default=1),
        "numbers": split(NUMBERS),
        "indentation": split(INDENTED),
    }


def _model_test(
    tokenizer: Tokenizer, model: dict[str, Any], affixes: list[str]
) -> Callable[[str], bool]:
    """A function that says whether the model gives a token for any word.

    BPE and Unigram give a token for some word only if they give it for its own text. With affixes
    that text is not a word, so there it is enough that a merge makes the token.
    """
    if model["type"] not in ("BPE", "Unigram"):
        return lambda token: True
    if any(affixes) or model.get("dropout"):
        made = {left + right.removeprefix(affixes[0]) for left, right in model["merges"]}
        return lambda token: token in made or model.get("ignore_merges", False)
    tokenize = tokenizer.model.tokenize
    return lambda token: [part.value for part in tokenize(token)] == [token]


def _fits_a_word(tokenizer: Tokenizer, stem: str, text: str) -> bool:
    """Whether the normalizer and the split leave a token's text whole, in some surroundings."""
    normalizer, splitter = tokenizer.normalizer, tokenizer.pre_tokenizer
    for before, after in _SURROUNDINGS:
        probe = before + text + after
        probe = normalizer.normalize_str(probe) if normalizer else probe
        words = splitter.pre_tokenize_str(probe) if splitter else [(probe, None)]
        if any(stem in word for word, _ in words):
            return True
    return False


def _starts_character(data: bytes) -> bool:
    """Whether bytes are the start of one character, which is a step towards that character."""
    try:
        return not codecs.getincrementaldecoder("utf-8")().decode(data)
    except UnicodeDecodeError:
        return False


def _if_encodable(function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result, or None if the tokenizer lacks both a symbol and an unknown token."""
    try:
        return function(*arguments)
    except UserError:
        return None


def _round_trip(tokenizer: Tokenizer, encoder: Encoder, texts: Sequence[Text]) -> dict[str, Any]:
    """How many lines decode to other text, the first in each language, and the probes that do.

    Lines that change only in Unicode form look the same, so they are counted but are no examples.
    """
    decoder = Decoder(tokenizer)

    def changes(lines: pa.Array) -> pl.DataFrame:
        decoded = strings(*decoder.decode(*encoder.encode(lines)))
        rows = pl.DataFrame({"text": lines, "decoded": decoded})
        return rows.filter(pl.col("text") != pl.col("decoded"))

    is_lost = pl.col("text").str.normalize("NFC") != pl.col("decoded").str.normalize("NFC")
    counts, examples = Counter(lines=0, changed=0, only_form=0), list[dict[str, str]]()
    for language, lines in (item for text in texts for item in text.lines.items()):
        found = changes(lines)
        lost = found.filter(is_lost)
        counts.update(lines=len(lines), changed=len(found), only_form=len(found) - len(lost))
        if len(lost) and len(examples) < EXAMPLES:
            examples.append({"language": language, **_first_difference(*lost.row(0))})
    results = {kind: _if_encodable(changes, string_column([p])) for kind, p in PROBES.items()}
    kinds = [kind for kind, found in results.items() if found is None or len(found)]
    return {**counts, "examples": examples, "changes": kinds}


def _first_difference(text: str, decoded: str) -> dict[str, str]:
    pairs = enumerate(zip(text, decoded, strict=False))
    at = next((at for at, (a, b) in pairs if a != b), min(len(text), len(decoded)))
    shown = slice(max(0, at - CONTEXT), at + CONTEXT)
    return {"text": text[shown], "decoded": decoded[shown]}
