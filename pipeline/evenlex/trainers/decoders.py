"""Decoders that fit the model, where a preset's knows only of the text rules."""

from typing import Any

from evenlex.text.components import members
from evenlex.text.presets import Component


def fitted_decoder(decoder: Component | None, settings: dict[str, Any]) -> Component | None:
    """`decoder`, made to undo what the model adds as well: affixes and byte tokens."""
    prefix, suffix = settings.get("continuing_subword_prefix"), settings.get("end_of_word_suffix")
    steps = members("decoder", decoder)
    if suffix:  # which tells where words end; WordPiece would put spaces inside them as well
        steps = [step for step in steps if step["type"] != "WordPiece"]
    kinds = {step["type"] for step in steps}
    # With these, spaces are in the tokens. Elsewhere only affixes tell where they were.
    keeps_spaces = bool(kinds & {"ByteLevel", "Metaspace", "Fuse"})
    first: list[Component] = []
    if settings.get("byte_fallback") and "ByteFallback" not in kinds:
        first.append({"type": "ByteFallback"})
    if prefix and "WordPiece" not in kinds:
        joining = {"type": "WordPiece", "prefix": prefix, "cleanup": False}
        first.append(_removal(rf"\A{_literal(prefix)}(?=.)") if keeps_spaces or suffix else joining)
    if suffix and "BPEDecoder" not in kinds:
        parting = {"type": "BPEDecoder", "suffix": suffix}
        first.append(_removal(rf"{_literal(suffix)}\z") if keeps_spaces else parting)
    steps = first + [
        step | {"prefix": prefix} if prefix and step["type"] == "WordPiece" else step
        for step in steps
    ]
    if steps == members("decoder", decoder):
        return decoder
    return steps[0] if len(steps) == 1 else {"type": "Sequence", "decoders": steps}


def _removal(pattern: str) -> Component:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": ""}


def _literal(text: str) -> str:
    return "".join(rf"\x{{{ord(character):X}}}" for character in text)
