"""Describes a language's letters and runs of letters, from a sample of its word table."""

import unicodedata
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evenlex.counts.tables import hashes
from evenlex.kernels.arrays import Int64s, int64s

SAMPLE_WORDS = 1200
WORD_BYTES = 96  # longer words are cut short
DIMENSION_BITS = 12

# Where ranges of code points start. Latin, Greek and Cyrillic end at _OTHER_SCRIPTS.
_ACCENTS, _GREEK, _OTHER_SCRIPTS, _PUNCTUATION, _KANA = 0x300, 0x370, 0x530, 0x2000, 0x3040
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Fingerprint(NamedTuple):
    """A vector of the counts of short runs of letters, blind to case, accents and Unicode form.

    The dot product of two vectors is 0.7 to 0.9 for one language in an alphabet, 0.4 to 0.65 for
    two languages in the same alphabet, and about 0 for different scripts.
    """

    vector: NDArray[np.float32]
    alphabetic: bool  # Latin, Greek or Cyrillic. Larger scripts give lower, less steady products.
    length: int  # in letters


class Profile:
    def __init__(self, table: pa.Table) -> None:
        counts = int64s(table["count"])
        self.words = int(counts.sum())
        self.distinct_bytes: int = pc.sum(pc.binary_length(table["word"])).as_py()

        # A word's hash decides whether its share of the sample is rounded up, and where it stands.
        keys = hashes(table, "profile")
        shares = counts * min(1, SAMPLE_WORDS / self.words) + (keys >> 40) / (1 << 24)
        rows = np.flatnonzero(shares >= 1)
        rows = rows[(keys[rows] * _MIX).argsort()]
        rows = rows.repeat(shares[rows].astype(np.int64))
        drawn = pc.binary_slice(table["word"].take(rows).cast(pa.large_binary()), 0, WORD_BYTES)
        self.sample = b"\0".join([*drawn.to_pylist(), b""]).decode(errors="ignore")
        """Words drawn in proportion to their counts, each followed by a NUL."""
        self.sample_words = len(rows)
        found = Counter(self.sample).items()
        self.letters = Counter({c: n for c, n in found if unicodedata.category(c)[0] in "LM"})
        """The sample's letters and combining marks."""

    def script(self) -> str:
        """The commonest script, for messages: Unicode starts a letter's name with it."""
        scripts = Counter[str]()
        for letter, count in self.letters.items():
            scripts[unicodedata.name(letter, "unnamed").split()[0]] += count
        name = max(scripts, key=scripts.__getitem__, default="no")
        return name if name == "CJK" else name.title()

    def fingerprint(self) -> Fingerprint:
        text = unicodedata.normalize("NFD", self.sample.lower())
        points = np.frombuffer(text.encode("utf-32-le"), np.uint32).astype(np.int64)
        points = points[(points < _ACCENTS) | (points >= _GREEK)]
        points[(points < ord("a")) | ((points > ord("z")) & (points < ord("ß")))] = 0
        points[(points >= _PUNCTUATION) & (points < _KANA) | (points >> 8 == 0xFF)] = 0
        if np.count_nonzero(points >= _GREEK) > 0.15 * np.count_nonzero(points):
            points[points < _GREEK] = 0  # text in other scripts quotes a great deal of English
        letters = points[points != 0]
        typical = np.median(letters) if len(letters) else 0
        orders = (3,) if typical < _OTHER_SCRIPTS else (2, 3) if typical < _KANA else (1, 2)
        spaced = points[(points != 0) | (np.roll(points, 1) != 0)]
        return Fingerprint(_run_vector(spaced, orders), orders == (3,), len(letters))


def _run_vector(points: Int64s, orders: tuple[int, ...]) -> NDArray[np.float32]:
    """A unit vector of the square roots of the counts of runs of these lengths.

    Runs are hashed to a place and a sign, which keeps dot products to within about 0.02.
    """
    symbols = points.view(np.uint64)
    runs = [symbols * _MIX]
    for shift in range(1, max(orders)):
        runs.append(((runs[-1] ^ runs[-1] >> 32)[:-1] + symbols[shift:]) * _MIX)
    keys, counts = np.unique(np.concatenate([runs[n - 1] for n in orders]), return_counts=True)
    top = (keys >> (63 - DIMENSION_BITS)).view(np.int64)
    weights = np.sqrt(counts) * (1 - 2 * (top & 1))
    vector = np.bincount(top >> 1, weights, 1 << DIMENSION_BITS).astype(np.float32)
    return vector / np.float32(np.linalg.norm(vector) or 1)
