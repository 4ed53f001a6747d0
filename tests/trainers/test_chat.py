"""`chat_template`, `model_max_length` and `special_tokens: {like: MODEL}`."""

import io
import zipfile

import pytest

from evenlex import UserError
from evenlex.export import export
from internals import load_config, pack
from trainers.corpora import trained_run

TEMPLATE = (
    "{{ bos_token }}{# <|comment|> #}{% for message in messages %}<|turn|><tools>"
    "{% generation %}{{ message.content + '<|end|>' }}{% endgeneration %}{% endfor %}"
    "{% if pad_token is defined %}{{ pad_token }}{% endif %}"
)
CHAT = [{"role": "user", "content": "tea"}]
TRAINER = {
    "vocab_size": 300,
    "special_tokens": ["<|end|>", {"content": "<|turn|>", "special": False, "rstrip": True}],
    "bos_token": "<|go|>",
    "eos_token": "<|end|>",
    "template": "<|go|> $A",
}


@pytest.mark.parametrize("is_file", [False, True])
def test_transformers_applies_the_template_and_the_length(tmp_path, is_file):
    (file := tmp_path / "chat.jinja").write_text(TEMPLATE)
    section = {"chat_template": file if is_file else TEMPLATE, "model_max_length": "32_768"}
    loaded = trained_run(TRAINER, section).to_transformers()
    assert loaded.apply_chat_template(CHAT, tokenize=False) == "<|go|><|turn|><tools>tea<|end|>"
    assert loaded.model_max_length == 32768


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (TEMPLATE + "<|im_end|>", r"uses <\|im_end\|>, which the vocabulary lacks"),
        ("{{ '<start_of_turn>' }}", "uses <start_of_turn>"),
        ("{{ mask_token }}", "Set trainer.mask_token"),
        ("{% for x in y %}", "not valid Jinja, at line 1"),
        ("missing.jinja", "missing.jinja"),
    ],
)
def test_a_template_that_would_not_work_is_refused(template, message):
    with pytest.raises(UserError, match=message):
        trained_run(TRAINER, {"chat_template": template})


@pytest.fixture
def model(tmp_path):
    run = trained_run(TRAINER, {"chat_template": TEMPLATE, "model_max_length": 8})
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (tmp_path / name).write_bytes(run.files[name])
    export(str(tmp_path), "tokenizer.json", f"{tmp_path}/model")
    return tmp_path / "model"


def test_like_brings_special_tokens_roles_and_templates(model):
    trainer = {"vocab_size": 400, "special_tokens": {"like": model}, "eos_token": "<|own|>"}
    loaded = trained_run(trainer, {"preset": "qwen35"}).to_transformers()
    added = [(t.content, t.special, t.rstrip) for t in loaded.added_tokens_decoder.values()]
    assert added[:2] == [("<|end|>", True, False), ("<|turn|>", False, True)]
    assert loaded.special_tokens_map == {"bos_token": "<|go|>", "eos_token": "<|own|>"}
    assert loaded.chat_template == TEMPLATE
    assert loaded.encode("") == [2]
    assert loaded.model_max_length > 8


def test_extend_takes_a_new_template(model):
    section = {"chat_template": "{{ eos_token }}<|turn|>"}
    loaded = trained_run({"extend": model, "num_merges": 5}, section).to_transformers()
    assert loaded.apply_chat_template(CHAT, tokenize=False) == "<|end|><|turn|>"


def test_a_job_carries_the_template_and_the_model(model, tmp_path):
    (file := tmp_path / "chat.jinja").write_text(TEMPLATE)
    places = {"output": "s3://bucket/run", "corpus": "s3://bucket/text.txt"}
    own = {"tokenizer": {"chat_template": file}, "trainer": {"special_tokens": {"like": model}}}
    names = zipfile.ZipFile(io.BytesIO(pack(load_config(places | own), False))).namelist()
    assert {f"inputs{file}", f"inputs{model}/tokenizer_config.json"} <= set(names)
