"""Invented languages. Each spells the same concepts with its own syllables, so text is parallel."""

import functools
import random
from itertools import accumulate

import pyarrow as pa
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

CONCEPTS = range(6000)
ZIPF = list(accumulate(1 / (rank + 2) for rank in CONCEPTS))
LETTERS = {
    "Latn": ("bcdfghjklmnprstvwz", "aeiouéöà"),
    "Cyrl": ("бвгджзклмнпрстфхцш", "аеиоуыя"),
    "Deva": ("कखगचजटडतदनपबमयरलवस", "ािीुेो"),
    "Arab": ("بتجحدرسشصطعفقكلمنه", "اوي"),
}
LANGUAGES = ("aaa_Latn", "bbb_Latn", "ccc_Deva", "ddd_Cyrl", "eng_Latn")


@functools.cache
def syllables(language):
    consonants, vowels = LETTERS.get(language[-4:], LETTERS["Latn"])
    draw = random.Random(language)
    return [draw.choice(consonants) + draw.choice(vowels) for _ in range(40)]


@functools.cache
def word(language, concept):
    draw = random.Random(f"{language} {concept}")
    return "".join(draw.choices(syllables(language), k=1 + min(3, len(str(concept)) - 1)))


@functools.cache
def lines(language, count, topic):
    """The same `topic` gives the same sentences in every language. Callers share the list."""
    draw = random.Random(topic)
    sentences = [
        draw.choices(CONCEPTS, cum_weights=ZIPF, k=draw.randint(3, 30)) for _ in range(count)
    ]
    return [" ".join(word(language, concept) for concept in each) + "." for each in sentences]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in text), encoding="utf-8")


def project(folder, languages=LANGUAGES, corpus=400, parallel=100, **trainer):
    """Write a corpus, dev sets and test text, and return a config for them."""
    for part, count in (("corpus", corpus), ("dev", parallel), ("test", parallel)):
        for language in languages:
            write(folder / part / f"{language}.txt", lines(language, count, part))
    dev = f"{folder}/dev/{{language}}.txt"
    return {
        "output": f"{folder}/run",
        "corpus": f"{folder}/corpus/{{language}}.txt",
        "trainer": {"type": "parity_bpe", "variant": "base", "vocab_size": 600, "dev": dev}
        | trainer,
        "evaluate": f"{folder}/test/{{language}}.txt",
    }


def array(text):
    return pa.array(text, pa.large_string())


def reference_tokenizer(kind, size=500):
    """Trained by `tokenizers`, on the first two languages only."""
    unknown = {"special_tokens": ["<unk>"], "vocab_size": size, "show_progress": False}
    model, trainer = {
        "bpe": (models.BPE(unk_token="<unk>"), trainers.BpeTrainer(**unknown)),
        "wordpiece": (models.WordPiece(unk_token="<unk>"), trainers.WordPieceTrainer(**unknown)),
        "wordlevel": (models.WordLevel(unk_token="<unk>"), trainers.WordLevelTrainer(**unknown)),
        "unigram": (models.Unigram(), trainers.UnigramTrainer(unk_token="<unk>", **unknown)),
    }[kind]
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.train_from_iterator([lines(name, 100, "corpus") for name in LANGUAGES[:2]], trainer)
    return tokenizer
