"""What transformers sees in a tokenizer is the same after `extend`, and after `export`."""

import json
import os
import subprocess
import sys

import pytest

import evenlex
from evenlex import UserError
from evenlex.export import export
from trainers.corpora import SCRIPTS, lines, trained
from trainers.transformers_defaults import STORED, defaults

SPECIALS = ["<|endoftext|>", "<s>", "</s>", "<unk>", "<pad>", "<mask>", "<a>", "<b>"]
FLAGS = {"lstrip": True, "rstrip": False, "single_word": False, "normalized": False}
GENERIC = {"tokenizer_class": "PreTrainedTokenizerFast"}
FOLDERS = {
    "roles of a model type": {"config.json": {"model_type": "gpt2"}},
    "roles of a class": {"tokenizer_config.json": {"tokenizer_class": "RobertaTokenizerFast"}},
    "a role that is null": {
        "tokenizer_config.json": {"tokenizer_class": "GPT2Tokenizer", "bos_token": None}
    },
    "a list, and a template": {
        "tokenizer_config.json": GENERIC
        | {"eos_token": "<a>", "extra_special_tokens": ["<b>"], "chat_template": "older"},
        "chat_template.jinja": "{{ messages }}\r\né",
    },
    "named tokens, and templates": {
        "tokenizer_config.json": GENERIC
        | {"extra_special_tokens": {"image_token": "<a>"}, "audio_token": "<b>"},
        "chat_template.jinja": "plain",
        "additional_chat_templates/tool_use.jinja": "tools",
    },
    "older files": {
        "tokenizer_config.json": GENERIC | {"eos_token": "</s>"},
        "special_tokens_map.json": {
            "eos_token": {"content": "<late>", **FLAGS, "lstrip": False},
            "additional_special_tokens": ["<a>", "<b>"],
        },
        "added_tokens.json": {"<late>": 300, "later": 301},
    },
    "tokens that only the settings list": {
        "tokenizer_config.json": GENERIC
        | {
            "eos_token": "<late>",
            "added_tokens_decoder": {
                "6": {"content": "<a>", "special": True, **FLAGS},
                "300": {"content": "<late>", "special": True, **FLAGS},
            },
        },
        "special_tokens_map.json": {"eos_token": "<s>"},
    },
}


def seen(folder):
    from transformers import AutoTokenizer

    loaded = AutoTokenizer.from_pretrained(folder)
    return {
        "roles": loaded.special_tokens_map,
        "extra": list(map(str, loaded.extra_special_tokens)),
        "added": {i: repr(token) for i, token in loaded.added_tokens_decoder.items()},
        "template": loaded.chat_template,
        "inputs": loaded.model_input_names,
        "length": loaded.model_max_length,
    }


def extended(old, root):
    (root / "text.txt").write_text("\n".join(lines(50, 3)), "utf-8")
    trainer = {"extend": str(old), "num_merges": 20}
    return {"output": f"{root}/run", "corpus": f"{root}/text.txt", "trainer": trainer}


@pytest.mark.parametrize("case", FOLDERS)
def test_roles_added_tokens_and_templates_survive(tmp_path, case):
    old = tmp_path / "old"
    (old / "additional_chat_templates").mkdir(parents=True)
    tokenizer = trained({"vocab_size": 300, "special_tokens": SPECIALS}, {"preset": "gpt2"})
    tokenizer.save(str(old / "tokenizer.json"))
    for name, content in FOLDERS[case].items():
        (old / name).write_bytes((json.dumps(content) if "json" in name else content).encode())
    run = evenlex.train(extended(old, tmp_path))
    export(run.url, "tokenizer.json", f"{tmp_path}/new")
    export(str(old), "tokenizer.json", f"{tmp_path}/copy")
    before = seen(old)
    assert before["roles"]
    for folder in (run.url, tmp_path / "new", tmp_path / "copy"):
        assert seen(folder) == before


def test_a_cut_moves_the_tokens_that_the_settings_list(tmp_path):
    trained({"vocab_size": 300, "special_tokens": SPECIALS}).save(f"{tmp_path}/tokenizer.json")
    config = FOLDERS["tokens that only the settings list"]["tokenizer_config.json"]
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    export(str(tmp_path), "tokenizer.json", f"{tmp_path}/small", 280)
    assert "<late>" in seen(tmp_path / "small")["added"][279]


@pytest.mark.slow
def test_the_stored_defaults_are_those_of_transformers():
    """If this fails, run transformers_defaults.py."""
    stored, now = json.loads(STORED.read_bytes()), defaults()
    for section, entries in stored.items():
        shared = entries.keys() & now[section].keys()
        assert shared and all(entries[key] == now[section][key] for key in shared)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    ["openai-community/gpt2", "FacebookAI/roberta-base", "HuggingFaceTB/SmolLM2-135M-Instruct"],
)
def test_models_on_the_hub(tmp_path, model):
    script = (
        "import json, sys, evenlex, huggingface_hub, transformers\n"
        "model, config, copy = json.load(sys.stdin)\n"
        "try: huggingface_hub.hf_hub_download(model, 'tokenizer.json')\n"
        "except Exception: sys.exit(77)\n"
        "transformers.AutoTokenizer.from_pretrained(model).save_pretrained(copy)\n"
        "evenlex.train(config)"
    )
    online = {name: value for name, value in os.environ.items() if name != "HF_ENDPOINT"}
    request = json.dumps([model, extended(model, tmp_path), f"{tmp_path}/old"])
    done = subprocess.run([sys.executable, "-c", script], input=request, text=True, env=online)
    if done.returncode == 77:
        pytest.skip("the Hub is out of reach")
    assert done.returncode == 0
    export(f"{tmp_path}/run", "tokenizer.json", f"{tmp_path}/new")
    assert seen(tmp_path / "run") == seen(tmp_path / "new") == seen(tmp_path / "old")


@pytest.mark.parametrize("preset", ["metaspace", "gpt2"])
def test_unigram_keeps_its_pieces_and_old_text_costs_no_more(tmp_path, preset):
    def cost(tokenizer, scripts):
        return sum(map(len, tokenizer.encode_batch(lines(100, 9, scripts))))

    def pieces(tokenizer):
        return json.loads(tokenizer.to_str())["model"]["vocab"]

    trainer, own = {"type": "unigram", "vocab_size": 300}, ["ሀለሐመሠረ", "aeiostnrk"]
    old = trained(trainer, {"preset": preset}, lines(300, 0, SCRIPTS[:2]))
    old.save(file := f"{tmp_path}/old.json")
    new = trained(trainer | {"extend": file, "vocab_size": 450}, None, lines(300, 1, own))
    assert pieces(new)[:300] == pieces(old) and len(pieces(new)) == 450
    assert cost(new, SCRIPTS[:2]) <= cost(old, SCRIPTS[:2])
    assert cost(new, own) < 0.7 * cost(old, own)
    assert all(new.decode(new.encode(line).ids) == line for line in lines(20, 9, own))
    same = trained(trainer | {"extend": file}, None, ["e"])
    assert pieces(same) == pieces(old)
    with pytest.raises(UserError, match=r"Set trainer\.type to unigram"):
        trained({"extend": file, "num_merges": 1})
