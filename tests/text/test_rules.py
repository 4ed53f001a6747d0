import pickle
import random
from typing import get_args

import pytest
from pydantic import ValidationError
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, pre_tokenizers

import evenlex
from evenlex import UserError
from internals import ALPHABET, KINDS, PRESETS, Preset, TextRules, TokenizerConfig, load, to_bytes
from servers.hub import hub  # noqa: F401
from text.twin import hostile_documents, make_rules, our_words, reference_words, sequence, split

# As published with the models, cl100k but for its `{1,3}+`.
PUBLISHED = {
    "cl100k": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    "llama3": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
}


def test_the_alphabet_is_that_of_bytelevel():
    assert sorted(ALPHABET) == sorted(pre_tokenizers.ByteLevel.alphabet())
    text = "".join(map(chr, range(0x900))) + "😀"
    assert to_bytes(normalizers.ByteLevel().normalize_str(text)) == text.encode()


def test_the_config_lists_every_preset():
    assert set(get_args(Preset)) == set(PRESETS)


@pytest.mark.parametrize("preset", PUBLISHED)
def test_presets_split_as_published(preset):
    documents = hostile_documents(random.Random(0), 1000)
    published = make_rules(pre_tokenizer=split(PUBLISHED[preset]))
    assert our_words(make_rules(preset=preset), documents) == reference_words(published, documents)


@pytest.mark.parametrize("preset", sorted(PRESETS.keys() - {"whitespace", "bert"}))
def test_decoders_undo_presets(preset):
    rules, text = make_rules(preset=preset), "Añ  12345 一つ\r\n"
    words = [word for word, _ in load("pre_tokenizer", rules.pre_tokenizer).pre_tokenize_str(text)]
    assert load("decoder", rules.decoder).decode(words) == text
    assert rules.byte_level == (preset != "metaspace")


def test_the_decoder_follows_a_given_pre_tokenizer():
    assert make_rules(pre_tokenizer={"type": "Whitespace"}).decoder is None
    assert make_rules(pre_tokenizer={"type": "Metaspace"}).decoder["type"] == "Metaspace"
    words = {"type": "Whitespace"}
    assert make_rules(preset="bert", pre_tokenizer=words).decoder["type"] == "WordPiece"
    assert make_rules(pre_tokenizer=words, decoder={"type": "Fuse"}).decoder == {"type": "Fuse"}


def test_null_removes_a_component_even_after_a_round_trip():
    config = TokenizerConfig(preset="bert", normalizer=None)
    rules = TextRules.from_config(TokenizerConfig(**config.model_dump()))
    assert (rules.normalizer, rules.pre_tokenizer) == (None, {"type": "BertPreTokenizer"})


def test_words_stay_printable_if_anything_follows_bytelevel():
    rules = make_rules(pre_tokenizer=sequence("pretokenizers", "ByteLevel", "Digits"))
    assert (rules.byte_level, rules.maps_bytes) == (False, True)
    assert our_words(rules, ["ü"]) == [["ĠÃ", "¼"]]


def test_the_digest_covers_what_makes_words_and_nothing_else():
    base = make_rules(["<a>", "<b>"], preset="gpt2")
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    same = [
        pickle.loads(pickle.dumps(base)),
        make_rules(["<b>", "<a>", "<b>"], preset="gpt2", decoder=None),
        make_rules(["<a>", "<b>"], pre_tokenizer=sequence("pretokenizers", byte_level)),
    ]
    different = [
        make_rules(["<a>"], preset="gpt2"),
        make_rules(["<a>", AddedToken("<b>", lstrip=True)], preset="gpt2"),
        make_rules(["<a>", "<b>"], preset="gpt2", normalizer={"type": "NFC"}),
        make_rules(["<a>", "<b>"]),
    ]
    assert {rules.digest for rules in same} == {base.digest}
    assert len({rules.digest for rules in [base, *different]}) == 5


@pytest.fixture
def existing():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.decoder = decoders.Fuse()
    tokenizer.add_tokens(["New York"])
    return tokenizer


def test_added_tokens_of_a_tokenizer_are_cut_out(existing):
    rules = TextRules.from_tokenizer(existing, ["<S>"])
    assert our_words(rules, ["<S>NEW york<s>"]) == [[("<S>",), ("New York",), "<", "s", ">"]]


@pytest.mark.parametrize("pre_tokenizer", ["Whitespace", "UnicodeScripts"])
def test_splitting_leaves_special_tokens_as_they_are(pre_tokenizer):
    rules = make_rules(["<s>", AddedToken("<t>")], pre_tokenizer={"type": pre_tokenizer})
    our_words(rules, ["a<s>"])
    assert [(x.special, x.normalized) for x in rules.special_tokens] == [(True, False)] * 2


