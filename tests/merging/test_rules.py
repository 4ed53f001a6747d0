"""`whole_characters` and `require_support`, against slow twins and on planted secrets."""

import random
import re
import string
from itertools import accumulate

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evenlex
from assessment.invented import lines, write
from bytelevel import ALPHABET, printable, to_bytes
from commands import printed
from internals import MergeOptions, ParityOptions, counts_corpus, train_bpe, train_parity
from merging.twins import apply_merge, count_pairs, pairs, spelled, table, tables

CONTINUATION = bytes(range(0x80, 0xC0))
WORDS = st.dictionaries(
    st.text("aab éè語誤😀", min_size=1, max_size=10), st.integers(1, 12), min_size=1, max_size=20
)


def is_whole(raw):
    return raw.decode(errors="ignore").encode() == raw


def keeps_characters_whole(left, right):
    left_bytes, right_bytes = to_bytes(left), to_bytes(right)
    if right_bytes.strip(CONTINUATION):
        return is_whole(left_bytes + right_bytes)
    return bool(left_bytes.strip(CONTINUATION))  # further bytes of a character that left began


def has_support(token, occurrences):
    characters = bytes(byte for byte in to_bytes(token) if byte not in CONTINUATION)
    inner = len(characters.strip(b" "))
    return len(characters) <= 64 and (inner <= 4 or occurrences >= inner)


def slow_bpe_with_rules(counts, occurrences, merges, whole, support, base=None):
    """Returns each new merge, and whether its token has support."""
    weighted, real = (
        spelled({printable(word): own[word] for word in counts}) for own in (counts, occurrences)
    )
    tokens, made = list(base.tokens) if base else sorted(ALPHABET), []
    inherited = set(tokens)

    def merge(pair):
        for words in (weighted, real):
            apply_merge(words, pair, "".join(pair))

    for pair in pairs(base) if base else ():
        merge(pair)
    while len(made) < merges:
        found, seen = count_pairs(weighted), count_pairs(real)
        for pair in sorted(found, key=lambda pair: (-found[pair], *map(tokens.index, pair))):
            token = "".join(pair)
            completes = pair[0] in inherited and not to_bytes(pair[1]).strip(CONTINUATION)
            supported = completes or has_support(token, seen[pair])
            is_broken = whole and not keeps_characters_whole(*pair)
            if not is_broken and (supported or not support):
                break
        else:
            break
        made.append((pair, supported))
        tokens.append(token)
        merge(pair)
    return made


def options(merges, whole=False, support=False):
    return MergeOptions(
        num_merges=merges,
        byte_level=True,
        initial_alphabet=ALPHABET,
        whole_characters=whole,
        require_support=support,
    )


@settings(max_examples=200)
@given(WORDS, st.integers(0, 80), st.booleans(), st.booleans(), st.sampled_from([1, 40]))
def test_the_rules_equal_their_slow_twin(occurrences, merges, whole, support, weight):
    counts = {word: count * weight for word, count in occurrences.items()}
    words = table(counts).append_column("occurrences", pa.array(occurrences.values(), pa.int64()))
    model = train_bpe({"x": words}, options(merges, whole, support))
    expected = slow_bpe_with_rules(counts, occurrences, merges, whole, support)
    assert pairs(model) == [pair for pair, _ in expected]
    assert model.details.get("unsupported_tokens", 0) == sum(not has for _, has in expected)


@settings(max_examples=100)
@given(WORDS, WORDS, st.integers(0, 25))
def test_the_rules_bind_only_new_tokens(old, new, inherited):
    base = train_bpe(tables(old), options(inherited))
    model = train_bpe(tables(new), options(60, whole=True, support=True), base)
    expected = slow_bpe_with_rules(new, new, 60, True, True, base)
    assert pairs(model) == pairs(base) + [pair for pair, _ in expected]


