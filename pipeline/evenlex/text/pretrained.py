"""Reading a tokenizer that exists already.

It is named by a file or URL, a folder that holds `tokenizer.json`, or `owner/model[@revision]`.
"""

import os
import re

from tokenizers import Tokenizer

from evenlex import storage
from evenlex.errors import UserError

TOKENIZER = "tokenizer.json"
MERGES = "merges.parquet"
TRANSFORMERS_CONFIG = "tokenizer_config.json"

_HUB_NAME = re.compile(r"(\w[\w.-]*)/\w[\w.-]*(@[\w.-]+)?")


def read_tokenizer(name: str) -> Tokenizer:
    return parse_tokenizer(find_tokenizer(name))


def find_tokenizer(name: str) -> storage.File:
    """A name whose first part exists here is a path, even if mistyped, and is never sent out."""
    hub_name = _HUB_NAME.fullmatch(name)
    if name.partition("?")[0].lower().endswith(".json"):
        places = [name]
    elif hub_name and not os.path.lexists(hub_name[1]):
        places = [f"hf://{name}/{TOKENIZER}"]
    else:
        places = [storage.join(name, TOKENIZER), name]
    for place in places:
        if file := storage.describe(place):
            return file
    raise UserError(
        f"There is no tokenizer at {storage.redact(name)}. Give a run, a {TOKENIZER} or the "
        "folder that holds one, or a model on the Hub as hf://owner/model."
    )


def parse_tokenizer(file: storage.File) -> Tokenizer:
    content = storage.read_bytes(file.url)
    try:
        return Tokenizer.from_str(content.decode("utf-8-sig"))
    except Exception as error:  # `tokenizers` raises nothing narrower
        raise UserError(
            f"{storage.redact(file.url)} is not a {TOKENIZER} in format 1.0: {error}."
        ) from None
