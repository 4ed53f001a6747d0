"""Export a tokenizer to a folder. Nothing is written unless all of it has been verified."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tokenizers import Tokenizer

from evenlex import progress, storage
from evenlex.errors import UserError, listing
from evenlex.export.formats import FORMATS, LIBRARIES
from evenlex.export.original import Files, Original
from evenlex.export.sentence_piece import SENTENCEPIECE
from evenlex.model.companions import (
    ADDED_TOKENS,
    TOKEN_LISTS,
    is_loaded_with_tokenizer,
    read_settings,
    special_tokens,
    with_listed_tokens,
)
from evenlex.model.consumers import Inexpressible, UnknownSplit, text_needed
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
from evenlex.text.bytelevel import spans_words
from evenlex.text.pretrained import (
    NORMALIZER,
    TOKENIZER,
    TRANSFORMERS_CONFIG,
    find_tokenizer,
    parse_tokenizer,
)

ID_MAP = "id_map.json"
# Settings that name places, files that are not exported, or ids, which tokenizer.json holds.
_LEFT_OUT = (
    *("_file", "_files", "_path", "_dir", "auto_map"),
    *("added_tokens_decoder", ADDED_TOKENS, "vocab_size"),
)


@library_call()
def export(
    name: str,
    format: str,
    folder: str,
    vocab_size: int | None = None,
    overwrite: bool = False,
    *,
    prune_to: int | None = None,
    text: Any = (),
    pre: str | None = None,
) -> list[str]:
    """Write the tokenizer at `name` to `folder` in `format`, and return the files' URLs.

    `prune_to` keeps the tokens that `text` needs most. That is a pattern, a source, or a list of
    them. `pre` is llama.cpp's name for the split, and is taken on trust.
    """
    texts = text if isinstance(text, list | tuple) else [text]
    _check_options(format, vocab_size, prune_to, texts, pre)
    tokenizer, settings = _read(name)
    id_map: Files = {}
    if vocab_size is not None:
        whole, tokenizer = tokenizer, cut(tokenizer, vocab_size)
        _note_superwords(whole, tokenizer)
    if prune_to is not None:
        from evenlex.export.prune import prune  # which loads kernels

        old_id, tokenizer = tokenizer.token_to_id, prune(tokenizer, prune_to, texts)
        pairs = sorted((old_id(token), new) for token, new in tokenizer.get_vocab().items())
        id_map[ID_MAP] = json.dumps(dict(pairs)).encode()
    original = Original(tokenizer, settings, pre)
    try:
        files = FORMATS[format](original) | id_map
    except Inexpressible as reason:
        other = ", or name a split yourself with --pre" * isinstance(reason, UnknownSplit)
        raise UserError(
            f"Cannot export {storage.redact(name)} as {format}: {reason}. "
            f"Use {TOKENIZER}, which holds any tokenizer{other}."
        ) from None
    if TOKENIZER in files and settings:
        files[TRANSFORMERS_CONFIG] = _json(_portable(settings, tokenizer))
    library = LIBRARIES.get(format)
    needed = library and text_needed(library, original.rules, original.model)
    if library and original.rules.normalizers:
        files[NORMALIZER] = _json({"type": "NFC", "note": "Normalize text before encoding it."})

    stale: Contents = (
        {NORMALIZER: None} if library else {ID_MAP: None} if TOKENIZER in files else {}
    )
    _write(folder, {**stale, **_contents(folder, files, tokenizer)}, overwrite)
    if needed:
        progress.note(f"{library} gives this tokenizer's ids for {needed}.")
    if pre:
        progress.warn(f"Nothing has checked that llama.cpp's {pre} splits as this tokenizer does.")
    return [storage.redact(storage.join(folder, file)) for file in files]


def _check_options(
    format: str, size: int | None, prune_to: int | None, texts: Sequence[Any], pre: str | None
) -> None:
    mistakes = {
        f"The format must be one of {listing(FORMATS)}.": format not in FORMATS,
        "Give --vocab_size or --prune_to, not both.": None not in (size, prune_to),
        "--prune_to and --text go together.": (prune_to is None) == bool(texts),
        "--pre is only for --format gguf.": pre and format != "gguf",
    }
    for message in filter(mistakes.get, mistakes):
        raise UserError(message)


def _note_superwords(whole: Tokenizer, smaller: Tokenizer) -> None:
    def count(tokenizer: Tokenizer) -> int:
        added = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
        return sum(map(spans_words, tokenizer.get_vocab().keys() - added))

    if (before := count(whole)) > (after := count(smaller)):
        progress.warn(
            f"The cut loses {before - after:,} of the {before:,} superwords, which are the last "
            "merges. To keep their share, train again with this vocab_size: the counts are reused."
        )


def _json(value: dict[str, Any]) -> bytes:
    return json.dumps(value, ensure_ascii=False, indent=2).encode()


def _write(folder: str, contents: Contents, overwrite: bool) -> None:
    lost = conflicts(folder, contents)
    changed = [*lost, *contents.keys() & {SENTENCEPIECE}]
    if any(f == TOKENIZER or is_loaded_with_tokenizer(f) for f in changed) and is_run(folder):
        raise UserError(
            f"{storage.redact(folder)} holds a finished run, which this export would damage. "
            "Choose another folder."
        )
    if not overwrite:
        refuse_files(folder, lost)
    if contents.get(TOKENIZER):
        check_model_config(folder, overwrite)
    replace_files(folder, contents)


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
