"""The `tokenizer` section: how text is normalized and cut into words."""

from typing import Any

from evenlex.config.base import Section


class TokenizerConfig(Section):
    """Text rules. A component that is given replaces the preset's, and `null` removes it."""

    preset: str = "o200k"
    """A named set of rules."""
    normalizer: dict[str, Any] | None = None
    """A normalizer, as `tokenizer.json` writes it."""
