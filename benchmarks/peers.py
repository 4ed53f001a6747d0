"""Train one peer on text files, as its own documentation shows. `train.py` times this script.

    peers.py PEER OUTPUT VOCAB_SIZE FILE... [--dev FOLDER]

Each peer is imported inside its function, so a process pays for that peer alone.
"""

import argparse
import os
import shutil
from itertools import islice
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


def youtokentome(job):
    import youtokentome

    joined = job.output / "joined.txt"  # it reads a single file
    with joined.open("wb") as out:
        for file in job.files:
            with open(file, "rb") as text:
                shutil.copyfileobj(text, out)
    youtokentome.BPE.train(str(joined), str(job.output / "model"), job.vocab_size)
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


def sentencepiece_unigram(job):
    sentencepiece(job, "unigram")


def reference(job, model, pre_tokenizer, trainer, normalizer=None, **options):
    import tokenizers

    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    tokenizer.train(job.files, trainer(vocab_size=job.vocab_size, show_progress=False, **options))
    tokenizer.save(str(job.output / "tokenizer.json"))


def tokenizers(job):
    from tokenizers import models, pre_tokenizers, trainers

    split = pre_tokenizers.ByteLevel(add_prefix_space=False)
    reference(job, models.BPE(), split, trainers.BpeTrainer, initial_alphabet=split.alphabet())


def from_iterator(job, train):
    from tokenizers import Tokenizer, models, pre_tokenizers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    train(tokenizer, lines(*job.files))
    tokenizer.save(str(job.output / "tokenizer.json"))


def tokenizers_iterator(job):
    from tokenizers.trainers import BpeTrainer

    trainer = BpeTrainer(vocab_size=job.vocab_size, show_progress=False)
    from_iterator(job, lambda tokenizer, texts: tokenizer.train_from_iterator(texts, trainer))


def evenlex_iterator(job):
    """Not a peer: the same program with the import changed."""
    from evenlex.trainers import BpeTrainer

    trainer = BpeTrainer(vocab_size=job.vocab_size, show_progress=False)
    from_iterator(job, trainer.train_from_iterator)


def tokenizers_parity(job):
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    dev = [[line.rstrip("\n") for line in lines(job.dev / Path(f).name)] for f in job.files]
    trainers.ParityBpeTrainer(
        num_merges=job.vocab_size,
        total_symbols=True,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    ).train_from_iterator(tokenizer, [lines(file) for file in job.files], dev)
    tokenizer.save(str(job.output / "tokenizer.json"))


def tokenizers_wordpiece(job):
    from tokenizers import models, normalizers, pre_tokenizers, trainers

    split, normalizer = pre_tokenizers.BertPreTokenizer(), normalizers.BertNormalizer()
    trainer = trainers.WordPieceTrainer
    reference(job, models.WordPiece(), split, trainer, normalizer, special_tokens=["[UNK]"])


def tokenizers_wordlevel(job):
    from tokenizers import models, pre_tokenizers, trainers

    model, split = models.WordLevel(unk_token="[UNK]"), pre_tokenizers.Whitespace()
    reference(job, model, split, trainers.WordLevelTrainer, special_tokens=["[UNK]"])


def tokenizers_unigram(job):
    from tokenizers import models, pre_tokenizers, trainers

    split = pre_tokenizers.Metaspace()
    reference(job, models.Unigram(), split, trainers.UnigramTrainer, unk_token="[UNK]")


def tokenizers_encode(job):
    """Encode the files with the run that `train.py` keeps."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(job.output.with_name("kept") / "tokenizer.json"))
    texts = (line.rstrip("\n") for line in lines(*job.files))
    while batch := list(islice(texts, 10_000)):
        tokenizer.encode_batch(batch, add_special_tokens=False)


PEERS = {
    peer.__name__: peer
    for peer in (
        gigabpe,
        rustbpe,
        youtokentome,
        sentencepiece,
        sentencepiece_unigram,
        tokenizers,
        tokenizers_iterator,
        evenlex_iterator,
        tokenizers_parity,
        tokenizers_wordpiece,
        tokenizers_wordlevel,
        tokenizers_unigram,
        tokenizers_encode,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("output", type=Path)
    parser.add_argument("vocab_size", type=int)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--dev", type=Path)
    arguments = parser.parse_args()
    PEERS[arguments.peer](arguments)
