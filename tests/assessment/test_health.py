"""The health checks of `evaluate`, on tokenizers that are built to have each fault."""

import pytest
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

import evenlex
from assessment.invented import lines, project, reference_tokenizer, write
from evenlex.evaluate.compare import compare

SPLIT = Regex(r" ?\p{L}+|\p{N}{1,3}|\s+(?!\S)|\s|[^\s\p{L}\p{N}]+")


def byte_level(*merges, extra=(), **settings):
    """BPE with these merges, each written as `left right` in the byte-level alphabet."""
    pairs = [tuple(merge.split()) for merge in merges]
    tokens = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, pairs), *extra]
    vocabulary = {token: id for id, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.BPE(vocabulary, pairs, **settings))
    steps = [pre_tokenizers.Split(SPLIT, "isolated"), pre_tokenizers.ByteLevel(False, False, False)]
    tokenizer.pre_tokenizer, tokenizer.decoder = (
        pre_tokenizers.Sequence(steps),
        decoders.ByteLevel(),
    )
    return tokenizer


@pytest.fixture
def health(tmp_path):
    def health(tokenizer, text=("plain text",)):
        write(tmp_path / "text.txt", text)
        return compare({"t": tokenizer}, f"{tmp_path}/text.txt").results["t"]["health"]

    return health


def test_a_trained_tokenizer_has_no_fault(tmp_path, health):
    run = evenlex.train(project(tmp_path, variant="balanced", special_tokens=["<a b>"]))
    found = health(run.tokenizer, [*lines("ccc_Deva", 20, "test"), "x<a b>"])
    assert found["round_trip"] == {
        "lines": 21,
        "changed": 0,
        "only_form": 0,
        "examples": [],
        "changes": [],
    }
    assert [found[kind]["tokens"] for kind in ("unreachable", "broken", "long")] == [0, 0, 0]


def test_text_that_does_not_come_back(health):
    tokenizer = byte_level()
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
    assert health(tokenizer, ["cafe\u0301", "fine", "in Rome", "in Oslo"])["round_trip"] == {
        "lines": 4,
        "changed": 3,
        "only_form": 1,
        "examples": [{"language": "und", "text": "in Rome", "decoded": "in rome"}],
        "changes": ["capitals", "rare scripts"],
    }


@pytest.mark.parametrize("kind", ["bpe", "wordpiece", "wordlevel", "unigram"])
def test_unknown_characters_and_dropped_spaces_are_lost_text(health, kind):
    found = health(reference_tokenizer(kind))
    assert {"emoji", "repeated spaces"} <= set(found["round_trip"]["changes"])


def test_tokens_that_no_text_reaches(health):
    # `ab` always comes before `bc`, the split parts `a1` and four digits, and no merge makes `xy`.
    merges = ["a b", "b c", "a bc", "a 1", "1 2", "12 3", "12 12", "Ġ Ġ"]
    found = health(byte_level(*merges, extra=["xy"]))["unreachable"]
    assert found == {"tokens": 4, "examples": ["abc", "a1", "1212", "xy"]}
    whole_words = byte_level(*merges, extra=["xy"], ignore_merges=True)
    assert health(whole_words)["unreachable"]["examples"] == ["a1", "1212"]


def test_the_start_of_a_contraction_is_reachable(health):
    tokenizer = byte_level("I '", "I' v", "I' l", "I' x")
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"\w+('s|'ve|'ll)?"), "isolated")
    assert health(tokenizer)["unreachable"]["examples"] == ["I'x"]


def test_a_normalizer_makes_tokens_unreachable(health):
    tokenizer = byte_level("A b", "a b")
    tokenizer.normalizer = normalizers.Lowercase()
    assert health(tokenizer)["unreachable"]["examples"] == ["Ab"]


def test_broken_characters_are_not_steps_towards_one(health):
    found = health(byte_level("à ¤", "à¤ ¨", "Ġ à¤", "¤ ¨"))  # न is E0 A4 A8
    assert found["broken"] == {"tokens": 2, "examples": [r"␣\xe0\xa4", r"\xa4\xa8"]}


def test_long_tokens_numbers_and_indentation(health):
    dashes = [f"{'-' * 2**n} {'-' * 2**n}" for n in range(6)]
    found = health(byte_level(*dashes, "1 2", "12 3", "Ġ Ġ", "ĠĠ Ġ"))
    assert found["long"] == {"tokens": 1, "examples": ["-" * 64]}
    assert found["most_digits"] == 3
    assert found["numbers"]["1234567"] == ["123", "4", "5", "6", "7"]
    assert found["indentation"][":\n    x"] == [":", r"\n", "␣␣␣", "␣", "x"]
