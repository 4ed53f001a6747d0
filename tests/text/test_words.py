"""Our words are those of `tokenizers`."""

import random

import pytest
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, trainers

from evenlex import UserError
from internals import PRESETS, TextRules, is_fast, text_pieces
from text import fuzz
from text.twin import (
    assert_same_words,
    hostile_documents,
    make_rules,
    our_counts,
    our_words,
    replace,
    sequence,
    split,
)

DOCUMENTS = hostile_documents(random.Random(0), 1000)
SPECIALS = ["<s>", "</s>", "<s>>"]

FAST_NORMALIZERS = [
    *([name] for name in ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt")),
    *(["Strip"], ["BertNormalizer"], ["NFD", "Lowercase", "StripAccents"], ["Lowercase", "NFC"]),
    [{"type": "Strip", "strip_left": False}],
    [{"type": "BertNormalizer", "lowercase": False, "strip_accents": True}],
    ["NFKC", replace(" ", String="\r"), replace(" ", String="\n")],
    [replace('"', String="''"), replace(" ", Regex=" {2,}"), "BertNormalizer"],
    ["Prepend", replace("▁", String=" ")],
    ["NFC", replace("", String="é"), "NFC"],
]
FAST_PRE_TOKENIZERS = [
    *([], ["ByteLevel"], ["WhitespaceSplit"], ["Digits"], ["Punctuation"]),
    *(["Whitespace", "ByteLevel"], ["WhitespaceSplit", "Metaspace"], ["Digits", "Metaspace"]),
    ["Metaspace", {"type": "Digits", "individual_digits": True}, "Punctuation"],
    [{"type": "Metaspace", "prepend_scheme": "first", "split": False}],
    [{"type": "Metaspace", "prepend_scheme": "never"}],
    [split("[\t-\r ▁]+", "Removed"), "Metaspace"],
    [split(r" ?[^(\s|[.,!?…。，、।۔،])]+"), {"type": "ByteLevel", "use_regex": False}],
    [split(r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))")],
    [{"type": "Split", "pattern": {"String": "."}, "behavior": "Removed"}],
    *([split(r"\s|ss", how, invert)] for how in fuzz.BEHAVIORS for invert in (False, True)),
]
SLOW_RULES = [
    {"pre_tokenizer": {"type": "UnicodeScripts"}},
    {"pre_tokenizer": sequence("pretokenizers", "Punctuation", "ByteLevel", "Digits")},
    {"pre_tokenizer": sequence("pretokenizers", {"type": "FixedLength", "length": 3}, "ByteLevel")},
    {"normalizer": {"type": "ByteLevel"}, "pre_tokenizer": None},
    {
        "normalizer": {"type": "Strip"},
        "pre_tokenizer": {"type": "Metaspace", "prepend_scheme": "first"},
    },
    *(
        {"pre_tokenizer": split(pattern)}
        for pattern in (
            *(r"\b", "a*", r"(?<=a)b", r"(.)\1", "(?i:ss)", "(?i:ß)", "(?i:s{2})", r"\d{1,3}+"),
            *("a{1000}", "[ab]{20}a"),  # too many steps, too many states
        )
    ),
]


@pytest.mark.parametrize("preset", PRESETS)
def test_presets(preset):
    rules = make_rules(SPECIALS, preset=preset)
    assert is_fast(rules)
    assert_same_words(rules, DOCUMENTS)


@pytest.mark.parametrize("parts", FAST_NORMALIZERS, ids=str)
def test_fast_normalizers(parts):
    rules = make_rules(SPECIALS, normalizer=sequence("normalizers", *parts), pre_tokenizer=None)
    assert is_fast(rules)
    assert_same_words(rules, DOCUMENTS)


@pytest.mark.parametrize("parts", FAST_PRE_TOKENIZERS, ids=str)
def test_fast_pre_tokenizers(parts):
    rules = make_rules(SPECIALS, pre_tokenizer=sequence("pretokenizers", *parts))
    assert is_fast(rules)
    assert_same_words(rules, DOCUMENTS)


@pytest.mark.parametrize("config", SLOW_RULES, ids=str)
def test_other_rules_go_through_the_library(config):
    rules = make_rules(SPECIALS, **config)
    assert not is_fast(rules)
    assert_same_words(rules, DOCUMENTS[:200])


def test_a_pattern_that_the_library_gives_up_on():
    rules = make_rules(pre_tokenizer=split(r"(?<!x)(?:a|aa)+[^a]"))
    with pytest.raises(UserError, match="retry-limit"):
        our_counts(rules, ["a" * 100])


@pytest.mark.parametrize("flags", range(16))
def test_special_token_flags(flags):
    names = ("single_word", "lstrip", "rstrip", "normalized")
    options = {name: bool(flags >> bit & 1) for bit, name in enumerate(names)}
    specials = [AddedToken("[MASK]", **options), AddedToken("the", **options), "<s>"]
    rules = make_rules(specials, preset="metaspace", normalizer={"type": "Lowercase"})
    atoms = ["[MASK]", "[mask]", "the", "THE", "<s>", *" \u3000\x1c\n_é\u0301😀."]
    assert is_fast(rules)
    assert_same_words(rules, hostile_documents(random.Random(flags), 300, atoms))


def test_special_tokens_that_can_overlap():
    rules = make_rules([AddedToken("<s>", rstrip=True), "\n"])
    assert_same_words(rules, ["a<s> \n b", "<s>\n\n"])


def test_special_tokens_are_not_counted():
    rules = make_rules(["<s>"], preset="whitespace")
    assert our_words(rules, ["a<s>b", "", "<s>"]) == [["a", ("<s>",), "b"], [], [("<s>",)]]
    assert our_counts(rules, ["a<s>b", "a"]) == {"a": 2, "b": 1}


def test_small_blocks(monkeypatch):
    monkeypatch.setattr(text_pieces, "BLOCK_BYTES", 50)
    assert_same_words(make_rules(SPECIALS, preset="metaspace"), DOCUMENTS)


@pytest.mark.parametrize("preset", ["o200k", "deepseek3"])
def test_runs_longer_than_a_lane(preset):
    runs = ["7" * 20_001, " " * 9000 + "\n" + " " * 9000 + "x", "一" * 5000 + "A" * 9000 + "."]
    assert_same_words(make_rules(preset=preset), [*runs, "".join(runs)])


def test_random_patterns_and_rules():
    assert sum(map(fuzz.check, range(120))) > 40


def test_words_are_those_that_a_reference_trainer_sees():
    tokenizer = Tokenizer(models.WordLevel())
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    words = our_counts(TextRules.from_tokenizer(tokenizer), DOCUMENTS)
    tokenizer.train_from_iterator(DOCUMENTS, trainers.WordLevelTrainer(show_progress=False))
    ranked = sorted(words, key=lambda word: (-words[word], word))
    assert {word: rank for rank, word in enumerate(ranked)} == tokenizer.get_vocab()


def test_a_pre_tokenizer_written_in_python():
    class Pairs:
        def pre_tokenize(self, text):
            text.split(lambda _, piece: [piece[:2], piece[2:]])

    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.PreTokenizer.custom(Pairs())
    rules = TextRules.from_tokenizer(tokenizer, ["<s>"])
    assert list(rules.python_components) == ["pre_tokenizer"]
    assert our_counts(rules, ["ABcde<s>abx"]) == {"ab": 2, "cde": 1, "x": 1}
