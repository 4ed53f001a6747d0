"""Text and labels from Python records, by names that reach into fields, as `messages.content` does.

A dot leads to a field of an object, to an item of a list by number, or to that field of every item.
Each text found is one row. A field whose own name has the dots comes first.
"""

import json
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any

from evenlex.kernels.arrays import string_column
from evenlex.sources.formats import Rows
from evenlex.sources.formats.checks import SKIP_ADVICE, Place, checked, invalid_text
from evenlex.sources.shard import Shard

Record = dict[str, Any]
Records = Iterable[tuple[int, Record | ValueError]]  # by index; an error stands for a bad one

_SURROGATE = re.compile("[\ud800-\udfff]")
MOST_LEVELS_NAMED = 4


def steps_to(name: str, present: Container[str]) -> list[str]:
    """The keys that lead to a column, given the names that are `present` at the top level."""
    return [name] if name in present else name.split(".")


def record_rows(records: Records, names: Sequence[str], shard: Shard, place: Place) -> Rows:
    """At least one row for each record. `names` are the text's and then the labels'.

    Labels after the reading's own columns are top-level fields that may hold anything, as ids do.
    """
    reading = shard.reading
    own, further = names[: len(reading.columns)], names[len(reading.columns) :]
    takes_numbers = reading.text_column == reading.language_column
    rows: list[list[str | None]] = []
    indices: list[int] = []
    for index, record in records:
        try:
            if isinstance(record, ValueError):
                raise record
            values = [_follow(record, steps_to(name, record)) for name in own]
            values += [None if record.get(name) is None else str(record[name]) for name in further]
            rows += [_strings(row, names, takes_numbers) for row in _unnest(values, names)]
        except (ValueError, RecursionError) as error:
            if not reading.skip_invalid:
                problem = f"{error}. Mend it, or {SKIP_ADVICE}."
                problem = invalid_text(shard) if isinstance(error, UnicodeError) else problem
                raise shard.error(problem, place(index)) from None
            rows.append([None] * len(names))
        indices += [index] * (len(rows) - len(indices))
    text, *labels = (string_column([row[i] for row in rows]) for i in range(len(names)))
    text = checked(text, shard, lambda row: place(indices[row]))
    return Rows(text, dict(zip(names[1:], labels, strict=True)))


def has_field(value: Any, steps: Sequence[str]) -> bool:
    """Whether these keys are there. The last one's value may be null."""
    if steps and isinstance(value, dict):
        return steps[0] in value and has_field(value[steps[0]], steps[1:])
    if steps and isinstance(value, list):
        return any(has_field(item, steps[steps[0].isdecimal() :]) for item in value)
    return not steps or isinstance(value, str)


def field_names(value: Any, above: tuple[str, ...] = ()) -> Iterator[str]:
    """The names of a record's innermost fields, for a message."""
    while value and isinstance(value, list):
        value = value[0]
    if isinstance(value, dict) and len(above) < MOST_LEVELS_NAMED:
        for key, inner in value.items():
            yield from field_names(inner, (*above, str(key)))
    elif above:
        yield ".".join(above)


def _follow(value: Any, steps: Sequence[str]) -> Any:
    """The value at the end of the steps, or a list of them for each list on the way."""
    if not steps or value is None:
        return value
    step = steps[0]
    if isinstance(value, dict):
        return _follow(value.get(step), steps[1:])
    if isinstance(value, list) and step.isdecimal():
        return _follow(value[int(step)], steps[1:]) if int(step) < len(value) else None
    if isinstance(value, list):
        return [_follow(item, steps) for item in value]
    try:  # `datasets` stores objects of mixed layouts as JSON text
        return _follow(json.loads(value), steps)
    except json.JSONDecodeError, TypeError:
        raise ValueError(f"{_shown(value)} has no field {step}") from None


def _unnest(values: Sequence[Any], names: Sequence[str]) -> list[Sequence[Any]]:
    """A row for each text in `values[0]`. A label has one value for all texts, or one each."""
    if list not in map(type, values):
        return [values]
    columns = [(value or [None]) if isinstance(value, list) else [value] for value in values]
    count = len(columns[0])
    for name, column in zip(names, columns, strict=True):
        if len(column) not in (1, count):
            raise ValueError(
                f"{name} has {len(column)} values for {count} {'text' if count == 1 else 'texts'} "
                "(a number after the list's name, as in languages.0, picks one)"
            )
    items = zip(*(column * (count // len(column)) for column in columns), strict=True)
    return [row for item in items for row in _unnest(item, names)]


def _strings(row: Sequence[Any], names: Sequence[str], takes_numbers: bool) -> list[str | None]:
    """A row's values as text. Labels may be numbers, and the first value if `takes_numbers`."""
    strings: list[str | None] = []
    for name, value in zip(names, row, strict=True):
        if isinstance(value, bytes):
            value = value.decode()
        elif isinstance(value, dict):
            inner = ", ".join(f"{name}.{key}" for key in list(value)[:8])
            raise ValueError(f"{name} holds an object, not a string (its fields are {inner})")
        elif value is not None and not isinstance(value, str):
            if not (strings or takes_numbers):
                raise ValueError(f"{name} holds {_shown(value)}, not a string")
            value = str(value)
        if value and not value.isascii() and _SURROGATE.search(value):
            raise ValueError("a \\u escape is half of a surrogate pair, which is not text")
        strings.append(value)
    return strings


def _shown(value: Any) -> str:
    return json.dumps(value, default=str)[:40]
