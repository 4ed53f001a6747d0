"""Post-processors: which tokens they add, and their ids once the vocabulary is known."""

import copy
from collections.abc import Iterator, Mapping

from tokenizers.processors import TemplateProcessing

from evenlex.errors import UserError
from evenlex.text.components import check_template, describe, members
from evenlex.text.presets import Component


def with_template(processor: Component | None, single: str, pair: str | None) -> Component | None:
    """`processor` with a template, in the notation of `tokenizers`, in place of any it had."""
    pieces = f"{single} {pair or ''}".split()
    names = sorted({piece.split(":")[0] for piece in pieces if not piece.startswith("$")})
    try:
        template = describe(TemplateProcessing(single, pair, [(name, 0) for name in names])) or {}
        if not pair:
            template["pair"] = template["single"] + list(map(_for_second, template["single"]))
        check_template(template)
    except ValueError as error:
        raise UserError(
            f"trainer.template or pair_template is not valid: {error}. Write them like "
            '"<s> $A </s>" and "<s> $A </s> $B:1 </s>:1".'
        ) from None
    kept = [part for part in members("post_processor", processor) if part["type"] == "ByteLevel"]
    return {"type": "Sequence", "processors": [*kept, template]} if kept else template


def _for_second(piece: Component) -> Component:
    return {"Sequence": piece["Sequence"] | {"id": "B"}} if "Sequence" in piece else piece


def tokens_added_by(processor: Component | None) -> list[str]:
    return [token for token, _, _ in _slots(processor)]


def with_ids(processor: Component | None, ids: Mapping[str, int]) -> Component | None:
    """A copy of `processor` in which each of its tokens that `ids` has bears that id."""
    processor = copy.deepcopy(processor)
    for token, holder, index in _slots(processor):
        holder[index] = ids.get(token, holder[index])
    return processor


def _slots(processor: Component | None) -> Iterator[tuple[str, list[int], int]]:
    """Each token that is added, with the list and the index where its id is written."""
    for part in members("post_processor", processor):
        if part["type"] == "TemplateProcessing":
            for piece in part["single"] + part["pair"]:
                if "SpecialToken" in piece:
                    entry = part["special_tokens"][piece["SpecialToken"]["id"]]
                    yield from ((token, entry["ids"], i) for i, token in enumerate(entry["tokens"]))
        else:
            yield from ((part[role][0], part[role], 1) for role in ("cls", "sep") if role in part)
