"""Trains every combination of some settings from one count, and compares the runs."""

import itertools
import json
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from evenlex import progress, storage
from evenlex.algorithms import algorithm_for
from evenlex.config import Config
from evenlex.config.load import ConfigLike, load_config, read_settings
from evenlex.config.parity import VARIANTS_OF, ParityBpeConfig
from evenlex.config.trainer import SECTIONS
from evenlex.digests import checksum
from evenlex.errors import UserError, explaining_memory_errors
from evenlex.evaluate.metrics import Evaluation
from evenlex.evaluate.table import SIZE_COLUMNS, aligned, listed, ranking
from evenlex.outputs import METRICS, REPORT
from evenlex.outputs.replacing import is_report, refuse_files, replace_files
from evenlex.process import library_call
from evenlex.report.page import BASELINE, WIDTH, Page
from evenlex.report.training import sharing_baselines
from evenlex.run import train

FIGURES, PAGE = "sweep.json", "sweep.html"
MOST_RECIPES = 500
LONGEST_FOLDER = 80

Step = dict[str, Any]


@dataclass(frozen=True)
class Sweep:
    results: dict[str, Evaluation]  # by recipe; then their baselines
    runs: dict[str, str]  # by recipe, where its run is
    report: str
    sizes: list[dict[str, Step]]  # for each set of recipes that differ only in size, by recipe
    page: Page = field(repr=False)

    def __str__(self) -> str:
        steps = [aligned(listed(SIZE_COLUMNS, series)) + "\n" for series in self.sizes]
        if steps:
            note = f"Each step is from the size before. Parameters are at a width of {WIDTH:,}."
            steps = ["\nWhich size?", *steps, note]
        return "\n".join([ranking(self.results), *steps, f"Report: {storage.redact(self.report)}"])

    @library_call()
    def _repr_html_(self) -> str:
        return self.page.summary()


@explaining_memory_errors()
@library_call()
def sweep(config: ConfigLike, choices: Sequence[str], overwrite: bool = False) -> Sweep:
    """Train every combination of choices such as `trainer.vocab_size=32000,64000`.

    Each is an ordinary run in a folder of the config's output, so finished ones are skipped.
    """
    output, configs = recipes(config, choices)  # all are checked before any work
    if not overwrite:
        refuse_files(output, _foreign_files(output))
    metrics: dict[str, Evaluation] = {}
    runs, links, figures, warned = {}, {}, {}, defaultdict(list)
    with sharing_baselines():
        for number, (name, recipe) in enumerate(configs.items(), 1):
            progress.note(f"Run {number} of {len(configs)}: {name}")
            run = train(recipe, overwrite=overwrite)
            metrics[name], runs[name] = cast(Evaluation, run.metrics), run.url
            links[name] = f"{_folder(name)}/{REPORT if REPORT in run.files else METRICS}"
            rare = run.manifest["model"].get("under_trained_tokens")
            figures[name] = {c.key: metrics[name].get(c.key) for c in SIZE_COLUMNS}
            figures[name]["under_trained"] = rare
            for warning in run.manifest["warnings"]:
                warned[warning].append(name)

    baselines, sizes = _take_baselines(metrics), _size_steps(configs, figures)
    results = metrics | {label: baseline for label, (_, baseline) in baselines.items()}
    links |= {label: links[name] for label, (name, _) in baselines.items()}
    warnings = [
        warning if len(names) == len(configs) else f"With {'; '.join(names)}: {warning}"
        for warning, names in warned.items()
    ]
    saved = json.dumps(results, indent=1, ensure_ascii=False).encode()
    page = Page(f"A sweep of {len(runs)} runs", results, warnings, links=links, sizes=sizes)
    replace_files(output, {FIGURES: saved, PAGE: page.html()})
    return Sweep(results, runs, storage.join(output, PAGE), sizes, page)


def _size_steps(configs: dict[str, Config], figures: dict[str, Step]) -> list[dict[str, Step]]:
    """What each size gains and costs against the one before, among recipes that are else alike."""
    sizing: Any = {"output": True, "trainer": {"vocab_size", "num_merges"}}
    alike = defaultdict[str, dict[str, Step]](dict)
    for name in sorted(figures, key=lambda name: figures[name]["vocab_size"]):
        alike[configs[name].model_dump_json(exclude=sizing)][name] = figures[name]
    for series in alike.values():
        for before, step in itertools.pairwise(series.values()):
            step["saved"] = 1 - step["mean_cost"] / (before["mean_cost"] or 1)
            step["added_parameters"] = WIDTH * (step["vocab_size"] - before["vocab_size"])
    return [series for series in alike.values() if len(series) > 1]


def _foreign_files(output: str) -> list[str]:
    """The files in `output` that have the names of a sweep's, but that no sweep wrote."""
    is_own = {FIGURES: _are_figures, PAGE: is_report}
    found = {name: storage.read_if_there(storage.join(output, name)) for name in is_own}
    return [name for name, data in found.items() if data is not None and not is_own[name](data)]


