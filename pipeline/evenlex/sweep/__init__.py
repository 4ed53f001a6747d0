"""Many trainings from one count, compared in one report."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from evenlex import progress, storage
from evenlex.config.load import ConfigLike
from evenlex.counting.machine import explaining_memory_errors
from evenlex.interpreter import library_call
from evenlex.sweep.recipes import recipes

if TYPE_CHECKING:
    from evenlex.evaluate.metrics import Evaluation

FIGURES, PAGE = "sweep.json", "sweep.html"


@dataclass(frozen=True)
class Sweep:
    results: "dict[str, Evaluation]"  # by recipe; then their baselines
    runs: dict[str, str]  # by recipe, where its run is
    report: str

    def __str__(self) -> str:
        from evenlex.evaluate.table import ranking

        return f"{ranking(self.results)}\nReport: {storage.redact(self.report)}"


@explaining_memory_errors()
@library_call()
def sweep(config: ConfigLike, choices: Sequence[str], overwrite: bool = False) -> Sweep:
    """Train every combination of choices such as `trainer.vocab_size=32000,64000`.

    Each is an ordinary run in a folder of the config's output, so finished ones are skipped.
    """
    output, configs = recipes(config, choices)  # all are checked before any work, or heavy import
    from evenlex.outputs.folders import refuse_files
    from evenlex.outputs.replacing import replace_files
    from evenlex.report.baseline import sharing_baselines
    from evenlex.report.page import Page
    from evenlex.run import train

    if not overwrite:
        refuse_files(output, _foreign_files(output))
    metrics: dict[str, Evaluation] = {}
    runs, warned = {}, defaultdict(list)
    with sharing_baselines():
        for number, (name, recipe) in enumerate(configs.items(), 1):
            progress.note(f"Run {number} of {len(configs)}: {name}")
            run = train(recipe, overwrite=overwrite)
            metrics[name], runs[name] = cast("Evaluation", run.metrics), run.url
            for warning in run.manifest["warnings"]:
                warned[warning].append(name)

    results = _baselines_last(metrics)
    warnings = [
        warning if len(names) == len(configs) else f"With {'; '.join(names)}: {warning}"
        for warning, names in warned.items()
    ]
    figures = json.dumps(results, indent=1, ensure_ascii=False).encode()
    page = Page(f"A sweep of {len(runs)} runs", results, warnings).html()
    replace_files(output, {FIGURES: figures, PAGE: page})
    return Sweep(results, runs, storage.join(output, PAGE))


def _foreign_files(output: str) -> list[str]:
    """An earlier sweep's files only sum up runs, which stay, so they are replaced unasked."""
    from evenlex.outputs.folders import is_report

    is_own = {FIGURES: _are_figures, PAGE: is_report}
    found = {name: storage.read_if_there(storage.join(output, name)) for name in is_own}
    return [name for name, data in found.items() if data is not None and not is_own[name](data)]


def _are_figures(data: bytes) -> bool:
    try:
        return {"cost_unit" in figures for figures in json.loads(data).values()} == {True}
    except (ValueError, TypeError, AttributeError):
        return False


def _baselines_last(metrics: "dict[str, Evaluation]") -> "dict[str, Evaluation]":
    """Moves the baselines out of the runs' metrics, and lists each distinct one once."""
    from evenlex.report.page import BASELINE

    baselines = {name: own.pop("baseline") for name, own in metrics.items() if "baseline" in own}
    results = dict(metrics)
    for name, baseline in baselines.items():
        if baseline not in results.values():
            label = f"{BASELINE}, {baseline['vocab_size']:,}"
            results[f"{label}, as for {name}" if label in results else label] = baseline
    return results
