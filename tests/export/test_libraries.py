"""llama.cpp and SentencePiece give our ids for an export, and restore the text."""

import ctypes
import json
import re
import shutil
import subprocess
import unicodedata
from pathlib import Path

import gguf
import pytest
from sentencepiece import SentencePieceProcessor

import evenlex
from commands import check, printed
from evenlex import UserError
from evenlex.export import export
from internals import AWKWARD, LLAMA_CPP_NAMES, PRESETS
from trained import sample

FURTHER_SCRIPTS = [
    "ሰላም ለዓለም። ភាសាខ្មែរ មានអក្សរ ๑๒ ภาษาไทย ไม่มีช่องว่าง",
    "வணக்கம் உலகமே, ওহে বিশ্ব! مَرْحَبًا بِالْعَالَمِ؟ שָׁלוֹם עוֹלָם",
    "Tiếng Việt, Yorùbá ẹ̀kọ́, Ελληνικά, 한국어 문장, こんにちは世界 12345",
    "Well , isn 't it ? They 'RE here . I'D SAY so !",
]
CODE = Path(json.decoder.__file__).read_text("utf-8")
LINES = [unicodedata.normalize("NFC", text) for text in (*AWKWARD, *FURTHER_SCRIPTS)]
LINES += [*sample("test"), *CODE.split("\n\n")]
TEXT = "\n".join(LINES)
NFC = {"normalizer": {"type": "NFC"}}
DIGITS = [{"type": "Digits", "individual_digits": True}, PRESETS["gpt2"]["pre_tokenizer"]]


@pytest.fixture
def config(tmp_path):
    def config(tokenizer, **trainer):
        (tmp_path / "text.txt").write_text("\n".join([*sample("corpus"), *[TEXT] * 3]), "utf-8")
        places = {"output": f"{tmp_path}/run", "corpus": f"{tmp_path}/text.txt"}
        return places | {"tokenizer": tokenizer, "trainer": {"vocab_size": 3000} | trainer}

    return config


class ModelParams(ctypes.Structure):
    """`llama_model_params` of llama.h in build 9222."""

    _fields_ = (
        ("before", ctypes.c_uint64 * 8),
        ("vocab_only", ctypes.c_bool),
        ("after", ctypes.c_bool * 7),
    )


def llama_cpp():
    if not (program := shutil.which("llama-tokenize")):
        pytest.skip("llama.cpp is not installed")
    return Path(program).resolve()


def llama_ids(file, text):
    (source := Path(file).with_name("text")).write_bytes(text.encode())
    flags = ["-m", file, "-f", source, "--ids", "--no-escape", "--log-disable"]
    return json.loads(subprocess.check_output([llama_cpp(), *flags], timeout=60))


def llama_texts(file, ids):
    """Decoded token by token, and at once. No program does that with a vocabulary alone."""
    library = ctypes.CDLL(llama_cpp().parents[1] / "lib/libllama.so")
    library.llama_model_default_params.restype = ModelParams
    library.llama_model_load_from_file.restype = ctypes.c_void_p
    library.llama_model_get_vocab.restype = ctypes.c_void_p
    params = library.llama_model_default_params()
    params.vocab_only = True
    model = ctypes.c_void_p(library.llama_model_load_from_file(file.encode(), params))
    vocabulary = ctypes.c_void_p(library.llama_model_get_vocab(model))
    tokens, text = (ctypes.c_int32 * len(ids))(*ids), ctypes.create_string_buffer(1 << 20)
    piece = library.llama_token_to_piece
    pieces = [ctypes.string_at(text, piece(vocabulary, i, text, len(text), 0, True)) for i in ids]
    size = library.llama_detokenize(vocabulary, tokens, len(ids), text, len(text), False, True)
    library.llama_model_free(model)
    return b"".join(pieces).decode(), text.raw[:size].decode()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tokenizer", "trainer"),
    [
        *(({"preset": preset} | NFC, {}) for preset in LLAMA_CPP_NAMES),
        ({"preset": "llama3"}, {"ignore_merges": True}),
        ({"preset": "qwen35"}, {"template": "<s> $A"}),
        ({"pre_tokenizer": {"type": "Sequence", "pretokenizers": DIGITS}}, {}),
    ],
    ids=str,
)
def test_llama_cpp(config, tmp_path, capsys, tokenizer, trainer):
    run = evenlex.train(config(tokenizer, special_tokens=["<s>", "</s>"], **trainer))
    assert run.manifest["consumers"]["llama.cpp"].startswith("yes")
    file, text = export(run.url, "gguf", f"{tmp_path}/out")[0], f"{TEXT} </s>a"
    assert llama_ids(file, text) == run.tokenizer.encode(text).ids
    singly, at_once = llama_texts(file, run.tokenizer.encode(text, add_special_tokens=False).ids)
    assert singly == text
    assert (at_once != text) == ("llama_detokenize" in capsys.readouterr().err)


