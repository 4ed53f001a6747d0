"""Decides from a tokenizer's settings whether tiktoken, llama.cpp and SentencePiece give its ids.

Exports, `check` and a run's summary all ask here. `model` is the `model` of tokenizer.json, of
which only the settings are read.
"""

from collections.abc import Callable, Collection
from typing import Any

from evenlex.errors import listing
from evenlex.model.start import Start
from evenlex.text import TextRules
from evenlex.text.bytelevel import ALPHABET
from evenlex.text.components import members
from evenlex.text.presets import GPT2_PATTERN, PRESETS, Component

# By preset, llama.cpp's name for the same split. `gpt-2` splits as `trillion` does, but makes
# decoding drop the spaces before punctuation.
LLAMA_CPP_NAMES = {
    "qwen35": "qwen35",
    "qwen2": "qwen2",
    "llama3": "dbrx",
    "deepseek3": "deepseek-v3",
    "gpt2": "trillion",
    "phrases": "exaone-moe",
}
AWKWARD = [
    "They'll pay 1234567.89€ for  it,\tWON'T they?  \r\n\n  x = f(a[0]);\n",
    "Ἀθῆναι, Київ, القاهرة, दिल्ली, አዲስ, กรุงเทพ, 東京タワー, 서울",
    "e\u0301, ﬁ, 👩🏽‍🔬, \u00a0\u2028\0",
]
_DIGIT = r"\p{N}"


class Inexpressible(Exception):
    """A format cannot hold the tokenizer. The message is the reason, as a clause."""


class UnknownSplit(Inexpressible):
    """llama.cpp has no name for the split."""


def consumers(start: Start, rules: TextRules) -> dict[str, str]:
    """By library, `yes` if it will give a run's ids, or else `no` and the setting in the way."""
    model = start.settings
    tokens = {*start.alphabet, *(start.base.tokens if start.base else ())}

    def answer(library: str, check: Callable[[], object]) -> str:
        try:
            check()
        except Inexpressible as reason:
            return f"no, {reason}"
        return ", for ".join(filter(None, ["yes", text_needed(library, rules, model)]))

    checks: dict[str, Callable[[], object]] = {
        "tiktoken": lambda: tiktoken_pattern(rules, model, tokens),
        "llama.cpp": lambda: llama_cpp_name(rules, model),
        "SentencePiece": lambda: check_sentencepiece(rules, model),
    }
    return {"transformers": "yes"} | {name: answer(name, check) for name, check in checks.items()}


def text_needed(library: str, rules: TextRules, model: dict[str, Any]) -> str:
    """The text on which a library that passes its check gives the same ids; "" if that is all."""
    limits = {"is already NFC": bool(rules.normalizers)}
    if library == "SentencePiece":
        joins_unknown = model["type"] == "Unigram" or model["fuse_unk"] or model["byte_fallback"]
        limits["does not begin with a space"] = adds_first_space(rules)
        limits["has no two unknown characters in a row"] = not joins_unknown
    found = " and ".join(filter(limits.get, limits))
    return found and f"text that {found}"


def tiktoken_pattern(rules: TextRules, model: dict[str, Any], tokens: Collection[str]) -> str:
    """The pattern that makes tiktoken split text as the rules do."""
    _check_byte_level_bpe(rules, model)
    patterns = _patterns(rules.pre_tokenizer)
    if len(patterns) != 1 or not (pattern := patterns[0]):
        raise Inexpressible(
            "it splits with exactly one regular expression: change tokenizer.preset or "
            "pre_tokenizer, such as to qwen35"
        )
    if not all(character in tokens for character in ALPHABET):
        raise Inexpressible("it needs a token for each of the 256 bytes, which trainer.extend adds")
    if patterns not in (_patterns(preset.get("pre_tokenizer")) for preset in PRESETS.values()):
        _try_in_tiktoken(pattern)
    return pattern


