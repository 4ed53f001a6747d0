"""What the commands and the `BPE` class share: a model, and its work on one block of sentences."""

import json
import re
from collections.abc import Collection
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer

from evenlex import storage
from evenlex.counting.machine import cores
from evenlex.encoding import rows
from evenlex.encoding.decoder import Decoder, tokens_by_id
from evenlex.encoding.encoder import Encoder
from evenlex.encoding.plain import made_plain
from evenlex.encoding.rows import Rows
from evenlex.errors import UserError
from evenlex.export.companion import CONFIG, transformers_config
from evenlex.outputs import load_tokenizer
from evenlex.text.bytelevel import ALPHABET

SPECIALS = {"pad": "<PAD>", "unk": "<UNK>", "bos": "<BOS>", "eos": "<EOS>"}
CONVERT = "Convert it to UTF-8 first, for example with iconv."

_YOUTOKENTOME_MODEL = re.compile(rb"(\d+ \d+\r?\n){2}")


class BadRow(UserError):
    """A fault in one row of a block. Whoever cut the block knows where that row stands."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = int(row)


class Options(NamedTuple):
    """How to encode, as `Codec.options` has checked it."""

    subwords: bool
    bos: int | None
    eos: int | None
    reverse: bool
    dropout: float


def threads(n_threads: int) -> int:
    if n_threads == 0 or n_threads < -1:
        raise UserError(f"n_threads is {n_threads}. Give a positive number, or -1 for all cores.")
    return cores() if n_threads == -1 else min(n_threads, cores())


def _load(model: str) -> Tokenizer:
    try:
        return load_tokenizer(storage.absolute(model))  # a mistyped path is no name on the Hub
    except UserError:
        if storage.is_local(model) and storage.exists(model):
            with storage.open_file(model) as file:
                if _YOUTOKENTOME_MODEL.match(file.read(64)):
                    raise UserError(
                        f"{model} is a model of YouTokenToMe itself, and evenlex reads "
                        "tokenizer.json. Train one from the same text with `evenlex bpe`."
                    ) from None
        raise


class Codec:
    def __init__(self, model: str) -> None:
        self._name, self.tokenizer = model, made_plain(_load(model))
        self.tokens = tokens_by_id(self.tokenizer)

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.tokenizer)

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.tokenizer)

    def options(
        self, subwords: bool, bos: bool, eos: bool, reverse: bool, dropout: float
    ) -> Options:
        if not 0 <= dropout <= 1:
            raise UserError(f"dropout_prob is {dropout}. Give a number from 0 to 1.")
        if (kind := self.encoder.model.kind) != "BPE" and dropout:
            raise UserError(f"Only BPE has dropout, and this model is {kind}. Remove dropout_prob.")
        first = self._role("bos") if bos else None
        return Options(subwords, first, self._role("eos") if eos else None, reverse, dropout)

    @cached_property
    def _roles(self) -> dict[str, Any]:
        try:
            named = dict(json.loads(transformers_config(self._name) or "{}"))
        except (json.JSONDecodeError, UnicodeError, TypeError):
            raise UserError(
                f"The {CONFIG} of {storage.redact(self._name)} is damaged. Restore or remove it."
            ) from None
        return {role: named.get(f"{role}_token") or token for role, token in SPECIALS.items()}

    def _role(self, role: str) -> int:
        token = self._roles[role]
        found = self.tokenizer.token_to_id(token["content"] if isinstance(token, dict) else token)
        if found is None:
            raise UserError(
                f"{storage.redact(self._name)} has no {role} token. Encode without {role}, or "
                f"train with {role}_id (`evenlex bpe`) or trainer.{role}_token (a config)."
            )
        return found

    def encode(self, sentences: pa.Array, options: Options) -> tuple[Rows, list[str]]:
        """Rows of ids; and for subwords the unknown texts, whose ids follow the vocabulary's."""
        unknown: list[str] = []
        revise = partial(self._spell_unknown, unknown) if options.subwords else None
        ids = self.encoder.encode_block(sentences, options.dropout, revise)
        if options.bos is not None:
            ids = rows.prepend(ids, options.bos)
        if options.eos is not None:
            ids = rows.append(ids, options.eos)
        return rows.reverse(ids) if options.reverse else ids, unknown

    def encode_short(self, sentence: str, options: Options) -> list[Any] | None:
        """Ids or subwords through `tokenizers`, which starts sooner. None where `encode` must."""
        try:
            ids = self.tokenizer.encode(sentence, add_special_tokens=False).ids
        except Exception:  # it raises nothing narrower, and `encode` names the cause
            return None
        if options.dropout or (options.subwords and self.encoder.model.unknown in ids):
            return None
        ids = [index for index in (options.bos, *ids, options.eos) if index is not None]
        ids = ids[::-1] if options.reverse else ids
        return [self.tokens[index] for index in ids] if options.subwords else ids

    def _spell_unknown(self, texts: list[str], words: pa.Array, encoded: Rows) -> None:
        """Give each unknown token an id of its own, and add the text it stands for to `texts`."""
        (ids, offsets), unknown = encoded, self.encoder.model.unknown
        model = self.tokenizer.model
        for index in np.unique(rows.row_of(offsets, np.flatnonzero(ids == unknown))).tolist():
            word = words[index].as_py()
            if self.encoder.rules.byte_level:
                word = "".join(ALPHABET[byte] for byte in word.encode())
            data, row = word.encode(), ids[offsets[index] : offsets[index + 1]]
            spans = [token.offsets for token in model.tokenize(word) if token.id == unknown]
            for at, (start, stop) in zip(np.flatnonzero(row == unknown), spans, strict=False):
                row[at] = len(self.tokens) + len(texts)
                texts.append(data[start:stop].decode(errors="replace"))

    def decode(self, ids: Rows, ignored: Collection[int]) -> Rows:
        """Rows of UTF-8. Ignored ids need not be in the vocabulary."""
        values, offsets = rows.select(ids, ~np.isin(ids[0], list(ignored))) if ignored else ids
        if values.min(initial=0) < 0 or values.max(initial=0) >= len(self.tokens):
            at = np.argmax((values < 0) | (values >= len(self.tokens)))
            raise BadRow(rows.row_of(offsets, at), self.out_of_range(values[at]))
        return self.decoder.decode(values.astype(np.int32, copy=False), offsets)

    def out_of_range(self, wrong: int) -> str:
        return (
            f"{wrong} is not an id of this model, whose ids run from 0 to {len(self.tokens) - 1}. "
            "Use the model that made the ids."
        )
