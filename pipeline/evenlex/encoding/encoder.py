"""Encode many documents: split them with the fast rules, and encode each distinct word once."""

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer

from evenlex.encoding.models import WordModel, code_points, saved_model
from evenlex.encoding.rows import Rows, RowTable, concatenate, map_blocks
from evenlex.kernels.arrays import Bytes, Int64s, string_buffers
from evenlex.kernels.encode.rows import decode_utf8
from evenlex.text.bytelevel import ALPHABET
from evenlex.text.counter import index_words
from evenlex.text.rules import TextRules

_BYTE_POINTS = code_points("".join(ALPHABET))


class Encoder:
    """Gives the ids of `tokenizer.encode(text, add_special_tokens=False)`, as int32 rows.

    The tokenizer's truncation, padding and dropout are not applied. Threads may share an encoder.
    """

    def __init__(self, tokenizer: Tokenizer, workers: int = 1) -> None:
        self.rules = TextRules.from_tokenizer(tokenizer)
        self.model = WordModel(saved_model(tokenizer))
        self._workers = workers
        specials = [getattr(token, "content", token) for token in self.rules.special_tokens]
        ids = np.array([tokenizer.token_to_id(token) for token in reversed(specials)], np.int32)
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

    def encode_block(self, documents: pa.Array) -> Rows:
        """`encode` in the calling thread."""
        words, word_ids, offsets = index_words(self.rules, documents)
        # Specials are numbered backwards from -1, so their rows go before the words'.
        table = RowTable(*concatenate([self._specials, self._words(*string_buffers(words))]))
        return table.join(word_ids + len(self._specials[0]), offsets)

    def _words(self, data: Bytes, offsets: Int64s) -> Rows:
        if self.rules.byte_level:
            points = _BYTE_POINTS[data[offsets[0] : offsets[-1]]]
            return self.model.encode(points, offsets - offsets[0])
        points = np.empty(offsets[-1] - offsets[0], np.int32)
        bounds = np.zeros(len(offsets), np.int64)
        decode_utf8(data, offsets, points, bounds[1:])
        return self.model.encode(points[: bounds[-1]], bounds)
