"""Export a tokenizer to a folder. Nothing is written unless all of it has been verified."""

import json
from contextlib import suppress
from typing import Any

from tokenizers import Tokenizer

from evenlex import storage
from evenlex.errors import UserError
from evenlex.export.formats import FORMATS, Files, Inexpressible
from evenlex.model.companions import (
    ADDED_TOKENS,
    TOKEN_LISTS,
    is_loaded_with_tokenizer,
    read_settings,
    special_tokens,
    with_listed_tokens,
)
from evenlex.model.cut import cut
from evenlex.outputs import is_run, open_run
from evenlex.outputs.replacing import (
    Contents,
    check_model_config,
    conflicts,
    refuse_files,
    replace_files,
    sole_tokenizer,
)
from evenlex.process import library_call
from evenlex.text.pretrained import TOKENIZER, TRANSFORMERS_CONFIG, find_tokenizer, parse_tokenizer

# Settings that name places, files that are not exported, or ids, which tokenizer.json holds.
_LEFT_OUT = ("_file", "_files", "_path", "_dir", "auto_map", "added_tokens_decoder", ADDED_TOKENS)


@library_call()
def export(
    name: str, format: str, folder: str, vocab_size: int | None = None, overwrite: bool = False
) -> list[str]:
    """Write the tokenizer at `name` to `folder` in `format`, and return the files' URLs."""
    name = storage.absolute(name)  # so a mistyped path is never taken for a Hub name
    tokenizer, settings = _read(name)
    if vocab_size is not None:
        tokenizer = cut(tokenizer, vocab_size)
    try:
        files = FORMATS[format](tokenizer)
    except Inexpressible as reason:
        raise UserError(
            f"Cannot export {storage.redact(name)} as {format}: {reason}. "
            f"Use {TOKENIZER}, which holds any tokenizer."
        ) from None
    if TOKENIZER in files and settings:
        config = _portable(settings, tokenizer)
        files[TRANSFORMERS_CONFIG] = json.dumps(config, ensure_ascii=False, indent=2).encode()

    contents = _contents(folder, files, tokenizer)
    lost = conflicts(folder, contents)
    if any(file == TOKENIZER or is_loaded_with_tokenizer(file) for file in lost) and is_run(folder):
        raise UserError(
            f"{storage.redact(folder)} holds a finished run, which this export would damage. "
            "Choose another folder."
        )
    if not overwrite:
        refuse_files(folder, lost)
    if TOKENIZER in files:
        check_model_config(folder, overwrite)
    replace_files(folder, contents)
    return [storage.redact(storage.join(folder, file)) for file in files]


def _read(name: str) -> tuple[Tokenizer, dict[str, Any]]:
    """A tokenizer, and the settings that transformers would load with it."""
    run = open_run(name) if not name.endswith(".json") and is_run(name) else None
    if run and storage.read_if_there(storage.join(name, TOKENIZER)) != run.files[TOKENIZER]:
        return run.tokenizer, json.loads(run.files[TRANSFORMERS_CONFIG])  # it is being replaced
    file = find_tokenizer(name)
    settings = read_settings(file)
    return with_listed_tokens(run.tokenizer if run else parse_tokenizer(file), settings), settings


def _portable(settings: dict[str, Any], tokenizer: Tokenizer) -> dict[str, Any]:
    """The settings that hold for the exported files, as a tokenizer_config.json."""
    tokens = special_tokens(settings, tokenizer)
    kept: dict[str, Any] = {"tokenizer_class": "PreTrainedTokenizerFast"}
    for key, value in settings.items():
        is_role = key.endswith("_token") and not isinstance(value, bool)
        if not key.endswith(_LEFT_OUT):
            kept[key] = tokens.get(key) if value and (is_role or key in TOKEN_LISTS) else value
    return kept


def _contents(folder: str, files: Files, tokenizer: Tokenizer) -> Contents:
    """What `folder` should hold. Another tokenizer's files go, as transformers would load them."""
    if TOKENIZER not in files:
        there = storage.describe(storage.join(folder, TOKENIZER))
        with suppress(UserError):
            if not there or parse_tokenizer(there).get_vocab() == tokenizer.get_vocab():
                return files
    return sole_tokenizer(folder, files)
