"""Superwords, from a config: against a slow twin, in other libraries, and in their settings."""

import json
import random
import re
import string
from collections import Counter

import polars as pl
import pytest
import tiktoken
from tokenizers import Regex, Tokenizer, pre_tokenizers

import evenlex
from assessment.invented import lines, write
from bytelevel import ALPHABET, printable, to_bytes
from evenlex import UserError
from internals import Bpe
from merging.twins import apply_merge, count_pairs, spelled

PHRASES = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n/]?|\s*[\r\n]|\s+(?!\S)|\s+"
)
WORDS = PHRASES.replace(r"(?: \p{L}\p{M}*)*", "")
SPACED = ("aaa_Latn", "ccc_Deva", "eng_Latn")


def train(folder, texts, output="run", tokenizer=None, **trainer):
    for name, own in texts.items():
        if not (folder / f"{name}.txt").exists():
            write(folder / f"{name}.txt", own)
    places = {"output": f"{folder}/{output}", "counts": f"{folder}/counts"}
    corpus = {"path": f"{folder}/{{language}}.txt", "include": list(texts)}
    return evenlex.train(
        places | {"corpus": corpus, "tokenizer": tokenizer or {}, "trainer": trainer}
    )


def texts(count=600, part="corpus"):
    """Three languages with spaces, and one that has a comma after every third word instead."""
    unspaced = [re.sub(r"(\S+) (\S+) (\S+) ", r"\1\2\3,", x) for x in lines("d_Cyrl", count, part)]
    return {name: lines(name, count, part) for name in SPACED} | {"d_Cyrl": unspaced}


def costs(run):
    encode = run.tokenizer.encode_batch
    return {name: sum(map(len, encode(own))) for name, own in texts(200, "test").items()}


def tokens(run):
    ids = run.tokenizer.get_vocab()
    return [to_bytes(token) for token in sorted(ids, key=ids.get)]


def slow_superwords(documents, first, second, most_words):
    vocabulary, merges = sorted(ALPHABET), []
    for pattern, count, most in ((WORDS, first, None), (PHRASES, first + second, most_words)):
        split = pre_tokenizers.Split(Regex(pattern), "isolated").pre_tokenize_str
        words = spelled(Counter(printable(w) for text in documents for w, _ in split(text + "\n")))
        for pair in merges:
            apply_merge(words, pair, "".join(pair))
        while len(merges) < count:
            found = count_pairs(words)
            allowed = [
                p for p in found if len("".join(p).replace("Ġ", " ").split()) <= (most or 99)
            ]
            merges.append(min(allowed, key=lambda p: (-found[p], *map(vocabulary.index, p))))
            vocabulary.append("".join(merges[-1]))
            apply_merge(words, merges[-1], vocabulary[-1])
    return merges


@pytest.mark.parametrize(("seed", "most_words"), [(0, None), (1, 4), (2, 2), (3, 1), (4, None)])
def test_both_stages_equal_a_slow_twin(tmp_path, seed, most_words):
    rng = random.Random(seed)
    parts = ["a ", "ab ", "à ", "b", "bé ", "語 ", "語", "ca ", "\u00a0 ", "  ", ", ", "'s ", "1"]
    documents = ["".join(rng.choices(parts, range(13, 0, -1), k=30)) for _ in range(40)]
    superwords = {"share": 0.7, "max_words": most_words}
    run = train(tmp_path, {"x": documents}, num_merges=40, superwords=superwords)
    assert run.merges.select("left", "right").rows() == slow_superwords(
        documents, 12, 28, most_words
    )
    assert run.merges["count"].null_count() == 0


@pytest.mark.parametrize(
    "trainer",
    [
        {},
        {"type": "parity_bpe"},
        {"type": "parity_bpe", "variant": "base", "ratio": {"*": 1}, "global_merges": 100},
        {"type": "parity_bpe", "variant": "window", "ratio": {"*": 1}},
    ],
)
def test_the_output_is_ordinary_bpe_whose_last_tokens_span_words(tmp_path, trainer):
    run = train(tmp_path, texts(), vocab_size=1256, superwords=0.2, **trainer)
    spanning = [i for i, token in enumerate(tokens(run)) if b" " in token.strip()]
    assert run.manifest["model"]["superwords"] == {"first_id": 1056, "tokens": len(spanning)}
    assert len(tokens(run)) == 1256 and spanning[0] >= 1056
    assert max(len(token.split()) for token in tokens(run)) <= 4

    tokenizer = Tokenizer.from_buffer(run.files["tokenizer.json"])
    ranks = {token: rank for rank, token in enumerate(tokens(run))}
    other = tiktoken.Encoding("x", pat_str=PHRASES, mergeable_ranks=ranks, special_tokens={})
    for text in [*(own[0] for own in texts(1, "test").values()), " a  b\n\n'll 12 😀 é\u0301 x"]:
        ids = tokenizer.encode(text).ids
        assert other.encode(text) == ids and tokenizer.decode(ids) == text


