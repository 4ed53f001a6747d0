"""Saying why a tokenizer with a component written in Python cannot be saved."""

from collections.abc import Callable
from typing import Any

from tokenizers import Tokenizer

from evenlex import progress
from evenlex.errors import UserError
from evenlex.text.rules import TextRules


def explain_saving(tokenizer: Tokenizer) -> None:
    """Say it now, and have this one object's `save` and `to_str` say it when they are called."""
    progress.note(_obstacle(tokenizer))
    for method in ("save", "to_str"):
        setattr(tokenizer, method, _checked(getattr(Tokenizer, method), tokenizer))


def _checked(method: Callable[..., Any], tokenizer: Tokenizer) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        if obstacle := _obstacle(tokenizer):
            raise UserError(obstacle)
        return method(tokenizer, *arguments, **options)

    return call


def _obstacle(tokenizer: Tokenizer) -> str:
    return " ".join(
        f"The {kind} is written in Python, which tokenizer.json cannot hold. To save the "
        f"tokenizer, set its {kind} to None, and set it again after loading."
        for kind in TextRules.from_tokenizer(tokenizer).python_components
    )
