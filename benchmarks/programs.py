"""Programs that the table times: the peers, as their documentation shows, and our classes.

    programs.py PROGRAM OUTPUT VOCAB_SIZE FILE... [--dev FOLDER]

Each library is imported inside its function, so a process pays for that library alone.
"""

import argparse
import os
import shutil
from functools import partial
from importlib import import_module
from itertools import chain, islice
from pathlib import Path


def lines(*files):
    for file in files:
        with open(file, encoding="utf-8", newline="\n") as text:
            yield from text


def gigabpe(job):
    import gigabpe

    output = str(job.output / "tokenizer.json")
    gigabpe.train_tokenizer(
        job.files, vocab_size=job.vocab_size, output=output, pretokenizer="bytelevel"
    )


def rustbpe(job):
    import rustbpe

    gpt2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
    rustbpe.Tokenizer().train_from_iterator(lines(*job.files), job.vocab_size, pattern=gpt2)


def youtokentome(job, library="youtokentome"):
    joined = job.output / "joined.txt"  # it reads a single file
    with joined.open("wb") as out:
        for file in job.files:
            with open(file, "rb") as text:
                shutil.copyfileobj(text, out)
    import_module(library).BPE.train(str(joined), str(job.output / "model"), job.vocab_size)
    joined.unlink()


def sentencepiece(job, model_type="bpe"):
    import sentencepiece

    sentencepiece.SentencePieceTrainer.train(
        input=job.files,
        model_prefix=str(job.output / "model"),
        model_type=model_type,
        vocab_size=job.vocab_size,
        character_coverage=1.0,
        max_sentence_length=1 << 30,  # by default it skips lines over 4 KB
        num_threads=os.cpu_count(),
        minloglevel=2,
    )


def untrained(kind, size):
    """A tokenizer, and the options of its trainer."""
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

    bytes_, unknown = pre_tokenizers.ByteLevel(add_prefix_space=False), ["[UNK]"]
    alphabet = {"initial_alphabet": bytes_.alphabet()}
    model, split, options = {
        "Bpe": (models.BPE(), bytes_, alphabet),
        "ParityBpe": (models.BPE(), bytes_, alphabet | {"total_symbols": True}),
        "WordPiece": (models.WordPiece(), pre_tokenizers.BertPreTokenizer(), {}),
        "WordLevel": (models.WordLevel(unk_token="[UNK]"), pre_tokenizers.Whitespace(), {}),
        "Unigram": (models.Unigram(), pre_tokenizers.Metaspace(), {"unk_token": "[UNK]"}),
    }[kind]
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = split
    tokenizer.normalizer = normalizers.BertNormalizer() if kind == "WordPiece" else None
    options = options or {"special_tokens": unknown}
    return tokenizer, options | {"num_merges" if kind == "ParityBpe" else "vocab_size": size}


def train_class(library, kind, job):
    """Ours are fed by iterators. `tokenizers` reads the files itself, where it can."""
    tokenizer, options = untrained(kind, job.vocab_size)
    trainer_class = getattr(import_module(f"{library}.trainers"), f"{kind}Trainer")
    trainer, texts = trainer_class(show_progress=False, **options), map(lines, job.files)
    if kind == "ParityBpe":
        dev = [[line.rstrip("\n") for line in lines(job.dev / Path(f).name)] for f in job.files]
        trainer.train_from_iterator(tokenizer, list(texts), dev)
    elif library == "evenlex":
        trainer.train_from_iterator(tokenizer, chain.from_iterable(texts))
    else:
        tokenizer.train(job.files, trainer)
    tokenizer.save(str(job.output / "tokenizer.json"))


def tokenizers_encode(job):
    """Encode the files with the run that the bench keeps."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(job.output.with_name("kept") / "tokenizer.json"))
    texts = (line.rstrip("\n") for line in lines(*job.files))
    while batch := list(islice(texts, 10_000)):
        tokenizer.encode_batch(batch, add_special_tokens=False)


PROGRAMS = {
    "gigabpe": gigabpe,
    "rustbpe": rustbpe,
    "youtokentome": youtokentome,
    "sentencepiece": sentencepiece,
    "sentencepiece_unigram": partial(sentencepiece, model_type="unigram"),
    "tokenizers": partial(train_class, "tokenizers", "Bpe"),
    "tokenizers_parity": partial(train_class, "tokenizers", "ParityBpe"),
    "tokenizers_wordpiece": partial(train_class, "tokenizers", "WordPiece"),
    "tokenizers_wordlevel": partial(train_class, "tokenizers", "WordLevel"),
    "tokenizers_encode": tokenizers_encode,
    "evenlex_youtokentome": partial(youtokentome, library="evenlex"),
}
for kind in ("Bpe", "ParityBpe", "WordPiece", "WordLevel", "Unigram"):
    PROGRAMS[f"evenlex_{kind.lower()}"] = partial(train_class, "evenlex", kind)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", choices=PROGRAMS)
    parser.add_argument("output", type=Path)
    parser.add_argument("vocab_size", type=int)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--dev", type=Path)
    arguments = parser.parse_args()
    PROGRAMS[arguments.program](arguments)
