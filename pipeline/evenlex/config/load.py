"""From a YAML file or a dict, and overrides, to a checked `Config`."""

import json
import os
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from evenlex import storage
from evenlex.config import Config
from evenlex.config.base import type_of
from evenlex.config.trainer import SECTIONS, TrainerConfig
from evenlex.errors import (
    ZERO_WIDTH,
    UserError,
    character_name,
    did_you_mean,
    is_invisible,
    listing,
)

ConfigLike = Config | Mapping[str, Any] | str | os.PathLike[str]

MAX_CONFIG_BYTES = 20_000_000
_TAG = "tag:yaml.org,2002:"
_INVISIBLE_EDGE = re.compile(rf"\A[\s{ZERO_WIDTH}]|[\s{ZERO_WIDTH}]\Z")


class _Loader(yaml.SafeLoader):
    """Reads scalars as JSON would, so that `no` stays Norwegian and `007` a folder's name."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        None, None, f"{key.value} is repeated", key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_scalar(self, node: Any) -> Any:
        """YAML would keep a pasted no-break space, as in `[<s>, </s>]`, as part of the value."""
        if (
            isinstance(node, yaml.ScalarNode)
            and not node.style
            and _INVISIBLE_EDGE.search(node.value)
        ):
            column = node.start_mark.column + 1
            problem = f"the value in column {column} begins or ends with an invisible character"
            raise yaml.MarkedYAMLError(None, None, problem, node.start_mark)
        return super().construct_scalar(node)


for _kind, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "-?(0|[1-9][0-9]{0,30})",
    "float": r"-?[0-9]+\.[0-9]+",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(_TAG + _kind, re.compile(f"({_pattern})$"), None)


def load_config(source: ConfigLike, overrides: Sequence[str] = ()) -> Config:
    """`overrides` are `key.path=value`, with the value in YAML and list items by number."""
    if isinstance(source, Config) and not overrides:
        return source
    return validated(Config, read_settings(source, overrides), _name(source))


def _name(source: ConfigLike) -> str:
    return (
        "The config" if isinstance(source, Config | Mapping) else storage.redact(os.fspath(source))
    )


def read_settings(source: ConfigLike, overrides: Sequence[str] = ()) -> dict[str, Any]:
    """A config with its overrides, not yet checked."""
    if isinstance(source, Config):
        source = source.model_dump(exclude_unset=True)
    settings = source if isinstance(source, Mapping) else _read(os.fspath(source), _name(source))
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals or not all(key.strip().split(".")):
            raise UserError(
                f"{storage.redact(override)!r} is not an override. "
                "Write key.path=value, as in trainer.vocab_size=32000."
            )
        settings = _with_value(settings, key.strip().split("."), parse_value(text))
    return dict(settings)


def validated[S: BaseModel](section: type[S], settings: Any, name: str = "The config") -> S:
    """The settings as a section, or a `UserError` that lists what is wrong with them."""
    try:
        return section.model_validate(settings)
    except ValidationError as error:
        problems = dict.fromkeys(_explain(section, problem) for problem in error.errors())
        raise UserError("\n  ".join([f"{name} is not valid.", *list(problems)[:10]])) from None


def parse_value(text: str) -> Any:
    """An override's value. What is not YAML, such as `{language}.txt`, is taken as it stands."""
    try:
        return text if text.startswith(("#", "{language}")) else yaml.load(text, _Loader)
    except yaml.YAMLError:
        return text


def _read(location: str, name: str) -> Any:
    try:
        with storage.open_file(location) as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise UserError(f"{name} is over 20 MB. Give the YAML config here, not the corpus.")
        text = content.decode(json.detect_encoding(content))
    except OSError as error:
        raise UserError(
            f"Cannot read the config {name}: {error.strerror or 'no such file'}. "
            "Check the path, or write a starter with `evenlex init`."
        ) from None
    except UnicodeError:
        raise UserError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    _check_invisible(text.replace("\r\n", "\n").replace("\r", "\n"), name)
    return _parse(text, name)


