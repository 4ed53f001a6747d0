"""Reading the tokenizers that `trainer.extend` and `trainer.special_tokens.like` name."""

import functools
import json
from typing import Any, NamedTuple

from tokenizers import Tokenizer

from evenlex import storage
from evenlex.digests import checksum
from evenlex.model import Merges, Model, made_plain
from evenlex.model.companions import read_settings, special_tokens, with_listed_tokens
from evenlex.text import TextRules
from evenlex.text.pretrained import find_tokenizer, parse_tokenizer

# Besides roles, what tokenizer_config.json says of conversations, and of the language model.
CHAT_KEYS = ("chat_template", "response_template", "chat_control_tokens", "sanitize_control_tokens")
MODEL_KEYS = (
    *("model_max_length", "model_input_names", "padding_side", "truncation_side"),
    "split_special_tokens",
)


class Existing(NamedTuple):
    tokenizer: Tokenizer  # without padding, truncation or dropout; shared, so not to be changed
    rules: TextRules
    model: Model
    settings: dict[str, Any]  # the `model` of its tokenizer.json, less vocabulary and merges
    transformers: dict[str, Any]  # the entries of its tokenizer_config.json that still hold


def read_existing(name: str) -> Existing:
    file = find_tokenizer(name)
    config = read_settings(file)
    tokenizer, model, settings, padding = _parsed(file, json.dumps(config))
    if padding:
        config = {"pad_token": padding["pad_token"]} | config
    kept = {key: config[key] for key in CHAT_KEYS + MODEL_KEYS if key in config}
    rules = TextRules.from_tokenizer(tokenizer)
    return Existing(tokenizer, rules, model, settings, kept | special_tokens(config, tokenizer))


@functools.lru_cache(1)
def _parsed(file: storage.File, config: str) -> tuple[Tokenizer, Model, dict[str, Any], Any]:
    """The tokenizer, its vocabulary, model settings and padding, cached by the file's version."""
    tokenizer = with_listed_tokens(parse_tokenizer(file), json.loads(config))
    saved = tokenizer.model.__getstate__()
    settings, merges, scores = json.loads(saved), None, None
    vocab = settings.pop("vocab")
    if settings["type"] == "Unigram":
        by_id, scores = dict(enumerate(piece for piece, _ in vocab)), [score for _, score in vocab]
        settings["unk_token"] = by_id.get(settings.pop("unk_id"))
    else:
        by_id = {number: token for token, number in vocab.items()}
    by_id |= {number: str(token) for number, token in tokenizer.get_added_tokens_decoder().items()}
    # An id that the old tokenizer skips is not handed out: its embedding may have been trained.
    tokens = [by_id.get(i, f"<|unused_{i}|>") for i in range(max(by_id, default=-1) + 1)]
    if (pairs := settings.pop("merges", None)) is not None:
        lefts, rights = [left for left, _ in pairs], [right for _, right in pairs]
        merges = Merges(lefts, rights, [None] * len(pairs), [None] * len(pairs))
    scores = scores and scores + [0.0] * (len(tokens) - len(scores))
    origin = {"tokens": len(tokens), "sha256": checksum(saved)}
    model, padding = Model(tokens, merges, scores, details={"extended": origin}), tokenizer.padding
    return made_plain(tokenizer), model, settings, padding
