"""Each preset's output gives the same ids in the libraries that people load it with."""

import json
import subprocess
import sys
from typing import get_args

import pytest
from tokenizers import Tokenizer

from internals import Preset
from trainers.corpora import AWKWARD, lines, trained_files

TEXTS = [*AWKWARD, *lines(8, 1), "a<s>b </s>"]
RUNS = [(preset, {}) for preset in get_args(Preset)] + [
    ("bert", {"type": "wordpiece"}),
    ("whitespace", {"type": "wordlevel"}),
    ("metaspace", {"type": "unigram", "byte_fallback": True, "template": "<s> $A </s>"}),
    ("metaspace", {"byte_fallback": True}),
]
ENCODE_WITH_VERSION_1 = """
import json, sys, tokenizers
assert tokenizers.__version__.startswith("1.0")
folders, texts = json.load(sys.stdin)
loaded = [tokenizers.Tokenizer.from_file(f"{f}/tokenizer.json").compile() for f in folders]
print(json.dumps([[list(tokenizer.encode(text).ids) for text in texts] for tokenizer in loaded]))
"""


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """By folder, the ids of `TEXTS`."""
    ids = {}
    for preset, options in RUNS:
        folder = tmp_path_factory.mktemp(preset)
        trainer = {"vocab_size": 450, "special_tokens": ["<s>", "</s>", "<pad>"], **options}
        for name, content in trained_files(trainer, {"preset": preset}).items():
            (folder / name).write_bytes(content)
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        ids[str(folder)] = [tokenizer.encode(text).ids for text in TEXTS]
    return ids


def test_transformers(expected):
    from transformers import AutoTokenizer

    for folder, ids in expected.items():
        tokenizer = AutoTokenizer.from_pretrained(folder)
        assert tokenizer(TEXTS)["input_ids"] == ids
        assert len(tokenizer) == 450
        assert (tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id) == (0, 1, 2)


@pytest.mark.slow
def test_tokenizers_1_0(expected, tmp_path):
    uv, python = [sys.executable, "-m", "uv", "--quiet"], str(tmp_path / "bin" / "python")
    subprocess.run([*uv, "venv", "--python", sys.executable, tmp_path], check=True)
    install = ["pip", "install", "--python", python, "tokenizers>=1.0.1,<1.1"]
    subprocess.run([*uv, *install], check=True)
    request = json.dumps([list(expected), TEXTS])
    answer = subprocess.check_output(
        [python, "-c", ENCODE_WITH_VERSION_1], input=request, text=True
    )
    assert json.loads(answer) == list(expected.values())
