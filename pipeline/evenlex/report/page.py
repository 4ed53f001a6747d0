"""Renders the HTML pages and their charts. All text from users is escaped."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jinja2

from evenlex import __version__
from evenlex.evaluate.compare import Comparison
from evenlex.evaluate.metrics import Evaluation
from evenlex.evaluate.table import LANGUAGE_COLUMNS, SUMMARY_COLUMNS, basis, caveats, format_cost
from evenlex.report import charts
from evenlex.report.sentences import Segment, sentences
from evenlex.report.vocabulary import RARE, Rarity

BASELINE = "Standard BPE"
COLOURS = ("#0b7a75", "#d9631e", "#4059c9", "#b5368f", "#a68a00", "#2a9fd6")
BASELINE_COLOUR = "#8a919c"


@dataclass(frozen=True)
class Training:
    """The parts of a report that need the training counts or the merges."""

    settings: Mapping[str, str]
    growth: Mapping[str, Any]  # by tokenizer; empty if the model has no merges to undo
    shares: list[dict[str, Any]]
    has_merges: bool
    chosen: bool  # the trainer chose merges for languages; otherwise shares are by use
    rarity: Rarity


@dataclass(frozen=True)
class Page:
    title: str
    evaluations: Mapping[str, Evaluation]  # on one text. A run's own tokenizer comes first.
    warnings: Sequence[str] = ()
    sentences: Mapping[str, Mapping[str, list[Segment]]] = field(default_factory=dict)
    training: Training | None = None

    def html(self) -> bytes:
        return _render("report.jinja", self).encode()

    def cost_svg(self) -> str:
        """The chart of cost per language, as a file of its own."""
        return _render("cost.jinja", self).strip() + "\n"


def with_baseline(name: str, metrics: Evaluation) -> dict[str, Evaluation]:
    """A run's metrics under `name`, then those of its baseline if it has one."""
    return {name: metrics} | ({BASELINE: metrics["baseline"]} if "baseline" in metrics else {})


def _render(template: str, page: Page) -> str:
    first = next(iter(page.evaluations.values()))
    results = [result["languages"] for result in page.evaluations.values()]
    costs = {  # the runs of a sweep may differ in their languages
        language: [languages[language]["cost"] for languages in results]
        for language in first["languages"]
        if all(language in languages for languages in results)
    }
    colours = {
        name: BASELINE_COLOUR if name.startswith(BASELINE) else COLOURS[index % len(COLOURS)]
        for index, name in enumerate(page.evaluations)
    }
    # Against a baseline, its order shows best what was evened out.
    column = list(colours).index(BASELINE) if BASELINE in colours else 0
    ranked = sorted(costs.items(), key=lambda item: -item[1][column])
    values = {"first": first, "ranked": ranked, "colours": colours, "unit": first["cost_unit"]}
    warnings = [*page.warnings, *caveats(page.evaluations)]
    return _environment().get_template(template).render(vars(page) | values, warnings=warnings)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(cost=format_cost, short=charts.short, commas="{:,}".format)
    environment.globals.update(
        charts=charts,
        basis=basis,
        version=__version__,
        BASELINE=BASELINE,
        MOST_SERIES=len(COLOURS),
        RARE=RARE,
        SUMMARY_COLUMNS=SUMMARY_COLUMNS,
        LANGUAGE_COLUMNS=LANGUAGE_COLUMNS,
    )
    return environment


def comparison_page(found: Comparison) -> Page:
    names = list(found.results)
    examples = sentences(found.tokenizers, found.parallel) if found.parallel else {}
    title = names[0] if len(names) == 1 else f"{len(names)} tokenizers compared"
    return Page(title, found.results, found.warnings, examples)
