"""The report of `evenlex evaluate`."""

from evenlex.evaluate.compare import Comparison
from evenlex.report.page import Page
from evenlex.report.sentences import sentences


def comparison_page(found: Comparison) -> Page:
    names = list(found.results)
    examples = sentences(found.tokenizers, found.parallel) if found.parallel else {}
    title = names[0] if len(names) == 1 else f"{len(names)} tokenizers compared"
    return Page(title, found.results, found.warnings, examples)
