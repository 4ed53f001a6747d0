"""The merge loop: choose a ledger, take its leading pair, rewrite the words, mend the counts."""

from typing import NamedTuple

from evenlex.kernels.arrays import Int64s, UInt32s
from evenlex.kernels.jit import helper, kernel
from evenlex.kernels.merge import Records, record
from evenlex.kernels.merge.characters import (
    NEVER,
    contents,
    continues_character,
    needed_occurrences,
)
from evenlex.kernels.merge.ledgers import ENTRIES, Ledgers, leading_count, reduce_count
from evenlex.kernels.merge.neighbours import Merge, Neighbours, allot_slices, gather, settle
from evenlex.kernels.merge.places import Places, release
from evenlex.kernels.merge.table import left_of, pair_key, right_of
from evenlex.kernels.merge.team import (
    FILE,
    REWRITE,
    SIFT,
    Team,
    cut,
    pool_neighbours,
    share,
    share_slices,
)
from evenlex.kernels.merge.tokens import (
    Tokens,
    add_candidate,
    find_candidate,
    has_room_to_join,
    spell_candidate,
)
from evenlex.kernels.merge.turns import Turns, next_language, remember, set_length
from evenlex.kernels.merge.words import Words, occurs, run_at

# Why `merge` returned. Nothing is ever left half done.
PAUSED, EXHAUSTED, BELOW_FLOOR, RECREATED, TABLE_FULL, TEXT_FULL = range(6)
POSITIONS_PER_CALL = 1 << 23
MAX_COUNT = (1 << 63) - 1

# `language` is a ledger, or an audit's text.
MERGE = record("left", "right", "count", "language", "unsupported")


class Rules(NamedTuple):
    least_weight: int  # a ledger whose leader weighs less is exhausted
    most_symbols: int
    floor_share: float  # new pairs below this share of their ledger's last count are turned away
    audit: bool  # weights are not counts, so look up the true count of each merge
    least_count: int  # with `audit`: pairs that occur less often are passed over
    whole_characters: bool
    require_support: bool
    first_new: int  # the id of the first token that this training makes
    most_parts: int  # 1 if there are several ledgers, or languages take turns
    least_part: int  # positions


class Log(NamedTuple):
    merges: Records
    size: Int64s  # one element
    work: Int64s  # one element: the positions that the latest call went through


@helper
def _audit(words: Words, parts: Records, positions: UInt32s) -> tuple[int, int]:
    """How often a pair occurs in training text, and the text where it weighs most.

    The parts have been sifted, so the pair stands at all their positions.
    """
    run = count = text = weight = best_text = best_weight = 0
    for number in range(len(parts)):
        starts, i = positions[parts[number].start : parts[number].stop], 0
        while i < len(starts):
            run, first = run_at(words, starts[i], run), i
            own = words.runs[run]
            while i < len(starts) and starts[i] < own.end:
                i += 1
            weight = (i - first) * own.weight + (weight if own.text == text else 0)
            text = own.text
            count += (i - first) * own.count if own.weight else 0
            if weight > best_weight:
                best_text, best_weight = text, weight
    return count, best_text


@helper
def _check_candidate(
    words: Words, tokens: Tokens, positions: UInt32s, left: int, right: int, rules: Rules
) -> tuple[bool, bool]:
    """Spell out a pair's token. Returns whether the rules allow it, and whether it lacks support.

    They do not bind a token that exists, or further bytes for a character in an inherited token.
    """
    candidate = contents(tokens, spell_candidate(tokens, left, right))
    continues = continues_character(tokens, left, right)
    is_broken = rules.whole_characters and not (candidate.is_whole or continues)
    is_exempt = continues and left < rules.first_new
    times = 0 if is_broken or is_exempt else needed_occurrences(candidate)
    unsupported = times == NEVER or not occurs(words, positions, left, right, times)
    if not (is_broken or unsupported) or find_candidate(tokens):
        return True, False
    return not (is_broken or rules.require_support), unsupported


@helper
def _mend_ledgers(
    merge: Merge,
    words: Words,
    tokens: Tokens,
    ledgers: Ledgers,
    places: Places,
    turns: Turns,
    team: Team,
    rules: Rules,
) -> None:
    """Settle what the first part has gathered; then gather and settle any further ledgers."""
    part, rows = team.parts[0], team.neighbours
    own = Neighbours(rows.each[0], rows.owed[0], rows.seen[0])
    while True:
        ledger, owed = part.ledger, own.owed[: part.owed]
        floor = max(rules.least_weight, int(ledgers.each[ledger].last * rules.floor_share))
        settle(own.each, owed, merge, ledger, floor, rules.most_symbols, ledgers, places, tokens)
        reduce_count(ledgers.table, pair_key(ledger, merge.left, merge.right), MAX_COUNT)
        if part.gathered == part.found:
            break
        rest = team.contacts[part.gathered : part.found]
        part.ledger, more, part.owed, part.seen = gather(words, turns, rest, own, part.seen)
        part.gathered += more
    allot_slices(own.each, own.seen[: part.seen], places)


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
    team: Team,
    rules: Rules,
    log: Log,
    until: int,
) -> int:
    """Merge until the log has `until` entries, or for a fraction of a second at most."""
    log.work[0] = 0
    while log.size[0] < until and log.work[0] < POSITIONS_PER_CALL:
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
        log.work[0], own.last = log.work[0] + where.size, weight
        left, right = left_of(key), right_of(key)
        positions = places.positions[where.start : where.start + where.size]
        is_allowed, unsupported = _check_candidate(words, tokens, positions, left, right, rules)
        if not is_allowed:  # nor will it be later, since its occurrences only fall
            reduce_count(ledgers.table, key, MAX_COUNT)
            continue
        parts = max(1, min(rules.most_parts, where.size // rules.least_part))
        cut(key, where.start, where.size, team.parts[:parts], words.cells, places.positions)
        count, language = weight, ledger
        if rules.audit:
            share(SIFT, parts, team, words, turns, places.positions)
            count, language = _audit(words, team.parts[:parts], places.positions)
        if count < rules.least_count:
            reduce_count(ledgers.table, key, MAX_COUNT)
            continue

        entry = log.merges[log.size[0]]
        entry.left, entry.right, entry.count, entry.language = left, right, count, language
        entry.unsupported = unsupported
        log.size[0] += 1
        remember(turns, ledger)
        chosen = Merge(left, right, add_candidate(tokens))
        is_new = tokens.symbols[chosen.token] == 0
        if is_new:
            tokens.symbols[chosen.token] = tokens.symbols[left] + tokens.symbols[right]
        for number in range(parts):
            team.parts[number].token = chosen.token
        share(REWRITE, parts, team, words, turns, places.positions)
        release(places, where.start, where.size)
        pool_neighbours(team, parts)
        _mend_ledgers(chosen, words, tokens, ledgers, places, turns, team, rules)
        if not is_new:
            return RECREATED  # its pairs may have existed, so the index is no longer whole
        share_slices(team, parts)
        share(FILE, parts, team, words, turns, places.positions)
    return PAUSED


@kernel
def seat(words: Words, turns: Turns) -> None:
    """Play the first tournament, from the texts' present lengths."""
    for i in range(len(words.texts)):
        if words.texts[i].language >= 0:
            set_length(turns, words.texts[i].language, words.lengths[i])
