"""Build the decoder that undoes a model's affixes and byte tokens as well as its text rules."""

from typing import Any

from evenlex.text import TextRules
from evenlex.text.bytelevel import printable
from evenlex.text.components import members
from evenlex.text.decoding import Spelling, any_of, in_turn, literal, replacing
from evenlex.text.presets import Component


def decoder_for(rules: TextRules, settings: dict[str, Any]) -> Component | None:
    """The rules' decoder, made to undo what the model adds as well: affixes and byte tokens."""
    spelling, decoder = Spelling(rules.normalizer, rules.pre_tokenizer), rules.decoder
    if decoder == spelling.decoder():  # otherwise it came with a preset, or with `like`
        decoder = spelling.decoder(rules.special_tokens)
    prefix, suffix = settings.get("continuing_subword_prefix"), settings.get("end_of_word_suffix")
    steps = members("decoder", decoder)
    kinds, separator = {step["type"] for step in steps}, spelling.separator
    specials = [token.content for token in rules.special_tokens]
    first: list[Component] = []
    if settings.get("byte_fallback") and "ByteFallback" not in kinds:
        first.append({"type": "ByteFallback"})
    is_plain = kinds <= {"WordPiece"} and separator == " " and not suffix
    if is_plain and not (prefix and any(name.startswith(prefix) for name in specials)):
        if prefix:
            steps = [(steps or [{"type": "WordPiece", "cleanup": False}])[0] | {"prefix": prefix}]
    elif "BPEDecoder" not in kinds and (prefix or suffix or settings["type"] == "WordLevel"):
        steps = [step for step in steps if step["type"] != "WordPiece"]
        written = printable(separator) if separator and rules.maps_bytes else separator
        first += _word_edges(prefix, suffix, written, specials, settings.get("unk_token"))
    steps = first + steps
    return decoder if steps == members("decoder", decoder) else in_turn(steps)


def _word_edges(
    prefix: str | None,
    suffix: str | None,
    separator: str | None,
    specials: list[str],
    unknown: str | None,
) -> list[Component]:
    """Steps that remove the affixes, and put back the separator that splitting dropped."""
    steps = []
    if prefix:
        alike = [name for name in specials if name.startswith(prefix)]
        inner = rf"(?!(?:{any_of(alike)})\z)" * bool(alike) + rf"{literal(prefix)}(?!\z)"
    if separator and not suffix:
        steps.append(replacing(rf"\A(?!{inner})" if prefix else r"\A", separator))
    if prefix:
        steps.append(replacing(rf"\A{inner}"))
    if suffix:
        alike = [name for name in specials if name.endswith(suffix)]
        guard = rf"(?!(?<={_whole(alike)}))" if alike else ""
        steps.append(replacing(rf"{literal(suffix)}\z{guard}", separator or ""))
        if separator and (words := [name for name in specials if name != unknown]):
            steps.append(replacing(rf"(?<={_whole(words)})\z", separator))
    if separator:
        spare = rf"{literal(separator)}\z" if suffix else rf"\A{literal(separator)}"
        steps += [{"type": "Fuse"}, replacing(spare)]
    return steps


def _whole(tokens: list[str]) -> str:
    return "|".join(rf"\A{literal(token)}" for token in tokens)
