"""The registry of trainer types. A new one is an `Algorithm` with its section, and an entry."""

from typing import Any

from evenlex.algorithms.base import Algorithm
from evenlex.algorithms.bpe import Bpe, ParityBpe, WordPiece
from evenlex.algorithms.unigram import Unigram
from evenlex.algorithms.wordlevel import WordLevel
from evenlex.config.trainer import TrainerConfig

ALGORITHMS: dict[str, type[Algorithm[Any]]] = {
    "bpe": Bpe,
    "parity_bpe": ParityBpe,
    "wordpiece": WordPiece,
    "wordlevel": WordLevel,
    "unigram": Unigram,
}


def algorithm_for(section: TrainerConfig) -> Algorithm[Any]:
    return ALGORITHMS[section.type](section)
