"""Words by way of `tokenizers` itself: slow, and right for any rules."""

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer, models

from evenlex.kernels.arrays import Int32s, Int64s
from evenlex.text.bytelevel import to_bytes
from evenlex.text.components import load
from evenlex.text.rules import TextRules


class LibrarySplitter:
    """Encodes with a model that knows no text, and so hands back each word whole."""

    def __init__(self, rules: TextRules) -> None:
        # Unigram joins adjacent unknown characters, and keeps their text in the token.
        self._tokenizer = Tokenizer(models.Unigram([("", 0.0)], 0, False))
        for kind in ("normalizer", "pre_tokenizer"):
            part = rules.python_components.get(kind) or load(kind, getattr(rules, kind))
            setattr(self._tokenizer, kind, part)
        self._tokenizer.add_tokens(list(rules.special_tokens))
        self._special_ids = {
            self._tokenizer.token_to_id(token.content): -1 - index
            for index, token in enumerate(rules.special_tokens)
        }
        self._byte_level = rules.byte_level

    def index(self, documents: pa.Array) -> tuple[pa.Array, Int32s, Int64s]:
        """The same as `counter.index_words`."""
        numbers: dict[str, int] = {}
        ids: list[int] = []
        offsets = [0]
        for encoding in self._tokenizer.encode_batch(documents.to_pylist()):
            ids += [
                self._special_ids[id_] if id_ else numbers.setdefault(word, len(numbers))
                for id_, word in zip(encoding.ids, encoding.tokens, strict=True)
            ]
            offsets.append(len(ids))
        words = map(to_bytes, numbers) if self._byte_level else numbers
        return (
            pa.array(list(words), pa.large_string()),
            np.array(ids, np.int32),
            np.array(offsets, np.int64),
        )
