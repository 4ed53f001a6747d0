"""The index of pairs that merging works from: built by a scan of the words, and grown on demand."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import NamedTuple

import numpy as np

from evenlex.kernels.arrays import Int64s, distinct
from evenlex.kernels.bpe import ID_BITS, MAX_ID, Records
from evenlex.kernels.bpe.loop import Rules
from evenlex.kernels.bpe.pair_counts import (
    ENTRY,
    ITEM,
    ITEMS,
    ITEMS_PER_ENTRY,
    QUEUE,
    PairCounts,
    enter_all,
    rehash,
)
from evenlex.kernels.bpe.pair_positions import (
    CURSOR,
    FIRST_SLICE,
    PAIRS,
    PIECE_BITS,
    SLICE,
    TALLY,
    PairPositions,
    list_pairs,
    place_pairs,
    tally_pairs,
    tally_sorted,
)
from evenlex.kernels.bpe.tokens import Tokens
from evenlex.kernels.bpe.words import Words

CELLS_PER_PIECE = 1 << PIECE_BITS
MOST_TALLY_SLOTS = 1 << 18
PAIRS_PER_MERGE = 8  # at first, the best so many pairs are tracked for each merge to be made
KEYS_PER_RANGE = 1 << 15
CELLS_PER_SLOT = 8
FIRST_SLOTS = 1 << 15
SLOTS_PER_MERGE = 20  # seldom needs to grow
MOST_HOLES = 1 << 16


class _Piece(NamedTuple):
    """A range of cells in one queue, which one thread scans."""

    queue: int
    start: int
    end: int
    width: int  # the number of ids, if a square table of them is small beside the piece; else 0


class PairIndex:
    def __init__(
        self,
        words: Words,
        tokens: Tokens,
        rules: Rules,
        ties_by_text: bool,
        discounts: bool,
        merges: int,
        caution: float,
        workers: int,
    ) -> None:
        most = int(PAIRS_PER_MERGE * caution * merges) + 1
        pieces = list(_pieces(words, int(tokens.size[0])))
        with ThreadPoolExecutor(workers) as pool:
            tallies = list(pool.map(lambda piece: _tally(words, piece), pieces))
            each = np.zeros(words.texts["queue"].max() + 1, QUEUE)
            tracked = {
                queue: _track([tallies[i] for i in own], each[queue], tokens, rules, most, pool)
                for queue, own in groupby(range(len(pieces)), lambda i: pieces[i].queue)
            }
            keys = distinct(np.concatenate([[0], *(keys for keys, _ in tracked.values())]))
            entries = sum(len(counts) for _, counts in tracked.values())
            slots = FIRST_SLOTS + 4 * entries + SLOTS_PER_MERGE * merges
            self.places, cursors = _allot(keys, tallies, slots)
            del tallies

            def place(piece: _Piece, own: Records) -> None:
                table = np.zeros(piece.width**2 or 8 * len(own) + 1, CURSOR)
                place_pairs(
                    words,
                    piece.start,
                    piece.end,
                    own,
                    table,
                    piece.width,
                    self.places.positions,
                )

            list(pool.map(place, pieces, cursors))

        used = np.zeros(2, np.int64)
        self.pair_counts = PairCounts(
            each, np.zeros(slots, ENTRY), _heap(slots), used, ties_by_text, discounts
        )
        for queue, (own, counts) in tracked.items():
            pairs = np.searchsorted(keys, own)
            enter_all(self.pair_counts, tokens, queue, own | queue << 2 * ID_BITS, counts, pairs)
        # A new pair stands only where its token's pair stood, so no later slice is larger.
        self.largest_slice = int(self.places.slices["size"][: len(keys)].max())

    def grow_table(self) -> None:
        old, slots = self.pair_counts, 2 * len(self.pair_counts.table)
        self.pair_counts = old._replace(table=np.zeros(slots, ENTRY), heap=_heap(slots))
        rehash(old.table, self.pair_counts.table)
        self.pair_counts.heap[: old.used[ITEMS]] = old.heap[: old.used[ITEMS]]
        slices, pairs = _slices(slots), self.places.used[PAIRS]
        slices[:pairs] = self.places.slices[:pairs]
        self.places = self.places._replace(slices=slices)


def _heap(slots: int) -> Records:
    return np.empty(ITEMS_PER_ENTRY * slots // 2, ITEM)  # the table is at most half full


def _slices(slots: int) -> Records:
    return np.zeros(slots // 2 + 1, SLICE)


def _pieces(words: Words, ids: int) -> Iterator[_Piece]:
    start = 1
    for queue, texts in groupby(words.texts[["queue", "end"]].tolist(), lambda text: text[0]):
        end = max(end for _, end in texts)
        for at in range(start, end, CELLS_PER_PIECE):
            size = min(end - at, CELLS_PER_PIECE)
            yield _Piece(queue, at, at + size, ids if CELLS_PER_SLOT * ids**2 <= size else 0)
        start = end


def _tally(words: Words, piece: _Piece) -> Records:
    """The pairs of a piece, in order of key. If they outgrow the CPU's cache, sorting is faster."""
    size = piece.end - piece.start
    table = np.zeros(piece.width**2 or min(MOST_TALLY_SLOTS, 2 * size + 2), TALLY)
    if tally_pairs(words, piece.start, piece.end, table, piece.width):
        filled = np.flatnonzero(table["key"])
        return table.take(filled[np.argsort(table["key"][filled])])
    listed = np.empty(size + 1, np.uint64)
    listed = listed[: list_pairs(words, piece.start, piece.end, listed)]
    listed.sort()
    table = np.zeros(len(listed), TALLY)
    return table[: tally_sorted(words, piece.start, listed, table)]


