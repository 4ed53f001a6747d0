"""Finds faults in text that is in the right language. Each function returns warnings by language.

Those that need whole documents are for `check` alone, since `train` has only counts.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from evenlex.check.labels import Profiles
from evenlex.check.profiles import Profile
from evenlex.counts.tables import Tables
from evenlex.evaluate.overlap import copies
from evenlex.evaluate.sampling import LanguageSample
from evenlex.kernels.arrays import int64s
from evenlex.progress import amount

TINY_BYTES = 12_000  # of distinct words: some 150 lines of news
TINY_SHARE = 0.25  # of the largest language's
OVERLAP_MOST_WORDS = 20_000_000  # a much larger corpus may hold every dev word anyway
LEAST_RESPELLED = 0.004  # of the letters; German has 0.015 that can be decomposed
MOST_REPEATED = 0.5

_EXTENSION = re.compile(r"\.\0?(?:txt|parquet|jsonl?|arrow|[ct]sv)\b", re.IGNORECASE)


def file_names(corpus: Profiles) -> dict[str, str]:
    return {
        name: f"The corpus of {name} holds file names, not text. "
        "Give the files themselves as its `path`; a pattern such as data/*.txt matches many."
        for name, profile in corpus.items()
        if len(_EXTENSION.findall(profile.sample)) > 0.02 * profile.sample_words
    }


def tiny(corpus: Profiles, merges: int, partial: Collection[str]) -> dict[str, str]:
    """Finds corpora far smaller than others, or that a share of the merges would memorise."""
    largest = max(profile.distinct_bytes for profile in corpus.values())
    limit = min(TINY_BYTES, max(TINY_SHARE * largest, 2 * merges / len(corpus)))
    return {
        name: f"The corpus of {name} is tiny: its distinct words come to "
        f"{amount(profile.distinct_bytes)}. Merges made for it will memorise it, and do little "
        "for other text. Add text, or leave the language out."
        for name, profile in corpus.items()
        if profile.distinct_bytes < limit and name not in partial
        # Words that are cut to pieces have few distinct ones in any amount of text.
        if profile.words < TINY_BYTES or not _is_cut_at_marks(profile)
    }


def unicode_forms(corpus: Profiles, dev: Profiles) -> dict[str, str]:
    """Finds languages whose corpus and dev set differ in Unicode form after the normalizer."""
    found = {}
    for name in dev:
        in_corpus, in_dev = _Spelling(corpus[name]), _Spelling(dev[name])
        apart_in_dev, apart_in_corpus = in_dev.apart(in_corpus), in_corpus.apart(in_dev)
        if max(apart_in_dev, apart_in_corpus) > LEAST_RESPELLED:
            sides = (
                ("dev set", "corpus") if apart_in_dev > apart_in_corpus else ("corpus", "dev set")
            )
            found[name] = (
                f"The {sides[0]} of {name} is in another Unicode form than its {sides[1]}: it "
                "decomposes letters that are composed there, so merges for one miss the other. "
                "Set `tokenizer.normalizer: {type: NFC}`."
            )
    return found


class _Spelling:
    """How often each mark stands alone, and how often it is the last part of a composed letter."""

    def __init__(self, profile: Profile) -> None:
        self.alone, self.composed = profile.letters, Counter[str]()
        self.total = profile.letters.total() or 1
        apart = unicodedata.normalize("NFD", " ".join(profile.letters)).split()
        for parts, count in zip(apart, profile.letters.values(), strict=True):
            if len(parts) > 1:
                self.composed[parts[-1]] += count

    def apart(self, other: _Spelling) -> float:
        """The share of letters that are marks standing alone, which the other text composes."""
        share = 0.0
        for mark, count in other.composed.items():
            theirs, ours = count / other.total, self.composed[mark] / self.total
            surplus = self.alone[mark] / self.total - other.alone[mark] / other.total
            if count >= 10 and ours < theirs / 2:
                share += max(0.0, min(theirs - ours, surplus))
        return share


def overlaps(corpus: Tables, dev: Tables) -> dict[str, str]:
    return {
        name: f"The dev set of {name} overlaps its corpus, which holds nearly every word of it. "
        "The language will look cheaper than it is. Take the dev lines out of the corpus."
        for name in dev
        if _holds(corpus[name], dev[name])
    }


def _holds(corpus: pa.Table, dev: pa.Table) -> bool:
    """Whether the corpus lacks far fewer dev words than it should, by Good-Turing's estimate."""
    counts = int64s(corpus["count"])
    once = counts.min()  # more than 1 if the source has a weight
    words = counts.sum() / once
    expected = int64s(dev["count"]).sum() * (counts == once).sum() / words
    if words > OVERLAP_MOST_WORDS or expected < 20:
        return False
    seen = pl.LazyFrame(corpus).join(pl.LazyFrame(dev), "word", "semi").collect()
    return len(dev) - len(seen) < expected / 5


