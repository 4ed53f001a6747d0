"""Compare random patterns and text rules with `tokenizers`, with bounds checks on.

PYTHONPATH=tests python -m text.fuzz SECONDS [FIRST_SEED]
"""

import os

os.environ["NUMBA_BOUNDSCHECK"] = "1"  # before Numba is imported

import random
import sys
import tempfile
import time

from tokenizers import AddedToken

from evenlex import UserError
from internals import PRESETS, is_fast
from text import twin

BEHAVIORS = ["Isolated", "Removed", "Contiguous", "MergedWithPrevious", "MergedWithNext"]
CHARACTERS = [
    *"aabstfik' 1.é一😀",
    *(r"\s", r"\S", r"\d", r"\w", r"\W", r"\n", r"\.", r"\x41", r"\u0301", r"\x{1F600}"),
    *(r"\p{L}", r"\p{Lu}", r"\P{N}", r"\p{M}", r"\p{Han}", r"\p{^Ll}", r"[\r\n]", r"[^\s\p{L}]"),
    *("[ab]", "[^a]", "[s]", "[sS]", "[a-z]", "[[:alpha:]]", r"[a[1\]]]", r"[\w&&[^a]]"),
]
QUANTIFIERS = [
    *("?", "*", "+", "+", "??", "*?", "+?", "?+", "*+", "++"),
    *("{2}", "{1,3}", "{,2}", "{2,}", "{1,2}?", "{1,3}+", "{2}?", "{0}", "{1}"),
]
PATTERN_ATOMS = [*"aaabbsstfikAS'  1.\n\ré一😀ſßﬁﬆ\u212a\u0301]", "ss"]


def random_pattern(rng, depth=0):
    def item():
        kind = rng.random()
        if kind < 0.06:
            return rng.choice(["$", r"\z", r"\A"])
        if kind < 0.12:
            letters = rng.choices([*"stfik'|", "[s]", "[sS]", "[st]", "(?:s)", "s?"], k=3)
            atom = f"(?i:{''.join(letters)})"
        elif kind < 0.3 and depth < 2:
            opening = rng.choice(["(", "(?:", "(?:", "(?=", "(?!"])
            atom = f"{opening}{random_pattern(rng, depth + 1)})"
            if opening[-1] in "=!":
                return atom
        else:
            atom = rng.choice(CHARACTERS)
        return atom + (rng.choice(QUANTIFIERS) if rng.random() < 0.4 else "")

    return "|".join(
        "".join(item() for _ in range(rng.randint(1, 3))) for _ in range(rng.randint(1, 3))
    )


def random_split(rng):
    return twin.split(random_pattern(rng), rng.choice(BEHAVIORS), rng.random() < 0.3)


def random_normalizer(rng):
    def flip():
        return rng.random() < 0.5

    bert = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
    content = rng.choice(["", " ", "▁", "e\u0301", "\u0323", "ab"])
    return rng.choice(
        [
            *("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt"),
            {"type": "BertNormalizer"} | {option: flip() for option in bert},
            {"type": "Strip", "strip_left": flip(), "strip_right": flip()},
            {"type": "Prepend", "prepend": "▁"},
            twin.replace(content, String=rng.choice(twin.HOSTILE)),
            twin.replace(content, Regex=rng.choice([r"\s+", " {2,}", r"\p{M}", r"\d\z|\A\w"])),
        ]
    )


def random_pre_tokenizer(rng):
    def flip():
        return rng.random() < 0.5

    scheme = rng.choice(["always", "first", "never"])
    return rng.choice(
        [
            *("Whitespace", "WhitespaceSplit", "BertPreTokenizer"),
            {"type": "ByteLevel", "add_prefix_space": flip(), "use_regex": flip()},
            {"type": "Metaspace", "prepend_scheme": scheme, "split": flip()},
            {"type": "Metaspace", "prepend_scheme": scheme, "replacement": rng.choice("_. ")},
            {"type": "Digits", "individual_digits": flip()},
            {"type": "Punctuation", "behavior": rng.choice(BEHAVIORS)},
            {"type": "CharDelimiterSplit", "delimiter": rng.choice(". ▁")},
            twin.split(r"\s", rng.choice(BEHAVIORS), flip()),
            rng.choice(list(PRESETS.values()))["pre_tokenizer"],
        ]
    )


def random_special(rng):
    flags = ("single_word", "lstrip", "rstrip", "normalized")
    content = rng.choice(["<s>", "</s>", "<s>>", "[MASK]", "the", "É", "ss", "\n", "a ", "😀"])
    return AddedToken(content, **{flag: rng.random() < 0.3 for flag in flags})


def pattern_case(rng):
    splits = [random_split(rng) for _ in range(rng.choice([1, 1, 1, 2]))]
    rules = twin.make_rules(pre_tokenizer=twin.sequence("pretokenizers", *splits))
    return rules, twin.hostile_documents(rng, 700, PATTERN_ATOMS)


def rules_case(rng):
    def some(make):
        return [make(rng) for _ in range(rng.choice([0, 1, 1, 2, 3]))]

    rules = twin.make_rules(
        some(random_special),
        normalizer=twin.sequence("normalizers", *some(random_normalizer)),
        pre_tokenizer=twin.sequence("pretokenizers", *some(random_pre_tokenizer)),
    )
    return rules, twin.hostile_documents(rng, 400)


def check(seed):
    """Whether the seed gave fast rules that could be compared."""
    rng = random.Random(seed)
    try:
        rules, documents = (pattern_case if seed % 3 else rules_case)(rng)
    except UserError:  # not a pattern for Oniguruma
        return False
    if not is_fast(rules):
        return False
    try:
        expected = twin.reference_words(rules, documents)
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        return False  # `tokenizers` loses track of its offsets after some normalizers
    try:
        twin.assert_same_words(rules, documents, expected)
    except Exception as error:
        error.add_note(f"seed {seed}: {rules!a}")
        raise
    return True


def main(seconds, seed=0):
    deadline, compared = time.monotonic() + seconds, 0
    while time.monotonic() < deadline:
        compared += check(seed)
        seed += 1
    print(f"No difference on {compared} sets of rules. The next seed is {seed}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["EVENLEX_CACHE"]:  # for so many automata
        main(*map(int, sys.argv[1:]))
