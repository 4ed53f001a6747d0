"""The merge loop: choose a queue, take its leading pair, rewrite the words, update the counts."""

from typing import NamedTuple

from evenlex.kernels.arrays import Int64s, UInt32s
from evenlex.kernels.bpe import Records, left_of, pair_key, record, right_of
from evenlex.kernels.bpe.neighbours import Merge, Neighbours, allot_slices, gather, settle
from evenlex.kernels.bpe.pair_counts import ENTRIES, PairCounts, leading_count, reduce_count
from evenlex.kernels.bpe.pair_positions import PairPositions, release
from evenlex.kernels.bpe.threads import (
    FILE,
    REWRITE,
    SIFT,
    Parts,
    cut,
    pool_neighbours,
    share,
    share_slices,
)
from evenlex.kernels.bpe.tokens import (
    NEVER,
    Tokens,
    add_candidate,
    contents,
    continues_character,
    find_candidate,
    has_room_to_join,
    is_in_scripts,
    needed_occurrences,
    spell_candidate,
)
from evenlex.kernels.bpe.turns import Turns, next_language, remember, set_length
from evenlex.kernels.bpe.words import Words, occurs, run_at
from evenlex.kernels.jit import helper, kernel

# Why `merge` returned. Nothing is ever left half done.
PAUSED, EXHAUSTED, BELOW_FLOOR, RECREATED, TABLE_FULL, TEXT_FULL = range(6)
POSITIONS_PER_CALL = 1 << 23
MAX_COUNT = (1 << 63) - 1

# `language` is a queue, or an audit's text.
MERGE = record("left", "right", "count", "language", "unsupported")


class Rules(NamedTuple):
    least_weight: int  # a queue whose best pair weighs less is exhausted
    most_symbols: int
    floor_share: float  # new pairs below this share of their queue's last count are turned away
    audit: bool  # weights are not counts, so look up the true count of each merge
    least_count: int  # with `audit`: pairs that occur less often are passed over
    whole_characters: bool
    require_support: bool
    most_words: int
    first_new: int  # the tokens below this id are those of a tokenizer that is extended
    most_parts: int  # 1 if there are several queues, or languages take turns
    least_part: int  # positions


class Log(NamedTuple):
    merges: Records
    size: Int64s  # one element
    work: Int64s  # one element: the positions that the latest call went through


@helper
def _audit(words: Words, parts: Records, positions: UInt32s) -> tuple[int, int]:
    """How often a pair occurs in training text, and the text where it weighs most.

    The parts have been sifted or rewritten, so all their positions are the pair's.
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

    Only the rule of scripts binds a token that exists, or further bytes for a character in an
    inherited token.
    """
    candidate = contents(tokens, spell_candidate(tokens, left, right))
    continues = continues_character(tokens, left, right)
    if len(tokens.scripts) and not is_in_scripts(tokens, tokens.size[0], continues):
        return False, False
    is_broken = rules.whole_characters and not (candidate.is_whole or continues)
    is_barred = is_broken or candidate.words > rules.most_words
    is_exempt = continues and left < rules.first_new
    times = 0 if is_barred or is_exempt else needed_occurrences(candidate)
    unsupported = times == NEVER or not occurs(words, positions, left, right, times)
    if not (is_barred or unsupported) or find_candidate(tokens):
        return True, False
    return not (is_barred or rules.require_support), unsupported


@helper
def _update_counts(
    merge: Merge,
    words: Words,
    tokens: Tokens,
    pair_counts: PairCounts,
    places: PairPositions,
    turns: Turns,
    shared: Parts,
    rules: Rules,
) -> None:
    """Apply the first part's sums to their queue; then sum and apply those of other queues."""
    part, rows = shared.parts[0], shared.neighbours
    own = Neighbours(rows.each[0], rows.weighted[0], rows.seen[0])
    while True:
        queue, weighted = part.queue, own.weighted[: part.weighted]
        state = pair_counts.each[queue]  # a pair below one that was turned away is never used
        floor = max(rules.least_weight, int(state.last * rules.floor_share), state.turned_away)
        settle(
            own.each,
            weighted,
            merge,
            queue,
            floor,
            rules.most_symbols,
            pair_counts,
            places,
            tokens,
        )
        reduce_count(pair_counts.table, pair_key(queue, merge.left, merge.right), MAX_COUNT)
        if part.gathered == part.found:
            break
        rest = shared.new_pairs[part.gathered : part.found]
        part.queue, more, part.weighted, part.seen = gather(words, turns, rest, own, part.seen)
        part.gathered += more
    allot_slices(own.each, own.seen[: part.seen], places)


