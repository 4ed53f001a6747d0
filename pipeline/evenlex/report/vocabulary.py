"""How the training text uses the vocabulary: whose tokens they are, and which are hardly used."""

import re
from collections import Counter
from collections.abc import Mapping, Set
from typing import NamedTuple

import numpy as np

from evenlex.evaluate.metrics import Usage
from evenlex.report.growth import MergeTree
from evenlex.text.bytelevel import to_bytes

PERIODS = 40
RARE = 10  # occurrences in the whole training text
EXAMPLES = 80
MOST_SYMBOLS_SHOWN = 120

_RESERVED = re.compile(r"<0x[0-9A-F]{2}>|<\|padding_\d+\|>")


class Share(NamedTuple):
    language: str | None  # None for what serves several languages
    tokens: int
    timeline: list[float]  # its part of each period of the training, first to last


class Rarity(NamedTuple):
    bands: list[tuple[str, int]]  # numbers of tokens, by how often they occur
    rare: int
    learned: int
    examples: list[tuple[str, int]]  # readable tokens, spread over the rare, and their occurrences


def owners(usages: Mapping[str, Usage], tree: MergeTree) -> list[str | None]:
    """For each merge, or each token if there are no merges, the language that it serves.

    Where the trainer does not say, that is the language which would account for most of its uses
    if all languages had equally much text.
    """
    if any(tree.languages):
        return tree.languages
    size, merges = len(tree.parts), len(tree.ids) > 0
    total, best, owner = np.zeros(size), np.zeros(size), np.zeros(size, np.int64)
    for index, usage in enumerate(usages.values()):
        ids, counts = tree.formed(usage) if merges else usage
        rates = counts / max(usage.tokens, 1)
        total[ids] += rates
        better = rates > best[ids]
        best[ids[better]], owner[ids[better]] = rates[better], index
    owner[2 * best <= total] = len(usages)
    names = [*usages, None]
    return [names[index] for index in owner[tree.ids if merges else total > 0].tolist()]


def shares(owned: list[str | None], languages: list[str]) -> list[Share]:
    """Largest first. Languages that got nothing are listed too."""
    periods = min(PERIODS, len(owned))
    period = [index * periods // len(owned) for index in range(len(owned))]
    totals, lengths, cells = (
        Counter(owned),
        Counter(period),
        Counter(zip(owned, period, strict=True)),
    )
    found = [
        Share(name, totals[name], [cells[name, index] / lengths[index] for index in range(periods)])
        for name in dict.fromkeys([*languages, *totals])
    ]
    return sorted(found, key=lambda share: -share.tokens)


def rarity(
    usages: Mapping[str, Usage],
    tokens: list[str],
    tree: MergeTree,
    specials: Set[str],
    byte_level: bool,
) -> Rarity:
    """Among the tokens that this training learned, which leaves out the alphabet and specials."""
    counts = np.zeros(len(tokens), np.int64)
    used = Usage.total(usages.values())
    counts[used.ids] = used.counts
    learned = tree.ids.tolist() or [
        index
        for index, token in enumerate(tokens)
        if len(token) > 1 and token not in specials and not _RESERVED.fullmatch(token)
    ]
    occurrences = zip(counts[learned].tolist(), learned, strict=True)
    rare = sorted((count, index) for count, index in occurrences if count < RARE)
    labels = ["never", "1 to 9", "10 to 99", "100 to 999", "1,000 to 9,999", "10,000 or more"]
    bands = np.bincount(np.digitize(counts[learned], 10 ** np.arange(5)), minlength=len(labels))
    shown = rare[:: 1 + len(rare) // EXAMPLES]
    examples = [(readable(tokens[index], byte_level), count) for count, index in shown]
    return Rarity(list(zip(labels, bands.tolist(), strict=True)), len(rare), len(learned), examples)


def readable(token: str, byte_level: bool) -> str:
    """A token's text, with spaces, invisible characters and parts of characters made visible."""
    if len(token) > MOST_SYMBOLS_SHOWN:
        return readable(token[:MOST_SYMBOLS_SHOWN], byte_level) + "…"
    text = to_bytes(token).decode(errors="backslashreplace") if byte_level else token
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text.replace(" ", "␣"))
