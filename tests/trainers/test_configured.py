import io
import json
import re

import polars as pl
import pytest
from tokenizers import AddedToken, Tokenizer

from evenlex import UserError
from internals import load_config
from trainers.corpora import AWKWARD, SCRIPTS, lines, trained, trained_files, vocabulary

TYPES = ["bpe", "wordpiece", "wordlevel", "unigram"]
WHITESPACE, METASPACE, BERT = ({"preset": name} for name in ("whitespace", "metaspace", "bert"))


@pytest.mark.parametrize("kind", TYPES)
def test_ids_go_to_specials_roles_reserved_slots_listed_words_training_and_padding(kind):
    trainer = {
        "type": kind,
        "vocab_size": 150,
        "special_tokens": ["<s>", {"content": "<mask>", "lstrip": True}],
        "eos_token": "<end>",
        "template": "<s> $A <stop>",
        "reserved_tokens": 2,
        "initial_vocab": ["zebra"],
        "pad_to_multiple_of": 8,
    }
    files = trained_files(trainer, WHITESPACE)
    tokenizer = Tokenizer.from_buffer(files["tokenizer.json"])
    tokens = vocabulary(tokenizer)
    specials = ["<s>", "<mask>", "[UNK]", "<end>", "<stop>", "<|reserved_0|>", "<|reserved_1|>"]
    assert tokens[:8] == [*specials, "zebra"]
    assert tokens[150:] == ["<|padding_0|>", "<|padding_1|>"]
    assert list(tokenizer.get_added_tokens_decoder()) == [*range(7), 150, 151]
    assert tokenizer.get_added_tokens_decoder()[1].lstrip
    assert tokenizer.encode("zebra ሰ <mask>", "zebra").ids == [0, 7, 2, 1, 4, 0, 7, 4]
    roles = {"bos_token": "<s>", "eos_token": "<end>", "mask_token": "<mask>", "unk_token": "[UNK]"}
    config = json.loads(files["tokenizer_config.json"])
    assert {key: config[key] for key in config if key.endswith("_token")} == roles


@pytest.mark.parametrize(
    "processor",
    ["inherit", {"type": "BertProcessing", "cls": ["[CLS]", 101], "sep": ["[SEP]", 102]}],
)
def test_post_processors_get_the_real_ids(processor):
    trainer = {"type": "wordpiece", "vocab_size": 150, "special_tokens": ["[PAD]", "[SEP]"]}
    tokenizer = trained(trainer, BERT | {"post_processor": processor})
    assert vocabulary(tokenizer)[:4] == ["[PAD]", "[SEP]", "[UNK]", "[CLS]"]
    assert tokenizer.encode("ሰ", "ሰ").ids == [3, 2, 1, 2, 1]


@pytest.mark.parametrize(
    ("options", "rules", "texts"),
    [
        ({}, {}, AWKWARD),
        ({"end_of_word_suffix": "</w>", "vocab_size": 700}, {}, AWKWARD),
        ({"byte_fallback": True, "coverage": 0.9}, METASPACE, AWKWARD[3:]),
        ({"type": "wordpiece", "vocab_size": 700}, {}, AWKWARD[4:]),
        ({"type": "wordpiece", "continuing_subword_prefix": "@@"}, BERT, ["eta sohn"]),
        ({"type": "wordpiece"}, METASPACE, lines(5)),
        ({}, {"pre_tokenizer": None}, lines(5)),
        ({"byte_fallback": True}, {"pre_tokenizer": {"type": "Punctuation"}}, AWKWARD),
        ({"type": "wordpiece"}, BERT | {"pre_tokenizer": {"type": "Digits"}}, ["eta sohn"]),
        ({}, WHITESPACE | {"pre_tokenizer": None, "normalizer": {"type": "ByteLevel"}}, AWKWARD),
        ({"continuing_subword_prefix": "++"}, WHITESPACE, ["eta sohn"]),
        ({"end_of_word_suffix": "</w>"}, WHITESPACE, ["eta sohn"]),
        ({"end_of_word_suffix": "</w>"}, BERT, ["eta sohn"]),
        ({"end_of_word_suffix": "$", "continuing_subword_prefix": "*"}, WHITESPACE, ["eta sohn"]),
    ],
)
def test_decoding_undoes_affixes_and_bytes(options, rules, texts):
    tokenizer = trained({"vocab_size": 400} | options, rules, [*lines(), "eta sohn"])
    assert [tokenizer.decode(tokenizer.encode(text).ids) for text in texts] == texts