def test_like(existing, tmp_path, hub):  # noqa: F811
    existing.save(str(tmp_path / "tokenizer.json"))
    hub.publish("owner/model", {"tokenizer.json": existing.to_str().encode()})
    for name in (tmp_path, tmp_path / "tokenizer.json", "owner/model"):
        rules = make_rules(like=name, normalizer={"type": "NFC"})
        parts = [getattr(rules, kind) for kind in KINDS]
        assert parts == [{"type": "NFC"}, {"type": "Whitespace"}, None, {"type": "Fuse"}]
        assert rules.special_tokens == ()
    with pytest.raises(UserError, match="no tokenizer at owner/other"):
        make_rules(like="owner/other")


def test_a_local_folder_wins_over_the_hub(existing, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "owner/model").mkdir(parents=True)
    existing.save("owner/model/tokenizer.json")
    assert make_rules(like="owner/model").normalizer == {"type": "Lowercase"}


@pytest.mark.parametrize("name", ["runs/nope", "runs/nope@main", "nope"])
def test_a_mistyped_path_is_not_sent_to_the_hub(name, existing, tmp_path, monkeypatch, hub):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    hub.publish("runs/nope", {"tokenizer.json": existing.to_str().encode()})
    with pytest.raises(UserError, match=f"no tokenizer at {name}"):
        make_rules(like=name)
    assert not hub.requests
    assert make_rules(like="hf://runs/nope").normalizer == {"type": "Lowercase"}


def test_like_something_else(tmp_path):
    with pytest.raises(UserError, match="There is no tokenizer at"):
        make_rules(like=tmp_path)
    (tmp_path / "tokenizer.json").write_text("{}")
    with pytest.raises(UserError, match=r"is not a tokenizer\.json"):
        make_rules(like=tmp_path)
    with pytest.raises(ValidationError, match="either preset or like"):
        TokenizerConfig(like="x", preset="gpt2")


def template(sequence, tokens, ids):
    pieces = [
        {"SpecialToken": {"id": "<s>", "type_id": 0}},
        {"Sequence": {"id": sequence, "type_id": 0}},
    ]
    specials = {name: {"id": name, "ids": ids, "tokens": tokens} for name in tokens}
    processor = {"single": pieces, "pair": pieces, "special_tokens": specials}
    return {"post_processor": {"type": "TemplateProcessing", **processor}}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"normalizer": {"type": "NFCK"}}, "tokenizer.normalizer has the unknown type NFCK. Did"),
        ({"normalizer": {"type": "nfc"}}, "Did you mean NFC?"),
        ({"decoder": {}}, "tokenizer.decoder needs a type"),
        ({"normalizer": {"type": "Sequence"}}, "a list under the key normalizers"),
        (
            {"normalizer": {"type": "Sequence", "normalizers": ["NFC"]}},
            "normalizers.0 needs a type",
        ),
        ({"pre_tokenizer": {"type": "Digits", "individual": True}}, "mean individual_digits?"),
        ({"pre_tokenizer": {"type": "Digits", "individual_digits": 3}}, "not a valid Digits"),
        ({"pre_tokenizer": split("(")}, "unmatched parenthesis"),
        ({"pre_tokenizer": split("a", "isolated")}, "expected one of `Removed`, `Isolated`"),
        ({"normalizer": {"type": "Replace"}}, 'A valid one is {"type": "Replace", "pattern"'),
        ({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "AA"}}, "not a valid"),
        ({"post_processor": {"type": "TemplateProcessing"}}, "not a valid TemplateProcessing"),
        (template("B", ["<s>"], [0]), "must hold $A once"),
        (template("A", [], []), "special_tokens needs <s>"),
        (template("A", ["<s>"], []), "an id for each token"),
    ],
)
def test_bad_components(config, message, tmp_path):
    with pytest.raises(UserError) as caught:
        evenlex.count({"output": tmp_path, "corpus": "a.txt", "tokenizer": config})
    assert message in str(caught.value)


def test_an_empty_special_token():
    with pytest.raises(UserError, match="A special token is empty"):
        make_rules([""])


def test_metaspace_in_its_old_form():
    old = {"type": "Metaspace", "replacement": "▁", "add_prefix_space": False}
    assert make_rules(pre_tokenizer=old).pre_tokenizer["prepend_scheme"] == "never"
