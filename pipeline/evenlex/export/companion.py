"""The file that names a tokenizer's roles, such as bos and eos, which tokenizer.json does not."""

from evenlex import storage
from evenlex.outputs.finished import TOKENIZER

CONFIG = "tokenizer_config.json"


def transformers_config(name: str) -> bytes | None:
    """The tokenizer_config.json of a run or a folder, or the one beside a tokenizer.json."""
    if name == TOKENIZER or name.endswith(f"/{TOKENIZER}"):
        url = name.removesuffix(TOKENIZER) + CONFIG
    else:
        url = storage.join(name, CONFIG)
    return storage.read_bytes(url) if storage.exists(url) else None
