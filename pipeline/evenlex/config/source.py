"""Where text comes from: an entry of `corpus`, or `trainer.dev`, or `evaluate`."""

from typing import Any

from pydantic import model_validator

from evenlex.config.base import Positive, Section


class Source(Section):
    """Files or a data set. A bare string stands for `path`."""

    path: str | None = None
    """A file, folder or glob pattern, local or a URL. `{language}` captures the language's name."""
    language: str | None = None
    """The language of all the text, where the path does not say. The default is `und`."""
    text_column: str = "text"
    """The column or field that holds the text."""
    weight: Positive = 1.0
    """Multiplies this source's counts when training."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value
