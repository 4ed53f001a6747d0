import random
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import pre_tokenizers, trainers

from bytelevel import ALPHABET
from evenlex import UserError
from internals import MANY_LANGUAGES, Expendable, MergeOptions, bpe_engine, pair_index, train_bpe
from merging.twins import (
    documents,
    pairs,
    reference_tokenizer,
    slow_bpe,
    table,
    tables,
    tokens_and_merges,
)


def word_counts(alphabet):
    words = st.text(alphabet, min_size=1, max_size=12)
    return st.dictionaries(words, st.integers(1, 6), min_size=1, max_size=25)


def train(words, **options):
    return train_bpe(tables(words), MergeOptions(**options))


def first_tokens(counts, options):
    return train_bpe(tables(counts), replace(options, vocab_size=None, num_merges=0)).tokens


def zipf_words(seed, size, letters="abcdefghijklmnoé日本語"):
    rng = random.Random(seed)
    words = ("".join(rng.choices(letters, k=rng.randint(1, 14))) for _ in range(size))
    return {word: 1 + 300 // rank for rank, word in enumerate(words, 1)}


@settings(max_examples=300)
@given(
    counts=word_counts("aabcé語😀"),
    more=st.integers(0, 60),
    specials=st.sampled_from([(), ("<s>", "ab"), ("c",)]),
    prefix=st.sampled_from(["", "##"]),
    suffix=st.sampled_from(["", "</w>"]),
    min_frequency=st.integers(0, 5),
    longest=st.none() | st.integers(2, 6),
)
def test_equals_the_reference(counts, more, specials, prefix, suffix, min_frequency, longest):
    options = MergeOptions(
        first_tokens=specials,
        prefix=prefix,
        suffix=suffix,
        min_frequency=min_frequency,
        max_token_length=longest,
    )
    first = first_tokens(counts, options)
    model = train_bpe(tables(counts), replace(options, vocab_size=len(first) + more))

    tokenizer = reference_tokenizer()
    affixes = {"continuing_subword_prefix": prefix, "end_of_word_suffix": suffix}
    trainer = trainers.BpeTrainer(
        vocab_size=len(first) + more,
        special_tokens=first if prefix or suffix else list(specials),  # it shuffles affixed symbols
        min_frequency=min_frequency,
        max_token_length=longest and longest + 1,  # its limit is exclusive
        show_progress=False,
        **{name: affix for name, affix in affixes.items() if affix},
    )
    tokenizer.train_from_iterator(documents(counts), trainer)
    assert (model.tokens, pairs(model)) == tokens_and_merges(tokenizer)


@pytest.mark.parametrize("alphabet", [{}, {"initial_alphabet": ALPHABET}, {"limit_alphabet": 12}])
def test_bytes_equal_the_reference(alphabet):
    counts = zipf_words(0, 3000, "abcdefghijklmnoé")
    model = train(counts, vocab_size=2000, byte_level=True, **alphabet)
    tokenizer = reference_tokenizer()
    split = [tokenizer.pre_tokenizer, pre_tokenizers.ByteLevel(add_prefix_space=False)]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(split)
    settings = {k: list(v) if k == "initial_alphabet" else v for k, v in alphabet.items()}
    trainer = trainers.BpeTrainer(vocab_size=2000, show_progress=False, **settings)
    tokenizer.train_from_iterator(documents(counts), trainer)
    assert (model.tokens, pairs(model)) == tokens_and_merges(tokenizer)


def test_pairs_with_many_positions_equal_the_reference():
    counts = zipf_words(5, 40_000, "aaabbcde")
    tokenizer = reference_tokenizer()
    trainer = trainers.BpeTrainer(vocab_size=3000, show_progress=False)
    tokenizer.train_from_iterator(documents(counts), trainer)
    model = train(counts, vocab_size=3000)
    assert (model.tokens, pairs(model)) == tokens_and_merges(tokenizer)


@settings(max_examples=200)
@given(
    counts=word_counts("##a_"), prefix=st.sampled_from(["#", "##"]), suffix=st.sampled_from("_ ")
)
def test_counts_stay_true_when_affixes_recreate_a_token(counts, prefix, suffix):
    options = MergeOptions(vocab_size=60, prefix=prefix, suffix=suffix.strip())
    model = train_bpe(tables(counts), options)
    tokens, merges = slow_bpe(counts, first_tokens(counts, options), 60, prefix, options.suffix)
    assert model.tokens == tokens
    assert list(zip(pairs(model), model.merges.frequency, strict=True)) == list(merges.items())


@pytest.mark.parametrize(
    "constants",
    [
        {(bpe_engine, "FIRST_CAUTION"): 1.0, (bpe_engine, "FLOOR_EXPONENT"): 0.01},
        {(bpe_engine, "FIRST_CAUTION"): 1e30},
        {
            (pair_index, "FIRST_SLOTS"): 2,
            (pair_index, "SLOTS_PER_MERGE"): 0,
            (pair_index, "MOST_HOLES"): 3,
        },
        {(pair_index, "CELLS_PER_PIECE"): 37},
        {(pair_index, "MOST_TALLY_SLOTS"): 2, (pair_index, "CELLS_PER_SLOT"): 10**9},
        {(pair_index, "PAIRS_PER_MERGE"): 0.01},
        {(pair_index, "CELLS_PER_SLOT"): 0},
        {(pair_index, "CELLS_PER_SLOT"): 10**9},
    ],
)
def test_floor_and_capacities_never_change_the_result(constants, monkeypatch):
    counts = zipf_words(1, 1500)
    expected = train(counts, vocab_size=3000)
    for (module, name), value in constants.items():
        monkeypatch.setattr(module, name, value)
    assert train(counts, vocab_size=3000, workers=2) == expected


def test_languages_and_row_order_do_not_matter():
    one, other = zipf_words(2, 500), zipf_words(3, 500)
    together = dict(sorted((Counter(one) + Counter(other)).items()))
    options = MergeOptions(vocab_size=900)
    assert train_bpe(tables(one, {}, other), options) == train_bpe(tables(together), options)


def test_many_languages_are_summed_without_changing_the_result():
    languages = [zipf_words(seed, 30, "abcd") for seed in range(MANY_LANGUAGES)]
    together, options = sum(map(Counter, languages), Counter()), MergeOptions(vocab_size=300)
    assert train_bpe(tables(*languages), options) == train_bpe(tables(together), options)


def test_only_expendable_tables_are_cleared():
    kept, options = tables(zipf_words(4, 100)), MergeOptions(vocab_size=60)
    given_up = Expendable(kept)
    assert train_bpe(given_up, options) == train_bpe(kept, options)
    assert kept and not given_up


@pytest.mark.parametrize("first_ids", [16_380, 32_745, 32_767, 70_000])
def test_ids_on_either_side_of_what_a_cell_holds(first_ids):
    counts, unused = zipf_words(7, 2000), tuple(f"<{i}>" for i in range(first_ids))
    model = train(counts, num_merges=900, first_tokens=unused)
    assert model.merges == train(counts, num_merges=900).merges


@pytest.mark.parametrize("size", [253, 254, 255, 256, 40_000])
def test_tokens_longer_than_a_tag_tells(size):
    core = "a" * size
    counts = {core: 10**4, f"x{core}y": 3, f"y{core}z{core}y": 2}
    model = train(counts, num_merges=40)
    tokens, merges = slow_bpe(counts, list("axyz"), 44, "", "")
    assert (model.tokens, pairs(model)) == (tokens, list(merges))


def test_counts_have_64_bits():
    model = train({"a" * 2049: 2**40, "bc": 1}, num_merges=1)
    assert (pairs(model), model.merges.frequency) == ([("a", "a")], [2048 * 2**40])
    with pytest.raises(UserError, match="Lower its weights"):
        train({"a" * 2049: 2**60}, num_merges=1)


def test_a_very_long_word_merges_by_doubling():
    model = train({" " * 2**20: 1}, num_merges=30)
    assert [len(token) for token in model.tokens] == [2**i for i in range(21)]


def test_max_token_length_is_inclusive():
    assert train("abcd", num_merges=9, max_token_length=4).tokens[-1] == "abcd"
    assert train("abcd", num_merges=9, max_token_length=1).tokens == list("abcd")


def test_affixed_symbols_are_sorted():
    assert train("ac ab", vocab_size=6, prefix="##").tokens == ["a", "b", "c", "##b", "##c", "ab"]


def test_initial_characters_get_affixed_forms():
    assert "##z" in train("ab", num_merges=0, prefix="##", initial_alphabet=("zebra",)).tokens


def test_a_limited_alphabet_keeps_initial_then_frequent_then_low_characters():
    assert train("c b a", num_merges=0, limit_alphabet=2).tokens == ["a", "b"]
    model = train("c c b a", num_merges=0, limit_alphabet=2, initial_alphabet=("z",))
    assert model.tokens == ["c", "z"]


def test_coverage_stays_strictly_above_its_share():
    counts = {"a": 8, "b": 1, "c": 1}
    assert train(counts, num_merges=0, coverage=0.8).tokens == ["a", "c"]
    assert train(counts, num_merges=0, coverage=0.79).tokens == ["a"]


def test_an_unknown_character_parts_its_neighbours():
    assert pairs(train("axb a b", num_merges=1, limit_alphabet=2)) == [("a", "b")]
    assert pairs(train("axb a b", num_merges=1, limit_alphabet=2, has_unknown=True)) == []


def test_a_size_below_the_alphabet_is_refused_with_the_minimum():
    with pytest.raises(UserError, match="Set it to 5 or more"):
        train("abcd", vocab_size=2, first_tokens=("<s>",))


def test_running_out_of_pairs_gives_the_size_reached():
    assert "ran out of pairs to merge at 5 tokens" in train("abc", vocab_size=10**9).warnings[0]
    assert train("abc", vocab_size=5).warnings == []
    assert train_bpe({"x": table({})}, MergeOptions(vocab_size=5)).tokens == []


@pytest.mark.parametrize("prefix", ["", "##"])
def test_extending_on_the_same_text_continues_the_training(prefix):
    corpus, options = tables(zipf_words(4, 800)), MergeOptions(vocab_size=700, prefix=prefix)
    extended = train_bpe(corpus, options, train_bpe(corpus, replace(options, vocab_size=300)))
    whole = train_bpe(corpus, options)
    assert (extended.tokens, pairs(extended)) == (whole.tokens, pairs(whole))
