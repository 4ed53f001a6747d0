"""The merge loop: choose a ledger, take its leading pair, rewrite the words, mend the counts."""

from typing import NamedTuple

from evenlex.kernels.arrays import Int64s, UInt32s
from evenlex.kernels.jit import helper, kernel
from evenlex.kernels.merge import Records, record
from evenlex.kernels.merge.ledgers import ENTRIES, Ledgers, leading_count, reduce_count
from evenlex.kernels.merge.neighbours import Neighbours, Side, file_positions, gather, settle
from evenlex.kernels.merge.places import Places, release
from evenlex.kernels.merge.table import left_of, pair_key, right_of
from evenlex.kernels.merge.tokens import Tokens, has_room_to_join, join
from evenlex.kernels.merge.turns import Turns, next_language, remember, set_length
from evenlex.kernels.merge.words import Hits, Words, after, rewrite, run_at

# Why `merge` returned. Nothing is ever left half done.
PAUSED, EXHAUSTED, BELOW_FLOOR, RECREATED, TABLE_FULL, TEXT_FULL = range(6)
POSITIONS_PER_CALL = 1 << 23
MAX_COUNT = (1 << 63) - 1

MERGE = record("left", "right", "count", "language")  # `language` is a ledger, or an audit's text
SHARE = record("ledger", "start", "end")  # the hits that belong to one ledger


class Rules(NamedTuple):
    least_weight: int  # a ledger whose leader weighs less is exhausted
    most_symbols: int
    floor_share: float  # new pairs below this share of their ledger's last count are turned away
    audit: bool  # weights are not counts, so look up the true count of each merge
    least_count: int  # with `audit`: pairs that occur less often are passed over


class Log(NamedTuple):
    merges: Records
    size: Int64s  # one element


class Scratch(NamedTuple):
    hits: Hits  # room for the largest slice
    shares: Records  # room for every text
    neighbours: Neighbours


@helper
def _audit(words: Words, positions: UInt32s, left: int, right: int) -> tuple[int, int]:
    """How often a pair occurs in training text, and the text where it weighs most."""
    run = count = text = weight = best_text = best_weight = 0
    for start in positions:
        if words.cells[start] == left and words.cells[after(words.cells, start)] == right:
            run = run_at(words, start, run)
            own = words.runs[run]
            weight = own.weight + (weight if own.text == text else 0)
            text = own.text
            count += own.count if own.weight else 0
            if weight > best_weight:
                best_text, best_weight = text, weight
    return count, best_text


@helper
def _weigh(words: Words, hits: Hits, found: int, shares: Records, turns: Turns) -> int:
    """Give each hit its weight, shorten the texts, and share the hits out among the ledgers."""
    i = run = shared = 0
    while i < found:
        text = words.texts[words.runs[run_at(words, hits.start[i], run)].text]
        if shared == 0 or shares[shared - 1].ledger != text.ledger:
            shares[shared].ledger, shares[shared].start = text.ledger, i
            shared += 1
        saved = 0
        while i < found and hits.start[i] < text.end:
            run = run_at(words, hits.start[i], run)
            first, end, weight = i, words.runs[run].end, words.runs[run].weight
            while i < found and hits.start[i] < end:
                hits.weight[i] = weight
                i += 1
            saved += (i - first) * words.runs[run].count
        shares[shared - 1].end = i
        text.length -= saved
        if text.language >= 0:
            set_length(turns, text.language, text.length)
    return shared


@helper
def _mend_side(
    side: Side,
    shares: Records,
    scratch: Scratch,
    rules: Rules,
    ledgers: Ledgers,
    places: Places,
    tokens: Tokens,
) -> None:
    hits, neighbours, seen, found = scratch.hits, scratch.neighbours, 0, 0
    ids = hits.left if side.is_left else hits.right
    for i in range(len(shares)):
        ledger, start, found = shares[i].ledger, shares[i].start, shares[i].end
        owed, seen = gather(neighbours, ids[start:found], hits.weight[start:found], seen)
        floor = max(rules.least_weight, int(ledgers.each[ledger].last * rules.floor_share))
        settle(
            neighbours.by_id, neighbours.owed[:owed], side, ledger, floor, ledgers, places, tokens
        )
    starts = hits.left_start if side.is_left else hits.start
    file_positions(neighbours.by_id, neighbours.seen[:seen], ids[:found], starts, places)


@helper
def _lack_of_room(size: int, key: int, ledgers: Ledgers, tokens: Tokens) -> int:
    """What must grow before a pair with `size` positions can be merged, or PAUSED if nothing."""
    most_entries = 2 * min(size, (tokens.size[0] + 1) * len(ledgers.each))
    if 2 * (ledgers.used[ENTRIES] + most_entries) > len(ledgers.table):
        return TABLE_FULL
    return PAUSED if has_room_to_join(tokens, left_of(key), right_of(key)) else TEXT_FULL


@kernel
def merge(
    words: Words,
    tokens: Tokens,
    ledgers: Ledgers,
    places: Places,
    turns: Turns,
    scratch: Scratch,
    rules: Rules,
    log: Log,
    until: int,
) -> int:
    """Merge until the log has `until` entries, or for a fraction of a second at most."""
    work = 0
    while log.size[0] < until and work < POSITIONS_PER_CALL:
        ledger = next_language(turns)
        if ledger < 0:
            return EXHAUSTED
        own, weight = ledgers.each[ledger], leading_count(ledgers, tokens, ledger)
        if max(weight, rules.least_weight) <= own.turned_away:
            return BELOW_FLOOR
        if weight < rules.least_weight:
            turns.languages[ledger].exhausted = True
            remember(turns, ledger)
            continue

        key, where = ledgers.heap[own.start].key, places.slices[ledgers.heap[own.start].pair]
        lack = _lack_of_room(where.size, key, ledgers, tokens)
        if lack != PAUSED:
            return lack
        left, right = left_of(key), right_of(key)
        positions = places.positions[where.start : where.start + where.size]
        work, own.last = work + where.size, weight
        count, language = _audit(words, positions, left, right) if rules.audit else (weight, ledger)
        if count < rules.least_count:
            reduce_count(ledgers.table, key, MAX_COUNT)
            continue

        entry = log.merges[log.size[0]]
        entry.left, entry.right, entry.count, entry.language = left, right, count, language
        log.size[0] += 1
        remember(turns, ledger)
        token = join(tokens, left, right)
        found = rewrite(words.cells, positions, left, right, token, scratch.hits)
        release(places, where.start, where.size)
        shares = scratch.shares[: _weigh(words, scratch.hits, found, scratch.shares, turns)]
        if tokens.symbols[token] > 0:
            return RECREATED  # its pairs may exist already, so their slices cannot be written anew
        tokens.symbols[token] = tokens.symbols[left] + tokens.symbols[right]
        for which in range(2):
            side = Side(which == 0, left, right, token, rules.most_symbols - tokens.symbols[token])
            _mend_side(side, shares, scratch, rules, ledgers, places, tokens)
        for i in range(len(shares)):
            reduce_count(ledgers.table, pair_key(shares[i].ledger, left, right), MAX_COUNT)
    return PAUSED


@kernel
def seat(words: Words, turns: Turns) -> None:
    """Play the first tournament, from the texts' present lengths."""
    for i in range(len(words.texts)):
        if words.texts[i].language >= 0:
            set_length(turns, words.texts[i].language, words.texts[i].length)