def _summed(parts: Sequence[Records]) -> tuple[Int64s, Int64s]:
    """The distinct keys in order, and their weights."""
    keys = distinct(np.concatenate([part["key"] for part in parts]))
    weights = np.zeros_like(keys)
    for part in parts:
        weights[np.searchsorted(keys, part["key"])] += part["weight"]
    return keys, weights


def _nth_largest(values: Int64s, n: int) -> int:
    return int(np.partition(values, -n)[-n]) if len(values) > n else 0


def _track(
    tallies: list[Records],
    queue: np.void,
    tokens: Tokens,
    rules: Rules,
    most: int,
    pool: ThreadPoolExecutor,
) -> tuple[Int64s, Int64s]:
    """The keys and counts of about the `most` best pairs. Notes in the queue what was turned away.

    Threads share the sums by ranges of keys, and drop at once what one tally shows to be too low.
    """
    largest = max(tallies, key=len)
    least = max(rules.least_weight, _nth_largest(largest["weight"], most))

    def candidates(*parts: Records) -> tuple[Int64s, Int64s, int]:
        keys, counts = _summed(parts)
        symbols = tokens.symbols[keys >> ID_BITS].astype(np.int64) + tokens.symbols[keys & MAX_ID]
        counts[symbols > rules.most_symbols] = 0
        kept = counts >= least
        return keys[kept], counts[kept], int(counts[~kept].max(initial=0))

    bounds = largest["key"][KEYS_PER_RANGE::KEYS_PER_RANGE]
    ranges = (np.split(tally, tally["key"].searchsorted(bounds)) for tally in tallies)
    keys, counts, dropped = map(np.hstack, zip(*pool.map(candidates, *ranges), strict=True))
    queue["last"] = best = counts.max(initial=0)
    kept = counts >= max(int(best * rules.floor_share), _nth_largest(counts, most))
    queue["turned_away"] = counts[~kept].max(initial=dropped.max())
    return keys[kept], counts[kept]


def _common(one: Int64s, other: Int64s) -> tuple[Int64s, Int64s]:
    """The indices in each of two ascending arrays of the values that both hold."""
    if len(one) > len(other):
        return _common(other, one)[::-1]
    places = np.searchsorted(other, one, "right") - 1
    found = np.flatnonzero(other[places] == one)
    return found, places[found]


def _allot(keys: Int64s, tallies: list[Records], slots: int) -> tuple[PairPositions, list[Records]]:
    """A slice for each key, and per piece the cursors at which it writes its positions."""
    sizes, found = np.zeros_like(keys), []
    for tally in tallies:
        pairs, tracked = _common(keys, tally["key"])
        cursors = np.empty(len(pairs), CURSOR)
        cursors["key"], cursors["next"] = keys[pairs], sizes[pairs]
        sizes[pairs] += tally["hits"][tracked]
        found.append((pairs, cursors))
    starts, filled = FIRST_SLICE + np.cumsum(sizes) - sizes, FIRST_SLICE + int(sizes.sum())
    for pairs, cursors in found:
        cursors["next"] += starts[pairs]
    slices = _slices(slots)
    slices["start"][: len(keys)], slices["size"][: len(keys)] = starts, sizes
    # Each later hit uses up a pair of the words, and files two positions. Pages that are never
    # written cost nothing.
    positions = np.empty(filled + 2 * sum(int(t["hits"].sum()) for t in tallies), np.uint32)
    places = PairPositions(
        positions, slices, np.empty(MOST_HOLES, SLICE), np.array([len(keys), filled, 0])
    )
    return places, [own for _, own in found]
