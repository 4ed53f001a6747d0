import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import trainers

from evenlex import UserError
from internals import MergeOptions, ParityOptions, train_parity
from merging.twins import (
    documents,
    pairs,
    reference_tokenizer,
    slow_window,
    table,
    tables,
    tokens_and_merges,
)

WORDS = st.dictionaries(
    st.text("aabcdé語", min_size=1, max_size=10), st.integers(1, 5), min_size=1, max_size=15
)
LANGUAGES = st.lists(
    st.tuples(WORDS, WORDS, st.sampled_from([1.0, 1.5, 2.57])), min_size=1, max_size=5
)


def train(corpus, dev=(), options=None, total_symbols=False, **parity):
    options = MergeOptions(**(options or {"num_merges": 10}), total_symbols=total_symbols)
    return train_parity(tables(*corpus), tables(*dev), options, ParityOptions(**parity))


@settings(max_examples=300)
@given(
    languages=LANGUAGES,
    target=st.sampled_from(["dev", "ratio", "neither"]),
    num_merges=st.integers(0, 70),
    global_merges=st.sampled_from([0, 0, 3, 25]),
    min_frequency=st.integers(0, 4),
    longest=st.none() | st.integers(2, 6),
    total_symbols=st.booleans(),
)
def test_base_equals_the_reference(
    languages, target, num_merges, global_merges, min_frequency, longest, total_symbols
):
    corpus, dev, ratio = zip(*languages, strict=True)
    dev, ratio = dev if target == "dev" else (), ratio if target == "ratio" else ()
    options = {"num_merges": num_merges, "min_frequency": min_frequency}
    shared = {"global_merges": global_merges, "total_symbols": total_symbols}
    named = {f"l{i}": value for i, value in enumerate(ratio)}
    model = train(corpus, dev, {**options, "max_token_length": longest}, ratio=named, **shared)

    tokenizer = reference_tokenizer()
    trainers.ParityBpeTrainer(
        **options, **shared, max_token_length=longest and longest + 1, show_progress=False
    ).train_from_iterator(
        tokenizer, list(map(documents, corpus)), list(map(documents, dev)) or None, ratio or None
    )
    assert (model.tokens, pairs(model)) == tokens_and_merges(tokenizer)


@settings(max_examples=100)
@given(
    languages=LANGUAGES,
    size=st.integers(1, 12),
    alpha=st.sampled_from([1.0, 1.3, 2.0]),
    affixes=st.sampled_from([("", ""), ("##", ""), ("##", "</w>")]),
)
def test_window_equals_the_reference(languages, size, alpha, affixes):
    # No language may run dry, where the reference can hang; and it skips unspellable dev words.
    spare = {"".join(map(chr, range(0x100, 0x130))): 1}
    corpus = [words | dev | spare for words, dev, _ in languages]
    dev = [dev for _, dev, _ in languages]
    window = {"variant": "window", "window_size": size, "alpha": alpha}
    model = train(
        corpus, dev, {"num_merges": 30, "prefix": affixes[0], "suffix": affixes[1]}, **window
    )

    tokenizer = reference_tokenizer()
    trainers.ParityBpeTrainer(
        num_merges=30,
        special_tokens=model.tokens[:-30],
        continuing_subword_prefix=affixes[0] or None,
        end_of_word_suffix=affixes[1] or None,
        show_progress=False,
        **window,
    ).train_from_iterator(tokenizer, list(map(documents, corpus)), list(map(documents, dev)))
    assert (model.tokens, pairs(model)) == tokens_and_merges(tokenizer)


@settings(max_examples=150)
@given(languages=LANGUAGES, size=st.integers(1, 500), alpha=st.sampled_from([0.01, 0.1, 0.9, 2.0]))
def test_window_equals_its_slow_twin_until_all_are_exhausted(languages, size, alpha):
    corpus, dev, _ = zip(*languages, strict=True)
    model = train(corpus, dev, {"num_merges": 90}, variant="window", window_size=size, alpha=alpha)
    chosen = [int(language[1:]) for language in model.merges.language]
    assert list(zip(pairs(model), chosen, strict=True)) == slow_window(corpus, dev, 90, size, alpha)


def test_window_goes_on_when_only_a_waiting_language_is_left():
    corpus = ["abcdefgh", "x " * 9, "y " * 9]
    model = train(corpus, (), {"num_merges": 7}, variant="window", window_size=3)
    assert model.tokens[-1] == "abcdefgh"


def test_window_serves_the_worst_off_when_all_must_wait():
    model = train(["abcdefghij", "vwxyz"], variant="window", window_size=10, alpha=0.1)
    assert pairs(model)[2] == ("h", "ij")


def test_empty_languages_are_refused_by_name():
    with pytest.raises(UserError, match="no training text for l1"):
        train(["ab", ""], ratio={"l0": 1, "l1": 1})
    with pytest.raises(UserError, match="no dev text for l0"):
        train(["ab", "cd"], ["", "cd"])


def test_total_symbols_is_exact_when_a_merge_makes_a_special_token():
    model = train(["abc"], (), {"num_merges": 5, "first_tokens": ("bc",)}, total_symbols=True)
    assert model.tokens == ["bc", "a", "b", "c", "abc"]


def test_dev_words_count_even_where_training_lacks_their_symbols():
    model = train(["ab", "cd"], ["ab", "dcdcdc"], {"num_merges": 1, "prefix": "##"})
    assert model.merges.language == ["l1"]


def test_dev_sets_without_a_corpus_are_ignored():
    assert train(["ab"], ["ab", "xyz"]).tokens == ["a", "b", "ab"]


def test_global_merges_belong_to_nobody():
    model = train(["ab ab", "cde"], ["ab", "cde"], global_merges=1)
    assert (model.merges.language, model.merges.frequency) == ([None, "l1", "l1"], [2, 1, 1])


def test_a_group_costs_the_mean_of_its_members():
    corpus, dev = ["abcd", "efgh", "ijklm", "ABC"], ["abcd", "efgh", "ijklm"]
    model = train(corpus, dev, {"num_merges": 4}, groups=dict.fromkeys(["l0", "l1", "l3"], "g"))
    assert model.merges.language == ["l2", "g", "l2", "g"]


def test_a_ratio_stands_beside_dev_sets():
    corpus, dev = {"en": table("abcdefgh"), "code": table("stuvwxyz")}, {"en": table("abcd efgh")}
    parity = ParityOptions(ratio={"code": 1.5})
    model = train_parity(corpus, dev, MergeOptions(num_merges=4), parity)
    assert model.merges.language == ["code", "code", "code", "en"]  # 12, 10.5, 9, 7.5 against 8


def test_derived_ratios_are_the_lengths_of_the_dev_sets():
    corpus, dev = ["abcdefgh ab", "stuvwxyz st"], ["aaaa", "ssssss"]
    assert train(corpus, dev, derive_ratios=True) == train(corpus, ratio={"l0": 1, "l1": 1.5})