def cut_at_marks(corpus: Profiles) -> dict[str, str]:
    """Finds languages whose words the split pattern cuts at combining marks, as in Thai."""
    return {
        name: f"The split pattern cuts the words of {name} at their combining marks, so no "
        "vocabulary can make it cheap. The o200k preset keeps such words whole."
        for name, profile in corpus.items()
        if _is_cut_at_marks(profile)
    }


def _is_cut_at_marks(profile: Profile) -> bool:
    marks = [letter for letter in profile.letters if not letter.isalpha()]
    return sum(profile.sample.count(f"\0{mark}") for mark in marks) > 0.2 * profile.sample_words


def equal_ratios(corpus: Profiles, ratio: Mapping[str, float]) -> list[str]:
    """A warning if the given ratios are equal, though the scripts differ in bytes per letter."""
    if len(ratio) < 2 or max(ratio.values()) > 1.05 * min(ratio.values()):
        return []
    widths = {
        name: sum(len(letter.encode()) * count for letter, count in letters.items()) / total
        for name in ratio
        if (total := (letters := corpus[name].letters).total())
    }
    if not widths:
        return []
    narrow, wide = min(widths, key=widths.__getitem__), max(widths, key=widths.__getitem__)
    if widths[wide] < 1.5 * widths[narrow]:
        return []
    return [
        f"The ratios are equal, but {wide} takes {widths[wide]:.1f} bytes a letter and {narrow} "
        f"{widths[narrow]:.1f}. Equal compression then leaves {wide} far more tokens a sentence. "
        "Give `trainer.dev`, or ratios in proportion to the bytes of one text in each language."
    ]


def repeated(documents: pa.ChunkedArray) -> float:
    """The share of the bytes that are in copies of a document."""
    texts = pl.Series(documents)
    total, distinct = (int(some.str.len_bytes().sum()) for some in (texts, texts.unique()))
    return 1 - distinct / total if total else 0.0


def duplicated(shares: Mapping[str, float]) -> dict[str, str]:
    return {
        name: f"{share:.0%} of the sample of {name} is copies of other documents. "
        "What is repeated gets tokens of its own. Remove the duplicates."
        for name, share in shares.items()
        if share > MOST_REPEATED
    }


def leaked(
    samples: Mapping[str, LanguageSample], texts: Mapping[str, pa.Array], what: str
) -> dict[str, str]:
    return {
        name: f"{count:,} of the {len(texts[name]):,} lines in the {what} of {name} are also in "
        "the sample of the corpus, so it will look cheaper than it is. Remove them there."
        for name, _, count in (copies(samples, texts).rows() if texts else ())
        if count > 1
    }


def records(samples: Mapping[str, LanguageSample]) -> dict[str, str]:
    """Finds JSON lines that are read as plain text."""
    return {
        name: f"The corpus of {name} is JSON lines read as plain text, keys and escapes "
        "included. Give the source `format: jsonl`."
        for name, sample in samples.items()
        if pc.all(pc.match_substring_regex(sample.documents[:100], r'^\{"[^\n]*\}\n$')).as_py()
    }
