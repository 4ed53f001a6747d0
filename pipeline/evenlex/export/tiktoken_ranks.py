"""Write tiktoken's ranks and settings, and check them with that library.

tiktoken has no merges. It joins any two neighbours that spell a token, the lowest id first. That
gives the same ids if the merges are in the order of the ids, and each token's text merges to it.
"""

import json
from binascii import b2a_base64
from itertools import chain
from typing import Any

import numpy as np

from evenlex.export.original import Files, Original
from evenlex.model import made_plain
from evenlex.model.consumers import Inexpressible, tiktoken_pattern
from evenlex.text.bytelevel import to_bytes
from evenlex.text.pretrained import TIKTOKEN_RANKS, TIKTOKEN_SETTINGS


def tiktoken_files(original: Original) -> Files:
    import tiktoken

    tokenizer, model = made_plain(original.tokenizer), original.model
    specials = {token.content: i for i, token in tokenizer.get_added_tokens_decoder().items()}
    ordinary = dict(model["vocab"])
    for name in specials:
        ordinary.pop(name, None)
    pattern = tiktoken_pattern(original.rules, model, ordinary)
    is_proven = _merges_equal_ranks(model, ordinary)
    for token in () if is_proven else ordinary:
        if len(tokenizer.model.tokenize(token)) != 1:
            raise Inexpressible(f"tiktoken would use {token!r}, which the merges do not lead to")
    try:
        ranks = dict(zip(map(to_bytes, ordinary), ordinary.values(), strict=True))
        encoding = tiktoken.Encoding(
            "export", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials
        )
    except ValueError as error:
        raise Inexpressible(f"tiktoken cannot read its tokens ({error})") from None
    original.compare(
        lambda texts: (encoding.encode(text, allowed_special="all") for text in texts),
        original.normalized(original.sample(every_token=not is_proven)),
    )
    settings = {"pat_str": pattern, "special_tokens": specials}
    lines = [b"%s %d\n" % (b2a_base64(token, newline=False), i) for token, i in ranks.items()]
    return {
        TIKTOKEN_RANKS: b"".join(lines),
        TIKTOKEN_SETTINGS: json.dumps(settings, ensure_ascii=False, indent=2).encode(),
    }


def _merges_equal_ranks(model: dict[str, Any], ordinary: dict[str, int]) -> bool:
    """Whether the condition in this module's docstring holds, found without encoding any token.

    A token's text merges to it unless an earlier merge joins across the middle of its own. So undo
    each token's merges from the last, and look up the two tokens that meet in that middle.
    """
    merges, made = model["merges"], [token for token in ordinary if len(token) > 1]
    if not merges or list(map("".join, merges)) != made:
        return False
    ids = model["vocab"]
    left, right = np.fromiter(map(ids.get, chain.from_iterable(merges)), int).reshape(-1, 2).T
    rank = np.full(max(ids.values()) + 1, -1)  # by id, of the merge that makes it
    rank[np.fromiter(map(ids.get, made), int)] = order = np.arange(len(merges))
    if (np.maximum(rank[left], rank[right]) >= order).any():
        return False
    by_key = np.argsort(keys := left * len(rank) + right)
    keys, a, b = keys[by_key], left, right
    while (is_merged := np.maximum(rank[a], rank[b]) >= 0).any():
        a, b = a[is_merged], b[is_merged]
        is_left = rank[a] > rank[b]
        limit = np.where(is_left, rank[a], rank[b] + 1)  # of equal pairs, the leftmost merges
        a, b = np.where(is_left, right[rank[a]], a), np.where(is_left, b, left[rank[b]])
        at = keys.searchsorted(key := a * len(rank) + b).clip(max=len(keys) - 1)
        if ((keys[at] == key) & (by_key[at] < limit)).any():
            return False
    return True