def _check_invisible(text: str, name: str) -> None:
    """If the config is faulty, blame the first invisible character that makes a difference."""

    def problem(cleaned: int) -> str | None:
        end = places[cleaned - 1] + 1 if cleaned else 0
        try:
            validated(Config, _parse(text[:end].translate(plain) + text[end:], name))
        except UserError as error:
            return str(error)
        return None

    plain = {ord(c): " " * c.isspace() for c in set(text) if is_invisible(c)}
    places = [place for place, c in enumerate(text) if ord(c) in plain] if plain else []
    if not places or not (original := problem(0)) or problem(len(places)) == original:
        return
    at = places[bisect_left(range(len(places)), True, key=lambda i: problem(i + 1) != original)]
    line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
    fix = "Replace it with a plain space" if text[at].isspace() else "Delete it"
    raise UserError(
        f"{name}, line {line}, column {column}, has the invisible character "
        f"{character_name(text[at])}, which makes it invalid. {fix}, and any others like it."
    )


def _parse(text: str, name: str) -> Any:
    try:
        settings = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:  # its own text would quote the line, secrets and all
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(
            f"{name}, line {line}, is not valid YAML: {error.problem}. Indent with spaces, and "
            'put quotes around values that hold brackets, as in "{language}.txt".'
        ) from None
    except yaml.YAMLError:
        raise UserError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    if not isinstance(settings, dict):
        raise UserError(f"{name} holds no settings. A config needs at least output and corpus.")
    return settings


def _with_value(settings: Any, path: Sequence[str], value: Any) -> Any:
    """A copy of `settings` that has the value at the path."""
    if not path:
        return value
    key, rest = path[0], path[1:]
    if isinstance(settings, str):  # short for a source
        settings = {"path": settings}
    if key == "0" and isinstance(settings, Mapping):  # short for a list of one
        settings = [settings]
    if not isinstance(settings, list | tuple):
        old = settings if isinstance(settings, Mapping) else {}
        return {**old, key: _with_value(old.get(key), rest, value)}
    if not key.isdecimal() or int(key) >= len(settings):
        raise UserError(
            f"An override has {key!r} where the config has a list of {len(settings)}. "
            "Name an item by its number from 0, as in corpus.0.path=..."
        )
    return [_with_value(v, rest, value) if i == int(key) else v for i, v in enumerate(settings)]


def _sections(annotation: Any) -> Iterator[type[BaseModel]]:
    if annotation is TrainerConfig:
        yield from SECTIONS.values()
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections(argument)


def _unknown_key(root: type[BaseModel], location: Sequence[str]) -> str:
    """Says which trainers take the key, or else which key was probably meant."""
    sections = [root]
    *path, key = location
    for step in path:
        if chosen := [section for section in sections if type_of(section) == step]:
            if step == path[-1] and (takers := [s for s in sections if key in s.model_fields]):
                return (
                    f"does not apply to type {step}, only to {listing(map(type_of, takers))}. "
                    "Remove it, or set it to null."
                )
            sections = chosen
        elif step in sections[0].model_fields:
            sections = list(_sections(sections[0].model_fields[step].annotation)) or sections
    known = list(sections[0].model_fields)
    for home, field in root.model_fields.items():
        if any(key in section.model_fields for section in _sections(field.annotation)):
            return f"unknown key here. It belongs under {home}."
    return "unknown key." + (did_you_mean(key, known) or f" The keys are {listing(known, 40)}.")


def _explain(root: type[BaseModel], problem: ErrorDetails) -> str:
    location = [str(step) for step in problem["loc"]]
    if problem["type"] == "extra_forbidden":
        message = _unknown_key(root, location)
    elif problem["type"] == "missing":
        message = "is required."
    else:
        message = problem["msg"].removeprefix("Value error, ").rstrip(".") + "."
    if isinstance(given := problem["input"], str) and (odd := list(filter(is_invisible, given))):
        message += f" It has the invisible character {character_name(odd[0])}."
    if location[:1] == ["trainer"]:
        del location[1:2]  # pydantic puts the trainer's type there
    key = ".".join(step for step in location if "[" not in step)  # nor a union's member
    return f"{key}: {message}" if key else message
