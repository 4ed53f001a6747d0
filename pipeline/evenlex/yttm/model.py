"""Loads a tokenizer to encode and decode with, and holds the text rules of `evenlex bpe`."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

from evenlex import storage
from evenlex.encoding import Encoder, rows
from evenlex.encoding.decoder import Decoder
from evenlex.encoding.rows import Rows
from evenlex.errors import UserError
from evenlex.model import made_plain, saved_model, tokens_by_id, unknown_id
from evenlex.model.companions import read_settings, special_tokens
from evenlex.outputs import load_tokenizer
from evenlex.runtime.machine import cores
from evenlex.text.bytelevel import printable
from evenlex.text.components import describe
from evenlex.text.pretrained import find_tokenizer, parse_tokenizer

SPACE = "▁"
SPECIALS = {"pad": "<PAD>", "unk": "<UNK>", "bos": "<BOS>", "eos": "<EOS>"}
CONVERT = "Convert it to UTF-8 first, for example with iconv."

_YOUTOKENTOME_MODEL = re.compile(rb"(\d+ \d+\r?\n){2}")


def untrained() -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    parted = pre_tokenizers.Split(Regex(f"[\t-\r {SPACE}]+"), "removed")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([parted, pre_tokenizers.Metaspace()])
    tokenizer.decoder = decoders.Metaspace()
    return tokenizer


class BadRow(UserError):
    """An error in one row of a block. `row` counts from the start of that block."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = int(row)


class Options(NamedTuple):
    """How to encode, as `LoadedModel.options` has checked it."""

    subwords: bool
    bos: int | None
    eos: int | None
    reverse: bool
    dropout: float


def threads(n_threads: int) -> int:
    if n_threads == 0 or n_threads < -1:
        raise UserError(f"n_threads is {n_threads}. Give a positive number, or -1 for all cores.")
    return cores() if n_threads == -1 else min(n_threads, cores())


def _has_these_rules(tokenizer: Tokenizer) -> bool:
    return (
        tokenizer.normalizer is None
        and not tokenizer.get_added_tokens_decoder()
        and describe(tokenizer.pre_tokenizer) == describe(untrained().pre_tokenizer)
    )


def check_replaceable(name: str) -> None:
    """Refuse to train into a file that is not an earlier model, ours or YouTokenToMe's."""
    if not ((file := storage.describe(name)) and file.size):
        return
    with storage.open_file(file) as stream:
        start = stream.read(64)
    with suppress(UserError):
        if _YOUTOKENTOME_MODEL.match(start) or (
            start.startswith(b"{") and _has_these_rules(parse_tokenizer(file))
        ):
            return
    raise UserError(
        f"The model would replace {storage.redact(name)}, which is not an earlier model of "
        "`evenlex bpe`. Give it another name, or remove that file."
    )


def _load(name: str) -> Tokenizer:
    try:
        return load_tokenizer(name)
    except UserError:
        if storage.is_local(name) and storage.exists(name):
            with storage.open_file(name) as file:
                if _YOUTOKENTOME_MODEL.match(file.read(64)):
                    raise UserError(
                        f"{name} is a model of YouTokenToMe itself, and evenlex reads "
                        "tokenizer.json. Train one from the same text with `evenlex bpe`."
                    ) from None
        raise


class LoadedModel:
    """Encodes and decodes blocks of sentences. Threads may share it."""

    def __init__(self, name: str) -> None:
        self.tokenizer = made_plain(_load(name))
        self._file = find_tokenizer(name)

    @cached_property
    def tokens(self) -> list[str]:
        return tokens_by_id(self.tokenizer)

    @cached_property
    def unknown(self) -> int:
        return unknown_id(saved_model(self.tokenizer))

    def options(
        self, subwords: bool, bos: bool, eos: bool, reverse: bool, dropout: float
    ) -> Options:
        if not 0 <= dropout <= 1:
            raise UserError(f"dropout_prob is {dropout}. Give a number from 0 to 1.")
        if dropout and (kind := type(self.tokenizer.model).__name__) != "BPE":
            raise UserError(f"Only BPE has dropout, and this model is {kind}. Remove dropout_prob.")
        first = self._role("bos") if bos else None
        return Options(subwords, first, self._role("eos") if eos else None, reverse, dropout)

    @cached_property
    def _roles(self) -> dict[str, str]:
        return special_tokens(read_settings(self._file), self.tokenizer)

    def _role(self, role: str) -> int:
        found = self.tokenizer.token_to_id(self._roles.get(f"{role}_token", SPECIALS[role]))
        if found is None:
            raise UserError(
                f"{storage.redact(self._file.url)} has no {role} token. Encode without {role}, or "
                f"train with {role}_id (`evenlex bpe`) or trainer.{role}_token (a config)."
            )
        return found

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self.tokenizer)

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.tokenizer)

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
        (ids, offsets), unknown = encoded, self.unknown
        for index in np.unique(rows.row_of(offsets, np.flatnonzero(ids == unknown))).tolist():
            word = words[index].as_py()
            if self._encoder.rules.byte_level:
                word = printable(word)
            data, row = word.encode(), ids[offsets[index] : offsets[index + 1]]
            spans = [t.offsets for t in self.tokenizer.model.tokenize(word) if t.id == unknown]
            for at, (start, stop) in zip(np.flatnonzero(row == unknown), spans, strict=False):
                row[at] = self._encoder.vocab_size + len(texts)
                texts.append(data[start:stop].decode(errors="replace"))

    def decode(self, ids: Rows, ignored: Collection[int]) -> Rows:
        """Rows of UTF-8. Ignored ids need not be in the vocabulary."""
        values, offsets = rows.select(ids, ~np.isin(ids[0], list(ignored))) if ignored else ids
        if values.min(initial=0) < 0 or values.max(initial=0) >= len(self.tokens):
            at = np.argmax((values < 0) | (values >= len(self.tokens)))
            raise BadRow(rows.row_of(offsets, at), self.out_of_range(values[at]))
        return self._decoder.decode(values.astype(np.int32, copy=False), offsets)

    def out_of_range(self, wrong: int) -> str:
        return (
            f"{wrong} is not an id of this model, whose ids run from 0 to {len(self.tokens) - 1}. "
            "Use the model that made the ids."
        )
