"""Formats evaluations as plain tables, and defines the columns that the pages show too."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from evenlex.errors import listing
from evenlex.evaluate.metrics import PER_BYTE, Evaluation

MOST_UNKNOWN = 0.01


def format_cost(cost: float) -> str:
    return f"{cost:.3f}" if cost < 2 else f"{cost:,.1f}"


def _lengths(splits: Mapping[str, list[str] | None]) -> str:
    return " ".join("-" if tokens is None else str(len(tokens)) for tokens in splits.values())


class Column(NamedTuple):
    key: str
    title: str
    form: Callable[[Any], str]

    def show(self, figures: Mapping[str, Any]) -> str:
        return "-" if figures.get(self.key) is None else self.form(figures[self.key])


BITS = Column("bits_per_byte", "Bits per byte", "{:.3f}".format)
_TEXT_COLUMNS = (
    BITS,
    Column("bytes_per_token", "Bytes per token", "{:.2f}".format),
    Column("tokens_per_word", "Tokens per word", "{:.2f}".format),
    Column("vocabulary_used", "Vocabulary used", "{:.1%}".format),
    Column("unknown_rate", "Unknown", "{:.2%}".format),
    Column("renyi_efficiency", "Rényi efficiency", "{:.3f}".format),
)
SUMMARY_COLUMNS = (
    Column("vocab_size", "Size", "{:,}".format),
    Column("mean_cost", "Mean cost", format_cost),
    Column("worst_cost", "Worst cost", format_cost),
    Column("worst_language", "Worst language", str),
    Column("gini", "Gini", "{:.3f}".format),
    *_TEXT_COLUMNS,
)
MAIN_COLUMNS = SUMMARY_COLUMNS[:6]
SIZE_COLUMNS = (
    *SUMMARY_COLUMNS[:2],
    Column("saved", "Tokens saved", "{:.1%}".format),
    Column("added_parameters", "Added parameters", "{:,.0f}".format),
    Column("under_trained", "Under-trained", "{:,}".format),
    SUMMARY_COLUMNS[2],
    BITS,
)
LANGUAGE_COLUMNS = (
    Column("cost", "Cost", format_cost),
    Column("relative_to_english", "Relative to English", "{:.2f}".format),
    *_TEXT_COLUMNS,
)

HEALTH_COLUMNS = (
    Column("round_trip", "Lines that do not round-trip", "{0[changed]:,} of {0[lines]:,}".format),
    Column("round_trip", "Of those, only in Unicode form", "{0[only_form]:,}".format),
    Column("unreachable", "Unreachable tokens", "{0[tokens]:,}".format),
    Column("broken", "Tokens with a broken character", "{0[tokens]:,}".format),
    Column("long", "Very long tokens", "{0[tokens]:,}".format),
    Column("most_digits", "Most digits in a token", str),
    Column("numbers", "Tokens in each of 6 numbers", _lengths),
    Column("indentation", "Tokens in each of 5 indents", _lengths),
)


def basis(result: Evaluation) -> str:
    """A sentence or two on the unit of cost, and on whether the text is held out."""
    if result["cost_unit"] == PER_BYTE:
        unit = (
            "Cost is tokens per byte, as the text is not parallel. "
            "That flatters scripts with several bytes to a character."
        )
    else:
        unit = f"Cost is tokens per line of {'held-out ' * bool(result['held_out'])}parallel text."
    seen = " The text is not held out: training saw it, so expect other text to fare worse."
    return unit + seen * (result["held_out"] is False)


def further_texts(results: Mapping[str, Evaluation]) -> dict[int, dict[str, Evaluation]]:
    """By a text's number, from 2, the results of the tokenizers that were measured on it."""
    found = defaultdict[int, dict[str, Evaluation]](dict)
    for name, result in results.items():
        for number, other in enumerate(result.get("texts", ()), 2):
            found[number][name] = other
    return found


def by_language(results: Mapping[str, Evaluation], key: str = "cost") -> dict[str, list[Any]]:
    """Each tokenizer's figure, in the languages that all were measured in."""
    tables: list[Any] = [result["languages"] for result in results.values()]
    return {
        language: [table[language].get(key) for table in tables]
        for language in (tables[0] if tables else ())
        if all(language in table for table in tables)
    }


def caveats(results: Mapping[str, Evaluation]) -> list[str]:
    """Warnings about results that were measured on different texts, or that lose text."""
    found = []
    if len({(result["held_out"], *result["languages"]) for result in results.values()}) > 1:
        found.append("These were not all measured on the same text, so their figures differ by it.")
    for name, result in results.items():
        languages = result["languages"].items()
        if lossy := {key: each["unknown_rate"] for key, each in languages if loses_text(each)}:
            found.append(
                f"{name} loses text, so its figures look better than they are: up to "
                f"{max(lossy.values()):.0%} of its tokens are the unknown one in {listing(lossy)}."
            )
    return found


def aligned(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """A plain table. The first `left` columns are aligned to the left, the rest to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def comparison(results: Mapping[str, Evaluation]) -> str:
    """A column for each tokenizer: its costs and summary on each text, then its health."""
    tables = []
    for number, found in {1: results, **further_texts(results)}.items():
        rows = [["Cost" if number == 1 else f"Cost on text {number}", *found]]
        rows += [[name, *map(format_cost, costs)] for name, costs in by_language(found).items()]
        rows.append([""] * len(rows[0]))
        columns = summary_columns(next(iter(found.values()))) if number > 1 else SUMMARY_COLUMNS
        rows += [[column.title, *map(column.show, found.values())] for column in columns]
        tables.append(_annotated(rows, found))
    checks = [result["health"] for result in results.values()]
    rows = [[column.title, *map(column.show, checks)] for column in HEALTH_COLUMNS]
    changes = [
        f"{name} does not give back {', '.join(kinds)}."
        for name, check in zip(results, checks, strict=True)
        if (kinds := check["round_trip"]["changes"])
    ]
    return "\n\n".join([*tables, "\n".join([aligned([["Health", *results], *rows]), *changes])])


def loses_text(figures: Mapping[str, Any]) -> bool:
    return figures["unknown_rate"] > MOST_UNKNOWN


def winners(results: Mapping[str, Evaluation], key: str) -> dict[str, list[str]]:
    """By language, the tokenizers with the lowest figure among those that do not lose its text."""
    found = {}
    for language, row in by_language(results, key).items():
        sound = {
            name: value
            for (name, result), value in zip(results.items(), row, strict=True)
            if value is not None and not loses_text(result["languages"][language])
        }
        lowest = min(sound.values(), default=None)
        found[language] = [name for name, value in sound.items() if value == lowest]
    return found


def summary_columns(result: Evaluation) -> Sequence[Column]:
    """For a further text. With one language, those that compare languages are left out."""
    several = len(result["languages"]) > 1
    return SUMMARY_COLUMNS if several else (*SUMMARY_COLUMNS[:2], *_TEXT_COLUMNS)


def listed(columns: Sequence[Column], figures: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
    """A row of titles, then a row for each name in `figures`."""
    rows = [[name, *(column.show(each) for column in columns)] for name, each in figures.items()]
    return [["", *(column.title for column in columns)], *rows]


def ranking(results: Mapping[str, Evaluation]) -> str:
    """A row for each tokenizer, with its size, costs, Gini and bits per byte."""
    return _annotated(listed(MAIN_COLUMNS, results), results)


def _annotated(rows: Sequence[Sequence[str]], results: Mapping[str, Evaluation]) -> str:
    return "\n".join([aligned(rows), "", basis(next(iter(results.values()))), *caveats(results)])
