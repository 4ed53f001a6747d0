"""Small tokenizers of every kind, trained by `tokenizers` on the sample corpus."""

import functools
import tempfile
from importlib.resources import files

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, trainers
from tokenizers import pre_tokenizers as splits

from evenlex.export import export
from internals import PRESETS

BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
O200K = PRESETS["o200k"]["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"]


def sample(part):
    folder = files("evenlex") / "starter" / "sample" / part
    texts = [file.read_text("utf-8") for file in sorted(folder.iterdir(), key=str)]
    return [line for text in texts for line in text.splitlines()]


def _byte_level(split, normalizer=None):
    trainer = {"initial_alphabet": splits.ByteLevel.alphabet()}
    return models.BPE(), normalizer, split, decoders.ByteLevel(), trainer


def _recipes():
    to_bytes = splits.ByteLevel(add_prefix_space=False, use_regex=False)
    gpt2, suffix = splits.ByteLevel(add_prefix_space=False), {"end_of_word_suffix": "</w>"}
    return {
        "gpt2": _byte_level(gpt2),
        "nfc": _byte_level(gpt2, normalizers.NFC()),
        "prefix space": _byte_level(splits.ByteLevel()),
        "o200k": _byte_level(splits.Sequence([splits.Split(Regex(O200K), "isolated"), to_bytes])),
        "falcon": _byte_level(splits.Sequence([gpt2, splits.Digits()])),
        "unsplit": (models.BPE(unk_token="[UNK]"), None, None, decoders.Fuse(), {}),
        "suffix": (
            models.BPE(unk_token="[UNK]", **suffix),
            normalizers.Lowercase(),
            splits.Whitespace(),
            decoders.BPEDecoder(),
            suffix,
        ),
        "byte fallback": (
            models.BPE(unk_token="[UNK]", byte_fallback=True),
            None,
            splits.Metaspace(),
            decoders.Sequence([decoders.ByteFallback(), decoders.Metaspace()]),
            {"special_tokens": ["[UNK]", "<s>", *BYTES]},
        ),
        "wordpiece": (
            models.WordPiece(unk_token="[UNK]"),
            normalizers.BertNormalizer(),
            splits.BertPreTokenizer(),
            decoders.WordPiece(),
            {},
        ),
        "wordlevel": (models.WordLevel(unk_token="[UNK]"), None, splits.Whitespace(), None, {}),
        "unigram": (
            models.Unigram(),
            normalizers.NFKC(),
            splits.Metaspace(),
            decoders.Metaspace(),
            {"unk_token": "[UNK]"},
        ),
    }


KINDS = list(_recipes())


@functools.cache
def _saved(kind, size):
    model, normalizer, split, decoder, options = _recipes()[kind]
    tokenizer = Tokenizer(model)
    tokenizer.normalizer, tokenizer.pre_tokenizer, tokenizer.decoder = normalizer, split, decoder
    options = {"vocab_size": size, "special_tokens": ["[UNK]", "<s>"], **options}
    trainer = getattr(trainers, f"{type(model).__name__.replace('BPE', 'Bpe')}Trainer")
    tokenizer.train_from_iterator(sample("corpus"), trainer(show_progress=False, **options))
    return tokenizer.to_str()


def cut(tokenizer, size):
    """The tokenizer as `export` writes it with this `vocab_size`."""
    with tempfile.TemporaryDirectory() as folder:
        tokenizer.save(f"{folder}/whole.json")
        export(f"{folder}/whole.json", "tokenizer.json", f"{folder}/cut", size)
        return Tokenizer.from_file(f"{folder}/cut/tokenizer.json")


def trained(kind, size=1200):
    """A fresh copy, which the test may change."""
    return Tokenizer.from_str(_saved(kind, size))
