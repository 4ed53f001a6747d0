"""What training needs in memory, and how far each language must be thinned to fit a budget.

Thinning at a threshold t keeps a word of count c < t with probability c/t and gives it the count
t, so that every pair count stays unbiased. Thresholds follow from the config and the tables alone.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from evenlex.config import Config, TrainerConfig
from evenlex.errors import UserError
from evenlex.kernels.arrays import Int64s
from evenlex.progress import amount
from evenlex.runtime.machine import INTERPRETER_BYTES as INTERPRETER_BYTES

LEAST_ROOM = 64 * 10**6
REPORT_BYTES = 200 * 10**6  # needed once training has given its own memory back
MOST_SYMBOLS = 3_900_000_000  # the trainers address 2**32, less a margin for chance in sampling
THRESHOLDS = np.array([1, 2, 3, *(m << e for e in range(58) for m in (4, 5, 6, 7))], np.int64)

Size = TypeVar("Size", int, Int64s)


class Footprint(NamedTuple):
    """A training process's peak memory in bytes, as measured, apart from the words' own text."""

    fixed: int
    per_word: int
    per_symbol: int

    @classmethod
    def of(cls, trainer: TrainerConfig) -> "Footprint":
        tokens = trainer.vocab_size or getattr(trainer, "num_merges", None) or 32_000
        fixed, per_token, per_word, per_symbol = {
            "bpe": (0, 600, 30, 14),
            "wordpiece": (0, 600, 30, 14),
            "parity_bpe": (100 * 10**6, 1400, 32, 16),
            "unigram": (150 * 10**6, 600, 46, 30),
            "wordlevel": (0, 600, 48, 0),
        }[trainer.type]
        return cls(INTERPRETER_BYTES + fixed + per_token * tokens, per_word, per_symbol)

    def cost(self, words: int, text_bytes: Size, symbols: Size) -> Size:
        """Of distinct words that have this many bytes and symbols in all."""
        return text_bytes + self.per_word * words + self.per_symbol * symbols

    def room(self, memory: int) -> int:
        """What a budget leaves for words."""
        return min(memory - self.fixed, MOST_SYMBOLS * self.per_symbol or memory)

    def advised(self, free: int) -> int:
        """The budget to name when so much is free, in whole megabytes. It is never refused."""
        return 10**6 * math.ceil(max(0.9 * free, self.fixed + LEAST_ROOM) / 10**6)


def training_bytes(trainer: TrainerConfig, words: int, text_bytes: int, symbols: int) -> int:
    """The peak memory of a process that trains on distinct words of these sizes in all."""
    footprint = Footprint.of(trainer)
    return footprint.fixed + footprint.cost(words, text_bytes, symbols)


def check_budget(config: Config) -> None:
    trainer = config.trainer
    least = Footprint.of(trainer).fixed + (REPORT_BYTES if config.evaluate else LEAST_ROOM)
    if trainer.memory and trainer.memory < least:
        raise UserError(
            f"trainer.memory is {amount(trainer.memory)}, too little for this run. "
            f"Set it to {math.ceil(least / 10**6)}MB or more."
        )


def does_not_fit(trainer: TrainerConfig, cost: int, free: int) -> UserError:
    """For words of this cost, already thinned to the trainer's budget if it has one."""
    fixed = Footprint.of(trainer).fixed
    megabytes = Footprint.of(trainer).advised(free) // 10**6
    training = (
        f"Under trainer.memory={amount(trainer.memory)}, training"
        if trainer.memory
        else "Exact training"
    )
    reason = (
        f"needs about {amount(fixed + cost)} of memory, and {amount(free)} is free"
        if fixed + cost > free
        else f"is beyond the limit of {MOST_SYMBOLS:,} symbols in distinct words"
    )
    return UserError(
        f"{training} {reason}. Set trainer.memory={megabytes}MB to train on an unbiased sample of "
        f"the rare words{', or use a larger machine' * (fixed + cost > free)}. "
        "The counts are stored, and will be reused."
    )


def cost_curve(profile: Int64s, weight: float) -> Int64s:
    """A table's expected cost at each threshold.

    Column b of the profile sums up the words whose weighted counts lie just below threshold b:
    row 0 their costs, and row 1 their costs times their unweighted counts.
    """
    sampled = np.cumsum(profile[1])[:-1] * weight / THRESHOLDS
    kept = profile[0].sum() - np.cumsum(profile[0])[:-1]
    curve: Int64s = kept + sampled.astype(np.int64)
    return curve


def choose_thresholds(curves: Mapping[str, Int64s], room: int) -> dict[str, int]:
    """One threshold for all, as low as fits; but no language is thinned far below a floor.

    A common threshold costs languages about the same, whatever their script. The floor is half
    an even share of the room, and keeps small languages exact beside very large ones.
    """
    floor, last = room // (2 * len(curves)), len(THRESHOLDS) - 1
    highest = {name: min(int((curve > floor).sum()), last) for name, curve in curves.items()}

    def fits(step: int) -> bool:
        return sum(int(curve[min(step, highest[name])]) for name, curve in curves.items()) <= room

    step = bisect_left(range(last), True, key=fits)
    return {name: int(THRESHOLDS[min(step, highest[name])]) for name in curves}
