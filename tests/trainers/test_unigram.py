import json
import math
import random
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers
from tokenizers import trainers as reference

from evenlex import UserError
from evenlex.trainers import UnigramTrainer
from internals import LONGEST_WORD, Lattice, digamma, find_seeds, unigram, unigram_seeds
from merging.twins import table
from trainers.corpora import AWKWARD, lines, trained, trained_run, vocabulary

pytestmark = pytest.mark.filterwarnings("ignore:The corpus")

METASPACE = {"preset": "metaspace"}
WORD_COUNTS = st.dictionaries(
    st.text("abé的", min_size=1, max_size=9), st.integers(1, 2**40), min_size=1, max_size=25
)


def seeded(counts, deepest, most, pool):
    """The words, their seeds, each seed's text, and the substrings' weights."""
    characters = sorted(set("".join(counts)))
    words = unigram_seeds.spell_words(table(counts), list(map(ord, characters)), False, pool)
    seeds, weights = find_seeds(words.text, len(characters), deepest, most, pool)
    texts = [
        "".join(characters[symbol - 1] for symbol in words.text[start : start + length])
        for start, length in zip(seeds.example[1:], seeds.length[1:], strict=True)
    ]
    return words, seeds, texts, weights


def splits(word, pieces):
    if not word:
        yield []
    for end in range(1, len(word) + 1):
        if word[:end] in pieces:
            yield from ([word[:end], *rest] for rest in splits(word[end:], pieces))


def train(texts, trainer=UnigramTrainer, **options):
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    if trainer is UnigramTrainer:
        trainer(show_progress=False, **options).train_from_iterator(tokenizer, texts)
    else:
        tokenizer.train_from_iterator(texts, trainer(show_progress=False, **options))
    return tokenizer


def scores(tokenizer):
    return dict(json.loads(tokenizer.to_str())["model"]["vocab"])


@settings(max_examples=150)
@given(WORD_COUNTS, st.integers(1, 6), st.integers(1, 40))
def test_seeds_are_the_heaviest_substrings_with_two_followers(counts, deepest, most):
    followers = defaultdict(list)
    for word in counts:
        for start in range(len(word)):
            for end in range(start + 2, min(start + deepest, len(word)) + 1):
                followers[word[start:end]].append(word[end : end + 1])
    weighed = [(len(s) * len(after), s) for s, after in followers.items() if len(set(after)) > 1]
    expected = sorted((text, weight) for weight, text in sorted(weighed)[-most:])

    with ThreadPoolExecutor(2) as pool:
        _, _, texts, weights = seeded(counts, deepest, most, pool)
    assert list(zip(texts[len(texts) - len(weights) :], weights, strict=True)) == expected


@settings(max_examples=100)
@given(WORD_COUNTS, st.randoms(use_true_random=True))
def test_lattice_sums_equal_those_over_every_split(counts, choice):
    with ThreadPoolExecutor(2) as pool:
        words, seeds, texts, _ = seeded(counts, 5, 100, pool)
        live = {t: -choice.uniform(1, 9) for t in texts if len(t) == 1 or choice.random() < 0.7}
        by_seed = np.array([-math.inf, *(live.get(text, -math.inf) for text in texts)])
        lattice = Lattice(words, seeds, pool)
        symbols = sum(len(word) * count for word, count in counts.items())
        expected, uses = lattice.expectations(by_seed, symbols)[1:], lattice.uses(by_seed)[1:]

    slow, best = Counter(), 0
    for word, count in counts.items():
        ways = [(sum(map(live.get, split)), split) for split in splits(word, live)]
        total = sum(math.exp(score) for score, _ in ways)
        best += count * max(ways)[0]
        for score, split in ways:
            for piece in split:
                slow[piece] += count * math.exp(score) / total
    assert expected == pytest.approx([slow[text] for text in texts], rel=1e-9, abs=0.01)
    assert sum(n * live[text] for n, text in zip(uses, texts, strict=True) if n) == pytest.approx(
        best
    )


def test_long_words_neither_underflow_nor_lose_symbols():
    choice = random.Random(0)
    counts = {"".join(choice.choices("abcd", k=2 * LONGEST_WORD + 5)): 3, "a" * 40_000: 2, "ab": 7}
    symbols = sum(len(word) * count for word, count in counts.items())
    with ThreadPoolExecutor(2) as pool:
        words, seeds, texts, _ = seeded(counts, 16, 500, pool)
        lattice, by_seed = Lattice(words, seeds, pool), np.full(len(texts) + 1, -35.0)
        assert lattice.expectations(by_seed, symbols) @ seeds.length == pytest.approx(symbols)
        assert lattice.uses(by_seed) @ seeds.length == symbols


