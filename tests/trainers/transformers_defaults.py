"""Run this file to write evenlex's transformers.json from the installed transformers."""

import inspect
import json
from contextlib import suppress
from pathlib import Path

import evenlex

[STORED] = Path(evenlex.__file__).parent.rglob("transformers.json")


def defaults():
    import transformers
    from transformers.models.auto import tokenization_auto as auto

    types = {
        kind: name.removesuffix("Fast")
        for kind, name in auto.TOKENIZER_MAPPING_NAMES.items()
        if name
    }
    classes = {}
    for name in {*types.values(), *(n for n in dir(transformers) if n.endswith("Tokenizer"))}:
        with suppress(ImportError, AttributeError):  # it needs another library, or has no model
            found = auto.tokenizer_class_from_name(name)
            if found.model.__name__ in ("BPE", "Unigram"):
                classes[name] = {
                    key: parameter.default
                    for key, parameter in inspect.signature(found.__init__).parameters.items()
                    if key.endswith("_token") and isinstance(parameter.default, str)
                } | {"model_input_names": found.model_input_names}
                if found.padding_side == "left":
                    classes[name]["padding_side"] = "left"
    types = {kind: name for kind, name in types.items() if name in classes}
    imposed = types.keys() & auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS
    return {"classes": classes, "types": types, "imposed": {kind: types[kind] for kind in imposed}}


if __name__ == "__main__":
    sections = (
        f'"{title}": {{\n'
        + ",\n".join(
            f' "{key}": {json.dumps(value, ensure_ascii=False)}'
            for key, value in sorted(entries.items())
        )
        + "\n}"
        for title, entries in defaults().items()
    )
    STORED.write_text("{" + ",\n".join(sections) + "}\n", "utf-8")
