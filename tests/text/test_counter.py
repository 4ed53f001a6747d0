import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

from evenlex import UserError
from internals import (
    Pieces,
    WordCounter,
    cache,
    index_words,
    table_kernels,
    text_counter,
    text_table,
)
from text.twin import hostile_documents, make_rules, our_counts, our_words

WHOLE = make_rules(pre_tokenizer=None)


def as_dict(words):
    assert words.schema == pa.schema({"word": pa.large_string(), "count": pa.int64()})
    return {row["word"]: row["count"] for row in words.to_pylist()}


def test_counts_survive_growth_and_start_afresh():
    rng, counter, expected = random.Random(0), WordCounter(WHOLE), Counter()
    empty = counter.nbytes
    for size in (1, 10, 1000, 100_000):
        words = ["".join(rng.choices("a\0", k=rng.randint(1, 20))) for _ in range(size)]
        counter.add(pa.array(words))
        expected.update(words)
    assert counter.nbytes > 32 * len(expected)
    assert as_dict(counter.drain()) == expected
    assert counter.nbytes == empty
    assert as_dict(counter.drain()) == {}


def test_a_huge_run_of_marks_is_normalized_whole():
    counter = WordCounter(make_rules(normalizer={"type": "NFC"}))
    counter.add(pa.array(["a" + "\u0301\u0323" * 200_000 + " b"]))
    assert as_dict(counter.drain()) == {"ạ" + "\u0323" * 199_999 + "\u0301" * 200_000: 1, " b": 1}


def test_long_words_with_equal_hashes_stay_apart():
    words, seen = Pieces.of([b"x" * 20 + b"a" + b"x" * 20]), text_table.WordTable()
    seen.add(words.data, words.filled())
    seen.pieces().data[20] = ord("b")  # the stored word now has the hash of another
    assert seen.add(words.data, words.filled()).tolist() == [1]


def test_words_that_differ_in_one_byte_or_in_length_stay_apart():
    words = {
        fill * place + other + fill * (size - place - 1)
        for fill, other in ("\0\0", "\0\x7f", "ab")
        for size in range(1, 70)
        for place in range(size)
    }
    assert our_counts(WHOLE, sorted(words) * 3) == dict.fromkeys(words, 3)


def test_a_word_in_every_byte_at_any_length():
    rules = make_rules(preset="gpt2")
    for size in range(1, 140):
        assert our_words(rules, [("a1" * size)[:size]]) == [list("a1" * size)[:size]]


def test_counts_have_64_bits(monkeypatch):
    monkeypatch.setattr(text_counter, "SMALL_BATCH", 0)
    counter = WordCounter(make_rules(preset="metaspace"))
    counter.add(pa.array(["a"]))
    slots = counter._table._table.slots.reshape(-1, table_kernels.SLOT)
    slots[:, table_kernels.COUNT] *= np.uint64(2**60)
    counter.add(pa.array(["a a"]))
    assert as_dict(counter.drain()) == {"▁a": 2**60 + 2}


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()])
def test_slices_and_string_types(kind):
    counter = WordCounter(make_rules())
    counter.add(pa.array(["no", "a b", "", "a", "no"], kind)[1:4])
    counter.add(pa.array([], kind))
    assert as_dict(counter.drain()) == {"a": 2, " b": 1}


@pytest.mark.parametrize("preset", ["o200k", "bert", "metaspace"])
@pytest.mark.parametrize("documents", [[], [""], ["", ""]])
def test_no_text(preset, documents):
    rules = make_rules(["<s>"], preset=preset)
    assert our_words(rules, documents) == [[] for _ in documents]
    assert our_counts(rules, documents) == {}


def test_threads_share_rules():
    batches = [hostile_documents(random.Random(seed), 200) for seed in range(24)]
    shared, own = make_rules(preset="bert"), make_rules(preset="bert")
    with ThreadPoolExecutor(4) as pool:
        counted = list(pool.map(lambda batch: our_counts(shared, batch), batches))
    assert counted == [our_counts(own, batch) for batch in batches]


def test_a_million_spaces():
    spaces = " " * 1_000_000
    assert our_counts(make_rules(), [spaces + "x"]) == {spaces[1:]: 1, " x": 1}
    stripped = make_rules(normalizer={"type": "Strip"})
    assert our_counts(stripped, [f"x{spaces}x{spaces}"]) == {"x": 1, spaces[1:]: 1, " x": 1}


def test_a_pattern_that_backtracks_for_ever():
    rules = make_rules(
        pre_tokenizer={
            "type": "Split",
            "pattern": {"Regex": "(?:a|aa)+b|a"},
            "behavior": "Isolated",
        }
    )
    assert our_counts(rules, ["a" * 1_000_000]) == {"a": 1_000_000}


@pytest.mark.slow
def test_a_line_of_100_megabytes():
    line = "é" * 50_000_000
    words, ids, _ = index_words(make_rules(normalizer={"type": "NFC"}), pa.array([line, line]))
    assert ids.tolist() == [0, 0]
    assert words.equals(pa.array([line], pa.large_string()))


def test_the_word_limit(monkeypatch):
    monkeypatch.setattr(text_table, "MAX_WORD_BYTES", 10)
    assert our_counts(WHOLE, ["a" * 10] * 2) == {"a" * 10: 2}
    with pytest.raises(UserError, match="a word of 11 bytes; the limit is 10"):
        our_counts(WHOLE, ["a" * 11])


def test_stored_results_are_reused_unless_damaged(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "cache_folder", lambda name: tmp_path)
    calls = []
    double = cache.stored(lambda key: calls.append(key) or 2 * key)
    assert [double(1), double(1)] == [2, 2]
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-3])
    assert [double(1), double(2), double(1)] == [2, 4, 2]
    assert calls == [1, 1, 2]


def test_small_batches_that_wait_are_counted_once():
    counter = WordCounter(make_rules(preset="whitespace"))
    for number in range(3000):
        counter.add(pa.array([f"w{number % 3} " * 100]))
    assert as_dict(counter.drain()) == {"w0": 100_000, "w1": 100_000, "w2": 100_000}
    assert as_dict(counter.drain()) == {}


def test_words_keep_their_numbers_while_frequent_ones_move_in_the_table():
    rng, seen, numbers, expected = random.Random(1), text_table.WordTable(), {}, Counter()
    for _ in range(20):
        favourites = [rng.randrange(40_000) for _ in range(50)]
        drawn = [
            *rng.choices(favourites, k=3000),
            *rng.choices(range(40_000), k=rng.randint(1, 3000)),
        ]
        rng.shuffle(drawn)
        words = [str(number).encode() * (1 + number % 7) for number in drawn]
        pieces = Pieces.of(words)
        wanted = [numbers.setdefault(word, len(numbers)) for word in words]
        assert seen.add(pieces.data, pieces.filled()).tolist() == wanted
        expected.update(wanted)
    assert seen.counts().tolist() == [expected[number] for number in range(len(numbers))]
