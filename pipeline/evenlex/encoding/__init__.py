"""Encode many documents: split them with the fast rules, and encode each distinct word once."""

from collections.abc import Callable, Set
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike
from tokenizers import Tokenizer

from evenlex.encoding.models import WordModel, code_points
from evenlex.encoding.rows import Rows, RowTable, concatenate, map_blocks
from evenlex.kernels.arrays import Bytes, Int64s, string_buffers, strings
from evenlex.kernels.encode.rows import translate
from evenlex.kernels.strings import decode_utf8
from evenlex.model import saved_model
from evenlex.text import TextRules
from evenlex.text.bytelevel import ALPHABET
from evenlex.text.counter import index_words

_BYTE_POINTS = code_points("".join(ALPHABET))


class Encoder:
    """Gives the ids of `tokenizer.encode(text, add_special_tokens=False)`, as int32 rows.

    The tokenizer's truncation, padding and dropout are not applied. Threads may share an encoder.
    Text that spells one of the `barred` ids is encoded as if the tokenizer lacked that token.
    """

    def __init__(
        self, tokenizer: Tokenizer, workers: int = 1, barred: Set[int] = frozenset()
    ) -> None:
        added = {token.content: i for i, token in tokenizer.get_added_tokens_decoder().items()}
        rules = TextRules.from_tokenizer(tokenizer)
        allowed = tuple(t for t in rules.special_tokens if added[t.content] not in barred)
        rules = self.rules = replace(rules, special_tokens=allowed)
        self.model, self._workers = WordModel(saved_model(tokenizer), barred), workers
        self.vocab_size = max([self.model.last_id, *added.values()]) + 1
        ids = np.array([added[token.content] for token in reversed(rules.special_tokens)], np.int32)
        self._specials = ids, np.arange(len(ids) + 1)

    def encode(self, documents: pa.Array) -> Rows:
        """`(ids, offsets)`: document i is `ids[offsets[i]:offsets[i + 1]]`."""
        _, offsets = string_buffers(documents)
        return concatenate(
            map_blocks(lambda a, b: self.encode_block(documents[a:b]), offsets, self._workers)
        )

    def encode_words(self, words: pa.Array) -> Rows:
        """The same for words that the rules have already split."""
        data, offsets = string_buffers(words)
        return concatenate(
            map_blocks(lambda a, b: self._words(data, offsets[a : b + 1]), offsets, self._workers)
        )

    def encode_block(
        self,
        documents: pa.Array,
        dropout: float = 0.0,
        revise: Callable[[pa.Array, Rows], None] | None = None,
        bos: int | None = None,
        eos: int | None = None,
        dtype: DTypeLike = np.int32,
    ) -> Rows:
        """`encode` in the calling thread, with `bos` before and `eos` after each document.

        `revise` gets the words, and may change their ids.
        """
        words, word_ids, offsets = index_words(self.rules, documents)
        if dropout:  # each occurrence draws its own merges, so it becomes a word of its own
            ordinary = word_ids >= 0
            each = np.arange(np.count_nonzero(ordinary) + 1)
            words = strings(*RowTable(*string_buffers(words)).join(word_ids[ordinary], each))
            word_ids[ordinary] = each[:-1]
        encoded = self._words(*string_buffers(words), dropout)
        if revise:
            revise(words, encoded)
        # Specials are numbered backwards from -1, so their rows go before the words'.
        ids, bounds = concatenate([self._specials, encoded])
        word_ids += len(self._specials[0])
        return RowTable(ids.astype(dtype, copy=False), bounds).join(word_ids, offsets, bos, eos)

    def _words(self, data: Bytes, offsets: Int64s, dropout: float = 0.0) -> Rows:
        points = np.empty(offsets[-1] - offsets[0], np.int32)
        if self.rules.byte_level:
            translate(data[offsets[0] : offsets[-1]], _BYTE_POINTS, points)
            return self.model.encode(points, offsets - offsets[0], dropout)
        bounds = np.zeros(len(offsets), np.int64)
        decode_utf8(data, offsets, points, bounds[1:])
        return self.model.encode(points[: bounds[-1]], bounds, dropout)
