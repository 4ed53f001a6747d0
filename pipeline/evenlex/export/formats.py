"""A function for each export format. It returns the files, or raises `Inexpressible`."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models

from evenlex.export.llama_cpp import gguf_file
from evenlex.export.original import Files, Original, encoding_with
from evenlex.export.sentence_piece import sentencepiece_file
from evenlex.export.tiktoken_ranks import tiktoken_files
from evenlex.model import made_plain
from evenlex.model.consumers import Inexpressible
from evenlex.text.pretrained import TOKENIZER


def vocab_and_merges(original: Original) -> Files:
    model = _model(original, "BPE")
    for option in ("byte_fallback", "ignore_merges"):
        if model[option]:
            raise Inexpressible(f"it has {option}, which these files cannot record")
    for token in (left + right for left, right in model["merges"]):
        if " " in token or "\n" in token:
            raise Inexpressible(f"merges.txt cannot hold the space or line end in {token!r}")
    merges = "".join(f"{left} {right}\n" for left, right in model["merges"])
    files = {
        "vocab.json": json.dumps(_vocabulary(original), ensure_ascii=False).encode(),
        "merges.txt": f"#version: 0.2\n{merges}".encode(),
    }
    given = ("unk_token", "fuse_unk", "continuing_subword_prefix", "end_of_word_suffix")
    return _checked(original, files, models.BPE, {key: model[key] for key in given if model[key]})


def vocab_txt(original: Original) -> Files:
    model, vocabulary = _model(original, "WordPiece"), _vocabulary(original)
    for line, (token, index) in enumerate(vocabulary.items()):
        if "\n" in token or "\r" in token or index != line:
            raise Inexpressible(f"line numbers are the ids, and {token!r} cannot be line {index}")
    files = {"vocab.txt": "".join(f"{token}\n" for token in vocabulary).encode()}
    given = ("unk_token", "continuing_subword_prefix", "max_input_chars_per_word")
    return _checked(original, files, models.WordPiece, {key: model[key] for key in given})


FORMATS: dict[str, Callable[[Original], Files]] = {
    "tokenizer.json": lambda original: {TOKENIZER: original.tokenizer.to_str().encode()},
    "vocab.json": vocab_and_merges,
    "vocab.txt": vocab_txt,
    "tiktoken": tiktoken_files,
    "gguf": gguf_file,
    "sentencepiece": sentencepiece_file,
}
LIBRARIES = {"tiktoken": "tiktoken", "gguf": "llama.cpp", "sentencepiece": "SentencePiece"}


def _model(original: Original, kind: str) -> dict[str, Any]:
    if (found := original.model["type"]) != kind:
        raise Inexpressible(f"the format is for {kind}, and the model is {found}")
    return original.model


def _vocabulary(original: Original) -> dict[str, int]:
    return dict(sorted(original.tokenizer.get_vocab().items(), key=lambda item: item[1]))


def _checked(original: Original, files: Files, model: Any, options: dict[str, Any]) -> Files:
    """`files`, once `model.from_file` gives the same ids from them under the same text rules."""
    exported = Tokenizer.from_str(made_plain(original.tokenizer).to_str())
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        exported.model = model.from_file(*(f"{folder}/{name}" for name in files), **options)
    if lost := original.tokenizer.get_vocab().items() - exported.get_vocab().items():
        raise Inexpressible(f"the token {min(lost)[0]!r} would not be read back")
    original.compare(encoding_with(exported), original.sample())
    return files
