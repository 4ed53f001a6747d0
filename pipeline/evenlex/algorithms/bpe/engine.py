"""The merge engine, which standard BPE, every parity variant and WordPiece share.

They differ only in the weights they give the words, and in whose turn it is to choose a pair.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import polars as pl

from evenlex.algorithms.bpe.options import MergeOptions
from evenlex.algorithms.bpe.pair_index import PairIndex
from evenlex.errors import UserError
from evenlex.kernels.arrays import Int64s, UInt32s, string_buffers, string_column, strings
from evenlex.kernels.bpe import ID_BITS, MAX_ID, loop
from evenlex.kernels.bpe.loop import MERGE, Log, Rules
from evenlex.kernels.bpe.neighbours import NEIGHBOUR, Neighbours
from evenlex.kernels.bpe.threads import APART, LEAVE, NOTHING, PART, Parts, assist
from evenlex.kernels.bpe.tokens import Tokens, adopt
from evenlex.kernels.bpe.turns import LANGUAGE, Turns
from evenlex.kernels.bpe.words import NEW_PAIR, Words, count_tokens
from evenlex.model.vocabulary import usage_rows
from evenlex.progress import Advance
from evenlex.text.bytelevel import BYTE_OF

FIRST_CAUTION = 1.4
CAUTION_GROWTH = 32.0
FLOOR_EXPONENT = 1.7
STEPS = 128  # how often the floor is raised and progress shown


LEAST_PART = 1024  # positions; fewer are done sooner than handed over
MOST_PARTS = 8  # one thread adds up the parts, so more gain little
LEAST_CELLS = 1 << 22  # with fewer, all merges are done before an assistant has been compiled


class Vocabulary(NamedTuple):
    """What merging starts from. Ids here count from 1."""

    tokens: list[str]
    symbols: list[int]  # per token, its length; 0 if no word holds it
    merged: frozenset[int]  # keys of the pairs that an inherited tokenizer merges


class Policy(NamedTuple):
    """How pairs are chosen. The texts' `queue` and `language` fields say the rest."""

    turns: Turns
    ties_by_text: bool = False
    audit: bool = False  # the runs' weights are not their counts, and true counts are needed
    discounts: bool = False  # pairs that make tokens of long words rank below their weight


def take_turns(languages: int = 1, window: int = 1, most_picks: int = 1) -> Turns:
    """Turns among languages. By default the window holds nobody back."""
    winners = np.concatenate([np.zeros(languages, np.int64), np.arange(languages)])
    taken = np.zeros(1, np.int64)
    return Turns(np.zeros(languages, LANGUAGE), winners, np.full(window, -1), taken, most_picks)


