"""A merge that threads share gives what one thread gives, however it is cut."""

import random
from contextlib import nullcontext
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from internals import MergeOptions, ParityOptions, bpe_engine, train_bpe, train_parity
from merging.twins import tables


@pytest.fixture(autouse=True)
def assistants(monkeypatch):
    """Shares even the smallest merges. Lists the parts that have had an assistant."""
    called, assist = [], bpe_engine.assist
    monkeypatch.setattr(bpe_engine, "LEAST_PART", 1)
    monkeypatch.setattr(bpe_engine, "LEAST_CELLS", 0)
    monkeypatch.setattr(bpe_engine, "assist", lambda n, *rest: called.append(n) or assist(n, *rest))
    return called


def words(seed, size, longest=14, letters="aaabbcde"):
    rng = random.Random(seed)
    drawn = ("".join(rng.choices(letters, k=rng.randint(1, longest))) for _ in range(size))
    return {word: rng.randint(1, 9) for word in drawn}


@settings(max_examples=60)
@given(
    counts=st.dictionaries(st.text("aab#", min_size=1), st.integers(1, 4), min_size=1, max_size=30),
    prefix=st.sampled_from(["", "#"]),
    workers=st.integers(2, 9),
)
def test_small_words_in_many_parts(counts, prefix, workers):
    options = MergeOptions(num_merges=25, prefix=prefix)
    shared = train_bpe(tables(counts), replace(options, workers=workers))
    assert shared == train_bpe(tables(counts), options)


@pytest.mark.parametrize(("size", "longest"), [(40_000, 14), (60, 3000)])
@pytest.mark.parametrize("is_assisted", [True, False])
def test_large_merges_whether_or_not_the_threads_come(
    size, longest, is_assisted, assistants, monkeypatch
):
    if not is_assisted:
        monkeypatch.setattr(bpe_engine, "assisted", lambda *_: nullcontext())
    corpus = tables(words(0, size, longest), words(1, size // 4, longest))
    options = MergeOptions(num_merges=1500)
    assert train_bpe(corpus, replace(options, workers=3)) == train_bpe(corpus, options)
    assert set(assistants) == ({1, 2} if is_assisted else set())


@pytest.mark.parametrize("variant", ["balanced", "base"])
def test_parity_measures_its_texts_as_one_thread_does(variant, assistants):
    corpus = tables(words(0, 9000), words(1, 2000, letters="cdeffg"))
    dev = tables(words(2, 500), words(3, 500, letters="cdeffg"))
    options = MergeOptions(num_merges=300)
    parity = ParityOptions(variant, global_merges=100 * (variant == "base"))
    shared = train_parity(corpus, dev, replace(options, workers=2), parity)
    assert assistants and shared == train_parity(corpus, dev, options, parity)
