"""What is settled about a vocabulary before any text is seen."""

from dataclasses import dataclass, field
from typing import Any

from tokenizers import AddedToken

from evenlex import storage
from evenlex.config.trainer import (
    BpeConfig,
    MergeConfig,
    UnigramConfig,
    VocabularyConfig,
    WordLevelConfig,
    WordPieceConfig,
)
from evenlex.errors import UserError
from evenlex.model import Model
from evenlex.model.extend import read_extended
from evenlex.model.templates import tokens_added_by
from evenlex.text import TextRules, distinct_tokens
from evenlex.text.bytelevel import ALPHABET, printable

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
    transformers: dict[str, Any] = field(default_factory=dict)  # from its tokenizer_config.json


def start_of(trainer: VocabularyConfig, rules: TextRules) -> Start:
    """A config's start. `rules` must hold the tokens of `special_tokens`."""
    specials = [token.content for token in rules.special_tokens]
    listed = _listed_tokens(trainer, specials, rules.byte_level)
    if getattr(trainer, "byte_fallback", False):
        listed += BYTE_TOKENS
    # A list may be a model's whole vocabulary, so the special tokens in it keep their places.
    in_list = set(listed)
    tokens = tuple(dict.fromkeys([token for token in specials if token not in in_list] + listed))
    alphabet = first_characters(getattr(trainer, "initial_alphabet", []))
    if rules.maps_bytes:
        alphabet = ALPHABET
    settings = _model_settings(trainer, rules)
    if not (isinstance(trainer, BpeConfig) and trainer.extend):
        return Start(tokens, alphabet, settings)
    old = read_extended(trainer.extend)
    chosen = {key: settings[key] for key in ("dropout", "fuse_unk", "ignore_merges")}
    settings = old.settings | {key: value for key, value in chosen.items() if value}
    return Start(tokens, alphabet, settings, old.model, old.transformers)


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
    """What `initial_alphabet` stands for."""
    return tuple(sorted({entry[0] for entry in entries if entry}))


def special_tokens(trainer: VocabularyConfig, rules: TextRules) -> tuple[AddedToken, ...]:
    """All the tokens that are cut out of the text, in the order of their ids."""
    declared = [AddedToken(**token.model_dump()) for token in trainer.special_tokens]
    implied = [
        unknown_token(trainer, rules),
        *(getattr(trainer, role) for role in CUSTOMARY_ROLES),
        *tokens_added_by(rules.post_processor),
        *(f"<|reserved_{number}|>" for number in range(trainer.reserved_tokens)),
    ]
    others = [AddedToken(name, special=True) for name in implied if name]
    return distinct_tokens([*rules.special_tokens, *declared, *others])


def unknown_token(trainer: VocabularyConfig, rules: TextRules) -> str | None:
    """WordPiece and WordLevel can fail on a whole word, so they need one even over bytes."""
    if isinstance(trainer, BpeConfig) and trainer.extend:
        return None
    spells_anything = rules.maps_bytes and isinstance(trainer, BpeConfig | UnigramConfig)
    return trainer.unk_token or (None if spells_anything else "[UNK]")


def _model_settings(trainer: VocabularyConfig, rules: TextRules) -> dict[str, Any]:
    unknown = {"unk_token": unknown_token(trainer, rules)}
    if isinstance(trainer, UnigramConfig):
        return {"type": "Unigram", **unknown, "byte_fallback": trainer.byte_fallback}
    if isinstance(trainer, WordLevelConfig):
        return {"type": "WordLevel", **unknown}
    assert isinstance(trainer, MergeConfig)
    if isinstance(trainer, WordPieceConfig):
        return {
            "type": "WordPiece",
            **unknown,
            "continuing_subword_prefix": trainer.continuing_subword_prefix or "",
            "max_input_chars_per_word": trainer.max_input_chars_per_word,
        }
    assert isinstance(trainer, BpeConfig)
    return {
        "type": "BPE",
        "dropout": trainer.dropout or None,
        **unknown,
        "continuing_subword_prefix": trainer.continuing_subword_prefix or None,
        "end_of_word_suffix": trainer.end_of_word_suffix or None,
        "fuse_unk": trainer.fuse_unk,
        "byte_fallback": trainer.byte_fallback,
        # No merge leads to a listed word, so only a look-up of whole words finds it.
        "ignore_merges": trainer.ignore_merges or bool(trainer.initial_vocab),
    }


def _listed_tokens(trainer: VocabularyConfig, specials: list[str], byte_level: bool) -> list[str]:
    given = getattr(trainer, "fixed_vocab", None) or trainer.initial_vocab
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
