"""No character is classed or normalized otherwise than by `tokenizers`."""

import pytest
from tokenizers import normalizers

from internals import is_fast
from text.twin import assert_same_words, make_rules, sequence, split

CHARACTERS = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))


def everywhere(template):
    texts = [template.replace("_", character) for character in CHARACTERS]
    return ["".join(texts[start : start + 500]) for start in range(0, len(texts), 500)]


def check(documents, **config):
    rules = make_rules(**config)
    assert is_fast(rules)
    assert_same_words(rules, documents)


def test_the_default_rules_with_nfc():
    check([CHARACTERS], normalizer={"type": "NFC"})


@pytest.mark.slow
@pytest.mark.parametrize(
    "config",
    [
        *({"preset": name} for name in ("o200k", "gpt2", "deepseek3", "whitespace", "bert")),
        {"pre_tokenizer": sequence("pretokenizers", "WhitespaceSplit", "Digits", "Punctuation")},
    ],
    ids=str,
)
def test_splits(config):
    check(everywhere("a_'_"), **config)


@pytest.mark.slow
@pytest.mark.parametrize(
    "pattern", [r"\p{Co}+", r"\p{Cn}+", r"[\x{50005}-\x{50009}]", "(?i:[a-z])"]
)
def test_sets_with_far_members(pattern):
    check([CHARACTERS], pre_tokenizer=split(pattern, "Removed", invert=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    "parts", [["NFC"], ["NFKC"], ["NFKD", "Lowercase"], ["StripAccents", "Nmt"]], ids=str
)
def test_normalizers(parts):
    """After the mark that sorts last, and before the one that sorts first; then decomposed."""
    documents = [*everywhere("α\u0345_\u0334"), normalizers.NFD().normalize_str(CHARACTERS)]
    check(documents, normalizer=sequence("normalizers", *parts), pre_tokenizer=None)
