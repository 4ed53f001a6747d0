"""Export a tokenizer to a folder. Nothing is written unless all of it has been verified."""

import json

from evenlex import storage
from evenlex.errors import UserError
from evenlex.export.cut import cut
from evenlex.export.formats import FORMATS
from evenlex.export.verify import Inexpressible
from evenlex.outputs import load_tokenizer
from evenlex.text.pretrained import (
    TOKENIZER,
    TRANSFORMERS_CONFIG,
    find_tokenizer,
    read_transformers_config,
)


def export(
    name: str, format: str, folder: str, vocab_size: int | None = None, overwrite: bool = False
) -> list[str]:
    """Returns the files' URLs."""
    name = storage.absolute(name)  # so a mistyped path is never taken for a Hub name
    tokenizer = load_tokenizer(name)
    if vocab_size is not None:
        tokenizer = cut(tokenizer, vocab_size)
    try:
        files = FORMATS[format](tokenizer)
    except Inexpressible as reason:
        raise UserError(
            f"Cannot export {storage.redact(name)} as {format}: {reason}. "
            f"Use {TOKENIZER}, which holds any tokenizer."
        ) from None
    if TOKENIZER in files and (config := read_transformers_config(find_tokenizer(name))):
        files[TRANSFORMERS_CONFIG] = json.dumps(config, ensure_ascii=False, indent=2).encode()

    targets = {storage.join(folder, file): data for file, data in files.items()}
    for url, data in targets.items():
        if not overwrite and storage.exists(url) and storage.read_bytes(url) != data:
            raise UserError(
                f"{storage.redact(url)} exists, with other content. "
                "Choose another folder, or pass --overwrite."
            )
    for url, data in targets.items():
        storage.write_bytes(url, data)
    return [storage.redact(url) for url in targets]
