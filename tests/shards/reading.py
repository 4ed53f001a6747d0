"""Corpora and tokenizers to tokenize with, and the obvious way to read shards back."""

import json
import struct
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import evenlex
from cluster.corpora import saved, write_corpus
from places import files_under, read_file, write_file
from trained import trained


def write_rows(url, rows):
    """Rows are texts, or dicts."""
    lines = (json.dumps(row if isinstance(row, dict) else {"text": row}) + "\n" for row in rows)
    write_file(url, "".join(lines).encode())


def saved_model(folder, tokenizer=None, **settings):
    """By default a byte-level BPE whose EOS is `<s>`."""
    write_file(f"{folder}/tokenizer.json", (tokenizer or trained("o200k")).to_str().encode())
    settings = json.dumps(settings or {"eos_token": "<s>"})
    write_file(f"{folder}/tokenizer_config.json", settings.encode())
    return str(folder)


def config(root, **changes):
    corpus = f"{root}/corpus/{{language}}/*"
    return {"output": f"{root}/run", "corpus": corpus, "engine": "local", "workers": 2} | changes


def tokenized(root, texts, tokenizer=None, settings=(), **options):
    """The ids that `tokenize` writes for each text."""
    write_rows(root / "corpus/x/0.jsonl", texts)
    model = saved_model(root / "model", tokenizer, **dict(settings))
    evenlex.tokenize(config(root), root / "shards", model=model, overwrite=True, **options)
    return documents(root / "shards/x")


def _megatron(file):
    index = file.with_suffix(".idx").read_bytes()
    magic, version, code, count, starts = struct.unpack_from("<9sQBQQ", index)
    assert (magic, version, starts) == (b"MMIDIDX\0\0", 1, count + 1)
    numbers = struct.unpack(f"<{count}i{count}q{starts}q", index[34:])
    assert numbers[2 * count :] == tuple(range(starts))
    data, kind = file.read_bytes(), {8: "<u2", 4: "<i4"}[code]
    places = zip(numbers[:count], numbers[count : 2 * count], strict=True)
    return [np.frombuffer(data, kind, length, offset).tolist() for length, offset in places]


def _datatrove(file):
    first, count, _ = Path(f"{file}.metadata").read_text().split("\n")
    ids = np.fromfile(file, f"<u{first.split('|')[1]}").tolist()
    assert len(ids) == int(count)
    return [ids[a:b] for a, b in pairwise([0, *np.fromfile(f"{file}.index", "<u8").tolist()])]


READERS = {
    ".bin": _megatron,
    ".ds": _datatrove,
    ".parquet": lambda file: pq.read_table(file)["input_ids"].to_pylist(),
}


def shards(folder):
    """The documents of each shard, in the order of their names."""
    return [READERS[f.suffix](f) for f in sorted(folder.iterdir()) if f.suffix in READERS]


def documents(folder):
    return [ids for shard in shards(folder) for ids in shard]


def contents(url):
    return {f"/{name}": read_file(f"{url}/{name}") for name in files_under(url)}


def expected(tokenizer, texts, eos="<s>"):
    end = [tokenizer.token_to_id(eos)] if eos else []
    return [found.ids + end for found in tokenizer.encode_batch(texts, add_special_tokens=False)]


def undisturbed(root, folder):
    """Arguments that tokenize `<root>/corpus` to `<root>/shards`, and what one thread writes."""
    write_corpus(f"{root}/corpus")
    model, settings = saved_model(folder / "model"), config(root, engine="auto")
    alone = ["engine=local", "workers=1"]
    evenlex.tokenize(settings, folder / "reference", alone, model=model, shard_size="20kB")
    options = ["--model", model, "--shard_size", "20kB", "--to", f"{root}/shards"]
    return ["tokenize", saved(settings, folder), *options], contents(folder / "reference")
