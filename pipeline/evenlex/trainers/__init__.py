"""From word counts to a vocabulary; and classes that train a `tokenizers.Tokenizer` in place."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evenlex.interpreter import library_call

if TYPE_CHECKING:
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


@library_call()
def __getattr__(name: str) -> Any:
    """The classes are loaded on first use, since a run from a config needs none of them."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = {"Trainer": "base", "ParityBpeTrainer": "parity"}.get(name, "single")
    return getattr(import_module(f"{__name__}.classes.{home}"), name)
