"""A trained model as the files that `tokenizers`, `transformers` and polars read."""

import io
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from pydantic_core import to_json
from tokenizers import AddedToken

from evenlex.config.trainer import VocabularyConfig
from evenlex.kernels.columns import int64_column, optional_column, string_column
from evenlex.text.components import members
from evenlex.text.presets import Component
from evenlex.text.rules import MATCH_FLAGS, TextRules
from evenlex.trainers.model import Merges, Model
from evenlex.trainers.start import CUSTOMARY_ROLES, start_of
from evenlex.trainers.templates import with_ids


def tokenizer_files(model: Model, trainer: VocabularyConfig, rules: TextRules) -> dict[str, bytes]:
    """By name, the files of a run that hold the tokenizer. Equal input gives equal bytes."""
    settings = start_of(trainer, rules).settings
    ids = token_ids(model)
    padding = model.tokens[len(model.tokens) - model.details.get("padding_tokens", 0) :]
    added = [*rules.special_tokens, *(AddedToken(name, special=True) for name in padding)]
    tokenizer = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": _added_tokens(added, ids),
        "normalizer": rules.normalizer,
        "pre_tokenizer": rules.pre_tokenizer,
        "post_processor": with_ids(rules.post_processor, ids),
        "decoder": _decoder(rules, settings),
        "model": model_section(model, ids, settings),
    }
    files = {
        "tokenizer.json": to_json(tokenizer),
        "tokenizer_config.json": to_json(_transformers_config(trainer, rules, settings), indent=2),
    }
    if model.merges is not None:
        files["merges.parquet"] = _merges_parquet(model.merges)
    return files


def token_ids(model: Model) -> dict[str, int]:
    return dict(zip(model.tokens, range(len(model.tokens)), strict=True))


def model_section(model: Model, ids: dict[str, int], settings: dict[str, Any]) -> dict[str, Any]:
    """The `model` of tokenizer.json."""
    if model.scores is not None:
        return {
            "type": "Unigram",
            "unk_id": ids.get(settings["unk_token"]),
            "vocab": list(zip(model.tokens, model.scores, strict=True)),
            "byte_fallback": settings["byte_fallback"],
        }
    section = settings | {"vocab": ids}
    if model.merges is not None and settings["type"] == "BPE":
        section["merges"] = list(zip(model.merges.left, model.merges.right, strict=True))
    return section


def _added_tokens(tokens: Iterable[AddedToken], ids: dict[str, int]) -> list[dict[str, Any]]:
    keys = ("content", *MATCH_FLAGS, "special")
    return [
        {"id": ids[token.content]} | {key: getattr(token, key) for key in keys}
        for token in sorted(tokens, key=lambda token: ids[token.content])
    ]


def _decoder(rules: TextRules, settings: dict[str, Any]) -> Component | None:
    """The rules' decoder, made to undo what the model adds as well: affixes and byte tokens."""
    prefix, suffix = settings.get("continuing_subword_prefix"), settings.get("end_of_word_suffix")
    steps = members("decoder", rules.decoder)
    if suffix:  # which tells where words end; WordPiece would put spaces inside them as well
        steps = [step for step in steps if step["type"] != "WordPiece"]
    kinds = {step["type"] for step in steps}
    # Bytes and Metaspace keep spaces in the tokens. Elsewhere only affixes tell where they were.
    keeps_spaces = bool(kinds & {"ByteLevel", "Metaspace"})
    first: list[Component] = []
    if settings.get("byte_fallback") and "ByteFallback" not in kinds:
        first.append({"type": "ByteFallback"})
    if prefix and "WordPiece" not in kinds:
        joining = {"type": "WordPiece", "prefix": prefix, "cleanup": False}
        first.append(_removal(rf"\A{_literal(prefix)}(?=.)") if keeps_spaces or suffix else joining)
    if suffix and "BPEDecoder" not in kinds:
        parting = {"type": "BPEDecoder", "suffix": suffix}
        first.append(_removal(rf"{_literal(suffix)}\z") if keeps_spaces else parting)
    steps = first + [
        step | {"prefix": prefix} if prefix and step["type"] == "WordPiece" else step
        for step in steps
    ]
    if steps == members("decoder", rules.decoder):
        return rules.decoder
    return steps[0] if len(steps) == 1 else {"type": "Sequence", "decoders": steps}


def _removal(pattern: str) -> Component:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": ""}


def _literal(text: str) -> str:
    return "".join(rf"\x{{{ord(character):X}}}" for character in text)


def _transformers_config(
    trainer: VocabularyConfig, rules: TextRules, settings: dict[str, Any]
) -> dict[str, Any]:
    specials = {token.content for token in rules.special_tokens}
    roles = {"unk_token": settings["unk_token"]} | {
        role: getattr(trainer, role) or next((name for name in names if name in specials), None)
        for role, names in CUSTOMARY_ROLES.items()
    }
    segments = ["token_type_ids"] if roles["cls_token"] and roles["sep_token"] else []
    return {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", *segments, "attention_mask"],
        "clean_up_tokenization_spaces": False,
    } | {role: token for role, token in roles.items() if token}


def _merges_parquet(merges: Merges) -> bytes:
    columns = {
        "rank": int64_column(np.arange(len(merges.left))),
        "left": string_column(merges.left),
        "right": string_column(merges.right),
        "count": optional_column(merges.frequency, int),
        "language": optional_column(merges.language, str),
    }
    file = io.BytesIO()
    table = pa.Table.from_arrays(list(columns.values()), list(columns))
    parquet.write_table(table, file, use_dictionary=["language"], write_statistics=False)
    return file.getvalue()
