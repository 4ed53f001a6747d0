"""The words that `tokenizers` makes, and hostile text to compare on."""

from collections import Counter

import pyarrow as pa
from tokenizers import Tokenizer, models

from bytelevel import to_bytes
from internals import TextRules, TokenizerConfig, WordCounter, index_words, load

HOSTILE = [
    *"aabsStTdDmMfikKAZ019'''     \n\n\r\t.,/!-_<>|[]",
    *("ll", "LL", "re", "Ve", "ss", "st", "\r\n", "   ", "12345", "the", "HTTPServer"),
    *"\0\x0b\x1c\x7f\x85\xa0\xad\u180e\u2003\u200b\u200d\u2028\u3000\ufeff\ufffd▁▁",  # blanks
    *"ſ\u212aßẞﬁﬆİıΣςǅʰÉé\u212bÅ",  # odd cases and folds
    *"\u0301\u0301\u0323\u0308\u0327\u0338\u0344\u0345\u034f\u0f73\u3099\uff9e",  # marks
    *("क", "\u093c", "\u0958", "\u094d", "\u093e", "\u09c7", "\u09be", "ก", "\u0e33", "\u0e48"),
    *"가각\u1100\u1161\u11a8ㅏ一龥豈\uf900かｶー。，“€=☃",
    *"²½Ⅳ٣①ﷺ¨",
    *"😀𝐀𐐀𠀀\U0001d15e\U0001d165\U0001e94a\U00011f04\U00050000\U000e0100\U000f0000\U0010ffff",
    *("<s>", "</s>", "<s>>", "[MASK]", "[mask]"),
]


def hostile_documents(rng, count, atoms=HOSTILE):
    """Each draws on a few atoms only, so that rare ones meet."""
    documents = []
    for _ in range(count):
        few = rng.choices(atoms, k=rng.choice([2, 4, 8, 40]))
        documents.append("".join(rng.choices(few, k=rng.choice([0, 1, 2, 3, 5, 9, 20, 50]))))
    return documents


def make_rules(specials=(), **config):
    return TextRules.from_config(TokenizerConfig(**config), specials)


def sequence(key, *parts):
    return {"type": "Sequence", key: [{"type": x} if isinstance(x, str) else x for x in parts]}


def split(pattern, behavior="Isolated", invert=False):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": invert}


def replace(content, **pattern):
    return {"type": "Replace", "pattern": pattern, "content": content}


def reference_words(rules, documents):
    """For each document its words, and in a tuple each special token."""
    tokenizer = Tokenizer(models.Unigram([("", 0.0)], 0, False))
    tokenizer.normalizer = load("normalizer", rules.normalizer)
    tokenizer.pre_tokenizer = load("pre_tokenizer", rules.pre_tokenizer)
    tokenizer.add_tokens(list(rules.special_tokens))
    specials = {id_: (x.content,) for id_, x in tokenizer.get_added_tokens_decoder().items()}
    readable = (lambda word: to_bytes(word).decode()) if rules.byte_level else str
    return [
        [specials.get(id_) or readable(word) for id_, word in zip(e.ids, e.tokens, strict=True)]
        for e in map(tokenizer.encode, documents)
    ]


def our_words(rules, documents):
    words, ids, offsets = index_words(rules, pa.array(documents, pa.large_string()))
    assert (ids.dtype, offsets.dtype, len(offsets)) == ("int32", "int64", len(documents) + 1)
    assert len(set(words.to_pylist())) == len(words)
    names = words.to_pylist() + [(token.content,) for token in reversed(rules.special_tokens)]
    flat = [names[id_] for id_ in ids.tolist()]
    return [flat[offsets[i] : offsets[i + 1]] for i in range(len(documents))]


def our_counts(rules, documents):
    counter = WordCounter(rules)
    counter.add(pa.array(documents, pa.large_string()))
    table = counter.drain()
    counts = dict(zip(table["word"].to_pylist(), table["count"].to_pylist(), strict=True))
    assert len(counts) == len(table)
    return counts


def assert_same_words(rules, documents, expected=None):
    expected = expected or reference_words(rules, documents)
    for document, ours, theirs in zip(
        documents, our_words(rules, documents), expected, strict=True
    ):
        assert ours == theirs, f"{document[:200]!a}: {ours[:50]!a}, not {theirs[:50]!a}"
    counts = Counter(word for words in expected for word in words if isinstance(word, str))
    assert our_counts(rules, documents) == counts
