"""Seeded text, and a run from a config that skips the files."""

import random

from tokenizers import Tokenizer

from evenlex.algorithms.base import text_rules, train_model
from evenlex.config.load import load_config
from evenlex.counts.tables import count_documents
from evenlex.kernels.arrays import string_column
from evenlex.model.files import tokenizer_files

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


def configured(trainer, tokenizer=None):
    settings = {
        "output": "out",
        "corpus": "text.txt",
        "trainer": trainer,
    }
    return load_config(settings | {"tokenizer": tokenizer or {}})


def trained_files(trainer, tokenizer=None, texts=None, workers=2):
    config = configured(trainer, tokenizer)
    rules = text_rules(config)
    texts = texts if isinstance(texts, dict) else {"und": lines() if texts is None else texts}
    corpus = {name: count_documents(rules, [string_column(t)], 1) for name, t in texts.items()}
    model = train_model(config.trainer, rules, corpus, {}, workers)
    return tokenizer_files(model, config.trainer, rules)


def trained(trainer, tokenizer=None, texts=None):
    return Tokenizer.from_buffer(trained_files(trainer, tokenizer, texts)["tokenizer.json"])


def vocabulary(tokenizer):
    """The tokens by id. The ids must be distinct and leave no gap."""
    ids = tokenizer.get_vocab()
    assert sorted(ids.values()) == list(range(len(ids)))
    return sorted(ids, key=ids.get)
