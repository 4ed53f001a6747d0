from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from evenlex.algorithms.wordlevel import train_wordlevel
from evenlex.trainers.inputs import ready_counts

WORDS = st.text("abé", min_size=1, max_size=4)
LANGUAGE = st.dictionaries(WORDS, st.integers(1, 6) | st.integers(1, 2**40), max_size=60)


@settings(max_examples=150)
@given(st.lists(LANGUAGE, min_size=1, max_size=4), st.integers(2, 20), st.integers(0, 8))
def test_words_rank_by_their_totals_over_the_languages(languages, size, least):
    totals = sum(map(Counter, languages), Counter())
    ranked = sorted(totals, key=lambda word: (-totals[word], word))
    expected = ["?", "a", *(word for word in ranked if totals[word] >= least and word != "a")]
    corpus = {str(i): ready_counts(counts) for i, counts in enumerate(languages)}
    model = train_wordlevel(corpus, ("?", "a"), size, least, byte_level=False)
    assert model.tokens == expected[:size]
    assert bool(model.warnings) == (len(expected) < size)
