"""Seeded text, and runs on it."""

import random
import tempfile

import polars as pl
from tokenizers import Tokenizer

import evenlex

SCRIPTS = ("etaoinshrdlucÉéñT", "аеиноcтрЖй", "कमलनािीे्र", "的一是不了人我")
AWKWARD = ["", " ", "  two  spaces\t\n", "<0x41> ## a##b </w>", "naïve 😀 ሰላም", "it's 12345\r\n"]


def lines(count=300, seed=0, scripts=SCRIPTS):
    """Sentences of words built from stems and endings, with Zipf's frequencies."""
    shapes, choice = random.Random(0), random.Random(seed)
    lexicons = []
    for letters in scripts:
        parts = ["".join(shapes.choices(letters, k=shapes.randint(1, 4))) for _ in range(60)]
        lexicons.append([shapes.choice(parts) + shapes.choice(parts[:12]) for _ in range(300)])
    weights = [1 / rank for rank in range(1, 301)]
    return [
        " ".join(choice.choices(lexicons[i % len(scripts)], weights, k=12)) + choice.choice(".,!")
        for i in range(count)
    ]


def trained_run(trainer, tokenizer=None, texts=None, workers=2):
    """A run on these documents, whose folder is gone."""
    texts = texts if isinstance(texts, dict) else {"und": lines() if texts is None else texts}
    with tempfile.TemporaryDirectory() as folder:
        for name, own in texts.items():
            pl.DataFrame({"text": own}, {"text": pl.String}).write_parquet(
                f"{folder}/{name}.parquet"
            )
        places = {"output": f"{folder}/run", "corpus": f"{folder}/{{language}}.parquet"}
        sections = {"trainer": trainer, "tokenizer": tokenizer or {}}
        return evenlex.train(places | sections | {"workers": workers})


def trained_files(*arguments, **options):
    return trained_run(*arguments, **options).files


def trained(trainer, tokenizer=None, texts=None):
    return Tokenizer.from_buffer(trained_files(trainer, tokenizer, texts)["tokenizer.json"])


def vocabulary(tokenizer):
    """The tokens by id. The ids must be distinct and leave no gap."""
    ids = tokenizer.get_vocab()
    assert sorted(ids.values()) == list(range(len(ids)))
    return sorted(ids, key=ids.get)
