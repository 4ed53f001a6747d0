"""Reading a tokenizer that exists already."""

import os
import re

from tokenizers import Tokenizer

from evenlex import storage
from evenlex.errors import UserError

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(@[\w.-]+)?")


def read_tokenizer(name: str) -> Tokenizer:
    """From a file or URL, a folder that holds `tokenizer.json`, or `owner/model[@revision]`."""
    is_file = name.lower().endswith(".json")
    places = [name] if is_file else [storage.join(name, "tokenizer.json"), name]
    if not is_file and _HUB_NAME.fullmatch(name) and not os.path.exists(name):
        places = [f"hf://{name}/tokenizer.json"]
    url = next((place for place in places if storage.exists(place)), None)
    if url is None:
        raise UserError(
            f"There is no tokenizer at {storage.redact(name)}. "
            "Give a tokenizer.json, the folder that holds one, or a model's name on the Hub."
        )
    content = storage.read_bytes(url)
    try:
        return Tokenizer.from_str(content.decode("utf-8-sig"))
    except Exception as error:  # `tokenizers` raises nothing narrower
        raise UserError(
            f"{storage.redact(url)} is not a tokenizer.json in format 1.0: {error}."
        ) from None
