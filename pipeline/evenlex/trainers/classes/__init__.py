"""The trainers of `tokenizers`, with the same arguments, on evenlex's counting and engines."""

from evenlex.trainers.classes.base import Trainer
from evenlex.trainers.classes.parity import ParityBpeTrainer
from evenlex.trainers.classes.single import (
    BpeTrainer,
    UnigramTrainer,
    WordLevelTrainer,
    WordPieceTrainer,
)

__all__ = [
    "BpeTrainer",
    "ParityBpeTrainer",
    "Trainer",
    "UnigramTrainer",
    "WordLevelTrainer",
    "WordPieceTrainer",
]
