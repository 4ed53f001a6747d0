"""Reading a tokenizer that exists already.

It is named by a file or URL, a folder that holds `tokenizer.json` or a tiktoken export, or
`owner/model[@revision]`.
"""

import base64
import json
import os
import re

from tokenizers import AddedToken, Tokenizer, models

from evenlex import storage
from evenlex.errors import UserError
from evenlex.text.bytelevel import ALPHABET
from evenlex.text.components import checked, load
from evenlex.text.presets import byte_level

TOKENIZER = "tokenizer.json"
MERGES = "merges.parquet"
TRANSFORMERS_CONFIG = "tokenizer_config.json"
VOCABULARY = "vocabulary.parquet"
TIKTOKEN_RANKS, TIKTOKEN_SETTINGS = "tokenizer.tiktoken", "tiktoken.json"
NORMALIZER = "required_normalizer.json"  # beside an export whose library would not apply it

_HUB_NAME = re.compile(r"(\w[\w.-]*)/\w[\w.-]*(@[\w.-]+)?")


def read_tokenizer(name: str) -> Tokenizer:
    return parse_tokenizer(find_tokenizer(name))


def find_tokenizer(name: str) -> storage.File:
    """The file that a name stands for. A name whose first part exists here is never sent out."""
    hub_name = _HUB_NAME.fullmatch(name)
    if name.partition("?")[0].lower().endswith(".json"):
        places = [name]
    elif hub_name and not os.path.lexists(hub_name[1]):
        places = [f"hf://{name}/{TOKENIZER}"]
    else:
        places = [storage.join(name, TOKENIZER), storage.join(name, TIKTOKEN_RANKS), name]
    for place in places:
        if file := storage.describe(place):
            return file
    raise UserError(
        f"There is no tokenizer at {storage.redact(name)}. Give a run, a {TOKENIZER} or the "
        "folder that holds one, or a model on the Hub as owner/model."
    )


def parse_tokenizer(file: storage.File) -> Tokenizer:
    folder, _, name = file.url.rpartition("/")
    if name in (TIKTOKEN_RANKS, TIKTOKEN_SETTINGS):
        return _from_tiktoken(folder)
    content = storage.read_bytes(file.url)
    try:
        return Tokenizer.from_str(content.decode("utf-8-sig"))
    except Exception as error:  # `tokenizers` raises nothing narrower
        raise UserError(
            f"{storage.redact(file.url)} is not a {TOKENIZER} in format 1.0: {error}."
        ) from None


def _from_tiktoken(folder: str) -> Tokenizer:
    """A tokenizer with the ids of a tiktoken export. Any two tokens that spell a third merge."""
    ranks, settings = (
        storage.read_bytes(storage.join(folder, name))
        for name in (TIKTOKEN_RANKS, TIKTOKEN_SETTINGS)
    )
    normalizer = storage.read_if_there(storage.join(folder, NORMALIZER))
    try:
        ids = {
            base64.b64decode(token, validate=True).decode("latin-1").translate(ALPHABET): int(rank)
            for token, rank in map(bytes.split, ranks.splitlines())
        }
        merges = [
            (token[:at], token[at:])
            for token in sorted(ids, key=ids.__getitem__)
            for at in range(1, len(token))
            if token[:at] in ids and token[at:] in ids
        ]
        given = json.loads(settings)
        tokenizer = Tokenizer(models.BPE(ids | given["special_tokens"], merges, ignore_merges=True))
        tokenizer.add_special_tokens([AddedToken(name) for name in given["special_tokens"]])
        for kind, part in byte_level(given["pat_str"]).items():
            setattr(tokenizer, kind, load(kind, checked(kind, part, kind)))
        tokenizer.normalizer = load("normalizer", json.loads(normalizer or "null"))
    except Exception as error:  # `tokenizers` raises nothing narrower
        raise UserError(
            f"The tiktoken export in {storage.redact(folder)} is damaged: {error}."
        ) from None
    return tokenizer
