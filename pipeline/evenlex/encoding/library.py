"""A `tokenizers.Tokenizer` as encoding sees it. Nothing here needs NumPy or a kernel."""

import json
from typing import Any

from tokenizers import Tokenizer


def saved_model(tokenizer: Tokenizer) -> dict[str, Any]:
    """The `model` of tokenizer.json, even if other components are Python and cannot be saved."""
    model: dict[str, Any] = json.loads(tokenizer.model.__getstate__())
    return model


def unknown_id(model: dict[str, Any]) -> int:
    """The id of a saved model's unknown token, or -1 if it has none."""
    found = (
        model["unk_id"] if model["type"] == "Unigram" else model["vocab"].get(model["unk_token"])
    )
    return -1 if found is None else int(found)


def tokens_by_id(tokenizer: Tokenizer) -> list[str]:
    """An id that the vocabulary skips has the empty token."""
    size = max(tokenizer.get_vocab().values(), default=-1) + 1
    return [token or "" for token in map(tokenizer.id_to_token, range(size))]


def made_plain(tokenizer: Tokenizer) -> Tokenizer:
    """The same object, changed so that its ids depend on the text alone."""
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if getattr(tokenizer.model, "dropout", None):
        tokenizer.model.dropout = None
    return tokenizer