def test_digamma_has_its_known_values():
    gamma = np.euler_gamma
    known = [-gamma - 2 * math.log(2), -gamma, sum(1 / n for n in range(1, 100)) - gamma]
    assert digamma(np.array([0.5, 1, 100])) == pytest.approx(known, abs=1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {"vocab_size": 2000},
        {"vocab_size": 200},
        {"vocab_size": 150, "shrinking_factor": 0.5, "max_piece_length": 4, "n_sub_iterations": 1},
    ],
)
def test_pieces_scores_and_cost_are_those_of_the_reference(options):
    options |= {"unk_token": "<unk>", "special_tokens": ["<s>"], "initial_alphabet": ["§"]}
    pair = [
        train(lines(800), kind, **options) for kind in (UnigramTrainer, reference.UnigramTrainer)
    ]
    ours, theirs = map(scores, pair)
    shared = ours.keys() & theirs.keys()
    assert len(shared) >= 0.98 * max(len(ours), len(theirs))
    assert np.median([abs(ours[piece] - theirs[piece]) for piece in shared]) < 0.01
    assert list(ours)[:2] == list(theirs)[:2] == ["<unk>", "<s>"]
    cost = [sum(len(tokenizer.encode(line)) for line in lines(200, 1)) for tokenizer in pair]
    assert cost[0] == pytest.approx(cost[1], rel=0.005)


def test_rare_characters_are_pruned_as_in_the_reference():
    """EM drops a character that larger pieces cover, and pruning then counts it as unknown."""
    choice, letters = random.Random(0), [chr(0x4E00 + i) for i in range(300)]
    weights = [1 / rank for rank in range(1, 301)]
    stems = ["".join(choice.choices(letters, weights, k=choice.randint(2, 4))) for _ in range(600)]
    texts = ["".join(choice.choices(stems, k=choice.randint(1, 3))) for _ in range(1500)]
    ours, theirs = (
        scores(train(texts, kind, vocab_size=400, unk_token="?"))
        for kind in (UnigramTrainer, reference.UnigramTrainer)
    )
    assert ours.keys() == theirs.keys()


def test_bytes_depend_on_neither_threads_nor_order_nor_blocks(monkeypatch):
    monkeypatch.setattr(unigram, "SEEDS", 700)
    trainer, texts = {"type": "unigram", "vocab_size": 200, "coverage": 0.99}, lines(600)
    first = trained_run(trainer, METASPACE, texts, workers=1)
    monkeypatch.setattr(unigram_seeds, "BLOCK_SIZE", 97)
    second = trained_run(trainer, METASPACE, {"b": texts[:99:-1], "a": texts[:100]}, 5)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        assert second.files[name] == first.files[name]
    assert second.vocabulary.drop("language").equals(first.vocabulary.drop("language"))


@pytest.mark.parametrize(
    ("options", "preset"), [({"byte_fallback": True, "coverage": 0.98}, "metaspace"), ({}, "o200k")]
)
def test_bytes_spell_any_text(options, preset):
    trainer = {"type": "unigram", "vocab_size": 450, "initial_alphabet": list("<0x41>")}
    tokenizer = trained(trainer | options, {"preset": preset})
    assert len(vocabulary(tokenizer)) == 450
    for text in (text.lstrip() for text in AWKWARD + lines(20, 1)):
        assert tokenizer.decode(tokenizer.encode(text).ids) == text


def test_a_character_that_coverage_drops_is_in_no_piece_and_joins_no_neighbours():
    texts = ["ax" + "b" + end for end in "cd"] + ["a b c d " * 50]
    options = {"type": "unigram", "vocab_size": 20, "coverage": 0.95}
    pieces = vocabulary(trained(options, {"preset": "whitespace"}, texts))
    assert sorted(pieces) == ["[UNK]", "a", "b", "c", "d"]


def test_the_size_is_never_exceeded():
    texts = ["abcdefghij ab abc abd cd cde"] * 5
    assert len(vocabulary(train(texts, vocab_size=11, special_tokens=["<s>"]))) == 11
    with pytest.raises(UserError, match="11 or more"):
        train(texts, vocab_size=10, special_tokens=["<s>"])


def test_training_ends_with_unique_pieces_where_the_reference_hangs_or_panics():
    assert sorted(vocabulary(train(["abc"], vocab_size=3))) == ["a", "b", "c"]
    assert sorted(vocabulary(train(["<UNK> a"]))) == sorted("<UNK>a")
    assert vocabulary(train(["ab"], special_tokens=["a"])) == ["a", "b"]
    assert vocabulary(train([], unk_token="?", initial_alphabet=["z"])) == ["?", "z"]
    repeated = train(["<u>a <u>b <u>c"] * 9, unk_token="<u>")
    assert [piece for piece, _ in json.loads(repeated.to_str())["model"]["vocab"]].count("<u>") == 1
