"""The files that transformers loads along with a tokenizer.json, and what they say.

transformers.json holds what its BPE and Unigram classes assume where the files are silent.
`python tests/trainers/transformers_defaults.py` writes it.
"""

import functools
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Tokenizer

from evenlex import storage
from evenlex.errors import UserError
from evenlex.text.pretrained import TOKENIZER, TRANSFORMERS_CONFIG

MODEL_CONFIG = "config.json"
SPECIAL_TOKENS = "special_tokens_map.json"
ADDED_TOKENS = "added_tokens.json"
CHAT_TEMPLATE = "chat_template.jinja"
MORE_TEMPLATES = "additional_chat_templates"
TOKEN_LISTS = ("extra_special_tokens", "additional_special_tokens", "model_specific_special_tokens")

# The last two are vocabularies, which some of its classes prefer to tokenizer.json.
_OTHERS = (SPECIAL_TOKENS, ADDED_TOKENS, CHAT_TEMPLATE, "tokenizer.model", "tekken.json")


@functools.cache
def _defaults() -> dict[str, Any]:
    return json.loads(Path(__file__).with_name("transformers.json").read_bytes())


def is_loaded_with_tokenizer(name: str) -> bool:
    return name in (TRANSFORMERS_CONFIG, *_OTHERS) or name.startswith(f"{MORE_TEMPLATES}/")


def other_tokenizer_files(folder: str) -> list[str]:
    """The files in a folder that transformers would load and that a run never writes."""
    return storage.existing(folder, _OTHERS) + _more_templates(folder)


def _more_templates(folder: str) -> list[str]:
    files = storage.list_files(
        storage.join(folder, MORE_TEMPLATES),
        lambda name, is_folder: not is_folder and "/" not in name and name.endswith(".jinja"),
    )
    return [f"{MORE_TEMPLATES}/{file.url.rpartition('/')[2]}" for file in files]


def imposed_class(folder: str) -> str | None:
    """The class that a model's config.json makes AutoTokenizer use, whatever ours says."""
    return _defaults()["imposed"].get(str(_model_config(folder).get("model_type")))


def _model_config(folder: str) -> dict[str, Any]:
    content = storage.read_if_there(storage.join(folder, MODEL_CONFIG))
    with suppress(ValueError, TypeError):  # the name is a common one, so it may be no model's
        return {**json.loads(content or "{}")}
    return {}


def _read(folder: str, name: str) -> Any:
    """A JSON object or a template, or None if there is no such file."""
    url = storage.join(folder, name)
    if (content := storage.read_if_there(url)) is None:
        return None
    try:
        text = content.decode("utf-8-sig")
        return {**json.loads(text)} if name.endswith(".json") else text.replace("\r\n", "\n")
    except ValueError, TypeError:
        raise UserError(f"{storage.redact(url)} is damaged. Restore or remove it.") from None


def read_settings(file: storage.File) -> dict[str, Any]:
    """All that the files beside a tokenizer.json say, in the form of one tokenizer_config.json."""
    folder, _, name = file.url.rpartition("/")
    if name != TOKENIZER:
        return {}
    names = [TRANSFORMERS_CONFIG, SPECIAL_TOKENS, ADDED_TOKENS, CHAT_TEMPLATE]
    names += _more_templates(folder)
    found = [_read(folder, name) for name in names]
    config, specials, added = (part or {} for part in found[:3])
    if "added_tokens_decoder" not in config:  # which takes the place of both older files
        listed = config.get(TOKEN_LISTS[0])
        config |= specials
        if isinstance(listed, list) and isinstance(specials.get(TOKEN_LISTS[0]), list):
            config[TOKEN_LISTS[0]] = listed + specials[TOKEN_LISTS[0]]
        if added:
            config[ADDED_TOKENS] = added
    templates = {
        "default" if name == CHAT_TEMPLATE else Path(name).stem: text
        for name, text in zip(names[3:], found[3:], strict=True)
        if text is not None
    }
    if templates:
        named = [{"name": name, "template": text} for name, text in templates.items()]
        config["chat_template"] = templates["default"] if [*templates] == ["default"] else named
    return _class_defaults(folder, config) | config


def _class_defaults(folder: str, config: dict[str, Any]) -> dict[str, Any]:
    """The settings that the tokenizer's class assumes, such as GPT-2's roles."""
    if not (name := config.get("tokenizer_class")):
        model = _model_config(folder)
        name = model.get("tokenizer_class") or _defaults()["types"].get(
            str(model.get("model_type"))
        )
    return dict(_defaults()["classes"].get(str(name).removesuffix("Fast"), {}))


def with_listed_tokens(tokenizer: Tokenizer, settings: dict[str, Any]) -> Tokenizer:
    """The tokenizer plus the added tokens that only the settings list, as transformers has it."""
    own = {token.content: token for token in tokenizer.get_added_tokens_decoder().values()}
    specials = special_names(settings)
    try:
        listed = {
            int(number): AddedToken(**{key: token[key] for key in token.keys() - {"__type"}})
            for number, token in settings.get("added_tokens_decoder", {}).items()
        } | {
            int(number): AddedToken(name, special=name in specials)
            for name, number in settings.get(ADDED_TOKENS, {}).items()
            if name not in own
        }
    except AttributeError, TypeError, ValueError:
        raise UserError(
            f"The added tokens in {TRANSFORMERS_CONFIG} or {ADDED_TOKENS} are damaged. "
            "Save the tokenizer again with transformers."
        ) from None
    if new := [token for _, token in sorted(listed.items()) if own.get(token.content) != token]:
        tokenizer = Tokenizer.from_str(tokenizer.to_str())
        tokenizer.add_tokens(new)
    return tokenizer


def special_tokens(settings: dict[str, Any], tokenizer: Tokenizer | None = None) -> dict[str, Any]:
    """The roles and the lists of special tokens, as plain names: those that `tokenizer` has."""

    def name_of(token: Any) -> str | None:
        name = token.get("content") if isinstance(token, dict) else token
        is_known = isinstance(name, str) and (
            not tokenizer or tokenizer.token_to_id(name) is not None
        )
        return name if is_known else None

    def roles(entries: dict[str, Any]) -> dict[str, str]:
        return {role: name for role, token in entries.items() if (name := name_of(token))}

    found: dict[str, Any] = roles({k: v for k, v in settings.items() if k.endswith("_token")})
    for key in TOKEN_LISTS:
        if isinstance(tokens := settings.get(key), dict):
            found[key] = roles(tokens)
        elif isinstance(tokens, list):
            found[key] = list(dict.fromkeys(filter(None, map(name_of, tokens))))
    return {key: value for key, value in found.items() if value}


def special_names(settings: dict[str, Any]) -> set[str]:
    """Every token that the settings give a role or list as special."""
    return set(_names(special_tokens(settings)))


def _names(tokens: Any) -> list[str]:
    """All the strings in nested lists and in the values of dicts."""
    parts = tokens.values() if isinstance(tokens, dict) else tokens
    return [tokens] if isinstance(tokens, str) else [name for x in parts for name in _names(x)]
