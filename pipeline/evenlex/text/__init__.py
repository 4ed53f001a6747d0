"""The one description of how text becomes words, shared by counting, encoding and the output."""

import functools
import json
import pickle
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from tokenizers import AddedToken, Tokenizer

from evenlex.config.tokenizer import TokenizerConfig
from evenlex.digests import checksum
from evenlex.errors import UserError
from evenlex.text.components import KINDS, checked, describe, members
from evenlex.text.decoding import Spelling
from evenlex.text.presets import DEFAULT_PRESET, PRESETS, Component

MATCH_FLAGS = ("single_word", "lstrip", "rstrip", "normalized")


@dataclass(frozen=True, eq=False)
class TextRules:
    """Components in the form of `tokenizer.json`, and the tokens that are cut out of the text."""

    normalizer: Component | None = None
    pre_tokenizer: Component | None = None
    post_processor: Component | None = None
    decoder: Component | None = None
    special_tokens: tuple[AddedToken, ...] = ()
    python_components: dict[str, Any] = field(default_factory=dict)
    """By kind, the components written in Python. Their fields above are None."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Rules reach a worker with every task. As the same object, they are compiled only once."""
        return _unpickled, (pickle.dumps([getattr(self, part.name) for part in fields(self)]),)

    @classmethod
    def from_config(
        cls, config: TokenizerConfig, special_tokens: Iterable[str | AddedToken] = ()
    ) -> TextRules:
        parts: dict[str, Any]
        if config.like:
            from evenlex.text.pretrained import read_tokenizer

            other = read_tokenizer(config.like)
            parts = {kind: describe(getattr(other, kind)) for kind in KINDS}
        else:
            preset = PRESETS[config.preset or DEFAULT_PRESET]
            parts = {kind: checked(kind, part, kind) for kind, part in preset.items()}
        inherited = dict(parts)
        for kind in KINDS:
            if (given := getattr(config, kind)) != "inherit":
                parts[kind] = None if given is None else checked(kind, given, f"tokenizer.{kind}")
        is_changed = config.decoder == "inherit" and parts != inherited
        if is_changed and (needed := _decoder_for(parts)) != _decoder_for(inherited):
            parts["decoder"] = needed
        return cls(**parts, special_tokens=distinct_tokens(map(as_special, special_tokens)))

    @classmethod
    def from_tokenizer(
        cls, tokenizer: Tokenizer, special_tokens: Iterable[str | AddedToken] = ()
    ) -> TextRules:
        """The tokenizer's added tokens follow `special_tokens`, in the order of their ids."""
        loaded = {kind: getattr(tokenizer, kind) for kind in KINDS}
        parts: dict[str, Any] = {kind: describe(part) for kind, part in loaded.items()}
        added = [token for _, token in sorted(tokenizer.get_added_tokens_decoder().items())]
        return cls(
            **parts,
            special_tokens=distinct_tokens([*map(as_special, special_tokens), *added]),
            python_components={
                kind: part for kind, part in loaded.items() if part is not None and not parts[kind]
            },
        )

    @property
    def byte_level(self) -> bool:
        """Whether a word's symbols are its bytes, because ByteLevel is the last pre-tokenizer.

        If anything follows ByteLevel it may cut inside a character, so there the words keep
        their printable form and their symbols are characters.
        """
        return [part["type"] for part in self.pre_tokenizers][-1:] == ["ByteLevel"]

    @property
    def maps_bytes(self) -> bool:
        """Whether ByteLevel acts anywhere, so that a vocabulary needs all of its alphabet."""
        return any(part["type"] == "ByteLevel" for part in self.normalizers + self.pre_tokenizers)

    @property
    def normalizers(self) -> list[Component]:
        return members("normalizer", self.normalizer)

    @property
    def pre_tokenizers(self) -> list[Component]:
        return members("pre_tokenizer", self.pre_tokenizer)

    @cached_property
    def digest(self) -> str:
        """Equal for rules that are known to make the same words."""
        steps = [
            [{key: value for key, value in part.items() if key != "trim_offsets"} for part in parts]
            for parts in (self.normalizers, self.pre_tokenizers)
        ]
        cut_out = sorted(
            [token.content, *(getattr(token, flag) for flag in MATCH_FLAGS)]
            for token in self.special_tokens
        )
        python = [id(part) for part in self.python_components.values()]
        text = json.dumps([steps, cut_out, python], sort_keys=True)
        return checksum(text.encode())


def _decoder_for(parts: dict[str, Any]) -> Component | None:
    return Spelling(parts.get("normalizer"), parts.get("pre_tokenizer")).decoder()


def as_special(token: str | AddedToken) -> AddedToken:
    token = AddedToken(token) if isinstance(token, str) else token
    if not token.content:
        raise UserError("A special token is empty. Remove it from special_tokens.")
    token.special = True  # as `tokenizers` does; `normalized` then defaults to False
    return token


def distinct_tokens(tokens: Iterable[AddedToken]) -> tuple[AddedToken, ...]:
    """Of tokens with the same content, the first."""
    by_content: dict[str, AddedToken] = {}
    for token in tokens:
        by_content.setdefault(token.content, token)
    return tuple(by_content.values())


@functools.lru_cache(8)
def _unpickled(data: bytes) -> TextRules:
    return TextRules(*pickle.loads(data))
