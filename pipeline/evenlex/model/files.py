"""A trained model as the files that `tokenizers`, `transformers` and polars read."""

import io
from typing import Any

import polars as pl
from pyarrow import parquet
from pydantic_core import to_json
from tokenizers import AddedToken

from evenlex.counts.tables import as_table
from evenlex.model import Merges, Model
from evenlex.model.start import CUSTOMARY_ROLES, Start
from evenlex.model.templates import with_ids
from evenlex.text import TextRules
from evenlex.text.pretrained import MERGES, TOKENIZER, TRANSFORMERS_CONFIG


def tokenizer_files(model: Model, start: Start, rules: TextRules) -> dict[str, bytes]:
    """By name, the files of a run that hold the tokenizer. Equal input gives equal bytes."""
    ids = token_ids(model)
    added = sorted(added_tokens(model, rules), key=lambda token: ids[token.content])
    tokenizer = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": ids[token.content], **token.__getstate__()} for token in added],
        "normalizer": rules.normalizer,
        "pre_tokenizer": rules.pre_tokenizer,
        "post_processor": with_ids(rules.post_processor, ids),
        "decoder": rules.decoder,
        "model": model_section(model, ids, start.settings),
    }
    files = {
        TOKENIZER: to_json(tokenizer),
        TRANSFORMERS_CONFIG: to_json(transformers_config(rules, start), indent=2),
    }
    if model.merges is not None:
        files[MERGES] = _merges_parquet(model.merges)
    return files


def added_tokens(model: Model, rules: TextRules) -> list[AddedToken]:
    padding = model.tokens[len(model.tokens) - model.details.get("padding_tokens", 0) :]
    return [*rules.special_tokens, *(AddedToken(name, special=True) for name in padding)]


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


def transformers_config(rules: TextRules, start: Start) -> dict[str, Any]:
    """tokenizer_config.json. Roles come from the config, an existing tokenizer, or custom."""
    specials = {token.content for token in rules.special_tokens}
    unknown = start.settings["unk_token"]
    if start.base and any(key.endswith("_token") for key in start.transformers):
        specials, unknown = specials - set(start.base.tokens), None  # their roles are settled
    customary = {"unk_token": unknown} | {
        role: next((name for name in names if name in specials), None)
        for role, names in CUSTOMARY_ROLES.items()
    }
    entries = {
        key: value
        for origin in (customary, start.transformers, start.roles)
        for key, value in origin.items()
        if value
    }
    segments = ["token_type_ids"] if entries.keys() >= {"cls_token", "sep_token"} else []
    return {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", *segments, "attention_mask"],
        "clean_up_tokenization_spaces": False,
    } | entries


def _merges_parquet(merges: Merges) -> bytes:
    schema = {"left": pl.String, "right": pl.String, "count": pl.Int64, "language": pl.String}
    rows = pl.LazyFrame(merges, schema, orient="col").with_row_index("rank")
    return parquet_file(rows.cast({"rank": pl.Int64}))


def parquet_file(rows: pl.LazyFrame) -> bytes:
    file, repeated = io.BytesIO(), ["language", "kind"]
    parquet.write_table(as_table(rows), file, use_dictionary=repeated, write_statistics=False)
    return file.getvalue()