@pytest.mark.parametrize("sequence", ["$A", "$A:0", "$0", "$"])
def test_templates_take_every_notation(sequence):
    tokenizer = trained({"num_merges": 0, "template": f"{sequence} </s>"})
    assert tokenizer.encode("a", "b").tokens == ["a", "</s>", "b", "</s>"]


def test_a_given_decoder_is_saved_as_it_is():
    trainer = {"type": "wordpiece", "vocab_size": 150}
    assert trained(trainer, BERT | {"decoder": None}).decoder is None
    fused = trained(trainer, BERT | {"decoder": {"type": "Fuse"}})
    assert json.loads(fused.to_str())["decoder"] == {"type": "Fuse"}


def test_model_options_are_saved():
    options = {"dropout": 0.5, "fuse_unk": True, "ignore_merges": True, "unk_token": "<unk>"}
    model = json.loads(trained({"num_merges": 5, **options}, METASPACE).to_str())["model"]
    assert model.items() >= options.items()
    assert len(model["merges"]) == 5


def test_merges_are_a_table():
    files = trained_files({"num_merges": 2}, WHITESPACE, ["abc abc ab"])
    table = pl.read_parquet(io.BytesIO(files["merges.parquet"]))
    assert table.columns == ["rank", "left", "right", "count", "language"]
    assert table.rows() == [(0, "a", "b", 3, None), (1, "ab", "c", 2, None)]
    assert pl.read_parquet(trained_files({"num_merges": 0})["merges.parquet"]).is_empty()


@pytest.mark.parametrize("kind", ["wordpiece", "wordlevel"])
def test_a_file_is_the_whole_vocabulary_however_it_was_saved(kind, tmp_path):
    file = tmp_path / "vocab.txt"
    file.write_bytes("\ufeffthe\r\n[UNK]\r\n\r\n##s\r\nthe\r\ncafé".encode())
    tokenizer = trained({"type": kind, "fixed_vocab": file}, WHITESPACE)
    assert vocabulary(tokenizer) == ["the", "[UNK]", "##s", "café"]
    assert tokenizer.encode("café dog").ids == [3, 1]


def test_listed_words_are_readable_text_at_byte_level():
    tokenizer = trained({"vocab_size": 300, "initial_vocab": [" ሰላም"]})
    assert tokenizer.encode(" ሰላም").ids == [0]


@pytest.mark.parametrize(
    "method", [{}, {"type": "parity_bpe", "variant": "base", "ratio": {"a": 1, "b": 1}}]
)
def test_extending_keeps_every_id_and_merge(method, tmp_path):
    first = {"vocab_size": 400, "template": "<s> $A", "pad_to_multiple_of": 7}
    old = trained(first, {"preset": "llama3"}, lines(100, scripts=SCRIPTS[:1]))
    old.add_tokens(["plain"])
    old.save(str(tmp_path / "tokenizer.json"))
    texts = {name: lines(100, scripts=[s]) for name, s in zip("ab", SCRIPTS[1:], strict=False)}
    trainer = {"extend": tmp_path, "num_merges": 90, "special_tokens": ["<new>"]}
    new = trained(trainer | method | {"pad_to_multiple_of": 10}, None, texts)

    assert vocabulary(new)[:408] == [*vocabulary(old), "<new>"]
    assert len(vocabulary(new)) == 500
    before, after = (json.loads(tokenizer.to_str()) for tokenizer in (old, new))
    for key in ("normalizer", "pre_tokenizer", "post_processor", "decoder"):
        assert after[key] == before[key]
    assert after["added_tokens"][:-3] == before["added_tokens"]
    assert after["model"]["merges"][:-90] == before["model"]["merges"]
    for text in (texts["a"][0], texts["b"][0]):
        assert len(new.encode(text)) < 0.6 * len(old.encode(text))
        assert new.decode(new.encode(text).ids) == text


