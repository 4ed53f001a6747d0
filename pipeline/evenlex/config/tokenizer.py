"""The `tokenizer` section: how text is normalized and cut into words."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from evenlex.config.base import Location, PositiveCount, Section

Preset = Literal[
    "o200k",
    "gpt2",
    "cl100k",
    "llama3",
    "qwen2",
    "tekken",
    "deepseek3",
    "qwen35",
    "apertus",
    "phrases",
    "whitespace",
    "bert",
    "metaspace",
]


def _component(value: Any) -> Any:
    if value is None or value == "inherit" or isinstance(value, dict):
        return value
    raise ValueError("expected null, or a mapping as in tokenizer.json, such as {type: NFC}")


Component = Annotated[dict[str, Any] | Literal["inherit"] | None, BeforeValidator(_component)]


def is_template(name: str) -> bool:
    """Whether a `chat_template` is the template itself, rather than the name of a file."""
    return "{{" in name or "{%" in name


class TokenizerConfig(Section):
    """Text rules. A component that is given replaces the inherited one, and `null` removes it."""

    preset: Preset | None = None
    """A named set of rules. The default is `o200k`, or with `superwords` it is `phrases`."""
    like: Location | None = None
    """Inherit from this tokenizer, instead of a preset: a file, a folder, a URL or a Hub name."""
    normalizer: Component = "inherit"
    """A normalizer, as `tokenizer.json` writes it."""
    pre_tokenizer: Component = "inherit"
    """A pre-tokenizer, as `tokenizer.json` writes it."""
    post_processor: Component = "inherit"
    """A post-processor, as `tokenizer.json` writes it. Its ids are set after training."""
    decoder: Component = "inherit"
    """A decoder, as `tokenizer.json` writes it. By default it follows a given `pre_tokenizer`."""
    chat_template: Location | None = None
    """A Jinja template for conversations: a file, or the text itself."""
    model_max_length: PositiveCount | None = None
    """The most tokens that the model takes, to which transformers truncates."""

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.like and self.preset:
            raise ValueError("give either preset or like, not both")
        return self
