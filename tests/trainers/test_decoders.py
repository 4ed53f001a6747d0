"""The decoder that a run chooses restores the text, under any rules and around special tokens."""

import random

import pytest

from trainers.corpora import trained

SPECIALS = ["<s>", "<｜end▁of▁turn｜>", "▁<PRE>", "##go", "<a b>"]
WORDS = ["ab", "ba", "abba", "да", "ад", "é", "12", "a.b", "一"]


def sequence(*parts):
    return {"type": "Sequence", "pretokenizers": list(parts)}


def replace(old, new):
    return {"type": "Replace", "pattern": {"String": old}, "content": new}


def metaspace(scheme, split=True, replacement="▁"):
    options = {"prepend_scheme": scheme, "split": split, "replacement": replacement}
    return {"type": "Metaspace", **options}


def to_bytes(prefix=False):
    return {"type": "ByteLevel", "add_prefix_space": prefix}


PREPEND, DIGITS = {"type": "Prepend", "prepend": "▁"}, {"type": "Digits"}
LLAMA = {"type": "Sequence", "normalizers": [PREPEND, replace(" ", "▁")]}
# A normalizer, a pre-tokenizer, and where they give the same words with a space as without one.
RULES = [
    (None, None, ""),
    (None, to_bytes(), ""),
    (None, to_bytes(prefix=True), "start, specials"),
    (None, {"type": "Punctuation"}, ""),
    (None, metaspace("never", split=False), ""),
    (None, metaspace("first"), "start"),
    (None, metaspace("first", split=False), "start"),
    (None, metaspace("always"), "start, specials"),
    (None, metaspace("always", split=False, replacement="|"), "start, specials"),
    (None, sequence(metaspace("first"), DIGITS), "start"),
    (None, sequence(metaspace("first"), to_bytes()), "start"),
    (None, sequence(to_bytes(), metaspace("always")), ""),
    (LLAMA, None, ""),
    (LLAMA, to_bytes(), ""),
    (PREPEND, metaspace("always"), ""),
    ({"type": "Prepend", "prepend": " "}, to_bytes(), ""),
    (replace(" ", "▁"), DIGITS, ""),
    (replace("\n", "¶"), metaspace("first"), "start"),
    ({"type": "ByteLevel"}, None, ""),
]
MODELS = [
    {},
    {"type": "unigram"},
    {"type": "wordlevel"},
    {"type": "wordpiece", "max_input_chars_per_word": 1000},
    {"end_of_word_suffix": "</w>"},
    {"end_of_word_suffix": ">", "continuing_subword_prefix": "@@"},
]


def texts(choice, specials, gaps, ambiguous=""):
    for _ in range(60):
        text = "" if "start" in ambiguous else choice.choice(gaps)
        for word in choice.choices(WORDS + specials, k=choice.randint(1, 6)):
            needs_space = word in specials and "specials" in ambiguous
            text += word + " " * needs_space + choice.choice(gaps)
        yield text


def restored(tokenizer, text):
    return tokenizer.decode(tokenizer.encode(text).ids, skip_special_tokens=False)


@pytest.mark.parametrize(("normalizer", "pre_tokenizer", "ambiguous"), RULES)
def test_rules_that_keep_spaces(normalizer, pre_tokenizer, ambiguous):
    choice = random.Random(repr((normalizer, pre_tokenizer)))
    for model in MODELS:
        specials = choice.sample(SPECIALS, choice.choice([0, 1, 5]))
        lines = list(texts(choice, specials, ["", " ", " ", "  ", "\n", " \t"], ambiguous))
        trainer = {"vocab_size": 1200, "special_tokens": specials} | model
        rules = {"normalizer": normalizer, "pre_tokenizer": pre_tokenizer}
        tokenizer = trained(trainer, rules, lines)
        assert [restored(tokenizer, line) for line in lines] == lines, trainer


@pytest.mark.parametrize(
    ("pre_tokenizer", "separator"),
    [
        ({"type": "WhitespaceSplit"}, " "),
        (sequence({"type": "WhitespaceSplit"}, to_bytes() | {"use_regex": False}), " "),
        (sequence({"type": "WhitespaceSplit"}, metaspace("always")), " "),
        ({"type": "CharDelimiterSplit", "delimiter": "/"}, "/"),
        ({"type": "Split", "pattern": {"String": "\n"}, "behavior": "Removed"}, "\n"),
    ],
)
@pytest.mark.parametrize("model", MODELS[2:])
def test_a_dropped_separator_returns_if_the_model_marks_words(pre_tokenizer, separator, model):
    choice, specials = random.Random(0), ["<s>", "##go"]
    is_metaspace = "Metaspace" in str(pre_tokenizer)  # which loses the space before a special token
    words = WORDS if is_metaspace else WORDS + specials
    lines = [separator.join(choice.choices(words, k=5)) for _ in range(40)]
    trainer = {"vocab_size": 1200, "special_tokens": specials} | model
    tokenizer = trained(trainer, {"pre_tokenizer": pre_tokenizer}, lines)
    assert [restored(tokenizer, line) for line in lines] == lines


@pytest.mark.parametrize("normalizer", [None, LLAMA])
def test_unseen_characters_return_from_their_bytes(normalizer):
    rules = {"normalizer": normalizer, "pre_tokenizer": metaspace("first", split=False)}
    tokenizer = trained({"vocab_size": 400, "byte_fallback": True, "eos_token": "</s>"}, rules)
    for text in ("ሰ ላ  ም", "a</s>ሰ</s> b"):
        assert restored(tokenizer, text) == text


def test_spaces_inside_the_first_token():
    lines = [f"the river {verb} the old town" for verb in ("crosses", "floods", "leaves")] * 9
    rules = {"pre_tokenizer": metaspace("first", split=False)}
    tokenizer = trained({"vocab_size": 90}, rules, lines)
    assert tokenizer.encode(lines[0]).tokens[0].count("▁") > 1
    assert [restored(tokenizer, line) for line in lines] == lines