def test_extending_keeps_roles_and_the_chat_template_unless_the_config_gives_others(tmp_path):
    specials = ["</s>", "<start>", "<stop>", "<pad>"]
    trained({"vocab_size": 300, "special_tokens": specials}).save(str(tmp_path / "tokenizer.json"))
    kept = {"eos_token": "<stop>", "chat_template": "{{ messages }}", "model_max_length": 512}
    others = {"bos_token": {"content": "<start>"}, "pad_token": "<stop>", "sep_token": "<absent>"}
    stale = {"tokenizer_class": "GPT2Tokenizer", "vocab_size": 300, "add_bos_token": True}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(kept | others | stale))
    trainer = {"extend": tmp_path, "num_merges": 5, "pad_token": "<blank>"}
    assert json.loads(trained_files(trainer)["tokenizer_config.json"]) == kept | {
        "bos_token": "<start>",
        "pad_token": "<blank>",
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", "attention_mask"],
        "clean_up_tokenization_spaces": False,
    }
    (tmp_path / "tokenizer_config.json").write_text("[1]")
    with pytest.raises(UserError, match=r"tokenizer_config\.json is damaged"):
        trained(trainer)


def test_a_changed_file_is_extended_as_it_is_now(tmp_path):
    for size in (300, 320):
        trained({"vocab_size": size}).save(file := str(tmp_path / "old.json"))
        assert trained({"extend": file, "num_merges": 5}).get_vocab_size() == size + 5


def test_special_tokens_beyond_ascii_round_trip_at_byte_level():
    tokenizer = trained({"vocab_size": 300, "special_tokens": ["<▁é>", "<終>"]})
    text = "ধ<▁é>ç<終>"
    assert tokenizer.decode(tokenizer.encode(text).ids, skip_special_tokens=False) == text


def test_extending_refuses_other_models_other_rules_and_smaller_sizes(tmp_path):
    trained({"vocab_size": 300}).save(bpe := str(tmp_path / "bpe.json"))
    trained({"type": "wordlevel"}).save(words := str(tmp_path / "words.json"))
    with pytest.raises(UserError, match="Only BPE and Unigram can be extended"):
        trained({"extend": words, "num_merges": 1})
    with pytest.raises(UserError, match="Remove that section"):
        trained({"extend": bpe, "num_merges": 1}, BERT)
    with pytest.raises(UserError, match="300 or more"):
        trained({"extend": bpe, "vocab_size": 299})


@pytest.mark.parametrize(
    ("trainer", "message"),
    [
        ({"vocab_size": 257, "special_tokens": ["a1", "a2"]}, "258 or more"),
        ({"vocab_size": 2_000_001}, "at most 2,000,000"),
        ({"vocab_size": 300, "num_merges": 3}, "vocab_size cannot be combined with num_merges"),
        ({"type": "wordpiece", "end_of_word_suffix": "</w>"}, "end_of_word_suffix"),
        ({"type": "wordpiece", "max_token_length": 4}, "does not apply"),
        ({"type": "wordlevel", "fixed_vocab": ["a"], "vocab_size": 9}, "fixed_vocab cannot"),
        ({"type": "unigram", "byte_fallback": True}, "does not apply to byte-level"),
        ({"coverage": 0.9}, "does not apply to byte-level"),
        ({"byte_fallback": True, "end_of_word_suffix": "$"}, "byte_fallback cannot"),
        ({"extend": "old.json"}, "extend needs num_merges"),
        ({"special_tokens": [["UNK"]]}, "put quotes around"),
        ({"special_tokens": ["§"]}, "§ cannot be told from the bytes"),
        ({"eos_token": "<arrêt>"}, "<arrêt> cannot be told from the bytes"),
        ({"template": "<s>"}, "must hold $A once"),
        ({"template": "$A", "pair_template": "$A"}, "pair_template is not valid"),
        ({"initial_vocab": "vocab.json"}, "vocab.json is JSON"),
        ({"initial_vocab": "absent.txt"}, "absent.txt"),
    ],
)
def test_mistakes_are_refused_before_counting(trainer, message):
    with pytest.raises(UserError, match=re.escape(message)):
        trained(trainer)


@pytest.mark.parametrize("kind", TYPES)
def test_a_dumped_config_loads_as_itself(kind):
    trainer = {"type": kind, "special_tokens": [AddedToken("<s>", rstrip=True), "b"]}
    config = load_config({"output": "out", "corpus": "text.txt", "trainer": trainer})
    assert config.trainer.special_tokens[0].rstrip
    assert not config.trainer.special_tokens[0].normalized
    assert load_config(config.model_dump(mode="json")).model_dump() == config.model_dump()
