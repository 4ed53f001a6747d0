"""Exports, read by the libraries that they are for."""

import json
from pathlib import Path

import pytest
import tiktoken
from hypothesis import given, settings
from hypothesis import strategies as st
from tiktoken.load import load_tiktoken_bpe
from tokenizers import (
    AddedToken,
    BertWordPieceTokenizer,
    ByteLevelBPETokenizer,
    Regex,
    Tokenizer,
    models,
    normalizers,
    pre_tokenizers,
    processors,
)

import evenlex
from bytelevel import ALPHABET
from commands import invoke
from evenlex import UserError
from evenlex.export import export
from internals import load_tokenizer, spans_words
from trained import cut, sample, trained
from trainers.corpora import trained_run

TEXTS = sample("test")


@pytest.fixture
def exported(tmp_path):
    def exported(tokenizer, format, **options):
        tokenizer.save(str(tmp_path / "model.json"))
        return export(str(tmp_path / "model.json"), format, str(tmp_path / "out"), **options)

    return exported


def ids(tokenizer):
    return [tokenizer.encode(text, add_special_tokens=False).ids for text in TEXTS]


def test_vocab_and_merges(exported):
    tokenizer = trained("gpt2")
    tokenizer.model.dropout = 0.5
    assert ids(ByteLevelBPETokenizer(*exported(tokenizer, "vocab.json"))) == ids(trained("gpt2"))


def test_vocab_txt(exported):
    tokenizer = trained("wordpiece")
    tokenizer.add_special_tokens(["[CLS]", "[SEP]"])
    assert ids(BertWordPieceTokenizer(*exported(tokenizer, "vocab.txt"))) == ids(tokenizer)


@pytest.mark.parametrize("kind", ["gpt2", "o200k"])
def test_tiktoken(exported, kind, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    ranks, settings = exported(trained(kind), "tiktoken")
    with open(settings, encoding="utf-8") as file:
        encoding = tiktoken.Encoding(
            "", mergeable_ranks=load_tiktoken_bpe(ranks), **json.load(file)
        )
    assert encoding.encode_batch(TEXTS) == ids(trained(kind))
    assert encoding.encode("<s>", allowed_special="all") == [1]


def changed(kind, **model):
    saved = json.loads(trained(kind).to_str())
    saved["model"] |= {key: change(saved["model"][key]) for key, change in model.items()}
    return Tokenizer.from_str(json.dumps(saved))


def with_token(kind, token):
    tokenizer = trained(kind)
    tokenizer.add_tokens([token])
    return tokenizer


def with_gaps():
    tokenizer = trained("gpt2")
    words = pre_tokenizers.Split(Regex(r"\w+"), "isolated")
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, to_bytes])
    return tokenizer


def with_lowercase():
    tokenizer = trained("gpt2")
    tokenizer.normalizer = normalizers.Lowercase()
    return tokenizer


def with_ranks_reversed():
    return changed("gpt2", vocab=lambda old: {t: 1201 - i if i > 1 else i for t, i in old.items()})


def with_a_listed_word():
    return changed("gpt2", vocab=lambda old: old | {"zzz": 1200}, ignore_merges=lambda _: True)


