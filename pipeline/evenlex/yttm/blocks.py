"""A model's work on a block of sentences, with kernels. Threads may share these objects."""

from collections.abc import Collection
from functools import partial

import numpy as np
import pyarrow as pa

from evenlex.encoding import rows
from evenlex.encoding.decoder import Decoder
from evenlex.encoding.encoder import Encoder
from evenlex.encoding.rows import Rows
from evenlex.text.bytelevel import printable
from evenlex.yttm.model import BadRow, Model, Options


class BlockEncoder:
    def __init__(self, model: Model) -> None:
        self._model, self._encoder = model, Encoder(model.tokenizer)

    def encode(self, sentences: pa.Array, options: Options) -> tuple[Rows, list[str]]:
        """Rows of ids; and for subwords the unknown texts, whose ids follow the vocabulary's."""
        unknown: list[str] = []
        revise = partial(self._spell_unknown, unknown) if options.subwords else None
        ids = self._encoder.encode_block(sentences, options.dropout, revise)
        if options.bos is not None:
            ids = rows.prepend(ids, options.bos)
        if options.eos is not None:
            ids = rows.append(ids, options.eos)
        return rows.reverse(ids) if options.reverse else ids, unknown

    def _spell_unknown(self, texts: list[str], words: pa.Array, encoded: Rows) -> None:
        """Give each unknown token an id of its own, and add the text it stands for to `texts`."""
        (ids, offsets), unknown = encoded, self._encoder.model.unknown
        for index in np.unique(rows.row_of(offsets, np.flatnonzero(ids == unknown))).tolist():
            word = words[index].as_py()
            if self._encoder.rules.byte_level:
                word = printable(word)
            data, row = word.encode(), ids[offsets[index] : offsets[index + 1]]
            tokens = self._model.tokenizer.model.tokenize(word)
            spans = [token.offsets for token in tokens if token.id == unknown]
            for at, (start, stop) in zip(np.flatnonzero(row == unknown), spans, strict=False):
                row[at] = self._encoder.vocab_size + len(texts)
                texts.append(data[start:stop].decode(errors="replace"))


class BlockDecoder:
    def __init__(self, model: Model) -> None:
        self._model, self._decoder = model, Decoder(model.tokenizer)

    def decode(self, ids: Rows, ignored: Collection[int]) -> Rows:
        """Rows of UTF-8. Ignored ids need not be in the vocabulary."""
        values, offsets = rows.select(ids, ~np.isin(ids[0], list(ignored))) if ignored else ids
        size = len(self._model.tokens)
        if values.min(initial=0) < 0 or values.max(initial=0) >= size:
            at = np.argmax((values < 0) | (values >= size))
            raise BadRow(rows.row_of(offsets, at), self._model.out_of_range(values[at]))
        return self._decoder.decode(values.astype(np.int32, copy=False), offsets)
