"""Named sets of text rules, in the form of `tokenizer.json`.

The split patterns are those published with each model. `cl100k` keeps only the possessive
quantifier that matters, because the regex engine of `tokenizers` reads `{1,3}+` as repetition.
"""

from typing import Any

Component = dict[str, Any]

DEFAULT_PRESET = "o200k"
GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"

_METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}


def _by_case(ending: str, digits: str) -> str:
    words = f"{_LEAD}{_UPPER}*{_LOWER}+{ending}|{_LEAD}{_UPPER}+{_LOWER}*{ending}"
    return rf"{words}|{digits}|{_SYMBOLS}[\r\n/]*|{_SPACES}"


def _by_letters(digits: str) -> str:
    return rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|{digits}|{_SYMBOLS}[\r\n]*|{_SPACES}"


def _by_phrases(further_words: str) -> str:
    letters = rf"{_LEAD}(?:\p{{L}}\p{{M}}*{further_words})+"
    return rf"{_CONTRACTION}|{letters}|\p{{N}}|{_SYMBOLS}[\r\n/]?|\s*[\r\n]|\s+(?!\S)|\s+"


def byte_level(*patterns: str) -> dict[str, Component]:
    """Splits in turn, then bytes. Without patterns, ByteLevel applies GPT-2's own."""
    to_bytes = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": not patterns}
    splits = [
        {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
        for pattern in patterns
    ]
    sequence = {"type": "Sequence", "pretokenizers": [*splits, to_bytes]}
    return {"pre_tokenizer": sequence if patterns else to_bytes, "decoder": to_bytes}


def _bert_template() -> Component:
    def piece(name: str, type_id: int) -> Component:
        kind = "Sequence" if name in ("A", "B") else "SpecialToken"
        return {kind: {"id": name, "type_id": type_id}}

    single = [piece("[CLS]", 0), piece("A", 0), piece("[SEP]", 0)]
    return {
        "type": "TemplateProcessing",
        "single": single,
        "pair": [*single, piece("B", 1), piece("[SEP]", 1)],
        # The real ids are known only after training.
        "special_tokens": {
            name: {"id": name, "ids": [0], "tokens": [name]} for name in ("[CLS]", "[SEP]")
        },
    }


# The first stage of superwords: the split of `phrases`, but with a boundary before each space.
WORDS_OF_PHRASES = byte_level(_by_phrases(""))["pre_tokenizer"]

PRESETS: dict[str, dict[str, Component]] = {
    "o200k": byte_level(_by_case(f"{_CONTRACTION}?", r"\p{N}{1,3}")),
    "gpt2": byte_level(),
    "cl100k": byte_level(
        rf"'(?i:[sdmt]|ll|ve|re)|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}|{_SYMBOLS}[\r\n]*"
        r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
    ),
    "llama3": byte_level(_by_letters(r"\p{N}{1,3}")),
    "qwen2": byte_level(_by_letters(r"\p{N}")),
    "tekken": byte_level(_by_case("", r"\p{N}")),
    "deepseek3": byte_level(
        r"\p{N}{1,3}",
        "[一-龥\u3040-ゟ゠-ヿ]+",
        r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
        rf"| ?[\p{{P}}\p{{S}}]+[\r\n]*|{_SPACES}",
    ),
    "qwen35": byte_level(
        rf"{_CONTRACTION}|{_LEAD}[\p{{L}}\p{{M}}]+|\p{{N}}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*"
        rf"|{_SPACES}"
    ),
    "apertus": byte_level(
        rf"[ ]?{_UPPER}*{_LOWER}+|[ ]?{_UPPER}+{_LOWER}*|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]{{1,16}}"
        r"|\s{0,16}[\r\n]{1,16}|\s{1,16}(?!\S)|\s{1,16}"
    ),
    "phrases": byte_level(_by_phrases(r"(?: \p{L}\p{M}*)*")),
    "whitespace": {"pre_tokenizer": {"type": "Whitespace"}},
    "bert": {
        "normalizer": {"type": "BertNormalizer"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": _bert_template(),
        "decoder": {"type": "WordPiece"},
    },
    "metaspace": {"pre_tokenizer": _METASPACE, "decoder": _METASPACE},
}
