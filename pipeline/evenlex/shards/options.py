"""The options of `tokenize`."""

from typing import Literal, Self

from pydantic import model_validator

from evenlex.config.base import ByteSize, Location, Section

type FormatName = Literal["megatron", "datatrove", "parquet"]


class ShardOptions(Section):
    """`evenlex.tokenize` describes each."""

    to: Location
    model: Location
    model_name: str
    """`model` as the user gave it, which a submitted job finds under another name."""
    format: FormatName
    shard_size: ByteSize
    eos: str | bool
    bos: str | bool
    allow_special: bool
    sample: bool
    overwrite: bool

    @model_validator(mode="after")
    def _name_fits_metadata(self) -> Self:
        if self.format == "datatrove" and set(self.model_name) & set("|\r\n"):
            raise ValueError("a .ds.metadata file cannot name a model with | or a line end")
        return self
