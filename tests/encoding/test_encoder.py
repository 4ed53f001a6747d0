"""Whole documents, against `tokenizers`."""

import random
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from tokenizers import AddedToken

from internals import Decoder, Encoder, encoding_rows, offsets_of, strings
from trained import KINDS, sample, trained

ODD = ["", " ", "<s>", "a<s>b  <mask> [UNK]", "☃☃ x☃ 😀\r\n", "e\u0301 ▁▁ 1234", "a" * 3000, ""]
TEXTS = ODD + sample("test")


def lists(values, offsets):
    return [values[start:stop].tolist() for start, stop in pairwise(offsets)]


def expected(tokenizer, texts):
    return [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]


@pytest.mark.parametrize("kind", KINDS)
def test_ids_equal_those_of_tokenizers(kind, monkeypatch):
    tokenizer = trained(kind)
    tokenizer.add_tokens([AddedToken("<mask>", lstrip=True), "ing"])
    documents, ids = pa.array(["sliced off", *TEXTS])[1:], expected(tokenizer, TEXTS)
    encoder = Encoder(tokenizer)
    assert lists(*encoder.encode(documents)) == ids
    assert lists(*encoder.encode(documents[:0])) == []
    assert encoder.vocab_size == tokenizer.get_vocab_size()

    monkeypatch.setattr(encoding_rows, "SMALLEST_BLOCK", 100)
    monkeypatch.setattr(encoding_rows, "LARGEST_BLOCK", 1000)
    encoder = Encoder(tokenizer, workers=3)
    assert lists(*encoder.encode(documents)) == ids


def test_words_are_not_split_again():
    tokenizer = trained("gpt2")
    words = lists(*Encoder(tokenizer).encode_words(pa.array([" the", "", "a. b"])))
    assert words == [[t.id for t in tokenizer.model.tokenize(w)] for w in ["Ġthe", "", "a.Ġb"]]


def test_each_occurrence_of_a_word_draws_its_own_dropout():
    tokenizer = trained("gpt2")
    texts = ["<s> the morning<s>"] * 50
    ids = lists(*Encoder(tokenizer).encode_block(pa.array(texts), dropout=0.3))
    assert len(set(map(tuple, ids))) > 5
    assert tokenizer.decode_batch(ids, skip_special_tokens=False) == texts


@pytest.mark.parametrize("kind", KINDS)
def test_text_equals_that_of_tokenizers(kind):
    tokenizer, chance = trained(kind), random.Random(0)
    tokenizer.add_tokens(["naïve 語"])
    every = range(tokenizer.get_vocab_size())
    drawn = [chance.choices(every, k=chance.randrange(5)) for _ in range(500)]
    decoder = Decoder(tokenizer)
    for ids in (expected(tokenizer, TEXTS), [*drawn, [every[-1]]], []):
        flat = np.array([index for row in ids for index in row], np.int32)
        text = strings(*decoder.decode(flat, offsets_of(ids))).to_pylist()
        assert text == tokenizer.decode_batch(ids, skip_special_tokens=False)


@pytest.mark.parametrize("dropout", [0.1, 0.5])
def test_dropout_lengthens_text_as_in_tokenizers(dropout):
    tokenizer, texts = trained("gpt2"), sample("corpus") * 10
    tokenizer.model.dropout = dropout
    ids, _ = Encoder(tokenizer).encode_block(pa.array(texts), dropout)
    assert len(ids) == pytest.approx(sum(map(len, expected(tokenizer, texts))), rel=0.02)
