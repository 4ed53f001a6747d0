"""Encodes words under the four models of `tokenizers`, and applies a list of BPE merges."""

import secrets
from collections.abc import Callable, Sequence, Set
from typing import Any

import numpy as np

from evenlex.encoding.rows import Rows, longest, row_of
from evenlex.errors import UserError
from evenlex.kernels.arrays import Int32s, Int64s, offsets_of
from evenlex.kernels.encode import ABSENT, Trie, batches, fill_trie, merge, pair_table
from evenlex.kernels.encode import models as kernels
from evenlex.kernels.encode.merge import MergeScratch
from evenlex.kernels.encode.ranks import MergeTable, fill_ranks
from evenlex.model import unknown_id

UNIGRAM_UNKNOWN_PENALTY = 10.0


def code_points(text: str) -> Int32s:
    return np.frombuffer(bytearray(text, "utf-32-le"), np.int32)


def _trie(tokens: Sequence[str], ids: Sequence[int]) -> Trie:
    points = code_points("".join(tokens))
    trie = Trie(pair_table(len(points)), np.full(len(points) + 1, ABSENT, np.int32))
    fill_trie(trie, points, offsets_of(tokens), np.array(ids, np.int32))
    return trie


class WordModel:
    """Turns words, given as code points, into ids. A saved dropout rate is not applied.

    No spelling leads to a `barred` id, but the unknown token and byte tokens still stand for text
    that has no token.
    """

    def __init__(self, model: dict[str, Any], barred: Set[int] = frozenset()) -> None:
        self._kind, self._model, self.unknown = model["type"], model, unknown_id(model)
        prefix = model.get("continuing_subword_prefix") or ""
        suffix = model.get("end_of_word_suffix") or ""
        if self._kind == "Unigram":
            ids = {token: index for index, (token, _) in enumerate(model["vocab"])}
            scores = [score for _, score in model["vocab"]]
            self.scores = np.array([*scores, min(scores, default=0) - UNIGRAM_UNKNOWN_PENALTY])
        else:
            ids = model["vocab"]

        tokens = [token for token, id_ in ids.items() if id_ not in barred]
        self._other_remedy = ", or pass --allow_special if that holds a special one" * bool(barred)
        self.last_id = max(ids.values(), default=-1)
        self._drops_unknown = self._kind == "BPE" and model["unk_token"] is None
        if self._kind == "BPE":
            merges = merge_ids(model)
            self._merges = merge_table(merges[~np.isin(merges[:, 2], list(barred))])
            # A barred character must be an error, and not vanish as an unknown one would.
            symbols = (t.removeprefix(prefix).removesuffix(suffix) for t in ids if ids[t] in barred)
            self._drops_unknown &= all(len(symbol) != 1 for symbol in symbols)
            if not model.get("ignore_merges"):
                # Only single symbols are looked up, and a small trie stays in the CPU's cache.
                tokens = [token for token in tokens if len(token) <= 1 + len(prefix + suffix)]
        byte_ids = np.full(256, ABSENT, np.int32)
        self._most_ids_per_point = 1
        if model.get("byte_fallback"):
            byte_ids[:] = [ids.get(f"<0x{byte:02X}>", ABSENT) for byte in range(256)]
            self._most_ids_per_point = 4 + len((prefix + suffix).encode())
        trie = _trie(tokens, [ids[token] for token in tokens])
        singles = {ord(t): ids[t] for t in tokens if len(t) == 1} if not prefix + suffix else {}
        characters = np.full(max(singles, default=-1) + 1, ABSENT, np.int32)
        characters[list(singles)] = list(singles.values())
        affixes = code_points(prefix), code_points(suffix)
        self._lexicon = kernels.Lexicon(trie, self.unknown, byte_ids, *affixes, characters)

    def encode(self, points: Int32s, offsets: Int64s, dropout: float = 0.0) -> Rows:
        model = self._model
        if self._kind == "WordLevel":
            return self._look_up(kernels.whole_words, points, offsets)
        if self._kind == "WordPiece":
            limit = min(model["max_input_chars_per_word"], len(points))
            return self._look_up(kernels.longest_matches, points, offsets, limit)
        if self._kind == "Unigram":
            size = longest(offsets) + 1
            lattice = kernels.BestSplits(np.empty(size), *np.empty((3, size), np.int32))
            return self._look_up(kernels.best_splits, points, offsets, self.scores, lattice)
        ignore_merges = model.get("ignore_merges", False) and not dropout
        flags = model.get("fuse_unk", False), self._drops_unknown, ignore_merges
        symbols = self._look_up(kernels.first_symbols, points, offsets, *flags)
        return merge_in_place(self._merges, *symbols, dropout)

    def _look_up(
        self, kernel: Callable[..., None], points: Int32s, offsets: Int64s, *more: Any
    ) -> Rows:
        ids = np.empty(len(points) * self._most_ids_per_point + len(offsets), np.int32)
        bounds = np.zeros(len(offsets), np.int64)
        kernel(self._lexicon, points, offsets, ids, bounds[1:], *more)
        ids = ids[: bounds[-1]]
        if self.unknown == ABSENT and ids.min(initial=0) == ABSENT:
            word = row_of(bounds, ids.argmin())
            text = points[offsets[word] : offsets[word + 1]][:50].tobytes().decode("utf-32-le")
            raise UserError(
                f"The tokenizer cannot encode {text!r}, and its vocabulary has no unknown token. "
                f"Train it with `unk_token` set{self._other_remedy}."
            )
        return ids, bounds


def merge_ids(model: dict[str, Any]) -> Int32s:
    """The merges of a BPE model, as `tokenizers` saves it, in the form `merge_table` takes."""
    ids, skip = model["vocab"], len(model.get("continuing_subword_prefix") or "")
    tokens = (t for left, right in model["merges"] for t in (left, right, left + right[skip:]))
    return np.fromiter(map(ids.__getitem__, tokens), np.int32).reshape(-1, 3)


def merge_table(merges: Int32s) -> MergeTable:
    merges = np.array(merges, np.int32, order="C").reshape(-1, 3)
    bits = len(merges).bit_length() + 2
    direct = np.full(1 << bits, 2**bits - 2, np.uint64)
    table = MergeTable(pair_table(len(merges)), merges[:, 2].copy(), direct, bits)
    fill_ranks(table, merges)
    return table


def merge_in_place(
    table: MergeTable, symbols: Int32s, offsets: Int64s, dropout: float = 0.0
) -> Rows:
    size, merged = longest(offsets), np.zeros(len(offsets), np.int64)
    scratch = MergeScratch(np.empty(2 * size, np.int64), *np.empty((2, size), np.int32))
    if dropout:
        tree, skipped = np.empty((2, 2 * merge.CANDIDATES_PER_SYMBOL * size), np.int64)
        queue = merge.Queue(tree, skipped, np.array([secrets.randbits(63)], np.int64))
        merge.merge_words_with_dropout(
            table, scratch, symbols, offsets, merged[1:], queue, float(dropout)
        )
    else:
        batches.merge_words(table, scratch, batches.empty_batch(), symbols, offsets, merged[1:])
    return symbols[: merged[-1]], merged