def test_gguf_is_refused_for_another_split_unless_it_is_named(config, tmp_path):
    rules = {"preset": "o200k", "chat_template": "{{ eos_token }}"} | NFC
    run = evenlex.train(config(rules, vocab_size=300, eos_token="</s>"))
    with pytest.raises(UserError, match=r"one of qwen35, .* --pre"):
        export(run.url, "gguf", f"{tmp_path}/out")
    assert not (tmp_path / "out").exists()
    fields = gguf.GGUFReader(export(run.url, "gguf", f"{tmp_path}/out", pre="gpt-4o")[0]).fields
    assert fields["tokenizer.ggml.pre"].contents() == "gpt-4o"
    assert fields["tokenizer.ggml.tokens"].contents() == run.vocabulary["token"].to_list()
    assert fields["tokenizer.ggml.eos_token_id"].contents() == 0
    assert fields["tokenizer.chat_template"].contents() == "{{ eos_token }}"
    assert "already NFC" in fields["general.description"].contents()


@pytest.mark.parametrize("byte_fallback", [False, True])
@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_sentencepiece(config, tmp_path, kind, byte_fallback):
    trainer = {"type": kind, "byte_fallback": byte_fallback, "eos_token": "</s>"}
    run = evenlex.train(config({"preset": "metaspace"} | NFC, **trainer))
    assert run.manifest["consumers"]["SentencePiece"].startswith("yes")
    processor = SentencePieceProcessor(export(run.url, "sentencepiece", f"{tmp_path}/out")[0])
    texts = [re.sub("^ +|[\0\r]", "", line) for line in LINES] + ["unseen: 𐍈ꙮ"] * byte_fallback
    ids = processor.encode(texts)
    assert ids == [encoding.ids for encoding in run.tokenizer.encode_batch(texts)]
    assert processor.decode(ids) == texts
    assert processor.eos_id() == run.tokenizer.token_to_id("</s>")


def split(pattern):
    parts = json.loads(json.dumps(PRESETS["qwen35"]["pre_tokenizer"]))
    parts["pretokenizers"][0]["pattern"]["Regex"] = pattern
    return {"pre_tokenizer": parts}


@pytest.mark.parametrize(
    ("tokenizer", "trainer", "obstacles"),
    [
        ({"preset": "qwen35"} | NFC, {}, [None, None, "metaspace"]),
        ({}, {}, [None, "tokenizer.preset", "metaspace"]),
        ({"preset": "deepseek3"}, {}, ["tokenizer.preset", None, "metaspace"]),
        ({"preset": "metaspace"}, {"type": "unigram"}, ["trainer.type", "trainer.type", None]),
        ({"preset": "gpt2", "normalizer": {"type": "NFKC"}}, {}, ["tokenizer.normalizer"] * 3),
        (split(r"\w*"), {}, ["tokenizer.pre_tokenizer", "tokenizer.preset", "metaspace"]),
    ],
)
def test_check_and_the_summary_foretell_each_export(
    config, tmp_path, tokenizer, trainer, obstacles
):
    settings = config(tokenizer, vocab_size=900, **trainer)
    checked, run = check(settings), evenlex.train(settings)
    shown = printed("show", run.url)
    libraries = {"tiktoken": "tiktoken", "llama.cpp": "gguf", "SentencePiece": "sentencepiece"}
    for (library, format), obstacle in zip(libraries.items(), obstacles, strict=True):
        answer = run.manifest["consumers"][library]
        assert f"{library}: {answer}" in checked and f"{library}: {answer}" in shown
        if obstacle:
            assert answer.startswith("no, ") and obstacle in answer
            with pytest.raises(UserError, match=obstacle):
                export(run.url, format, f"{tmp_path}/{format}")
        else:
            assert answer.startswith("yes") and export(run.url, format, f"{tmp_path}/{format}")
