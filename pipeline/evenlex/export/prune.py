"""Remove the tokens of a BPE tokenizer that some text needs least.

This is the pruning by leaves of Purason et al. (arXiv 2512.03989). A leaf is a token that is no
part of another. The least used leaf is removed and its uses go to its parts, again and again.
"""

import heapq
import json
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from evenlex import progress
from evenlex.config.load import validated
from evenlex.config.source import Source
from evenlex.counts.counter import count_streams, streams_of
from evenlex.counts.tables import add_tables
from evenlex.encoding import Encoder
from evenlex.encoding.models import merge_ids, merge_in_place, merge_table
from evenlex.encoding.usage import word_uses
from evenlex.errors import UserError, listing
from evenlex.kernels.arrays import Int64s, offsets_of
from evenlex.model.cut import without_tokens
from evenlex.model.start import BYTE_TOKENS
from evenlex.runtime.machine import cores
from evenlex.sources.plan import plan_shards


def prune(tokenizer: Tokenizer, size: int, text: Sequence[Any]) -> Tokenizer:
    """A copy with `size` tokens, in their old order. `text` is patterns or sources."""
    saved = json.loads(tokenizer.to_str())
    model, ids = saved["model"], tokenizer.get_vocab()
    if model["type"] != "BPE" or model["continuing_subword_prefix"] or model["end_of_word_suffix"]:
        raise UserError(
            "Only BPE without a subword prefix or suffix can be pruned. "
            "Train a smaller tokenizer with `tokenizer.like`."
        )
    kept = {model["unk_token"], *BYTE_TOKENS, *(t["content"] for t in saved["added_tokens"])}
    parts = _parts(model)
    fixed = _with_parts({ids[token] for token in kept & ids.keys()}, parts)
    parts = {token: own for token, own in parts.items() if token not in fixed}
    if not len(ids) - len(parts) <= size <= len(ids):
        raise UserError(
            f"This tokenizer cannot be pruned to {size:,} tokens. Choose a size from "
            f"{len(ids) - len(parts):,} (the alphabet and special tokens) to {len(ids):,}."
        )
    removed = _least_used(parts, _uses(tokenizer, text).tolist(), len(ids) - size)
    dropped = {token for token, number in ids.items() if number in removed}
    model["merges"] = [m for m in model["merges"] if dropped.isdisjoint([*m, "".join(m)])]
    return without_tokens(saved, ids, dropped)


def _uses(tokenizer: Tokenizer, text: Sequence[Any]) -> Int64s:
    """By id, how often the text uses each token."""
    sources = [validated(Source, one, "The text") for one in text]
    shards, encoder = plan_shards(sources), Encoder(tokenizer, cores())
    with progress.stage("Counting", None) as advance:
        tables = count_streams(encoder.rules, streams_of(shards), cores(), advance).tables
    if not any(map(len, tables.values())):
        raise UserError(f"There is no text to prune for in {listing(s.location for s in sources)}.")
    return word_uses(encoder, add_tables(tables.values()))


def _parts(model: dict[str, Any]) -> dict[int, list[int]]:
    """For each token of several characters, the ids that its text takes in shorter tokens.

    These are the two sides of the merge that really makes it, which one of several may be.
    """
    ids, merges = model["vocab"], merge_ids(model)
    made = np.array([len(left) + len(right) for left, right in model["merges"]])
    by_length: dict[int, list[str]] = {}
    for token in ids:
        by_length.setdefault(len(token), []).append(token)
    parts = {}
    for length in by_length.keys() - {1}:
        tokens = by_length[length]
        symbols = np.array([ids.get(character, -1) for character in "".join(tokens)], np.int32)
        table = merge_table(merges[made < length])
        merged, bounds = merge_in_place(table, symbols, offsets_of(tokens))
        found = merged.tolist()
        for token, (start, end) in zip(tokens, pairwise(bounds.tolist()), strict=True):
            parts[ids[token]] = [part for part in found[start:end] if part >= 0]
    return parts


def _with_parts(tokens: set[int], parts: dict[int, list[int]]) -> set[int]:
    """The tokens, and what builds those of them that merges lead to."""
    found = set(tokens)
    while tokens := {p for t in tokens if len(parts.get(t, ())) == 2 for p in parts[t]} - found:
        found |= tokens
    return found


def _least_used(parts: dict[int, list[int]], uses: list[int], count: int) -> set[int]:
    """The first `count` leaves to go. Of equally used ones, the higher id goes first."""
    builds = Counter(part for own in parts.values() for part in own)
    leaves = [(uses[token], -token) for token in parts if not builds[token]]
    heapq.heapify(leaves)
    removed: set[int] = set()
    while len(removed) < count:
        token = -heapq.heappop(leaves)[1]
        removed.add(token)
        for part in parts[token]:
            uses[part] += uses[token]
            builds[part] -= 1
            if not builds[part] and part in parts:
                heapq.heappush(leaves, (uses[part], -part))
    return removed
