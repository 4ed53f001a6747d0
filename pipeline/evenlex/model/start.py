"""The tokens and settings that a vocabulary starts with, and checks of its size."""

from dataclasses import dataclass, field
from typing import Any

from evenlex import storage
from evenlex.errors import UserError
from evenlex.model import Model
from evenlex.text.bytelevel import printable

BYTE_TOKENS = tuple(f"<0x{byte:02X}>" for byte in range(256))
# A role that the config leaves open goes to the first of these that is a special token.
CUSTOMARY_ROLES = {
    "bos_token": ("<s>", "<bos>", "[BOS]", "<|begin_of_text|>"),
    "eos_token": ("</s>", "<eos>", "[EOS]", "<|end_of_text|>", "<|endoftext|>"),
    "pad_token": ("<pad>", "[PAD]"),
    "cls_token": ("<cls>", "[CLS]"),
    "sep_token": ("<sep>", "[SEP]"),
    "mask_token": ("<mask>", "[MASK]"),
}


@dataclass(frozen=True)
class Start:
    tokens: tuple[str, ...]  # distinct; they take the first ids, or those that follow `base`
    alphabet: tuple[str, ...] = ()  # characters that get a token even if the corpus lacks them
    settings: dict[str, Any] = field(default_factory=dict)  # for the `model` of tokenizer.json
    base: Model | None = None  # the tokenizer that is extended
    transformers: dict[str, Any] = field(default_factory=dict)  # for tokenizer_config.json
    roles: dict[str, str | None] = field(default_factory=dict)  # as the config gives them

    @property
    def prefix(self) -> str:
        return self.settings.get("continuing_subword_prefix") or ""

    @property
    def suffix(self) -> str:
        return self.settings.get("end_of_word_suffix") or ""


def check_size(size: int, least: int) -> None:
    if size < least:
        raise UserError(
            f"vocab_size is {size:,}, but the special tokens, the alphabet and any given tokens "
            f"alone take {least:,}. Set it to {least:,} or more."
        )


def shortfall(reached: int, size: int) -> list[str]:
    """A warning if a vocabulary is smaller than was asked."""
    if reached >= size:
        return []
    return [
        f"The corpus yields only {reached:,} tokens, {size - reached:,} short of what was asked. "
        "Add text, or lower vocab_size."
    ]


def first_characters(entries: list[str]) -> tuple[str, ...]:
    """The first character of each entry of `initial_alphabet`, sorted and distinct."""
    return tuple(sorted({entry[0] for entry in entries if entry}))


def listed_tokens(given: str | list[str], specials: list[str], byte_level: bool) -> list[str]:
    """The tokens for a list of words, or for the words in a file."""
    words = _read_lines(given) if isinstance(given, str) else list(given)
    if not byte_level:
        return words
    verbatim = set(specials)
    return [word if word in verbatim else printable(word) for word in words]


def _read_lines(url: str) -> list[str]:
    if url.lower().endswith(".json"):
        raise UserError(f"{storage.redact(url)} is JSON. Give a text file with one token a line.")
    try:
        text = storage.read_bytes(url).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(
            f"{storage.redact(url)} is not UTF-8, at byte {error.start:,}. Save it as UTF-8."
        ) from None
    lines = [line for line in text.replace("\r", "\n").split("\n") if line]
    if not lines:
        raise UserError(f"{storage.redact(url)} lists no tokens. Write one on each line.")
    return lines
