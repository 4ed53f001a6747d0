"""Our shards beside datatrove's, and in datatrove's and Megatron's own readers."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from tokenizers import Tokenizer

import evenlex
from shards.reading import config, expected, saved_model, write_rows
from trained import sample, trained

PYTHON = os.environ.get("SHARD_READERS_PYTHON")  # `.ci/run` installs it
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not PYTHON, reason="needs SHARD_READERS_PYTHON")]


@pytest.mark.parametrize("more_tokens", [0, 70_000])
def test_the_same_bytes_and_ids(tmp_path, more_tokens):
    saved = json.loads(trained("o200k").to_str())
    vocab = saved["model"]["vocab"]
    moved = {token: id_ + more_tokens * (id_ > 1) for token, id_ in vocab.items()}
    saved["model"]["vocab"] = moved | {f"unused {n}": n + 2 for n in range(more_tokens)}
    tokenizer, texts = Tokenizer.from_str(json.dumps(saved)), ["", *sample("corpus")]
    model = saved_model(tmp_path / "model", tokenizer) + "/tokenizer.json"
    write_rows(tmp_path / "corpus/x/0.jsonl", texts)
    (tmp_path / "texts.json").write_text(json.dumps(texts))
    for format in ("megatron", "datatrove"):
        evenlex.tokenize(config(tmp_path), tmp_path / format, model=model, format=format)
    [index], [ds_file] = tmp_path.glob("megatron/x/*.idx"), tmp_path.glob("datatrove/x/*.ds")

    arguments = [
        model,
        tmp_path / "texts.json",
        index.with_suffix(""),
        ds_file,
        tmp_path / "theirs",
    ]
    command = [PYTHON, "-P", Path(__file__).with_name("peers.py"), *arguments]
    found, ids = json.loads(subprocess.check_output(command)), expected(tokenizer, texts)
    assert found["megatron"] == ids
    assert found["ids"] == [id_ for own in ids for id_ in own]
    assert found["positions"] == [place for own in ids for place in range(len(own))]
    ours = {"".join(f.suffixes): f.read_bytes() for f in tmp_path.glob("*/x/tokens-*")}
    theirs = {"".join(f.suffixes): f.read_bytes() for f in tmp_path.glob("theirs/*")}
    assert ours == theirs and len(ours) == 5