class MergeEngine:
    """Merges `words` in place, until `wanted` tokens or merges have been added."""

    def __init__(
        self, words: Words, vocabulary: Vocabulary, options: MergeOptions, wanted: int
    ) -> None:
        self.words, self.options, self.wanted = words, options, wanted
        self._first_size = len(vocabulary.tokens) + 1
        self._planned = min(wanted, len(words.cells))  # every merge uses up a cell
        capacity = min(self._first_size + self._planned, MAX_ID) + 1
        self._tokens = _tokens(vocabulary, capacity, options)
        self._log = Log(np.zeros(0, MERGE), *np.zeros((2, 1), np.int64))
        self._inherited = vocabulary.merged
        self._repeats: list[int] = []  # places in the log of pairs that were merged before
        self._caution = FIRST_CAUTION

    @property
    def merges_made(self) -> int:
        return int(self._log.size[0]) - len(self._repeats)

    @property
    def done(self) -> int:
        if self.options.vocab_size is None:
            return self.merges_made
        return int(self._tokens.size[0]) - self._first_size

    def run(self, policy: Policy, advance: Advance, most_merges: int = loop.MAX_COUNT) -> bool:
        """Merge under one policy. Returns False if the words ran out of pairs."""
        loop.start_tournament(self.words, policy.turns)
        index, most_parts = None, _most_parts(self.words, self.options.workers)
        parts = most_parts
        while (left := min(self.wanted - self.done, most_merges - self.merges_made)) > 0:
            rules, done = self._rules(policy, parts), self.done
            if index is None:
                index = PairIndex(
                    self.words,
                    self._tokens,
                    rules,
                    policy.ties_by_text,
                    policy.discounts,
                    min(left, self._planned),
                    self._caution,
                    self.options.workers,
                )
                shared = new_parts(most_parts, len(self._tokens.symbols), index.largest_slice)
            logged = int(self._log.size[0])
            until = self._make_room_in_log(min(left, self._planned // STEPS + 1))
            state = (
                self.words,
                self._tokens,
                index.pair_counts,
                index.places,
                policy.turns,
            )
            if not loop.merge.signatures:  # type: ignore[attr-defined]
                loop.merge(*state, shared, rules, self._log, 0)  # compile before assistants wait
            with assisted(parts, shared, self.words, policy.turns, index.places.positions):
                status = loop.merge(*state, shared, rules, self._log, until)
            del state
            if made := int(self._log.size[0]) - logged:
                parts = max(1, min(most_parts, int(self._log.work[0]) // made // LEAST_PART))
            if done < self._planned // STEPS <= self.done:  # later merges touch little of it
                shared = shared._replace(new_pairs=np.empty_like(shared.new_pairs))
            match status:
                case loop.TABLE_FULL:
                    index.grow_table()
                case loop.TEXT_FULL:
                    text = np.pad(self._tokens.text, (0, len(self._tokens.text)))
                    self._tokens = self._tokens._replace(text=text)
                case loop.BELOW_FLOOR:
                    self._caution, index = self._caution * CAUTION_GROWTH, None
                case loop.RECREATED:
                    self._note_if_repeated()
                    index = None
            advance(self.done - done)
            if status == loop.EXHAUSTED:
                return False
        return True

    def tokens(self) -> list[str]:
        """By the engine's ids, so with the gap's empty string first."""
        offsets = self._tokens.offsets[: self._tokens.size[0] + 1]
        return list(strings(self._tokens.text, offsets).to_pylist())

    def merges(self) -> dict[str, Int64s]:
        log = np.delete(self._log.merges[: self._log.size[0]], self._repeats)
        return {name: log[name] for name in MERGE.names or ()}

    def usage(self, names: Sequence[str], first: int = 0) -> pl.DataFrame:
        """The `count` of each `id` in each `language`. These name the texts from `first` on."""
        cells, runs = self.words.cells, self.words.runs
        bounds = runs["text"].searchsorted(np.arange(first, first + len(names) + 1))

        def count(text: int) -> pl.DataFrame:
            uses, (a, b) = np.zeros(self._tokens.size[0], np.int64), bounds[text : text + 2]
            count_tokens(cells, runs[a:b], int(runs["end"][a - 1]) if a else 1, uses)
            return usage_rows(names[text], uses[1:])

        with ThreadPoolExecutor(self.options.workers) as pool:
            return pl.concat(pool.map(count, range(len(names))))

    def _rules(self, policy: Policy, parts: int) -> Rules:
        """Counts fall about in step with rank, so a floor that expects them to fall faster holds.

        If training does reach it, the index is built again with more caution: the result is the
        same wherever the floor lies.
        """
        share = (self.done / self._planned) ** FLOOR_EXPONENT / self._caution
        least = max(1, self.options.min_frequency)
        return Rules(
            least_weight=1 if policy.audit else least,
            most_symbols=self.options.max_token_length or loop.MAX_COUNT,
            floor_share=share,
            audit=policy.audit,
            least_count=least,
            whole_characters=self.options.whole_characters,
            require_support=self.options.require_support,
            most_words=self.options.max_words or loop.MAX_COUNT,
            first_new=0 if self.options.full_size else self._first_size,
            most_parts=parts,
            least_part=LEAST_PART,
        )

    def _make_room_in_log(self, merges: int) -> int:
        """Returns the size that the log may reach."""
        if self._tokens.size[0] == MAX_ID:
            raise UserError(f"A vocabulary can hold at most {MAX_ID - 1:,} tokens. Ask for fewer.")
        size, old = int(self._log.size[0]), self._log.merges
        until = size + min(merges, MAX_ID - int(self._tokens.size[0]))
        if until > len(old):
            self._log = self._log._replace(merges=np.resize(old, 2 * until))
        return until

    def _note_if_repeated(self) -> None:
        """Affixes can spell one token in two ways, and then a merged pair can come back."""
        log = self._log.merges[: self._log.size[0]]
        keys = log["left"] << ID_BITS | log["right"]
        if keys[-1] in keys[:-1] or keys[-1] in self._inherited:
            self._repeats.append(len(keys) - 1)


def _tokens(vocabulary: Vocabulary, capacity: int, options: MergeOptions) -> Tokens:
    first = ["", *vocabulary.tokens]
    text, first_offsets = string_buffers(string_column(first))
    offsets, symbols = np.zeros(capacity + 1, np.int64), np.zeros(capacity, np.int32)
    offsets[: len(first) + 1], symbols[1 : len(first)] = first_offsets, vocabulary.symbols
    tokens = Tokens(
        text=np.pad(text, (0, 8 * capacity)),
        offsets=offsets,
        symbols=symbols,
        by_text=np.zeros(2 * capacity, np.int32),
        size=np.ones(1, np.int64),
        prefix=np.array(list(options.prefix.encode()), np.uint8),
        suffix=np.array(list(options.suffix.encode()), np.uint8),
        byte_of=np.array(list(BYTE_OF if options.spells_bytes else b""), np.uint8),
        scripts=options.scripts,
    )
    adopt(tokens, len(first))
    return tokens


def _most_parts(words: Words, workers: int) -> int:
    """How many threads may share a merge. With several queues or with turns, it is one."""
    is_plain = not words.texts["queue"].any() and (words.texts["language"] < 0).all()
    return min(workers, MOST_PARTS) if is_plain and len(words.cells) >= LEAST_CELLS else 1


def new_parts(parts: int, tokens: int, largest_slice: int) -> Parts:
    each = np.zeros((parts, 2 * tokens), NEIGHBOUR)
    weighted, seen = np.empty((2, parts, 2 * tokens + 1), np.uint32)
    steps, new_pairs = np.zeros(APART * parts, np.int64), np.empty(2 * largest_slice, NEW_PAIR)
    return Parts(steps, np.zeros(parts, PART), new_pairs, Neighbours(each, weighted, seen))


@contextmanager
def assisted(
    parts: int, shared: Parts, words: Words, turns: Turns, positions: UInt32s
) -> Iterator[None]:
    """Keep a thread waiting for each part but the first. They spin, so this should be brief."""
    offers = shared.steps[APART : APART * parts : APART]
    offers[:] = NOTHING
    with ThreadPoolExecutor(parts) as pool:
        try:
            calls = [
                pool.submit(assist, i, shared, words, turns, positions) for i in range(1, parts)
            ]
            yield
        finally:
            offers[:] = LEAVE
    for call in calls:
        call.result()
