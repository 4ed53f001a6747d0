"""The vocabulary that merging starts from, and how words are spelled in it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evenlex.algorithms.bpe.options import MergeOptions
from evenlex.counts.tables import Tables
from evenlex.kernels.arrays import Int32s, int64s, string_buffers
from evenlex.kernels.bpe.cells import GAP
from evenlex.kernels.bpe.spelling import CONTINUES, ENDS, FORMS, VANISHES, count_forms
from evenlex.kernels.strings import CODE_POINTS
from evenlex.text.bytelevel import ALPHABET


class Alphabet(NamedTuple):
    ids: dict[str, int]  # in order, from 1: the engine keeps 0 for the gap between words
    spelling: Int32s  # at character * FORMS + form: an id, GAP if unknown, or VANISHES
    symbols: set[str]  # the tokens that words are spelled in


def count_characters(tables: Iterable[pa.Table], byte_level: bool) -> dict[str, list[int]]:
    """Per character that occurs, its count in each form."""
    totals = np.zeros((256 if byte_level else CODE_POINTS, FORMS), np.int64)
    for table in tables:
        counts = int64s(table["count"])
        count_forms(*string_buffers(table["word"]), counts, byte_level, totals.ravel())
    codes = np.unique(np.flatnonzero(totals) // FORMS)
    name = ALPHABET.__getitem__ if byte_level else chr
    return dict(zip(map(name, codes.tolist()), totals[codes].tolist(), strict=True))


def kept_characters(
    frequency: Mapping[str, int], initial: Iterable[str], limit: int | None, coverage: float
) -> list[str]:
    """The characters of an alphabet, in order of code point."""
    given, total = set(initial), sum(frequency.values())
    found, covered = set(frequency) - given, total
    for character in sorted(found, key=lambda c: (frequency[c], c)) if coverage < 1 else ():
        covered -= frequency[character]
        if covered <= coverage * total:
            break
        found.remove(character)
    ranked = sorted(given) + sorted(found, key=lambda c: (-frequency[c], c))
    return sorted(ranked[:limit])


def _affixed(character: str, form: int, options: MergeOptions) -> str:
    prefix = options.prefix if form & CONTINUES else ""
    return prefix + character + (options.suffix if form & ENDS else "")


def _may_be_added(character: str, options: MergeOptions) -> bool:
    """Under `only_scripts`, a token for any other character would change other text's ids."""
    if not len(options.scripts) or character in options.initial_alphabet:
        return True
    return not options.spells_bytes and bool(options.scripts[ord(character)] & 1)


def _census(tables: Tables, options: MergeOptions, initial: set[str]) -> dict[str, list[int]]:
    if options.byte_level and options.limit_alphabet is None and initial >= set(ALPHABET):
        return {character: [1] * FORMS for character in ALPHABET}  # all are kept, whatever occurs
    return count_characters(tables.values(), options.byte_level)


def build_alphabet(
    corpus: Tables, dev: Tables, options: MergeOptions, inherited: Sequence[str] = ()
) -> Alphabet:
    """Inherited tokens, first tokens, characters, then affixed forms; each string once."""
    initial = {entry[0] for entry in options.initial_alphabet if entry}
    in_corpus = _census(corpus, options, initial)
    in_dev = _census(dev, options, initial) if dev else {}
    frequency = {c: sum(in_corpus.get(c, ())) + sum(in_dev.get(c, ())) for c in in_corpus | in_dev}
    kept = kept_characters(frequency, initial, options.limit_alphabet, options.coverage)
    kept = [character for character in kept if _may_be_added(character, options)]
    known = dict.fromkeys([*inherited, *options.first_tokens, *kept])
    forms = {
        _affixed(character, form, options)
        for character in known.keys() & (in_corpus.keys() | initial)
        for form in range(FORMS)
        if (character in initial or in_corpus[character][form])
        and _may_be_added(character, options)
    }
    ids = {token: i for i, token in enumerate(known | dict.fromkeys(sorted(forms)), 1)}

    code = ALPHABET.index if options.byte_level else ord
    dropped = GAP if options.has_unknown else VANISHES
    spelling = np.full((max(map(code, frequency), default=0) + 1, FORMS), dropped, np.int32)
    symbols = set()
    for character in frequency.keys() & known:
        spelled = [_affixed(character, form, options) for form in range(FORMS)]
        spelling[code(character)] = [ids.get(symbol, GAP) for symbol in spelled]
        symbols.update(spelled)
    return Alphabet(ids, spelling.ravel(), symbols)
