"""Reading a tokenizer that exists already.

It is named by a file or URL, a folder that holds `tokenizer.json`, or `owner/model[@revision]`.
"""

import json
import os
import re
from typing import Any

from tokenizers import Tokenizer

from evenlex import storage
from evenlex.errors import UserError

TOKENIZER = "tokenizer.json"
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


def read_transformers_config(file: storage.File) -> dict[str, Any]:
    """The settings beside a tokenizer.json, or none. Only they name roles, such as `bos_token`."""
    folder, _, name = file.url.rpartition("/")
    url = f"{folder}/{TRANSFORMERS_CONFIG}"
    if name != TOKENIZER or not storage.exists(url):
        return {}
    content = storage.read_bytes(url)
    try:
        return {**json.loads(content)}
    except (ValueError, TypeError):
        raise UserError(f"{storage.redact(url)} is damaged. Restore or remove it.") from None


def named_roles(config: dict[str, Any], tokenizer: Tokenizer) -> dict[str, str]:
    """The roles in a tokenizer_config.json that fall to tokens of this tokenizer."""
    roles = {
        key: token.get("content") if isinstance(token, dict) else token
        for key, token in config.items()
        if key.endswith("_token")
    }
    return {
        role: token
        for role, token in roles.items()
        if isinstance(token, str) and tokenizer.token_to_id(token) is not None
    }
