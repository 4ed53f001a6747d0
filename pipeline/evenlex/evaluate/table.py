"""Formats evaluations as plain tables, and defines the columns that the pages show too."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from evenlex.errors import listing
from evenlex.evaluate.metrics import PER_BYTE, Evaluation

MOST_UNKNOWN = 0.01


def format_cost(cost: float) -> str:
    return f"{cost:.3f}" if cost < 2 else f"{cost:,.1f}"


class Column(NamedTuple):
    key: str
    title: str
    form: Callable[[Any], str]

    def show(self, figures: Mapping[str, Any]) -> str:
        return "-" if figures[self.key] is None else self.form(figures[self.key])


_TEXT_COLUMNS = (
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
LANGUAGE_COLUMNS = (
    Column("cost", "Cost", format_cost),
    Column("relative_to_english", "Relative to English", "{:.2f}".format),
    *_TEXT_COLUMNS,
)


def basis(result: Evaluation) -> str:
    """A sentence or two on the unit of cost, and on whether the text is held out."""
    if result["cost_unit"] == PER_BYTE:
        return (
            "Cost is tokens per byte, as the text is not parallel. "
            "That flatters scripts with several bytes to a character."
        )
    return {
        None: "Cost is tokens per line of parallel text.",
        True: "Cost is tokens per line of held-out parallel text.",
        False: "Cost is tokens per line of dev text, which is not held out: "
        "expect other text to be less even.",
    }[result["held_out"]]


def caveats(results: Mapping[str, Evaluation]) -> list[str]:
    """Warnings about results that were measured on different texts, or that lose text."""
    found = []
    if len({(result["held_out"], *result["languages"]) for result in results.values()}) > 1:
        found.append("These were not all measured on the same text, so their figures differ by it.")
    for name, result in results.items():
        rates = {key: figures["unknown_rate"] for key, figures in result["languages"].items()}
        if lossy := [key for key, rate in rates.items() if rate > MOST_UNKNOWN]:
            found.append(
                f"{name} loses text, so its costs look better than they are: up to "
                f"{max(rates.values()):.0%} of its tokens are the unknown one in {listing(lossy)}."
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
    """A column for each tokenizer: its cost in each language, then its summary."""
    first = next(iter(results.values()))
    rows = [["Cost", *results]]
    for language in first["languages"]:
        costs = (result["languages"][language]["cost"] for result in results.values())
        rows.append([language, *map(format_cost, costs)])
    rows.append([""] * len(rows[0]))
    rows += [[column.title, *map(column.show, results.values())] for column in SUMMARY_COLUMNS]
    return _annotated(rows, results)


def ranking(results: Mapping[str, Evaluation]) -> str:
    """A row for each tokenizer, with its size, costs and Gini."""
    columns = SUMMARY_COLUMNS[:5]
    rows = [["", *(column.title for column in columns)]]
    rows += [
        [name, *(column.show(result) for column in columns)] for name, result in results.items()
    ]
    return _annotated(rows, results)


def _annotated(rows: Sequence[Sequence[str]], results: Mapping[str, Evaluation]) -> str:
    return "\n".join([aligned(rows), "", basis(next(iter(results.values()))), *caveats(results)])
