"""What `tokenizers` knows of each character, learnt by asking it.

Its regex engines, its normalizers and Python each follow another version of Unicode.
"""

import functools
import json
import re
import unicodedata

import numpy as np
from tokenizers import Regex, normalizers, pre_tokenizers

from evenlex.cache import stored
from evenlex.kernels.arrays import Bools, Bytes, UInt32s
from evenlex.kernels.strings import CODE_POINTS
from evenlex.kernels.text.edits import CHANGES, CLINGS
from evenlex.text.components import load

# Sets that no regex names exactly: a pre-tokenizer that keeps runs of them whole, and one member.
NAMED_SETS = {
    "word": (pre_tokenizers.Whitespace(), "a"),
    "digit": (pre_tokenizers.Digits(), "1"),
    "punctuation": (pre_tokenizers.Punctuation("contiguous"), "."),
}
_SEPARATOR = "☃"  # no normalizer makes, changes or combines it
_FAR_LITERAL = re.compile(r"\\x\{|[\U00034000-\U0010ffff]")


@functools.cache
def _sample() -> UInt32s:
    """Code points that speak for all: one that is left out behaves like the last before it.

    Left out are the stretches that are wholly unassigned or private, four fifths of Unicode.
    """
    asked = np.zeros(CODE_POINTS, np.bool_)
    asked[:0x34000] = asked[0xE0000:0xE0200] = True
    for place in (0, 0xFFFE, 0xFFFF):
        asked[place::0x10000] = True
    asked[0xD800:0xE000] = False
    return np.flatnonzero(asked).astype(np.uint32)


def _text(points: UInt32s) -> str:
    return points.tobytes().decode("utf-32-le")


def _points(text: str) -> UInt32s:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def _repeats(points: UInt32s) -> UInt32s:
    return np.diff(points, append=np.uint32(CODE_POINTS))


def in_named_set(name: str, character: str) -> bool:
    splitter, member = NAMED_SETS[name]
    text = member + character
    return bool(splitter.pre_tokenize_str(text)[0][0] == text)


@functools.lru_cache(64)
def character_set(source: str) -> Bools:
    """By code point, the members of a named set, or what a regex for one character matches."""
    found = np.zeros(CODE_POINTS, np.bool_)
    if len(source) == 1 and source != ".":
        found[ord(source)] = True
        return found
    points = _sample()
    if _FAR_LITERAL.search(source):
        points = np.r_[:0xD800, 0xE000:CODE_POINTS].astype(np.uint32)
    if source in NAMED_SETS:
        for run, _ in NAMED_SETS[source][0].pre_tokenize_str(_text(points)):
            found[_points(run)] = in_named_set(source, run[0])
    else:
        remove = normalizers.Replace(Regex(f"{source}+"), "")
        found[points] = True
        found[_points(remove.normalize_str(_text(points)))] = False
    return np.repeat(found[points], _repeats(points))


@stored
def normalizer_classes(component: str) -> Bytes:
    """By code point, CHANGES, CLINGS or 0, for a normalizer in JSON that is local to clusters."""
    part, points = json.loads(component), _sample()
    if part["type"] == "Replace":
        changed = np.zeros(CODE_POINTS, np.uint8)
        changed[ord(part["pattern"]["String"])] = CHANGES
        return changed
    spaced = np.full(2 * len(points), ord(_SEPARATOR), np.uint32)
    spaced[::2] = asked = np.where(points == ord(_SEPARATOR), np.uint32(ord("0")), points)
    answer = _points(load("normalizer", part).normalize_str(_text(spaced)))
    ends = np.flatnonzero(answer == ord(_SEPARATOR))
    lengths = np.diff(ends, prepend=-1) - 1
    classes = np.where((lengths != 1) | (answer[ends - 1] != asked), CHANGES, 0).astype(np.uint8)
    if looks_at_neighbours(part["type"]):
        # Removing a character brings its neighbours together.
        classes[(lengths == 0) | _may_combine(_text(points))] = CLINGS
    return np.repeat(classes, _repeats(points))


def looks_at_neighbours(normalizer_type: str) -> bool:
    return normalizer_type in ("NFC", "NFD", "NFKC", "NFKD", "BertNormalizer")


def _may_combine(text: str) -> Bools:
    """Which characters a normal form may reorder or compose with the one before.

    Naming too many is harmless. Python's tables are newer than those of `tokenizers`, and
    Unicode never changes these properties of a character.
    """
    pairs = [parts.split() for parts in map(unicodedata.decomposition, text) if " " in parts]
    seconds = {chr(int(parts[1], 16)) for parts in pairs if not parts[0].startswith("<")}
    seconds.update(map(chr, [*range(0x1161, 0x1176), *range(0x11A8, 0x11C3)]))  # Hangul
    firsts = (unicodedata.normalize("NFKD", character)[0] for character in text)
    return np.array([first in seconds or unicodedata.combining(first) > 0 for first in firsts])
