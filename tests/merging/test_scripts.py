"""`only_scripts`, against a slow twin, and by what it promises of other text."""

from collections import Counter

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models

from bytelevel import ALPHABET, printable, to_bytes
from evenlex import UserError
from internals import MergeOptions, TextRules, TokenizerConfig, script_table, train_bpe
from merging.twins import apply_merge, count_pairs, pairs, spelled, tables
from trained import trained as reference
from trainers.corpora import lines, trained, trained_run

CONTINUATION = bytes(range(0x80, 0xC0))
OWN = regex.compile(r"[\p{Ethiopic}\p{Adlam}\p{Greek}]")
# Cherokee begins with the bytes of Ethiopic's supplement, and ∀ ends with those of ሀ.
WORDS = st.dictionaries(
    st.text("ab λሀሁለᎀᎠ∀😀𞤀", min_size=1, max_size=8), st.integers(1, 12), min_size=1, max_size=15
)
ETHIOPIC = lines(150, 1, ["ሀለሐመሠረሰሸቀበተ", "etaoinshrdlu", "აბგდევ"])
OTHER_TEXT = [*lines(40, 2), *lines(20, 3, ["აბგდევ", "ạảấầ∀"]), "def f(x):\n\treturn x ** 2 \x04"]


def is_allowed(left, right, counts):
    raw = to_bytes(left + right)
    if OWN.search(raw.decode(errors="ignore")):
        return True
    start = raw[max(0, len(raw.rstrip(CONTINUATION)) - 1) :]
    if to_bytes(right).strip(CONTINUATION) or start[0] in CONTINUATION:
        return False
    votes = Counter()
    for word, count in counts.items():
        for character in word:
            votes[bool(OWN.match(character))] += count * character.encode().startswith(start)
    return votes[True] > votes[False]


def slow_extension(counts, base):
    words, tokens, made = spelled({printable(w): n for w, n in counts.items()}), base.tokens[:], []
    for pair in pairs(base):
        apply_merge(words, pair, "".join(pair))
    while found := {p: n for p, n in count_pairs(words).items() if is_allowed(*p, counts)}:
        made.append(pair := min(found, key=lambda p: (-found[p], *map(tokens.index, p))))
        tokens += {"".join(pair)} - set(tokens)
        apply_merge(words, pair, "".join(pair))
    return made


@settings(max_examples=40)
@given(WORDS, WORDS, st.integers(0, 12))
def test_the_rule_equals_its_slow_twin(old, new, merges):
    common = {"byte_level": True, "initial_alphabet": ALPHABET}
    base = train_bpe(tables(old), MergeOptions(num_merges=merges, **common))
    rules = TextRules.from_config(TokenizerConfig())
    table = script_table(["Ethi", "Adlm", "Grek"], tables(new), rules)
    model = train_bpe(tables(new), MergeOptions(num_merges=999, scripts=table, **common), base)
    assert pairs(model) == pairs(base) + slow_extension(new, base)


@pytest.mark.parametrize(
    ("kind", "trainer"),
    [
        ("gpt2", {}),
        ("falcon", {}),
        ("suffix", {}),
        ("byte fallback", {}),
        ("o200k", {"type": "parity_bpe"}),
        ("unigram", {"type": "unigram"}),
    ],
)
def test_other_text_keeps_its_ids(tmp_path, kind, trainer):
    old = reference(kind)
    old.save(file := f"{tmp_path}/old.json")
    trainer = trainer | {"extend": file, "only_scripts": ["Ethi"], "vocab_size": 1300}
    new = trained(trainer, None, {"one": ETHIOPIC[:75], "two": ETHIOPIC[75:]})
    assert new.get_vocab_size() == 1300
    assert [new.encode(t).ids for t in OTHER_TEXT] == [old.encode(t).ids for t in OTHER_TEXT]
    assert len(new.encode(ETHIOPIC[0])) < 0.7 * len(ETHIOPIC[0])


def test_missing_bytes_are_added_only_for_the_scripts(tmp_path):
    old = Tokenizer(models.BPE({letter: i for i, letter in enumerate("etaĠ")}, []))
    old.pre_tokenizer = reference("gpt2").pre_tokenizer
    old.save(file := f"{tmp_path}/old.json")
    new = trained({"extend": file, "only_scripts": ["Khmr"], "num_merges": 0}, None, ETHIOPIC)
    khmer = regex.findall(r"\p{Khmer}", "".join(map(chr, range(0x2000))))
    assert set(new.get_vocab()) == {*"etaĠ", *printable("".join(khmer))}


def test_characters_that_share_first_bytes_are_named(tmp_path):
    reference("gpt2").save(file := f"{tmp_path}/old.json")
    trainer = {"extend": file, "only_scripts": ["Thai"], "num_merges": 9}
    [warning] = trained_run(trainer, None, lines(20, 0, ["กขคงจ"])).manifest["warnings"]
    assert warning.endswith("the same bytes: ฿.")


@pytest.mark.parametrize(
    ("trainer", "message"),
    [
        ({"only_scripts": ["Ethi"]}, "only_scripts needs extend"),
        ({"only_scripts": ["Etho"], "extend": "x", "num_merges": 1}, "Etho is no script"),
    ],
)
def test_mistakes_are_refused(trainer, message):
    with pytest.raises(UserError, match=message):
        trained(trainer)
