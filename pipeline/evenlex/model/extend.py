"""Reading the BPE tokenizer that `trainer.extend` names."""

import functools
import json
from typing import Any, NamedTuple

from tokenizers import Tokenizer

from evenlex import storage
from evenlex.digests import checksum
from evenlex.errors import UserError
from evenlex.model import Merges, Model
from evenlex.model.companions import read_settings, special_tokens, with_listed_tokens
from evenlex.text import TextRules
from evenlex.text.pretrained import find_tokenizer, parse_tokenizer

# Besides roles, what tokenizer_config.json says of the language model rather than the vocabulary.
_KEPT_KEYS = (
    *("chat_template", "response_template", "chat_control_tokens", "sanitize_control_tokens"),
    *("model_max_length", "model_input_names", "padding_side", "truncation_side"),
    "split_special_tokens",
)


class Extended(NamedTuple):
    rules: TextRules
    model: Model
    settings: dict[str, Any]  # the `model` of its tokenizer.json, less vocabulary and merges
    transformers: dict[str, Any]  # the entries of its tokenizer_config.json that still hold


def read_extended(name: str) -> Extended:
    file = find_tokenizer(name)
    config = read_settings(file)
    tokenizer, model, settings = _parsed(file, json.dumps(config))
    if tokenizer.padding:
        config = {"pad_token": tokenizer.padding["pad_token"]} | config
    kept = {key: config[key] for key in _KEPT_KEYS if key in config}
    rules = TextRules.from_tokenizer(tokenizer)
    return Extended(rules, model, settings, kept | special_tokens(config, tokenizer))


@functools.lru_cache(1)
def _parsed(file: storage.File, config: str) -> tuple[Tokenizer, Model, dict[str, Any]]:
    """The tokenizer, its vocabulary and its model's settings, cached by the file's version."""
    tokenizer = with_listed_tokens(parse_tokenizer(file), json.loads(config))
    saved = tokenizer.model.__getstate__()
    settings = json.loads(saved)
    if settings["type"] != "BPE":
        raise UserError(
            f"trainer.extend: {storage.redact(file.url)} is a {settings['type']} tokenizer, and "
            "only BPE can be extended. To start from its words, list them in trainer.initial_vocab."
        )
    by_id = {number: token for token, number in settings.pop("vocab").items()}
    by_id |= {number: str(token) for number, token in tokenizer.get_added_tokens_decoder().items()}
    # An id that the old tokenizer skips is not handed out: its embedding may have been trained.
    tokens = [by_id.get(i, f"<|unused_{i}|>") for i in range(max(by_id, default=-1) + 1)]
    pairs = settings.pop("merges")
    lefts, rights = [left for left, _ in pairs], [right for _, right in pairs]
    merges = Merges(lefts, rights, [None] * len(pairs), [None] * len(pairs))
    origin = {"tokens": len(tokens), "sha256": checksum(saved)}
    return tokenizer, Model(tokens, merges, details={"extended": origin}), settings