def test_balanced_shares_the_second_stage_and_keeps_its_rules(tmp_path):
    secret = "my password is qzvkxwjrhtplmb ok"
    corpus = texts() | {"eng_Latn": lines("eng_Latn", 6000, "corpus") + [secret] * 6}
    plain = costs(train(tmp_path, corpus, "plain", type="parity_bpe", vocab_size=3000))
    run = train(tmp_path, corpus, type="parity_bpe", vocab_size=3000, superwords=0.15)
    late = Counter(run.merges["language"].tail(411))
    assert late.keys() == corpus.keys() and min(late.values()) > 20
    assert sum(costs(run).values()) < sum(plain.values())
    assert all(cost < 1.02 * plain[name] for name, cost in costs(run).items())
    assert max(run.manifest["model"]["harm"].values()) <= 0.1
    whole = "\n".join(line for own in corpus.values() for line in own).encode()
    for token in tokens(run)[256:]:
        length = len(token.decode(errors="ignore").strip())
        assert length <= 4 or whole.count(token) >= length
        assert token.decode(errors="ignore").encode() == token or len(token) < 4


@pytest.mark.parametrize(
    ("kind", "long_phrases", "first"),
    [
        ("bpe", 30, b" gardens nearest"),
        ("parity_bpe", 30, b" of it"),
        ("parity_bpe", 50, b" gardens nearest"),
    ],
)
def test_balanced_counts_words_of_eight_characters_as_half(tmp_path, kind, long_phrases, first):
    corpus = [f"{letter} gardens nearest" for letter in string.ascii_letters[:long_phrases]]
    corpus += [f"{letter} of it" for letter in string.ascii_letters[:20]]
    run = train(tmp_path, {"eng_Latn": corpus}, type=kind, num_merges=100, superwords=0.5)
    assert tokens(run)[run.manifest["model"]["superwords"]["first_id"]] == first


def test_the_preset_turns_superwords_on_and_is_their_default(tmp_path):
    nfc = {"normalizer": {"type": "NFC"}}
    by_preset = train(tmp_path, texts(), "a", nfc | {"preset": "phrases"}, vocab_size=900)
    by_share = train(tmp_path, texts(), "b", nfc, vocab_size=900, superwords=0.15)
    assert by_preset.files["tokenizer.json"] == by_share.files["tokenizer.json"]
    assert json.loads(by_share.files["tokenizer.json"])["normalizer"] == {"type": "NFC"}
    assert all(table["reused"] for table in by_share.manifest["phrases"]["tables"])


def test_a_split_on_characters(tmp_path):
    superwords = {"share": 0.2, "pre_tokenizer": {"type": "Metaspace", "split": False}}
    run = train(
        tmp_path, texts(), tokenizer={"preset": "metaspace"}, vocab_size=900, superwords=superwords
    )
    text = lines("eng_Latn", 1, "test")[0]
    assert any("▁" in token[1:-1] for token in run.tokenizer.get_vocab())
    assert run.tokenizer.decode(run.tokenizer.encode(text).ids) == text


def test_phrases_come_from_a_bounded_sample_that_keeps_proportions(tmp_path):
    corpus = {"aaa_Latn": lines("aaa_Latn", 20_000, "corpus"), "b": lines("b", 200, "corpus")}
    superwords = {"share": 0.2, "max_bytes": "200kB"}
    sampled = train(tmp_path, corpus, vocab_size=1256, superwords=superwords)
    read = {name: own["bytes"] for name, own in sampled.manifest["phrases"]["languages"].items()}
    assert sum(read.values()) == pytest.approx(200_000, rel=0.1)
    assert read["b"] == sampled.manifest["languages"]["b"]["bytes"]
    whole = train(tmp_path, corpus, "whole", vocab_size=1256, superwords=0.2)
    first = [run.merges.filter(pl.col("rank") == 800)["count"].item() for run in (sampled, whole)]
    assert first[0] == pytest.approx(first[1], rel=0.2)


def test_a_superword_tokenizer_is_extended_from_a_bounded_sample(tmp_path, monkeypatch):
    old = train(tmp_path, {"eng_Latn": texts()["eng_Latn"]}, "old", vocab_size=900, superwords=0.2)
    monkeypatch.setattr(Bpe, "most_bytes", lambda *_: 50_000)
    run = train(tmp_path, {"b": lines("b", 3000, "corpus")}, extend=old.url, num_merges=2000)
    assert tokens(run)[:900] == tokens(old)
    assert 1 < max(len(token.split()) for token in tokens(run)[900:]) <= 4
    assert run.manifest["languages"]["b"]["bytes"] == pytest.approx(50_000, rel=0.1)


@pytest.mark.parametrize(
    ("tokenizer", "trainer", "message"),
    [
        ({"preset": "o200k"}, {}, r"cuts .*2024.* where the first keeps '202' whole"),
        ({"preset": "qwen35"}, {}, "may only remove boundaries"),
        ({"preset": "metaspace"}, {}, "on bytes, and the other on characters"),
        ({}, {"extend": "old", "num_merges": 1}, "would change the text rules"),
        ({}, {"superwords": 1}, "less than 1"),
        ({}, {"end_of_word_suffix": "</w>"}, "cannot be combined"),
    ],
)
def test_mistakes_are_refused_before_counting(tmp_path, tokenizer, trainer, message):
    with pytest.raises(UserError, match=message):
        train(tmp_path, {"x": ["a b"]}, tokenizer=tokenizer, **{"superwords": 0.1} | trainer)
    assert not (tmp_path / "counts").exists()