def test_a_character_that_an_old_token_begins_is_completed():
    base = train_bpe(tables({" ሀ": 9, " ፈ": 9}), options(1))
    assert to_bytes(base.tokens[-1]) == b" \xe1"
    model = train_bpe(tables({" ሰላም": 9}), options(30, whole=True), base)
    assert model.tokens[-1] == printable(" ሰላም")


@settings(max_examples=60)
@given(WORDS, WORDS, st.sampled_from(["balanced", "base", "window"]))
def test_every_parity_variant_keeps_the_rules(one, other, variant):
    parity = ParityOptions(variant, ratio={"l0": 1, "l1": 1.5})
    model = train_parity(tables(one, other), {}, options(80, True, True), parity)
    words = [entry for own in (one, other) for entry in own.items()]
    for token in model.tokens[256:]:
        raw = to_bytes(token)
        pair_positions = re.compile(b"(?=%s)" % re.escape(raw))
        assert has_support(
            token, sum(len(pair_positions.findall(w.encode())) * n for w, n in words)
        )
        assert is_whole(raw) or not raw[1:].strip(CONTINUATION)


def test_no_token_has_over_64_characters():
    model = train_bpe(tables({"語" * 10**5: 10**6}), options(50, support=True))
    assert max(len(to_bytes(token)) for token in model.tokens) == 64 * 3


SECRETS = ["".join(random.Random(n).choices(string.ascii_lowercase, k=14)) for n in range(6)]


def with_secrets(folder, weight=1, **trainer):
    """A run with room for every word. The secrets stand one to six times in the small language."""
    rng = random.Random(0)
    rare = ["".join(rng.choices("бвгджзклмнпрст", k=9)) for _ in range(20_000)]
    zipf = list(accumulate(1 / rank for rank in range(1, len(rare) + 1)))
    large = [" ".join(rng.choices(rare, cum_weights=zipf, k=20)) for _ in range(3000)]
    planted = [f"my password is {text} ok" for n, text in enumerate(SECRETS) for _ in range(n + 1)]
    write(folder / "large.txt", large)
    write(folder / "small.txt", lines("ccc_Deva", 300, "corpus") + planted)
    corpus = [
        {"path": f"{folder}/large.txt", "language": "rus"},
        {"path": f"{folder}/small.txt", "language": "hin", "weight": weight},
    ]
    trainer = {"vocab_size": 128_000, **trainer}
    return evenlex.train({"output": f"{folder}/run", "corpus": corpus, "trainer": trainer})


def quoted(run):
    parts = {secret[i : i + 9] for secret in SECRETS for i in range(6)}
    return [token for token in run.tokenizer.get_vocab() if any(part in token for part in parts)]


@pytest.mark.parametrize("weight", [1, 40])
@pytest.mark.parametrize("trainer", [{"type": "parity_bpe"}, {"require_support": True}])
def test_a_rare_string_is_in_no_token(tmp_path, trainer, weight):
    run = with_secrets(tmp_path, weight, **trainer)
    assert quoted(run) == [] and "Support" not in printed("show", run.url)


def test_thinning_raises_no_support(tmp_path, monkeypatch):
    monkeypatch.setattr(counts_corpus, "find_thresholds", lambda *_: {"hin": 14})
    run = with_secrets(tmp_path, type="parity_bpe", memory="1GB")
    assert run.manifest["thinning"] == {"hin": 14} and quoted(run) == []
    free = with_secrets(tmp_path / "free", type="parity_bpe", memory="1GB", require_support=False)
    assert quoted(free)


@pytest.mark.parametrize("trainer", [{}, {"type": "parity_bpe", "require_support": False}])
def test_a_run_without_the_rule_says_how_many_tokens_lack_support(tmp_path, trainer):
    run = with_secrets(tmp_path, **trainer)
    lacking = run.manifest["model"]["unsupported_tokens"]
    assert lacking >= len(quoted(run)) >= len(SECRETS)
    assert f"{lacking:,} tokens are long and rare" in printed("show", run.url)
