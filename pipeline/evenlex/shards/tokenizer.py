"""The tokenizer of a `tokenize` job: which tokens frame a document, and which no text may give."""

import functools
import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pyarrow as pa
from numpy.typing import DTypeLike
from tokenizers import Tokenizer

from evenlex import storage
from evenlex.digests import checksum
from evenlex.encoding import Encoder
from evenlex.encoding.rows import Rows
from evenlex.errors import UserError, did_you_mean
from evenlex.model.companions import (
    read_settings,
    special_names,
    special_tokens,
    with_listed_tokens,
)
from evenlex.outputs import is_run, open_run
from evenlex.shards.options import ShardOptions
from evenlex.text.pretrained import TOKENIZER, find_tokenizer, parse_tokenizer


class DocumentEncoder:
    """Turns documents into the ids that shards hold. Threads may share one.

    It is pickled without the tokenizer, which another process reads once from where `store` put it.
    """

    def __init__(
        self, tokenizer: Tokenizer, bos: int | None, eos: int | None, barred: frozenset[int]
    ) -> None:
        self._tokenizer, self.bos, self.eos, self.barred = tokenizer, bos, eos, barred
        self._encoder = Encoder(tokenizer, barred=barred)
        self.vocab_size, self._url = self._encoder.vocab_size, ""

    @cached_property
    def _saved(self) -> bytes:
        return self._tokenizer.to_str().encode()

    @cached_property
    def checksum(self) -> str:
        return checksum(self._saved)

    def store(self, url: str) -> None:
        storage.write_bytes(url, self._saved)
        self._url = url

    def __reduce__(self) -> tuple[Any, ...]:
        return _stored, (self._url, self.checksum, self.bos, self.eos, self.barred)

    def describe(self, id_: int | None) -> dict[str, Any] | None:
        return None if id_ is None else {"token": self._tokenizer.id_to_token(id_), "id": id_}

    def __call__(self, documents: pa.Array, dtype: DTypeLike) -> Rows:
        ids, offsets = self._encoder.encode_block(
            documents, bos=self.bos, eos=self.eos, dtype=dtype
        )
        unknown = self._encoder.model.unknown
        frames = len(documents) * [self.bos, self.eos].count(unknown)
        if frames and unknown in self.barred and (ids == unknown).sum() > frames:
            raise UserError(
                f"The tokenizer gives {self._tokenizer.id_to_token(unknown)} for text that it does "
                "not know, which would look like a document's start or end. Choose another token."
            )
        return ids, offsets


@functools.lru_cache(1)
def _stored(url: str, expected: str, *framing: Any) -> DocumentEncoder:
    content = storage.read_bytes(url)
    if checksum(content) != expected:
        raise UserError(f"{storage.redact(url)} has changed. Run the same command again.")
    return DocumentEncoder(Tokenizer.from_buffer(content), *framing)


def load_encoder(options: ShardOptions, is_own_run: bool) -> tuple[DocumentEncoder, str]:
    """The encoder that the options ask for, and the checksum of the tokenizer's file."""
    name = options.model
    run = open_run(name) if is_own_run or (not name.endswith(".json") and is_run(name)) else None
    file = find_tokenizer(name)
    if run:
        tokenizer, content = run.tokenizer, run.files[TOKENIZER]
    else:
        tokenizer, content = parse_tokenizer(file), storage.read_bytes(file.url)
    settings = read_settings(file)
    tokenizer = with_listed_tokens(tokenizer, settings)
    roles = special_tokens(settings, tokenizer)
    bos = _chosen(tokenizer, options.bos, roles.get("bos_token"), "bos")
    eos = _chosen(tokenizer, options.eos, roles.get("eos_token"), "eos")
    barred = set() if options.allow_special else {bos, eos, *_special_ids(tokenizer, settings)}
    ids = frozenset(id_ for id_ in barred if id_ is not None)
    return DocumentEncoder(tokenizer, bos, eos, ids), checksum(content)


def _chosen(tokenizer: Tokenizer, wish: str | bool, own: str | None, role: str) -> int | None:
    """The id of the token that is named, of the tokenizer's `own` for True, or None for False."""
    if wish is False:
        return None
    specials = [token.content for token in tokenizer.get_added_tokens_decoder().values()]
    if (name := own if wish is True else wish) is None:
        instead = ", or pass --no_eos to write documents without one" if role == "eos" else ""
        raise UserError(
            f"The tokenizer names no {role.upper()} token. Name one with --{role}_token{instead}."
        )
    if (id_ := tokenizer.token_to_id(name)) is None:
        raise UserError(
            f"The tokenizer has no token {name!r} to use as {role.upper()}."
            f"{did_you_mean(name, specials)}"
        )
    return int(id_)


def _special_ids(tokenizer: Tokenizer, settings: dict[str, Any]) -> Iterator[int | None]:
    """Some models, such as DeepSeek's, mark their chat roles only by using them in a template."""
    template = json.dumps(settings.get("chat_template"), ensure_ascii=False)
    for id_, token in tokenizer.get_added_tokens_decoder().items():
        if token.special or (token.content.startswith(("<", "[")) and token.content in template):
            yield id_
    yield from map(tokenizer.token_to_id, special_names(settings))
