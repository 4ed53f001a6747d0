"""Decode many rows of ids. Most decoders treat each token alone, so a table does their work."""

import re
from itertools import pairwise

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer

from evenlex.encoding.rows import Rows, RowTable, concatenate, row_of
from evenlex.kernels.arrays import Int32s, Int64s, byte_rows, strings
from evenlex.model import tokens_by_id
from evenlex.text.bytelevel import to_bytes
from evenlex.text.components import describe, members

# What these make of a token depends only on whether it comes first; but for runs of byte tokens.
_TOKENWISE = {"Metaspace", "WordPiece", "Replace", "ByteFallback"}
_BYTE_TOKEN = re.compile("<0x..>")


def _bytes_of(token: str) -> bytes:
    try:
        return to_bytes(token)
    except ValueError:  # an added token, which is written as it reads
        return token.encode()


class Decoder:
    """Gives the UTF-8 of `tokenizer.decode(ids, skip_special_tokens=False)`."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, tokens = tokenizer, tokens_by_id(tokenizer)
        kinds = [step["type"] for step in members("decoder", describe(tokenizer.decoder))]
        self._byte_level = kinds == ["ByteLevel"]
        # By id: whether rows that hold the token are left to `tokenizers`.
        self._hard = np.array([not token for token in tokens], bool)
        if self._byte_level:
            first = later = [_bytes_of(token) for token in tokens]
        elif set(kinds[:-1] if kinds[-1:] == ["Fuse"] else kinds) <= _TOKENWISE:
            join = tokenizer.decoder.decode if kinds else " ".join
            first = [join([token]).encode() for token in tokens]
            lead = len(join([""]))
            later = [join(["", token])[lead:].encode() for token in tokens]
            if "ByteFallback" in kinds:
                self._hard |= [bool(_BYTE_TOKEN.search(token)) for token in tokens]
        else:
            first = later = [b""] * len(tokens)
            self._hard[:] = True
        self._pieces = RowTable(*byte_rows(later + first))

    def decode(self, ids: Int32s, offsets: Int64s) -> Rows:
        """The ids must be in the vocabulary, and the offsets span them."""
        pieces = ids.copy()
        pieces[offsets[:-1][offsets[:-1] < offsets[1:]]] += len(self._hard)
        text = self._pieces.join(pieces, offsets)
        if self._hard.any() and len(hard := np.flatnonzero(self._hard[ids])):
            text = self._redone(text, np.unique(row_of(offsets, hard)), ids, offsets)
        return _repaired(text) if self._byte_level else text

    def _redone(self, text: Rows, rows: Int64s, ids: Int32s, offsets: Int64s) -> Rows:
        lists = [ids[offsets[row] : offsets[row + 1]].tolist() for row in rows]
        redone = self._tokenizer.decode_batch(lists, skip_special_tokens=False)
        table = RowTable(*concatenate([text, byte_rows([line.encode() for line in redone])]))
        chosen = np.arange(len(offsets) - 1, dtype=np.int32)
        chosen[rows] = len(chosen) + np.arange(len(rows))
        return table.join(chosen, np.arange(len(offsets)))


def _repaired(text: Rows) -> Rows:
    """The text with U+FFFD where tokens hold only part of a character."""
    try:
        strings(*text).validate(full=True)
    except pa.ArrowInvalid:
        data = text[0].tobytes()
        lines = (data[start:stop] for start, stop in pairwise(text[1].tolist()))
        return byte_rows([line.decode(errors="replace").encode() for line in lines])
    return text
