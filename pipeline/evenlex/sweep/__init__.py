"""Many trainings from one count, compared in one report."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from evenlex import progress, storage
from evenlex.config.load import ConfigLike
from evenlex.sweep.recipes import recipes

if TYPE_CHECKING:
    from evenlex.evaluate.metrics import Evaluation


@dataclass(frozen=True)
class Sweep:
    results: "dict[str, Evaluation]"  # by recipe; then their baselines
    runs: dict[str, str]  # by recipe, where its run is
    report: str

    def __str__(self) -> str:
        from evenlex.evaluate.table import ranking

        return f"{ranking(self.results)}\nReport: {storage.redact(self.report)}"


def sweep(config: ConfigLike, choices: Sequence[str], overwrite: bool = False) -> Sweep:
    """Train every combination of choices such as `trainer.vocab_size=32000,64000`.

    Each is an ordinary run in a folder of the config's output, so finished ones are skipped.
    """
    output, configs = recipes(config, choices)  # all are checked before any work, or heavy import
    from evenlex.report.baseline import sharing_baselines
    from evenlex.report.page import Page
    from evenlex.run import train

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
    report = storage.join(output, "sweep.html")
    figures = json.dumps(results, indent=1, ensure_ascii=False).encode()
    storage.write_bytes(storage.join(output, "sweep.json"), figures)
    storage.write_bytes(report, Page(f"A sweep of {len(runs)} runs", results, warnings).html())
    return Sweep(results, runs, report)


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
