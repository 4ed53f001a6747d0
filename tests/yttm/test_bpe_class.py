"""`evenlex.BPE`: training, and the methods."""

import gzip
import json
import pickle

import numpy as np
import pytest
from tokenizers import Tokenizer

from evenlex import BPE, OutputType, UserError
from internals import encoding_rows
from trained import KINDS, sample, trained


@pytest.fixture
def train(tmp_path):
    def train(text, vocab_size, name="train.en", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return BPE.train(tmp_path / name, tmp_path / "model", vocab_size, **options)

    return train


def test_ids_go_to_specials_then_space_then_characters_by_count(train):
    bpe = train("ab ab abc\ncab  bca x<UNK>\n", 15, unk_id=0, pad_id=5, eos_id=-1)
    assert " ".join(bpe.vocab()) == "<UNK> ▁ <BOS> b a <PAD> c x U N K > < ab ▁ab"
    assert train("ab ab", 8).vocab()[:5] == ["<PAD>", "<UNK>", "<BOS>", "<EOS>", "▁"]
    assert train("ab ab", 8, bos_id=7).id_to_subword(7) == "<BOS>"


def test_the_file_gives_the_same_ids_in_tokenizers(train, tmp_path, monkeypatch):
    bpe = train("\n".join(sample("corpus")), 900, coverage=0.99)
    tokenizer = Tokenizer.from_file(str(tmp_path / "model"))
    texts = [*sample("test"), "", " a\u00a0b\v▁c\r\n", "<BOS> ☃☃"]
    monkeypatch.setattr(encoding_rows, "SMALLEST_BLOCK", 500)
    ids = bpe.encode(texts)
    assert bpe.vocab_size() == tokenizer.get_vocab_size() == 900
    assert ids == [encoding.ids for encoding in tokenizer.encode_batch(texts)]
    assert bpe.decode(ids) == tokenizer.decode_batch(ids)
    assert [bpe.encode(text) for text in texts] == ids
    copy = pickle.loads(pickle.dumps(bpe))
    assert copy.encode(texts) == [copy.encode(text) for text in texts] == ids


@pytest.mark.parametrize(("coverage", "kept"), [(1, "abc"), (0.95, "abc"), (0.9, "ab"), (0.8, "a")])
def test_coverage_counts_whitespace(train, coverage, kept):
    bpe = train("aaaaa bb c" + " " * 9 + "\n", 20, coverage=coverage)
    assert "".join(token for token in bpe.vocab() if token in "abc") == kept


def test_text_that_spells_a_special_token_stays_text(train):
    text = "a<EOS> b<EOS> c<EOS> <EOS>d"
    bpe = train(f"{text}\n" * 9, 24)
    assert 3 not in bpe.encode(text)
    assert bpe.decode(bpe.encode(text)) == [text]


def test_files_as_people_save_them_give_one_model(train):
    text = "\n".join(sample("dev"))
    clean = train(f"{text}\n", 500, coverage=0.98).vocab()
    saved = "\ufeff" + text.replace("\n", "\r\n")
    assert train(saved, 500, "my [text] é.json", coverage=0.98, n_threads=1).vocab() == clean
    assert train(gzip.compress(text.encode()), 500, "text.gz", coverage=0.98).vocab() == clean


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("abc", {"vocab_size": 7}, "8 or more"),
        ("abc", {"vocab_size": 10**9}, "vocab_size is"),
        ("abc", {"coverage": 0}, "coverage is 0"),
        ("abc", {"n_threads": 0}, "n_threads is 0"),
        ("abc", {"unk_id": -1}, "unk_id is -1"),
        ("abc", {"eos_id": 20}, "from 0 to 19"),
        ("abc", {"eos_id": 19}, "only 11 tokens"),
        ("abc", {"bos_id": 0}, "pad_id and bos_id are both 0"),
        ("abc", {"name": "model"}, "would replace the text"),
        (" \n\n", {}, "no words"),
        (b"ok\n\xff\n", {}, "line 2.*iconv"),
    ],
)
def test_bad_training_is_refused(train, tmp_path, text, options, message):
    with pytest.raises(UserError, match=message):
        train(text, **{"vocab_size": 20, **options})
    assert [file.stat().st_size for file in tmp_path.iterdir()] == [len(text)]


def test_methods_answer_as_youtokentome_does(tiny):
    bpe = BPE(tiny)
    assert bpe.encode("ab c") == [14, 1, 6]
    assert bpe.encode(("ab", "")) == [[14], []]
    assert bpe.encode([]) == bpe.encode("") == bpe.decode([]) == []
    assert bpe.encode(["a\nzzb"], OutputType.SUBWORD) == [["▁", "a", "▁", "zz", "b"]]
    assert bpe.encode(["ab c", ""], bos=True, reverse=True) == [[6, 1, 14, 2], [2]]
    assert bpe.encode(["abc"], dropout_prob=1) == [[1, 4, 3, 6]]
    assert bpe.decode([1, 4]) == bpe.decode(np.array([[1, 4]])) == ["a"]
    assert bpe.decode([[2, 14, -100], [], [2]], ignore_ids={2, -100}) == ["ab", "", ""]
    assert (bpe.subword_to_id("<BOS>"), bpe.subword_to_id("zz")) == (2, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda bpe: bpe.encode(["a"], eos=True), "no eos token"),
        (lambda bpe: bpe.encode(["a"], dropout_prob=float("nan")), "from 0 to 1"),
        (lambda bpe: bpe.encode(["a\udc80"]), "lone surrogate"),
        (lambda bpe: bpe.decode([[1], [], [18]]), r"ids\[2\]: 18 is not an id"),
        (lambda bpe: bpe.decode([[2**32 + 1]]), "4294967297 is not an id"),
        (lambda bpe: bpe.decode([-1]), "-1 is not an id"),
        (lambda bpe: bpe.id_to_subword(-1), "from 0 to 17"),
    ],
)
def test_bad_calls_are_refused(tiny, call, message):
    with pytest.raises(UserError, match=message):
        call(BPE(tiny))


@pytest.mark.parametrize("kind", KINDS)
def test_any_tokenizer_serves_as_a_model(kind, tmp_path):
    tokenizer, texts = trained(kind), [*sample("test"), "a ☃ b"]
    tokenizer.enable_truncation(2)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    tokenizer.no_truncation()
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"bos_token": "<s>"}))
    ids = [encoding.ids for encoding in tokenizer.encode_batch([f"<s>{text}" for text in texts])]
    for model in (tmp_path, (tmp_path / "tokenizer.json").as_uri()):
        assert BPE(model).encode(texts, bos=True) == ids
    subwords = BPE(tmp_path).encode(texts, OutputType.SUBWORD)
    bpe = BPE(tmp_path)
    assert [bpe.encode(text, bos=True) for text in texts] == ids
    assert [bpe.encode(text, OutputType.SUBWORD) for text in texts] == subwords
    assert [len(row) + 1 for row in subwords] == [len(row) for row in ids]
    assert ("☃" in subwords[-1]) == (0 in ids[-1])
