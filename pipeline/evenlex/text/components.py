"""The four components of `tokenizer.json` that surround a model: loading and checking them."""

import json
from typing import Any

import tokenizers

from evenlex.errors import UserError, did_you_mean, listing
from evenlex.text.presets import Component

# For each kind: the module that holds its types, and the key of a Sequence's members.
KINDS: dict[str, tuple[Any, str]] = {
    "normalizer": (tokenizers.normalizers, "normalizers"),
    "pre_tokenizer": (tokenizers.pre_tokenizers, "pretokenizers"),
    "post_processor": (tokenizers.processors, "processors"),
    "decoder": (tokenizers.decoders, "decoders"),
}
# Arguments for the types that have no default, to show their form in a message.
_EXAMPLES: dict[str, tuple[Any, ...]] = {
    "Replace": (tokenizers.Regex(" +"), " "),
    "Split": (tokenizers.Regex(r"\d"), "isolated"),
    "CharDelimiterSplit": (",",),
    "BertProcessing": (("[SEP]", 1), ("[CLS]", 0)),
    "RobertaProcessing": (("</s>", 1), ("<s>", 0)),
    "TemplateProcessing": ("<s> $A", None, [("<s>", 0)]),
}
_RETIRED_KEYS = ["add_prefix_space", "str_rep"]  # of Metaspace; `tokenizers` still reads them


def load(kind: str, component: Component | None) -> Any:
    """The `tokenizers` object for a component."""
    model = {"type": "BPE", "vocab": {}, "merges": []}
    text = json.dumps({kind: component, "model": model})
    return getattr(tokenizers.Tokenizer.from_str(text), kind)


def describe(loaded: Any) -> Component | None:
    """The inverse of `load`. A component written in Python has no such form, and gives None."""
    try:
        return dict(json.loads(loaded.__getstate__()))
    except Exception:  # `tokenizers` raises nothing narrower
        return None


def members(kind: str, component: Component | None) -> list[Component]:
    """The components that act in turn, with all Sequences opened."""
    if component is None:
        return []
    if component["type"] != "Sequence":
        return [component]
    return [member for part in component[KINDS[kind][1]] for member in members(kind, part)]


def checked(kind: str, component: Any, place: str) -> Component:
    """A user's component with its defaults filled in, as `tokenizers` would save it."""
    module, key = KINDS[kind]
    types = [name for name in dir(module) if _is_component_type(getattr(module, name))]
    name = component.get("type") if isinstance(component, dict) else None
    if name not in types:
        fault = f"has the unknown type {name}" if name else "needs a type"
        spelt = {known.lower(): known for known in types}.get(str(name).lower(), str(name))
        raise UserError(
            f"{place} {fault}.{did_you_mean(spelt, types)} The types are {listing(types, 20)}."
        )
    if name == "Sequence":
        _refuse_unknown_keys(component, {"type", key}, place)
        if not isinstance(component.get(key), list):
            raise UserError(f"{place} is a Sequence, so it needs a list under the key {key}.")
        parts = enumerate(component[key])
        return {"type": name, key: [checked(kind, x, f"{place}.{key}.{i}") for i, x in parts]}
    return _checked_member(kind, component, place)


def _is_component_type(value: Any) -> bool:
    return isinstance(value, type) and object not in value.__bases__


def _checked_member(kind: str, component: Component, place: str) -> Component:
    name = component["type"]
    try:
        example = describe(getattr(KINDS[kind][0], name)(*_EXAMPLES.get(name, ()))) or {}
    except TypeError:
        example = {"type": name, "precompiled_charsmap": "<base64>"}
    _refuse_unknown_keys(component, {*example, *(_RETIRED_KEYS * (name == "Metaspace"))}, place)
    defaults: Component
    if name in _EXAMPLES:
        defaults = {"invert": False} if name == "Split" else {}
    elif component.get("add_prefix_space") is False and name == "Metaspace":
        defaults = example | {"prepend_scheme": "never"}
    else:
        defaults = example
    try:
        filled = describe(load(kind, defaults | component)) or component
        if name == "TemplateProcessing":
            check_template(filled)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        cause = str(error).partition(" at line ")[0]
        cause = "" if "untagged enum" in cause else f" ({cause})"
        raise UserError(
            f"{place} is not a valid {name}{cause}. "
            f"A valid one is {json.dumps(example, ensure_ascii=False)}."
        ) from None
    return filled


def check_template(template: Component) -> None:
    """Raises ValueError for what `tokenizers` loads, and then fails on when it encodes."""
    if [piece["Sequence"]["id"] for piece in template["single"] if "Sequence" in piece] != ["A"]:
        raise ValueError("the template for one sequence must hold $A once")
    for piece in template["single"] + template["pair"]:
        if token := piece.get("SpecialToken"):
            entry = template["special_tokens"].get(token["id"])
            if not entry or len(entry["ids"]) != len(entry["tokens"]):
                raise ValueError(f"special_tokens needs {token['id']}, with an id for each token")


def _refuse_unknown_keys(component: Component, known: set[str], place: str) -> None:
    """`tokenizers` would ignore them, and a misspelt option would keep its default."""
    for key in component:
        if key not in known:
            raise UserError(
                f"{place} has the unknown key {key}.{did_you_mean(str(key), known)} "
                f"The keys of {component['type']} are {listing(sorted(known))}."
            )
