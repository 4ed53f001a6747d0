"""A vocabulary, and what is done to it: its start, templates, decoders, files and cutting."""

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from tokenizers import Tokenizer

if TYPE_CHECKING:
    import polars as pl  # an export does without it


class Merges(NamedTuple):
    """Columns with one entry per merge, in rank order."""

    left: list[str]
    right: list[str]
    frequency: list[int | None]  # None for the merges of a tokenizer that was extended
    language: list[str | None]  # the language it was chosen for; None if for all


@dataclass(frozen=True)
class Model:
    """A trained vocabulary."""

    tokens: list[str]  # by id
    merges: Merges | None = None  # BPE and WordPiece
    scores: list[float] | None = None  # Unigram, by id
    warnings: list[str] = field(default_factory=list)  # for the user, and the manifest
    details: dict[str, Any] = field(default_factory=dict)  # for the manifest
    uses: pl.LazyFrame | None = field(default=None, compare=False)  # as `uses_by_id` gives them


def saved_model(tokenizer: Tokenizer) -> dict[str, Any]:
    """The `model` of tokenizer.json, even if other components are Python and cannot be saved."""
    return json.loads(tokenizer.model.__getstate__())


def unknown_id(model: dict[str, Any]) -> int:
    """The id of a saved model's unknown token, or -1 if it has none."""
    found = model["unk_id"] if "unk_id" in model else model["vocab"].get(model["unk_token"])
    return -1 if found is None else int(found)


def tokens_by_id(tokenizer: Tokenizer) -> list[str]:
    """All tokens in the order of their ids, with "" for an id that the vocabulary skips."""
    size = max(tokenizer.get_vocab().values(), default=-1) + 1
    return [token or "" for token in map(tokenizer.id_to_token, range(size))]


def made_plain(tokenizer: Tokenizer) -> Tokenizer:
    """Turn off the tokenizer's padding, truncation and dropout, and return it."""
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if getattr(tokenizer.model, "dropout", None):
        tokenizer.model.dropout = None
    return tokenizer
