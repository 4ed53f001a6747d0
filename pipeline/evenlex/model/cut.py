"""Make a BPE tokenizer smaller: drop its last merges, or any chosen tokens."""

import json
from itertools import takewhile
from typing import Any

from tokenizers import Tokenizer

from evenlex.errors import UserError
from evenlex.model.templates import with_ids


def cut(tokenizer: Tokenizer, vocab_size: int) -> Tokenizer:
    """A copy without the last merges. Only tokens that stood after the dropped ones change id."""
    saved = json.loads(tokenizer.to_str())
    model = saved["model"]
    if model["type"] != "BPE":
        raise UserError(
            f"Only BPE can be cut to a smaller size, and this model is {model['type']}. "
            "Train again with another `trainer.vocab_size`: the stored counts are reused."
        )
    ids, skip = tokenizer.get_vocab(), len(model["continuing_subword_prefix"] or "")
    results = [left + right[skip:] for left, right in model["merges"]]
    special = {model["unk_token"], *(token["content"] for token in saved["added_tokens"])}
    # A token that stands before a symbol or a listed word was given, even if a merge spells it.
    given = max(map(ids.__getitem__, ids.keys() - {*results, *special}), default=-1)
    learned = {token for token in results if ids[token] > given} - special
    merged = sorted(learned, key=ids.__getitem__, reverse=True)
    if results and not merged:
        raise UserError(
            "This tokenizer cannot be cut, because its last ids are not those of its last merges. "
            "Train one of the size you want, with `tokenizer.like`."
        )
    if not len(ids) - len(merged) <= vocab_size <= len(ids):
        raise UserError(
            f"This tokenizer cannot be cut to {vocab_size:,} tokens. Choose a size from "
            f"{len(ids) - len(merged):,} (no merges) to {len(ids):,} (all of them)."
        )

    dropped = set(merged[: len(ids) - vocab_size])
    del model["merges"][len(list(takewhile(lambda token: token not in dropped, results))) :]
    return without_tokens(saved, ids, dropped)


def without_tokens(saved: dict[str, Any], ids: dict[str, int], dropped: set[str]) -> Tokenizer:
    """Load a parsed tokenizer.json less tokens that no merge names. Later ids close the gaps."""
    model, kept = saved["model"], sorted(ids.keys() - dropped, key=ids.__getitem__)
    new_ids = {token: index for index, token in enumerate(kept)}
    model["vocab"] = {token: new_ids[token] for token in model["vocab"] if token in new_ids}
    for token in saved["added_tokens"]:
        token["id"] = new_ids[token["content"]]
    if padding := saved["padding"]:
        padding["pad_id"] = new_ids.get(padding["pad_token"], padding["pad_id"])
    saved["post_processor"] = with_ids(saved["post_processor"], new_ids)
    return Tokenizer.from_str(json.dumps(saved))
