"""The unigram language model of SentencePiece, trained with the formulas of `tokenizers`."""

import itertools
import math
import statistics
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

from evenlex import progress
from evenlex.algorithms.base import Algorithm, TrainingInput
from evenlex.algorithms.bpe.alphabet import count_characters, kept_characters
from evenlex.algorithms.scripts import token_filter
from evenlex.algorithms.unigram.estimate import UNKNOWN_PENALTY, Estimate
from evenlex.algorithms.unigram.extend import extended
from evenlex.algorithms.unigram.lattice import Lattice
from evenlex.algorithms.unigram.seeds import find_seeds, spell_words
from evenlex.config.trainer import UnigramConfig
from evenlex.counts.tables import add_tables
from evenlex.model import Model
from evenlex.model.start import BYTE_TOKENS, Start, check_size, shortfall
from evenlex.text.bytelevel import ALPHABET

SEEDS = 1_000_000  # or twice the vocabulary, if that is more
CANDIDATES = 3  # for each piece that `extend` adds, besides those that may be old ones
SCORE_STEP = 0.0001  # between the scores of characters that training gave none
SCORE_DIGITS = 8  # few enough to be read back from JSON exactly


class Unigram(Algorithm[UnigramConfig]):
    title = "Unigram"
    default_size = 8_000
    memory_use = (150 * 10**6, 600, 46, 30)
    seconds_per_megabyte = 0.25
    spells_unknown_words = True

    def model_settings(self, unknown: str | None) -> dict[str, Any]:
        return {"type": "Unigram", "unk_token": unknown, "byte_fallback": self.config.byte_fallback}

    def fit(self, given: TrainingInput) -> Model:
        """The first tokens, then all characters and the most useful pieces, by descending score."""
        start, size, byte_level = given.start, self.size, given.rules.byte_level
        table = add_tables(given.corpus.values())
        frequency = {c: sum(forms) for c, forms in count_characters([table], byte_level).items()}
        alphabet = kept_characters(frequency, start.alphabet, None, self.config.coverage)
        present = {c: frequency[c] for c in alphabet if c in frequency}

        def learn(size: int) -> dict[str, float]:
            return (
                _learn(table, present, size, self.config, byte_level, given.workers)
                if present
                else {}
            )

        if not (old := start.base):
            check_size(size, len({*start.tokens, *alphabet}))
            return _vocabulary(learn(size), start, alphabet, size)
        is_allowed = token_filter(self.config.only_scripts, given.rules.maps_bytes)
        known = set(old.tokens)
        specials = [token for token in start.tokens if token not in known]
        known.update(specials)
        letters = [c for c in alphabet if c not in known and (c in start.alphabet or is_allowed(c))]
        assert old.scores
        scores = [0.0] * len(specials) + [round(statistics.median(old.scores), 6)] * len(letters)
        first = Model(old.tokens + specials + letters, scores=old.scores + scores)
        check_size(size, len(first.tokens))
        learned = learn(len(old.tokens) + CANDIDATES * (size - len(first.tokens)))
        known.update(letters)
        pieces = [p for p in learned if p not in known and known.issuperset(p) and is_allowed(p)]
        return extended(first, pieces, size, table, given)


def _learn(
    table: pa.Table,
    frequency: Mapping[str, int],
    size: int,
    options: UnigramConfig,
    byte_level: bool,
    workers: int,
) -> dict[str, float]:
    """About a tenth more pieces than `size`, the most useful first, with their scores."""
    characters = list(frequency)
    codes = list(map(ALPHABET.index if byte_level else ord, characters))
    most = max(max(SEEDS, 2 * size) - len(codes), size)
    with ThreadPoolExecutor(workers) as pool, progress.stage("Unigram", 100, "percent") as advance:
        words = spell_words(table, codes, byte_level, pool)
        seeds, weights = find_seeds(words.text, len(codes), options.max_piece_length, most, pool)
        counts = np.array(list(frequency.values()))
        estimate = Estimate(Lattice(words, seeds, pool), seeds, counts, weights, pool)
        _narrow(estimate, size * 11 // 10, options, advance)
    starts, lengths = seeds.example[estimate.pieces], seeds.length[estimate.pieces]
    spellings = (words.text[at : at + n].tolist() for at, n in zip(starts, lengths, strict=True))
    pieces = ("".join(characters[symbol - 1] for symbol in symbols) for symbols in spellings)
    return dict(zip(pieces, estimate.scores.tolist(), strict=True))


def _narrow(
    estimate: Estimate, target: int, options: UnigramConfig, advance: progress.Advance
) -> None:
    """Sizes count an unknown token besides the pieces, as `tokenizers` does."""
    percent = 0
    for rounds in itertools.count(1):
        for _ in range(options.n_sub_iterations):
            estimate.maximise()
        entries = len(estimate.pieces) + 1
        if entries <= target or not estimate.has_substrings:
            break
        to_come = math.ceil(math.log(target / entries, options.shrinking_factor))
        before, percent = percent, max(percent, 100 * rounds // (rounds + to_come))
        advance(percent - before)
        estimate.prune(max(target, int(entries * options.shrinking_factor)) - 1)
    advance(100 - percent)


def _vocabulary(learned: dict[str, float], start: Start, alphabet: list[str], size: int) -> Model:
    lowest = min(learned.values(), default=0.0)
    missing = (character for character in alphabet if character not in learned)
    known = learned | {character: lowest + i * SCORE_STEP for i, character in enumerate(missing)}
    chosen = list(dict.fromkeys([*start.tokens, *alphabet, *learned]))[len(start.tokens) : size]
    ranked = sorted((-round(known[piece], SCORE_DIGITS), piece) for piece in chosen)
    scores = dict.fromkeys(start.tokens, 0.0) | {piece: -cost for cost, piece in ranked}
    if start.settings.get("byte_fallback"):
        # So low that the text "<0x41>" is spelled out, and not taken for the byte that it names.
        floor = float(math.floor(lowest - UNKNOWN_PENALTY))
        scores |= {token: len(token) * floor for token in BYTE_TOKENS if token in start.tokens}
    return Model(list(scores), None, list(scores.values()), shortfall(len(scores), size))