def _are_figures(data: bytes) -> bool:
    try:
        return {"cost_unit" in figures for figures in json.loads(data).values()} == {True}
    except ValueError, TypeError, AttributeError:
        return False


def _take_baselines(metrics: dict[str, Evaluation]) -> dict[str, tuple[str, Evaluation]]:
    """Removes the runs' baselines. Returns each distinct one by label, with its first recipe."""
    found: dict[str, tuple[str, Evaluation]] = {}
    for name, own in metrics.items():
        baseline = own.pop("baseline", None)
        known = [*metrics.values(), *(other for _, other in found.values())]
        if baseline and baseline not in known:
            label = f"{BASELINE}, {baseline['vocab_size']:,}"
            found[f"{label}, as for {name}" if label in found else label] = name, baseline
    return found


def recipes(config: ConfigLike, choices: Sequence[str]) -> tuple[str, dict[str, Config]]:
    """The sweep's output, and by name the configs, each with its own folder there."""
    axes = dict(map(_axis, choices))
    varied = [key for key, values in axes.items() if len(values) > 1]
    if len(axes) < len(choices):
        raise UserError("A key is given twice. Give its values together, as in key=a,b,c.")
    if not varied or {"output", "counts"} & set(varied):
        raise UserError(
            "A sweep needs several values of a setting other than output and counts, "
            "as in trainer.vocab_size=32000,64000."
        )
    if (count := math.prod(map(len, axes.values()))) > MOST_RECIPES:
        raise UserError(f"That is {count:,} trainings. Split it into sweeps of {MOST_RECIPES}.")

    base = read_settings(config)
    combinations = [
        dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())
    ]
    settings = [read_settings(base, [f"{k}={v}" for k, v in c.items()]) for c in combinations]
    # A setting that suits only some of the types or variants is left out of the others.
    suited = set().union(*map(_applicable, settings))
    found, output = {}, ""
    for combination, setting in zip(combinations, settings, strict=True):
        dropped = suited - _applicable(setting)
        if dropped:
            trainer = {
                key: value for key, value in setting["trainer"].items() if key not in dropped
            }
            setting = {**setting, "trainer": trainer}
        name = " ".join(
            f"{key.removeprefix('trainer.')}={combination[key]}"
            for key in varied
            if key.removeprefix("trainer.").split(".")[0] not in dropped
        )
        name = storage.redact(name)
        recipe = _checked(setting, name)
        output = recipe.output
        places = {"output": storage.join(output, _folder(name)), "counts": recipe.counts_location}
        found[name] = recipe.model_copy(update=places)
    return output, found


def _axis(choice: str) -> tuple[str, list[str]]:
    """The key and values of `key=a,b`. Commas inside brackets and quotes belong to a value."""
    key, equals, text = choice.partition("=")
    if not equals:
        raise UserError(
            f"{storage.redact(choice)!r} is not a choice. Write key.path=a,b,c with no spaces."
        )
    if "***@" in storage.redact(text):  # a comma would cut a password out of its URL
        raise UserError(f"{key}: put credentials in the environment, not in the URL.")
    values, depth = [""], 0
    for part in re.findall(r""""[^"]*"|'[^']*'|.""", text, re.DOTALL):
        depth += (part in ("[", "{")) - (part in ("]", "}"))
        if part == "," and depth == 0:
            values.append("")
        else:
            values[-1] += part
    values = [value.strip() for value in values]
    if "" in values or "000" in values:
        raise UserError(
            f"{storage.redact(choice)!r} has a stray comma. Commas part the values: write them "
            "as in 32000,64000, and null for none."
        )
    return key.strip(), list(dict.fromkeys(values))


def _applicable(settings: dict[str, Any]) -> set[str]:
    """The trainer's keys that suit its type and variant. Validation refuses unknown ones."""
    trainer = settings.get("trainer")
    if not isinstance(trainer, dict):
        return set()
    section = SECTIONS.get(str(trainer.get("type", "bpe")))
    keys = section.model_fields.keys() if section else trainer.keys()
    variant = trainer.get("variant", ParityBpeConfig.model_fields["variant"].default)
    return {key for key in trainer.keys() & keys if variant in VARIANTS_OF.get(key, [variant])}


def _checked(settings: dict[str, Any], name: str) -> Config:
    try:
        config = load_config(settings)
    except UserError as error:
        raise UserError(f"With {name}: {error}") from None
    if not (config.evaluate or algorithm_for(config.trainer).dev):
        raise UserError(
            f"With {name} there is no text to compare on. Set `evaluate` to held-out parallel text."
        )
    return config


def _folder(name: str) -> str:
    """A recipe's folder name, which is valid in any store and differs between recipes."""
    plain = re.sub(r"[^\w.]+", "-", name, flags=re.ASCII).strip("-.")
    if len(plain) <= LONGEST_FOLDER and re.fullmatch(r"([\w.]+=[\w.]+ ?)+", name, re.ASCII):
        return plain
    return f"{plain[:LONGEST_FOLDER]}-{checksum(name.encode())[:8]}"