def _try_in_tiktoken(pattern: str) -> None:
    import tiktoken

    ranks, text = {bytes([byte]): byte for byte in range(256)}, "".join(AWKWARD)
    try:
        encoding = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    except ValueError as error:
        raise Inexpressible(f"it cannot read tokenizer.pre_tokenizer's pattern ({error})") from None
    try:
        restored = encoding.decode(encoding.encode(text))
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # of Rust, and not to be imported
            raise
        raise Inexpressible(
            "it fails where tokenizer.pre_tokenizer's pattern matches no text"
        ) from None
    if restored != text:
        raise Inexpressible("it drops the text that tokenizer.pre_tokenizer's pattern skips")


def llama_cpp_name(rules: TextRules, model: dict[str, Any], given: str | None = None) -> str:
    """The `tokenizer.ggml.pre` under which llama.cpp splits as the rules do, unless it is given."""
    _check_byte_level_bpe(rules, model)
    if given:
        return given
    known = {_patterns(PRESETS[key]["pre_tokenizer"]): pre for key, pre in LLAMA_CPP_NAMES.items()}
    name = (known | {(_DIGIT, GPT2_PATTERN): "smollm"}).get(_patterns(rules.pre_tokenizer))
    if name is None:
        presets = listing(LLAMA_CPP_NAMES)
        raise UnknownSplit(f"it lacks this split: set tokenizer.preset to one of {presets}")
    if model["ignore_merges"] and name != LLAMA_CPP_NAMES["llama3"]:
        raise Inexpressible(
            "it looks up whole words only under the llama3 preset: remove trainer.ignore_merges "
            "and initial_vocab"
        )
    return "llama-bpe" if model["ignore_merges"] else name


def check_sentencepiece(rules: TextRules, model: dict[str, Any]) -> None:
    _check_common(rules, model, "BPE", "Unigram")
    splits = [(part["type"], part.get("replacement")) for part in rules.pre_tokenizers]
    if splits != [("Metaspace", "▁")]:
        raise Inexpressible("it splits only as tokenizer.preset metaspace does")
    if model.get("ignore_merges"):
        raise Inexpressible(
            "it does not look up whole words: remove trainer.ignore_merges and initial_vocab"
        )


def adds_first_space(rules: TextRules) -> bool:
    """Whether the rules' Metaspace puts a space before the text."""
    return bool(rules.pre_tokenizers[0]["prepend_scheme"] != "never")


def _check_common(rules: TextRules, model: dict[str, Any], *types: str) -> None:
    if model["type"] not in types:
        raise Inexpressible(f"it is for {' and '.join(types)}, and trainer.type is {model['type']}")
    for key in filter(model.get, ("continuing_subword_prefix", "end_of_word_suffix")):
        raise Inexpressible(f"it has no affixes: remove trainer.{key}")
    if others := [part["type"] for part in rules.normalizers if part["type"] != "NFC"]:
        raise Inexpressible(f"it would not apply {listing(others)}: change tokenizer.normalizer")


def _check_byte_level_bpe(rules: TextRules, model: dict[str, Any]) -> None:
    _check_common(rules, model, "BPE")
    if not rules.byte_level:
        raise Inexpressible("it works on bytes: set tokenizer.preset to qwen35 or another such")
    if rules.pre_tokenizers[-1]["add_prefix_space"]:
        raise Inexpressible("it adds no prefix space: change tokenizer.pre_tokenizer")
    for token in rules.special_tokens:
        if token.lstrip or token.rstrip or token.single_word:
            raise Inexpressible(
                f"it ignores lstrip, rstrip and single_word: remove them from {token.content} in "
                "trainer.special_tokens"
            )


def _patterns(pre_tokenizer: Component | None) -> tuple[str | None, ...]:
    """The regular expressions whose matches are cut out in turn; None for any other split."""
    found: list[str | None] = []
    for part in members("pre_tokenizer", pre_tokenizer):
        how = part.get("behavior"), part.get("invert")
        if part["type"] == "ByteLevel":
            found += [GPT2_PATTERN] * part["use_regex"]
        elif part["type"] == "Split" and (how[0] == "Isolated" or how == ("Removed", True)):
            found.append(part["pattern"].get("Regex"))
        else:
            found.append(_DIGIT if part.get("individual_digits") else None)
    return tuple(found)
