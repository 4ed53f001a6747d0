"""The model kernels against `tokenizers`, on generated vocabularies."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models

from evenlex import UserError
from internals import WordModel, code_points, offsets_of, saved_model

LETTERS = "aaabb#é語😀"
BYTES = [f"<0x{byte:02X}>" for byte in sorted(set(f"{LETTERS}</w>".encode()))]
TOKENS = st.lists(st.text(LETTERS, min_size=1, max_size=3), max_size=25)
WORDS = st.lists(st.text(LETTERS, min_size=1, max_size=12), max_size=8)
SOME_BYTES = st.integers(0, len(BYTES)).map(lambda at: BYTES[:at] + BYTES[at + 1 :])
UNKNOWN = st.sampled_from(["?", "a", "ab"])


def numbered(tokens):
    return {token: index for index, token in enumerate(dict.fromkeys(tokens))}


@st.composite
def bpe(draw):
    prefix, suffix = draw(st.sampled_from(["", "##"])), draw(st.sampled_from(["", "</w>"]))
    symbols = sorted({p + c + s for c in LETTERS for p in ("", prefix) for s in ("", suffix)})
    tokens = [symbol for symbol in symbols if draw(st.integers(0, 4))] + [prefix + "a"]
    merges = []
    for _ in range(draw(st.integers(0, 25))):
        left = draw(st.sampled_from(tokens))
        right = draw(st.sampled_from([t for t in tokens if t.startswith(prefix) and t != prefix]))
        merges.append((left, right))
        tokens.append(left + right[len(prefix) :])
    options = {name: draw(st.booleans()) for name in ("fuse_unk", "byte_fallback", "ignore_merges")}
    options |= {"unk_token": draw(st.none() | UNKNOWN)}
    options |= {"continuing_subword_prefix": prefix or None, "end_of_word_suffix": suffix or None}
    vocab = numbered([*tokens, "?", "a", "ab", *draw(SOME_BYTES)])
    return models.BPE(vocab, merges, **{name: value for name, value in options.items() if value})


@st.composite
def wordpiece(draw):
    prefix, unknown = draw(st.sampled_from(["", "##", "語"])), draw(UNKNOWN)
    return models.WordPiece(
        numbered([*draw(TOKENS), unknown, *(prefix + token for token in draw(TOKENS))]),
        unk_token=unknown,
        continuing_subword_prefix=prefix,
        max_input_chars_per_word=draw(st.sampled_from([3, 100])),
    )


@st.composite
def wordlevel(draw):
    return models.WordLevel(numbered([*draw(TOKENS), "?"]), unk_token="?")


@st.composite
def unigram(draw):
    tokens = [draw(UNKNOWN), *draw(TOKENS), *draw(SOME_BYTES)]
    scores = st.sampled_from([-1.0, -2.0, -0.1, -0.2, -0.3, -30.0])
    return models.Unigram([(token, draw(scores)) for token in tokens], 0, draw(st.booleans()))


def encode(model, words):
    fast = WordModel(saved_model(Tokenizer(model)))
    ids, offsets = fast.encode(code_points("".join(words)), offsets_of(words))
    return [ids[offsets[i] : offsets[i + 1]].tolist() for i in range(len(words))]


@pytest.mark.parametrize("kind", [bpe, wordpiece, wordlevel, unigram])
@settings(max_examples=150)
@given(data=st.data(), words=WORDS)
def test_ids_equal_those_of_tokenizers(kind, data, words):
    model = data.draw(kind())
    words = [*words, *LETTERS, "aaab", "abab", "a語語b", "é😀aa", "bb#a"]
    assert encode(model, words) == [[token.id for token in model.tokenize(w)] for w in words]


@pytest.mark.parametrize(
    "model",
    [
        models.BPE({"a": 0}, [], unk_token="?"),
        models.WordPiece({"a": 0}, unk_token="?"),
        models.WordLevel({"a": 0}, unk_token="?"),
        models.Unigram([("a", -1.0)], None, False),
    ],
)
def test_unknown_text_without_an_unknown_token_is_named(model):
    assert encode(model, ["a"]) == [[0]]
    with pytest.raises(UserError, match="cannot encode 'xé'"):
        encode(model, ["a", "xé", "a"])
