"""Balanced BPE on invented languages, whose costs are measured by the `tokenizers` library."""

import random
from collections import Counter

import pytest
from tokenizers import models

from internals import MergeOptions, ParityOptions, bpe_balanced, train_bpe, train_parity
from merging.twins import count_pairs, pairs, spelled, table

OPTIONS = MergeOptions(vocab_size=1200)


def language(letters, word_length, words, seed):
    """Text of Zipf-distributed words. The letters alone decide what words the language has."""
    rng = random.Random(letters)
    lexicon = ["".join(rng.choices(letters, k=rng.randint(2, word_length))) for _ in range(3000)]
    weights = [1 / rank for rank in range(1, len(lexicon) + 1)]
    return Counter(random.Random(seed).choices(lexicon, weights, k=words))


KINDS = {
    "big": ("abcdefghijkl", 8, 200_000),
    "mid": ("mnopqrstuvwx", 8, 20_000),
    "small": ("абвгдежзиклм", 9, 5_000),
    "tiny": ("αβγδεζηθικλμ", 9, 3_000),
}
CORPUS = {name: language(*kind, seed=0) for name, kind in KINDS.items()}
DEV = {name: language(*kind[:2], 2000, seed=1) for name, kind in KINDS.items()}


def as_tables(texts):
    return {name: table(words) for name, words in texts.items()}


def balanced(corpus=CORPUS, dev=DEV, options=OPTIONS, **parity):
    parity = ParityOptions("balanced", **parity)
    return train_parity(as_tables(corpus), as_tables(dev), options, parity)


def costs(model, dev=DEV):
    ids = {token: i for i, token in enumerate(model.tokens)}
    bpe = models.BPE(ids | {"?": len(ids)}, pairs(model), unk_token="?")
    return {
        name: sum(len(bpe.tokenize(word)) * count for word, count in words.items())
        for name, words in dev.items()
    }


def spread(model):
    values = list(costs(model).values())
    return max(values) / min(values)


@pytest.fixture(scope="module")
def standard():
    return train_bpe(as_tables(CORPUS), OPTIONS)


def test_costs_are_even_and_lower_than_standard_bpe(standard):
    model = balanced()
    assert spread(model) < 1.06 < 1.5 < spread(standard)
    assert sum(costs(model).values()) < sum(costs(standard).values())
    assert (len(model.tokens), model.warnings) == (1200, [])


def test_ratios_do_as_well_as_dev_sets():
    ratio = {name: sum(len(word) * n for word, n in words.items()) for name, words in DEV.items()}
    assert spread(balanced(dev={}, ratio=ratio)) < 1.12
    assert spread(balanced(derive_ratios=True)) < 1.12


def test_a_higher_ratio_gets_more_merges():
    ratio = dict.fromkeys(CORPUS, 1.0)
    even, tilted = balanced(dev={}, ratio=ratio), balanced(dev={}, ratio=ratio | {"mid": 1.2})
    assert tilted.merges.language.count("mid") > 1.3 * even.merges.language.count("mid")


def test_row_order_and_workers_do_not_matter():
    turned = {name: dict(reversed(words.items())) for name, words in CORPUS.items()}
    assert balanced(turned, options=MergeOptions(vocab_size=1200, workers=2)) == balanced()


def test_merges_record_true_counts_and_their_language():
    model = balanced(options=MergeOptions(num_merges=1))
    counts = count_pairs(spelled(CORPUS[model.merges.language[0]]))
    assert model.merges.frequency == [counts[pairs(model)[0]]]


def test_min_frequency_means_occurrences_not_weight():
    model = balanced(options=MergeOptions(vocab_size=5000, min_frequency=40))
    assert min(model.merges.frequency) == 40
    assert "ran out of pairs" in model.warnings[0]


def test_a_mislabelled_corpus_is_named_and_drains_nobody():
    model = balanced(CORPUS | {"tiny": language("ABCDEFGHIJKL", 9, 3000, seed=0)})
    [warning] = model.warnings
    assert warning.startswith("tiny costs")
    assert "More weight did not help" in warning
    assert "corpus teaches little" in warning
    clean = costs(balanced())
    assert all(costs(model)[name] < 1.03 * clean[name] for name in ("big", "mid", "small"))


def test_a_language_at_the_floor_of_the_split_is_told_so():
    letters = Counter(dict.fromkeys("αβγδεζηθικλμ", 1000))
    [warning] = balanced(dev=DEV | {"tiny": letters}).warnings
    assert "split pattern" in warning


@pytest.mark.parametrize("slack", [0.0, 0.05, 0.2])
def test_protect_holds_a_language_within_its_limit(standard, slack):
    model, limit = balanced(protect={"big": slack}), costs(standard)["big"] * (1 + slack)
    assert 0.9 * limit < costs(model)["big"] <= limit < costs(balanced())["big"]
    assert spread(model) < spread(standard)


def test_protection_that_no_weights_meet_gives_the_closest_and_names_who_is_over(standard):
    model = balanced(protect=dict.fromkeys(CORPUS, 0.0))
    harm = {name: cost / costs(standard)[name] - 1 for name, cost in costs(model).items()}
    assert 0 < max(harm.values()) < 0.02 and model.details["trainings"] <= 9
    assert model.details["harm"] == pytest.approx(harm, abs=1e-4)
    assert all((f"{name} (+" in model.warnings[0]) == (harm[name] > 0) for name in CORPUS)


def test_one_language_needs_no_search():
    details = balanced({"big": CORPUS["big"]}).details
    assert (details["weights"], details["trainings"]) == ({"big": 1.0}, 1)


def test_weights_found_on_thinned_tables_hold_on_the_whole(monkeypatch):
    options = MergeOptions(vocab_size=250)
    standard = train_bpe(as_tables(CORPUS), options)
    exact = balanced(options=options, protect={"big": 0.1})
    monkeypatch.setattr(bpe_balanced, "LEAST_SEARCH_BYTES", 0)
    model = balanced(options=options, protect={"big": 0.1})
    assert model.details["weights"] != exact.details["weights"]
    assert costs(model)["big"] <= 1.1 * costs(standard)["big"]
    assert costs(model) == pytest.approx(costs(exact), rel=0.06)
