"""What all config sections share: strictness, and numbers as people write them."""

import os
import re
from decimal import Decimal
from typing import Annotated, Any, get_args

import pydantic
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter

_NUMBER = r"(\d[\d_]*\.?\d*(?:e[+-]?\d{1,2})?)"


class Section(BaseModel):
    """A frozen group of settings that refuses unknown keys. A field's docstring documents it."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
    )


def type_of(section: type[BaseModel]) -> str | None:
    """The value of `type` that selects a trainer's section."""
    field = section.model_fields.get("type")
    return get_args(field.annotation)[0] if field else None


def _whole_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    if isinstance(value, str) and re.fullmatch(_NUMBER, value.strip().lower()):
        return Decimal(value.replace("_", ""))
    return value


def _byte_size(value: Any) -> Any:
    if not isinstance(value, str):
        return _whole_number(value)
    match = re.fullmatch(_NUMBER + r"\s*([a-z]*)", value.strip().lower())
    try:  # pydantic's own pattern takes neither 1e9 nor 1_000, nor 2G for 2GB
        unit = TypeAdapter(pydantic.ByteSize).validate_python(f"1{match and match[2].rstrip('b')}b")
    except ValueError:
        raise ValueError("expected a size such as 500MB, 20 GB or 4GiB") from None
    return int(Decimal(match[1].replace("_", "")) * unit) if match else value


def path_as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


Location = Annotated[str, Field(min_length=1), BeforeValidator(path_as_text)]
Count = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_whole_number)]
PositiveCount = Annotated[int, Field(gt=0, lt=2**63), BeforeValidator(_whole_number)]
ByteSize = Annotated[int, Field(gt=0, lt=2**63), BeforeValidator(_byte_size)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
