"""A function for each export format. It returns the files, or raises `Inexpressible`.

A format that holds less than tokenizer.json is read back, and must give the same ids.
"""

import base64
import json
import random
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models

from evenlex.model import made_plain, saved_model
from evenlex.text import TextRules
from evenlex.text.bytelevel import ALPHABET, to_bytes
from evenlex.text.presets import GPT2_PATTERN
from evenlex.text.pretrained import TOKENIZER

Encode = Callable[[list[str]], Iterable[list[int]]]
Files = dict[str, bytes]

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
    """Lines to compare ids on: all tokens in order, random runs of them, and awkward text."""
    ids, choose = sorted(tokenizer.get_vocab().values()), random.Random(0).choices
    runs = [ids[at : at + TOKENS_PER_LINE] for at in range(0, len(ids), TOKENS_PER_LINE)]
    runs += [choose(ids, k=TOKENS_PER_LINE) for _ in range(RANDOM_LINES)]
    added = [token.content for token in tokenizer.get_added_tokens_decoder().values()]
    around = [f"a {token} a{token}a" for token in added]
    return AWKWARD + around + tokenizer.decode_batch(runs, skip_special_tokens=False)


def encoding_with(tokenizer: Tokenizer) -> Encode:
    return lambda texts: (
        encoding.ids for encoding in tokenizer.encode_batch_fast(texts, add_special_tokens=False)
    )


def compare(tokenizer: Tokenizer, exported: Encode) -> None:
    texts = sample_text(tokenizer)
    for text, old, new in zip(texts, encoding_with(tokenizer)(texts), exported(texts), strict=True):
        if old != new:
            raise Inexpressible(f"the exported files would give other ids for {text[:100]!r}")


def vocab_and_merges(tokenizer: Tokenizer) -> Files:
    model = _model(tokenizer, "BPE")
    for option in ("byte_fallback", "ignore_merges"):
        if model[option]:
            raise Inexpressible(f"it has {option}, which these files cannot record")
    for token in (left + right for left, right in model["merges"]):
        if " " in token or "\n" in token:
            raise Inexpressible(f"merges.txt cannot hold the space or line end in {token!r}")
    merges = "".join(f"{left} {right}\n" for left, right in model["merges"])
    files = {
        "vocab.json": json.dumps(_vocabulary(tokenizer), ensure_ascii=False).encode(),
        "merges.txt": f"#version: 0.2\n{merges}".encode(),
    }
    given = ("unk_token", "fuse_unk", "continuing_subword_prefix", "end_of_word_suffix")
    return _checked(tokenizer, files, models.BPE, {key: model[key] for key in given if model[key]})


def vocab_txt(tokenizer: Tokenizer) -> Files:
    model, vocabulary = _model(tokenizer, "WordPiece"), _vocabulary(tokenizer)
    for line, (token, index) in enumerate(vocabulary.items()):
        if "\n" in token or "\r" in token or index != line:
            raise Inexpressible(f"line numbers are the ids, and {token!r} cannot be line {index}")
    files = {"vocab.txt": "".join(f"{token}\n" for token in vocabulary).encode()}
    given = ("unk_token", "continuing_subword_prefix", "max_input_chars_per_word")
    return _checked(tokenizer, files, models.WordPiece, {key: model[key] for key in given})


def tiktoken_files(tokenizer: Tokenizer) -> Files:
    import tiktoken

    model, pattern = _model(tokenizer, "BPE"), _one_pattern(TextRules.from_tokenizer(tokenizer))
    specials = {token.content: i for i, token in tokenizer.get_added_tokens_decoder().items()}
    ordinary = {token: i for token, i in model["vocab"].items() if token not in specials}
    if not ordinary.keys() >= set(ALPHABET):
        raise Inexpressible("tiktoken needs an ordinary token for each of the 256 bytes")
    split = made_plain(tokenizer).model.tokenize
    for token in ordinary:
        if len(split(token)) != 1:
            raise Inexpressible(f"tiktoken would use {token!r}, which the merges do not lead to")
    try:
        ranks = {to_bytes(token): index for token, index in ordinary.items()}
        encoding = tiktoken.Encoding(
            "export", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials
        )
    except (KeyError, ValueError) as error:
        raise Inexpressible(f"tiktoken cannot read its pattern or tokens ({error})") from None
    compare(tokenizer, lambda texts: (encoding.encode(t, allowed_special="all") for t in texts))
    settings = {"pat_str": pattern, "special_tokens": specials}
    lines = (b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())
    return {
        "tokenizer.tiktoken": b"".join(lines),
        "tiktoken.json": json.dumps(settings, ensure_ascii=False, indent=2).encode(),
    }


FORMATS: dict[str, Callable[[Tokenizer], Files]] = {
    "tokenizer.json": lambda tokenizer: {TOKENIZER: tokenizer.to_str().encode()},
    "vocab.json": vocab_and_merges,
    "vocab.txt": vocab_txt,
    "tiktoken": tiktoken_files,
}


def _model(tokenizer: Tokenizer, kind: str) -> dict[str, Any]:
    model = saved_model(tokenizer)
    if model["type"] != kind:
        raise Inexpressible(f"the format is for {kind}, and the model is {model['type']}")
    return model


def _vocabulary(tokenizer: Tokenizer) -> dict[str, int]:
    return dict(sorted(tokenizer.get_vocab().items(), key=lambda item: item[1]))


def _checked(tokenizer: Tokenizer, files: Files, model: Any, options: dict[str, Any]) -> Files:
    """`files`, once `model.from_file` gives the same ids from them under the same text rules."""
    exported = Tokenizer.from_str(made_plain(tokenizer).to_str())
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        exported.model = model.from_file(*(f"{folder}/{name}" for name in files), **options)
    if lost := tokenizer.get_vocab().items() - exported.get_vocab().items():
        raise Inexpressible(f"the token {min(lost)[0]!r} would not be read back")
    compare(tokenizer, encoding_with(exported))
    return files


def _one_pattern(rules: TextRules) -> str:
    if not rules.byte_level:
        raise Inexpressible("tiktoken works on bytes, and the tokenizer on characters")
    if rules.normalizers:
        kinds = ", ".join(part["type"] for part in rules.normalizers)
        raise Inexpressible(f"tiktoken has no normalizer, and the tokenizer applies {kinds}")
    *splits, to_byte = rules.pre_tokenizers
    if to_byte["add_prefix_space"]:
        raise Inexpressible("tiktoken adds no prefix space")
    patterns = [split.get("pattern", {}).get("Regex") for split in splits]
    patterns += [GPT2_PATTERN] * to_byte["use_regex"]
    if len(patterns) != 1 or not patterns[0]:
        raise Inexpressible("tiktoken splits text with exactly one regular expression")
    return str(patterns[0])
