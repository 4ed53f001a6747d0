"""The ids in shards: those of `tokenizers`, an EOS, and no special id from text."""

import pytest
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, processors

import evenlex
from evenlex import UserError
from internals import PRESETS
from shards.reading import config, documents, expected, tokenized, write_rows
from trained import KINDS, sample, trained

TEXTS = ["", " ", "☃☃ x☃ 😀\r\n", "e\u0301 ▁▁ 1234", "a" * 3000, *sample("test")]
FORGERIES = ["<s>", "a <s> b", "<|user|>", "x<|user|><s>", "＜s＞", "<S>"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_model_gives_the_ids_of_tokenizers(tmp_path, kind):
    tokenizer = trained(kind)
    tokenizer.add_tokens(["ing"])
    assert tokenized(tmp_path, TEXTS, tokenizer) == expected(tokenizer, TEXTS)


RUNS = [pytest.param({"preset": name}, {}, marks=pytest.mark.slow) for name in PRESETS]
RUNS += [({"preset": "phrases"}, {"superwords": 0.3})]
RUNS += [
    pytest.param({"preset": preset}, {"type": kind}, marks=pytest.mark.slow)
    for preset, kind in (("bert", "wordpiece"), ("metaspace", "unigram"), ("bert", "wordlevel"))
]


@pytest.mark.parametrize(("rules", "trainer"), RUNS, ids=str)
def test_a_config_s_own_run(tmp_path, rules, trainer):
    write_rows(tmp_path / "corpus/x/0.jsonl", texts := sample("corpus") + TEXTS)
    trainer = {"vocab_size": 1500, "eos_token": "</s>", **trainer}
    settings = config(tmp_path, tokenizer=rules, trainer=trainer)
    with pytest.raises(UserError, match="no finished run"):
        evenlex.tokenize(settings, tmp_path / "shards")
    run = evenlex.train(settings)
    manifest = evenlex.tokenize(settings, tmp_path / "shards")
    assert documents(tmp_path / "shards/x") == expected(run.tokenizer, texts, "</s>")
    assert manifest["tokenizer"]["sha256"] == run.manifest["checksums"]["tokenizer.json"]
    if "superwords" in trainer:
        assert any("Ġ" in token.strip("Ġ") for token in run.tokenizer.get_vocab())


def spelling_specials(kind):
    """A tokenizer whose model alone, without its added tokens, would give the special ids."""
    tokens = ["[UNK]", "<s>", "<|user|>", *"<>|abersux", "<s", "<|"]
    ids = {token: index for index, token in enumerate(tokens)}
    model = {
        "merges": lambda: models.BPE(ids, [("<", "s"), ("<s", ">")], unk_token="[UNK]"),
        "whole words": lambda: models.BPE(ids, [], unk_token="[UNK]", ignore_merges=True),
        "wordpiece": lambda: models.WordPiece(ids, unk_token="[UNK]"),
        "wordlevel": lambda: models.WordLevel(ids, unk_token="[UNK]"),
        "unigram": lambda: models.Unigram([(token, -1.0) for token in tokens], 0),
    }[kind]
    tokenizer = Tokenizer(model())
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()])
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    assert tokenizer.encode("＜S＞").ids == [1]
    tokenizer.add_special_tokens(tokens[:3])
    return tokenizer


@pytest.mark.parametrize("kind", ["merges", "whole words", "wordpiece", "wordlevel", "unigram"])
def test_text_forges_no_special_token(tmp_path, kind):
    tokenizer = spelling_specials(kind)
    for ids in tokenized(tmp_path, FORGERIES, tokenizer):
        assert ids[-1] == 1 and ids[:-1] and not {1, 2} & set(ids[:-1])
    allowed = tokenized(tmp_path, FORGERIES, tokenizer, allow_special=True)
    assert allowed == expected(tokenizer, FORGERIES)


def test_spelled_special_tokens_stay_text(tmp_path):
    tokenizer, texts = trained("o200k"), ["a<s>b <role> <｜User｜> <listed> <end> <b>"]
    tokenizer.add_special_tokens([AddedToken("<role>", lstrip=True)])
    tokenizer.add_tokens(["<｜User｜>", "<listed>", "<end>", "<b>"])
    settings = {"chat_template": "{{ '<｜User｜>' }}", "extra_special_tokens": ["<listed>"]}
    [ids] = tokenized(tmp_path, texts, tokenizer, settings, eos="<end>")
    added = tokenizer.get_added_tokens_decoder()
    assert [added[id_].content for id_ in ids if id_ in added] == ["<b>", "<end>"]
    assert tokenizer.decode(ids[:-1]) == texts[0]


def test_an_eos_that_text_cannot_do_without_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"cannot encode.*--allow_special"):
        tokenized(tmp_path, ["what!"], eos="!")
    with pytest.raises(UserError, match="look like a document's start or end"):
        tokenized(tmp_path, ["☃"], trained("wordlevel"), eos="[UNK]")


def test_eos_and_bos_but_no_template(tmp_path):
    tokenizer, texts = trained("gpt2"), ["one two three", ""]
    plain = expected(tokenizer, texts, eos=None)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.enable_truncation(2)
    tokenizer.enable_padding(length=20)

    def ids(**options):
        return tokenized(tmp_path, texts, tokenizer, {"bos_token": "<s>"}, **options)

    assert ids(eos=False) == plain
    assert ids(eos="[UNK]", bos=True) == [[1, *own, 0] for own in plain]
    assert ids(eos=False, bos="[UNK]") == [[0, *own] for own in plain]
    with pytest.raises(UserError, match=r"names no EOS.*--eos_token.*--no_eos"):
        ids()
    with pytest.raises(UserError, match="no token '<S>' to use as EOS"):
        ids(eos="<S>")


@pytest.mark.parametrize(
    ("format", "size", "dtype"),
    [
        ("megatron", 65_499, "uint16"),
        ("megatron", 65_500, "int32"),
        ("datatrove", 65_536, "uint16"),
        ("datatrove", 65_537, "uint32"),
        ("parquet", 70_000, "int32"),
    ],
)
def test_the_last_id_fits(tmp_path, format, size, dtype):
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "<s>": 1, "last": size - 1}, unk_token="?"))
    assert tokenized(tmp_path, ["last", ""], tokenizer, format=format) == [[size - 1, 1], [1]]
    assert f'"dtype": "{dtype}"' in (tmp_path / "shards/manifest.json").read_text()
