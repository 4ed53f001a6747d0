"""Applying merges, against the obvious loop."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from internals import merge_in_place, merge_table, offsets_of


def slow_merge(word, merges):
    ranks = {(left, right): rank for rank, (left, right, _) in enumerate(merges)}
    word = list(word)
    while found := [
        (ranks[p], at) for at in range(len(word)) if (p := (*word[at : at + 2],)) in ranks
    ]:
        rank, at = min(found)
        word[at : at + 2] = [merges[rank][2]]
    return word


def rows(values, offsets):
    return [row.tolist() for row in np.split(values, offsets[1:-1])][: len(offsets) - 1]


@given(
    st.lists(st.lists(st.integers(-2, 3), max_size=20), max_size=6),
    st.lists(st.tuples(*[st.integers(0, 5)] * 3), max_size=20),
)
def test_merges_equal_the_obvious_loop(words, merges):
    symbols = np.array([symbol for word in words for symbol in word], np.int32)
    merged = merge_in_place(merge_table(np.array(merges, np.int32)), symbols, offsets_of(words))
    assert rows(*merged) == [slow_merge(word, merges) for word in words]


def test_many_words_of_every_length_under_many_merges():
    chance = np.random.default_rng(0)
    merges = np.column_stack([chance.integers(0, 40, (900, 2)), chance.integers(0, 45, 900)])
    sizes = [*chance.integers(0, 70, 400), *range(250, 260), 0, 1]
    words = [chance.integers(-1, 40, size).tolist() for size in chance.permutation(sizes)]
    symbols = np.array([symbol for word in words for symbol in word], np.int32)
    merged = merge_in_place(merge_table(merges), symbols, offsets_of(words))
    assert rows(*merged) == [slow_merge(word, merges.tolist()) for word in words]


def test_words_of_a_million_symbols():
    merges = np.array([(level, level, level + 1) for level in range(30)], np.int32)
    offsets = np.array([0, 2**20 + 5, 2**20 + 5, 2**21 + 5])
    merged = merge_in_place(merge_table(merges), np.zeros(offsets[-1], np.int32), offsets)
    assert rows(*merged) == [[20, 2, 0], [], [20]]


def test_dropout_skips_each_candidate_and_offers_it_again():
    merges, p, trials = np.array([(0, 1, 4), (2, 3, 5)]), 0.3, 100_000
    symbols, offsets = np.tile(np.arange(4, dtype=np.int32), trials), np.arange(trials + 1) * 4
    seen = Counter(map(tuple, rows(*merge_in_place(merge_table(merges), symbols, offsets, p))))
    expected = {
        (0, 1, 2, 3): p * p,
        (4, 2, 3): (1 - p) * p,
        (0, 1, 5): p * (1 - p) * p,
        (4, 5): (1 - p) ** 2 * (1 + p),
    }
    assert {word: n / trials for word, n in seen.items()} == pytest.approx(expected, abs=0.01)
