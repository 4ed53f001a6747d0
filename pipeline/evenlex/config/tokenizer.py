"""The `tokenizer` section: how text is normalized and cut into words."""

import os
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, model_validator

from evenlex.config.base import Section

Preset = Literal[
    "o200k",
    "gpt2",
    "cl100k",
    "llama3",
    "qwen2",
    "tekken",
    "deepseek3",
    "whitespace",
    "bert",
    "metaspace",
]


def _component(value: Any) -> Any:
    if value is None or value == "inherit" or isinstance(value, dict):
        return value
    raise ValueError("expected null, or a mapping as in tokenizer.json, such as {type: NFC}")


Component = Annotated[dict[str, Any] | Literal["inherit"] | None, BeforeValidator(_component)]


class TokenizerConfig(Section):
    """Text rules. A component that is given replaces the inherited one, and `null` removes it."""

    preset: Preset | None = None
    """A named set of rules. The default is `o200k`."""
    like: str | None = None
    """Inherit from this tokenizer, instead of a preset: a file, a folder, a URL or a Hub name."""
    normalizer: Component = "inherit"
    """A normalizer, as `tokenizer.json` writes it."""
    pre_tokenizer: Component = "inherit"
    """A pre-tokenizer, as `tokenizer.json` writes it."""
    post_processor: Component = "inherit"
    """A post-processor, as `tokenizer.json` writes it. Its ids are set after training."""
    decoder: Component = "inherit"
    """A decoder, as `tokenizer.json` writes it. By default it follows a given `pre_tokenizer`."""

    @model_validator(mode="before")
    @classmethod
    def _one_origin(cls, values: Any) -> Any:
        if not isinstance(values, dict) or not values.get("like"):
            return values
        if values.get("preset"):
            raise ValueError("give either preset or like, not both")
        like = values["like"]
        return values | {"like": os.fspath(like) if isinstance(like, os.PathLike) else like}
