"""Columns whose names reach into fields and lists, such as `messages.content`, in Python records.

A dot leads to a field of an object, to an item of a list by number, or to that field of every item.
Each text found is one row. A column whose own name has the dots comes first.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from evenlex.kernels.columns import optional_column
from evenlex.sources.formats import Rows
from evenlex.sources.shard import Reading

Record = dict[str, Any]
Row = list[str | None]  # the text, then the labels
Found = tuple[Any, Sequence[str]]  # a value, and the steps that remain to be taken from it

_SURROGATE = re.compile("[\ud800-\udfff]")
MOST_LEVELS_NAMED = 4


def steps_to(name: str, present: Any) -> list[str]:
    """The keys that lead to a column, given the names that are `present` at the top level."""
    return [name] if name in present else name.split(".")


def record_rows(record: Record, names: Sequence[str], reading: Reading) -> list[Row]:
    """At least one row. Raises `ValueError` where a value is not what its column must hold.

    Names after the reading's own are top-level fields that may hold anything, such as an id.
    """
    required, is_text = len(reading.columns), reading.text_column != reading.language_column
    found: list[Found] = [(record, steps_to(name, record)) for name in names[:required]]
    for value in map(record.get, names[required:]):
        found.append((str(value) if isinstance(value, dict | list) else value, ()))
    return list(_expand(found, names, is_text))


def as_columns(rows: Sequence[Row], names: Sequence[str]) -> Rows:
    text, *labels = (optional_column([row[i] for row in rows], str) for i in range(len(names)))
    return Rows(text, dict(zip(names[1:], labels, strict=True)))


def has_field(record: Record, name: str) -> bool:
    """Whether the keys of a name are there. Its value may be null."""

    def has(value: Any, steps: Sequence[str]) -> bool:
        if steps and isinstance(value, dict):
            return steps[0] in value and has(value[steps[0]], steps[1:])
        if steps and value and isinstance(value, list):
            return any(has(item, steps[steps[0].isdecimal() :]) for item in value)
        return not steps or isinstance(value, str)

    return name in record or has(record, name.split("."))


def field_names(value: Any, above: tuple[str, ...] = ()) -> Iterator[str]:
    """The names of a record's innermost fields, for a message."""
    while value and isinstance(value, list):
        value = value[0]
    if isinstance(value, dict) and len(above) < MOST_LEVELS_NAMED:
        for key, inner in value.items():
            yield from field_names(inner, (*above, str(key)))
    elif above:
        yield ".".join(above)


def _expand(found: list[Found], names: Sequence[str], is_text: bool) -> Iterator[Row]:
    found = [_descend(*place, name) for place, name in zip(found, names, strict=True)]
    text = found[0][0]
    if not any(isinstance(value, list) for value, _ in found):
        yield [_string(found[i][0], name, is_text and i == 0) for i, name in enumerate(names)]
        return
    count = len(text) if text and isinstance(text, list) else 1
    columns = [_items(*place, count, name) for place, name in zip(found, names, strict=True)]
    for items in zip(*columns, strict=True):
        yield from _expand(list(items), names, is_text)


def _descend(value: Any, steps: Sequence[str], name: str) -> Found:
    """Take steps until none is left, or the next applies to every item of a list."""
    while steps and value is not None:
        if isinstance(value, dict):
            value, steps = value.get(steps[0]), steps[1:]
        elif isinstance(value, list):
            if not steps[0].isdecimal():
                break
            value, steps = value[int(steps[0])] if int(steps[0]) < len(value) else None, steps[1:]
        else:
            try:  # `datasets` stores objects of mixed layouts as JSON text
                value = json.loads(value)
            except (json.JSONDecodeError, TypeError):
                raise ValueError(f"{name}: {_shown(value)} has no field {steps[0]}") from None
    return value, steps


def _items(value: Any, steps: Sequence[str], count: int, name: str) -> list[Found]:
    """A column's value for each of `count` texts: one for all, or one each."""
    items = (value or [None]) if isinstance(value, list) else [value]
    if len(items) not in (1, count):
        raise ValueError(
            f"{name} has {len(items)} values for {count} {'text' if count == 1 else 'texts'} "
            "(a number after the list's name, as in languages.0, picks one)"
        )
    return [(item, steps) for item in items] * (count // len(items))


def _string(value: Any, name: str, is_text: bool) -> str | None:
    if value is None:
        return None
    if isinstance(value, dict):
        inner = ", ".join(f"{name}.{key}" for key in list(value)[:8])
        raise ValueError(f"{name} holds an object, not a string (its fields are {inner})")
    if isinstance(value, bytes):
        return value.decode()
    if is_text and not isinstance(value, str):
        raise ValueError(f"{name} holds {_shown(value)}, not a string")
    if not (text := str(value)).isascii() and _SURROGATE.search(text):
        raise ValueError("a \\u escape is half of a surrogate pair, which is not text")
    return text


def _shown(value: Any) -> str:
    return json.dumps(value, default=str)[:40]
