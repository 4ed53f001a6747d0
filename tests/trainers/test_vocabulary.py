"""vocabulary.parquet, against encoding the corpus with `tokenizers`."""

from collections import Counter
from itertools import chain
from pathlib import Path

import polars as pl
import pytest

import evenlex
from trained import trained as reference
from trainers.corpora import SCRIPTS, lines, trained_run

TEXTS = {f"l{i}": lines(60, i, [letters]) for i, letters in enumerate(SCRIPTS)}
METASPACE = {"preset": "metaspace"}


def check_uses(run, texts):
    encodings = run.tokenizer.encode_batch([*chain(*texts.values())], add_special_tokens=False)
    uses = Counter(i for encoding in encodings for i in encoding.ids)
    expected = [(i, token, uses[i]) for token, i in run.tokenizer.get_vocab().items()]
    assert run.vocabulary["id", "token", "uses"].rows() == sorted(expected)


@pytest.mark.parametrize(
    ("trainer", "tokenizer"),
    [
        ({"special_tokens": ["<s>"], "pad_to_multiple_of": 64}, {}),
        ({"type": "parity_bpe"}, {}),
        ({"type": "parity_bpe", "variant": "base", "ratio": {"*": 1}}, {}),
        ({"superwords": 0.2}, {}),
        ({"initial_vocab": [" " + TEXTS["l0"][0].split()[1]]}, {}),
        ({"end_of_word_suffix": "</w>"}, {"preset": "whitespace"}),
        ({"coverage": 0.98, "byte_fallback": True}, METASPACE),
        ({"type": "unigram"}, METASPACE),
        ({"type": "wordpiece"}, {"preset": "whitespace"}),
        ({"type": "wordlevel"}, {"preset": "whitespace"}),
    ],
)
def test_uses_and_languages_are_those_of_the_encoded_corpus(trainer, tokenizer):
    run = trained_run(trainer | {"vocab_size": 500}, tokenizer, TEXTS)
    check_uses(run, TEXTS)
    used = run.vocabulary.filter(pl.col("uses") > 0)
    assert used.filter(pl.col("text").str.contains("[的一是]"))["language"].unique().item() == "l3"
    assert set(used.filter(text=",")["language"]) <= {None}


def test_many_languages_are_told_apart_though_their_tables_are_summed():
    letters = ["".join(chr(0x4E00 + 8 * i + n) for n in range(8)) for i in range(64)]
    texts = {f"l{i}": lines(4, i, [own]) for i, own in enumerate(letters)}
    run = trained_run({"vocab_size": 900}, METASPACE, texts)
    check_uses(run, texts)
    used = run.vocabulary.filter(pl.col("uses") > 0, pl.col("text").str.contains(r"\p{Han}"))
    for text, language in used["text", "language"].rows():
        assert text.strip(" .,!")[0] in letters[int(language[1:])]


def test_text_and_kind():
    added = ["<s>", {"content": "a b", "special": False}]
    run = trained_run({"vocab_size": 500, "superwords": 0.3, "special_tokens": added}, {}, TEXTS)
    table, decode = run.vocabulary, run.tokenizer.decode
    assert table.columns == ["id", "token", "text", "kind", "language", "uses"]
    assert table["text"].to_list() == [decode([i], skip_special_tokens=False) for i in range(500)]
    kinds = dict(table["token", "kind"].rows())
    expected = ["special", "added", "character", "bytes", "character"]
    assert [kinds[token] for token in ("<s>", "a b", "a", "Ð", "Ð°")] == expected
    assert set(kinds.values()) == {*expected, "subword", "superword"}


@pytest.mark.parametrize("kind", ["gpt2", "byte fallback", "unigram"])
def test_old_ids_are_a_new_tokens_pieces(tmp_path, kind):
    old = reference(kind)
    old.save(file := f"{tmp_path}/old.json")
    trainer = {"extend": file, "vocab_size": 1400, "special_tokens": ["<tool>"]}
    run = trained_run(trainer | {"type": "unigram" if kind == "unigram" else "bpe"}, {}, TEXTS)
    check_uses(run, TEXTS)
    kept, (special, *new) = run.vocabulary[:1200], run.vocabulary[1200:]["token", "old_ids"].rows()
    assert kept["old_ids"].is_null().all()
    assert special == ("<tool>", old.encode("<tool>").ids)
    assert new == [(token, [piece.id for piece in old.model.tokenize(token)]) for token, _ in new]


def test_a_run_without_the_file_gives_what_its_tokenizer_tells():
    run = evenlex.open_run(Path(__file__).parents[1] / "cluster/format-1")
    assert dict(run.vocabulary["token", "id"].rows()) == run.tokenizer.get_vocab()
    assert run.vocabulary.schema == trained_run({"vocab_size": 300}).vocabulary.schema
    assert run.vocabulary["uses"].is_null().all()