@helper
def _lack_of_room(size: int, key: int, pair_counts: PairCounts, tokens: Tokens) -> int:
    """What must grow before a pair with `size` positions can be merged, or PAUSED if nothing."""
    most_entries = 2 * min(size, (tokens.size[0] + 1) * len(pair_counts.each))
    if 2 * (pair_counts.used[ENTRIES] + most_entries) > len(pair_counts.table):
        return TABLE_FULL
    return PAUSED if has_room_to_join(tokens, left_of(key), right_of(key)) else TEXT_FULL


@kernel
def merge(
    words: Words,
    tokens: Tokens,
    pair_counts: PairCounts,
    places: PairPositions,
    turns: Turns,
    shared: Parts,
    rules: Rules,
    log: Log,
    until: int,
) -> int:
    """Merge until the log has `until` entries, or for a fraction of a second at most."""
    log.work[0] = 0
    while log.size[0] < until and log.work[0] < POSITIONS_PER_CALL:
        queue = next_language(turns)
        if queue < 0:
            return EXHAUSTED
        own, weight = pair_counts.each[queue], leading_count(pair_counts, tokens, queue)
        if max(weight, rules.least_weight) <= own.turned_away:
            return BELOW_FLOOR
        if weight < rules.least_weight:
            turns.languages[queue].exhausted = True
            remember(turns, queue)
            continue

        key, where = (
            pair_counts.heap[own.start].key,
            places.slices[pair_counts.heap[own.start].pair],
        )
        lack = _lack_of_room(where.size, key, pair_counts, tokens)
        if lack != PAUSED:
            return lack
        log.work[0], own.last = log.work[0] + where.size, weight
        left, right = left_of(key), right_of(key)
        positions = places.positions[where.start : where.start + where.size]
        is_allowed, unsupported = _check_candidate(words, tokens, positions, left, right, rules)
        if not is_allowed:  # nor will it be later, since its occurrences only fall
            reduce_count(pair_counts.table, key, MAX_COUNT)
            continue
        # Parts of a pair that overlaps itself would leave gaps in `new_pairs`, which cost memory.
        parts = (
            1 if left == right else max(1, min(rules.most_parts, where.size // rules.least_part))
        )
        cut(
            key,
            where.start,
            where.size,
            shared.parts[:parts],
            words.cells,
            places.positions,
        )
        count, language = weight, queue
        # Rewriting tells the count too, unless occurrences overlap or the count may be too low.
        sifts = rules.audit and (
            left == right or rules.least_count > 1 or not occurs(words, positions, left, right, 1)
        )
        if sifts:
            share(SIFT, parts, shared, words, turns, places.positions)
            count, language = _audit(words, shared.parts[:parts], places.positions)
        if count < rules.least_count:
            reduce_count(pair_counts.table, key, MAX_COUNT)
            continue

        remember(turns, queue)
        chosen = Merge(left, right, add_candidate(tokens))
        is_new = tokens.symbols[chosen.token] == 0
        if is_new:
            tokens.symbols[chosen.token] = tokens.symbols[left] + tokens.symbols[right]
        for number in range(parts):
            shared.parts[number].token = chosen.token
        share(REWRITE, parts, shared, words, turns, places.positions)
        if rules.audit and not sifts:
            count, language = _audit(words, shared.parts[:parts], places.positions)
        entry = log.merges[log.size[0]]
        entry.left, entry.right, entry.count, entry.language = left, right, count, language
        entry.unsupported = unsupported
        log.size[0] += 1
        release(places, where.start, where.size)
        pool_neighbours(shared, parts)
        _update_counts(chosen, words, tokens, pair_counts, places, turns, shared, rules)
        if not is_new:
            return RECREATED  # its pairs may have existed, so the index is no longer whole
        share_slices(shared, parts)
        share(FILE, parts, shared, words, turns, places.positions)
    return PAUSED


@kernel
def start_tournament(words: Words, turns: Turns) -> None:
    """Play the first tournament, from the texts' present lengths."""
    for i in range(len(words.texts)):
        if words.texts[i].language >= 0:
            set_length(turns, words.texts[i].language, words.lengths[i])