@pytest.mark.parametrize(
    ("make", "format", "reason"),
    [
        (lambda: trained("unigram"), "vocab.json", "for BPE, and the model is Unigram"),
        (lambda: trained("unsplit"), "vocab.json", "cannot hold the space or line end"),
        (lambda: trained("byte fallback"), "vocab.json", "byte_fallback"),
        (with_a_listed_word, "vocab.json", "ignore_merges"),
        (lambda: trained("gpt2"), "vocab.txt", "for WordPiece"),
        (lambda: with_token("wordpiece", "a\nb"), "vocab.txt", "line numbers are the ids"),
        (lambda: trained("suffix"), "tiktoken", "remove trainer.end_of_word_suffix"),
        (lambda: trained("unsplit"), "tiktoken", "works on bytes"),
        (with_lowercase, "tiktoken", "would not apply Lowercase"),
        (lambda: trained("prefix space"), "tiktoken", "prefix space"),
        (lambda: changed("gpt2", merges=lambda old: old[:-1]), "tiktoken", "do not lead to"),
        (lambda: with_token("gpt2", AddedToken("<m>", lstrip=True)), "tiktoken", "ignores lstrip"),
        (with_gaps, "tiktoken", "drops the text"),
        (with_ranks_reversed, "tiktoken", "other ids"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(exported, tmp_path, make, format, reason):
    with pytest.raises(UserError, match=reason):
        exported(make(), format)
    assert not (tmp_path / "out").exists()


def test_a_cut_equals_training_to_that_size():
    assert cut(trained("gpt2"), 500).to_str() == trained("gpt2", 500).to_str()
    assert cut(trained("gpt2"), 258).to_str() == trained("gpt2", 258).to_str()
    for size in (257, 1201):
        with pytest.raises(UserError, match=r"from 258 \(no merges\) to 1,200"):
            cut(trained("gpt2"), size)
    with pytest.raises(UserError, match="Only BPE"):
        cut(trained("wordpiece"), 1000)


def test_tokens_after_the_merges_move_up():
    tokenizer = with_token("gpt2", "<end>")
    tokenizer.post_processor = processors.TemplateProcessing("$A <end>", None, [("<end>", 1200)])
    tokenizer.enable_padding(length=3, pad_id=1200, pad_token="<end>")
    small = cut(tokenizer, 300)
    assert (small.get_vocab_size(), small.encode("<end>").ids) == (300, [299] * 3)


def test_the_command_cuts_a_run_and_replaces_nothing_unasked(tmp_path):
    (tmp_path / "text.txt").write_text("\n".join(sample("corpus")), "utf-8")
    for size in (400, 600):
        trainer = {"type": "bpe", "vocab_size": size, "special_tokens": ["<s>"]}
        corpus = [str(tmp_path / "text.txt")]
        evenlex.train({"output": f"{tmp_path}/{size}", "corpus": corpus, "trainer": trainer})

    def run(*flags):
        command = ["export", f"{tmp_path}/600", "--to", f"{tmp_path}/out", *flags]
        return invoke(*command)

    def saved(folder):
        config = (tmp_path / folder / "tokenizer_config.json").read_bytes()
        return Tokenizer.from_file(f"{tmp_path}/{folder}/tokenizer.json").to_str(), config

    assert run("--vocab_size", "400").exit_code == run("--vocab_size", "400").exit_code == 0
    assert "--overwrite" in str(run().exception)
    assert saved("out") == saved("400")
    assert run("--overwrite").exit_code == 0
    assert saved("out") == saved("600")


def test_a_cut_keeps_given_tokens_and_refuses_ids_that_do_not_follow_the_merges():
    def bpe(tokens):
        vocabulary = {token: index for index, token in enumerate(tokens.split())}
        return Tokenizer(models.BPE(vocabulary, [("a", "b"), ("b", "a"), ("a", "a")]))

    listed = bpe("ba a b ab aa")
    assert cut(listed, 3).get_vocab() == {"ba": 0, "a": 1, "b": 2}
    with pytest.raises(UserError, match=r"from 3 .* to 5"):
        cut(listed, 2)
    with pytest.raises(UserError, match="not those of its last merges"):
        cut(bpe("aa a ba ab b"), 4)


def test_a_tiktoken_export_of_nfc_rules_says_so_and_is_read_back(exported, tmp_path, capsys):
    tokenizer, texts = trained("nfc"), [*TEXTS, "cafe\u0301 <s>"]
    _, options, normalizer = (Path(file) for file in exported(tokenizer, "tiktoken"))
    assert "already NFC" in capsys.readouterr().err
    assert json.loads(options.read_bytes()).keys() == {"pat_str", "special_tokens"}
    assert json.loads(normalizer.read_bytes())["type"] == "NFC"
    for name in (tmp_path / "out", tmp_path / "out/tokenizer.tiktoken"):
        read = load_tokenizer(name)
        assert [read.encode(t).ids for t in texts] == [tokenizer.encode(t).ids for t in texts]
    (tmp_path / "text.txt").write_text("\n".join(texts), "utf-8")
    models = [f"{tmp_path}/model.json", f"{tmp_path}/out"]
    command = ["evaluate", *models, "--text", f"{tmp_path}/text.txt", "--json"]
    old, new = json.loads(invoke(*command).stdout).values()
    assert old["mean_cost"] == new["mean_cost"]


def test_a_cut_says_that_it_loses_superwords(exported, capsys):
    tokenizer = trained_run({"vocab_size": 900, "superwords": 0.2}).tokenizer
    total = sum(map(spans_words, tokenizer.get_vocab()))
    exported(tokenizer, "tokenizer.json", vocab_size=700)
    assert f"loses {total} of the {total} superwords" in " ".join(capsys.readouterr().err.split())
    exported(trained("gpt2"), "tokenizer.json", vocab_size=700, overwrite=True)
    assert "superwords" not in capsys.readouterr().err


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99)), min_size=1, max_size=7))
def test_tiktoken_is_exported_only_where_it_gives_the_same_ids(tmp_path_factory, picks):
    tokens, merges = ["a", "b"], []
    for pair in picks:
        left, right = (tokens[i % len(tokens)] for i in pair)
        if left + right not in tokens:
            tokens.append(left + right)
            merges.append((left, right))
    tokens[2:2] = sorted(set(ALPHABET) - {"a", "b"})
    tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.save(file := f"{tmp_path_factory.mktemp('ranks')}/model.json")
    if any(len(tokenizer.encode(token)) > 1 for token in tokens[256:]):
        with pytest.raises(UserError, match="do not lead to"):
            export(file, "tiktoken", f"{file}.out")
    else:
        assert export(file, "tiktoken", f"{file}.out")
