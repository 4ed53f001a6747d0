import tempfile
from collections import Counter

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

import evenlex
from trainers.corpora import vocabulary

WORDS = st.text("abé", min_size=1, max_size=4)
LANGUAGE = st.dictionaries(
    WORDS, st.integers(1, 40) | st.integers(1, 2**40), min_size=1, max_size=60
)


@settings(max_examples=60)
@given(st.lists(LANGUAGE, min_size=1, max_size=4), st.integers(2, 20), st.integers(0, 8))
def test_words_rank_by_their_totals_over_the_languages(languages, size, least):
    totals = sum(map(Counter, languages), Counter())
    ranked = sorted(totals, key=lambda word: (-totals[word], word))
    expected = ["?", "a", *(word for word in ranked if totals[word] >= least and word != "a")]
    with tempfile.TemporaryDirectory() as folder:
        rows = [(str(i), *entry) for i, counts in enumerate(languages) for entry in counts.items()]
        pl.DataFrame(rows, ["name", "word", "count"], orient="row").write_parquet(f"{folder}/a.pq")
        source = {"path": f"{folder}/a.pq", "count_column": "count", "language_column": "name"}
        trainer = {"type": "wordlevel", "unk_token": "?", "initial_vocab": ["a"]}
        trainer |= {"vocab_size": size, "min_frequency": least}
        config = {"output": f"{folder}/run", "corpus": source, "trainer": trainer}
        run = evenlex.train(config | {"tokenizer": {"preset": "whitespace"}})
    assert vocabulary(run.tokenizer) == expected[:size]
    assert bool(run.manifest["warnings"]) == (len(expected) < size)
