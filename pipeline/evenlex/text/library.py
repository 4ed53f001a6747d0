"""Words by way of `tokenizers` itself: slow, and right for any rules."""

import numpy as np
from tokenizers import Encoding, Tokenizer, models

from evenlex.errors import UserError
from evenlex.kernels.arrays import Int32s, strings
from evenlex.text.bytelevel import to_bytes
from evenlex.text.components import load
from evenlex.text.pieces import Pieces, Spans
from evenlex.text.rules import TextRules
from evenlex.text.specials import DOCUMENT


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

    def __call__(self, documents: Pieces) -> tuple[Pieces, Int32s, Spans]:
        """The same as a `plan.Round`."""
        texts = strings(documents.data, documents.offsets).to_pylist()
        words: list[str] = []
        openers: list[int] = []
        firsts: list[int] = []
        for encoding in self._encode(texts):
            firsts.append(len(words))
            openers.append(DOCUMENT)
            for id_, word in zip(encoding.ids, encoding.tokens, strict=True):
                if id_:
                    firsts.append(len(words))
                    openers.append(self._special_ids[id_])
                else:
                    words.append(word)
        pieces = Pieces.of(map(to_bytes if self._byte_level else str.encode, words))
        bounds = pieces.offsets[[*firsts, len(words)]]
        return Pieces(pieces.data, bounds), np.array(openers, np.int32), pieces.filled()

    def _encode(self, texts: list[str]) -> list[Encoding]:
        try:
            return list(self._tokenizer.encode_batch(texts))
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # which cannot be imported
                raise
            raise UserError(
                f"The tokenizers library fails on this text with these text rules: {error}. "
                "Simplify the normalizer, or the pattern of the pre_tokenizer."
            ) from None
