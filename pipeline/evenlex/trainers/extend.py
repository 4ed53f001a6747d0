"""Reading the BPE tokenizer that `trainer.extend` names."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from evenlex import storage
from evenlex.errors import UserError
from evenlex.text.pretrained import read_tokenizer
from evenlex.text.rules import TextRules
from evenlex.trainers.model import Merges, Model


@dataclass(frozen=True)
class Extended:
    rules: TextRules
    model: Model
    settings: dict[str, Any]  # the `model` of its tokenizer.json, less vocabulary and merges


def read_extended(name: str) -> Extended:
    tokenizer = read_tokenizer(name)
    saved = tokenizer.model.__getstate__()
    settings = json.loads(saved)
    if settings["type"] != "BPE":
        raise UserError(
            f"trainer.extend: {storage.redact(name)} is a {settings['type']} tokenizer, and only "
            "BPE can be extended. To start from its words, list them in trainer.initial_vocab."
        )
    by_id = {number: token for token, number in settings.pop("vocab").items()}
    by_id |= {number: str(token) for number, token in tokenizer.get_added_tokens_decoder().items()}
    # An id that the old tokenizer skips is not handed out: its embedding may have been trained.
    tokens = [by_id.get(i, f"<|unused_{i}|>") for i in range(max(by_id, default=-1) + 1)]
    pairs = settings.pop("merges")
    lefts, rights = [left for left, _ in pairs], [right for _, right in pairs]
    merges = Merges(lefts, rights, [None] * len(pairs), [None] * len(pairs))
    origin = {"tokens": len(tokens), "sha256": hashlib.sha256(saved).hexdigest()}
    model = Model(tokens, merges, details={"extended": origin})
    return Extended(TextRules.from_tokenizer(tokenizer), model, settings)
