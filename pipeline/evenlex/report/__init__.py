"""`metrics.json` and `report.html`."""

import json
from collections.abc import Mapping

import pyarrow as pa

from evenlex.algorithms.base import TrainingInput
from evenlex.encoding import Encoder
from evenlex.evaluate import summarize, tally_texts
from evenlex.evaluate.metrics import PER_LINE, Evaluation
from evenlex.job import Job, Lines
from evenlex.model import Model
from evenlex.outputs import METRICS, REPORT
from evenlex.report.page import Page, with_baseline
from evenlex.report.training import Trained, assess


def assessment_files(
    job: Job, given: TrainingInput, model: Model, tokenizer_json: bytes, dev: Lines, test: Lines
) -> dict[str, bytes]:
    """For a run with dev or test text. By name: the metrics and, given test text, the report."""
    workers = given.workers
    encoder = Encoder.from_saved(json.loads(tokenizer_json), job.rules, workers)
    on_dev = None
    if dev:
        on_dev = summarize(encoder, tally_texts(encoder, dev, workers), PER_LINE, False)
        if not test:
            return {METRICS: _json(on_dev)}

    trained = Trained(job.start, model, tokenizer_json, encoder)
    metrics, page = assess(job, given, trained, test, _is_held_out(test, dev))
    if on_dev:
        metrics["dev"] = on_dev
    return {METRICS: _json(metrics), REPORT: page.html()}


def cost_chart(metrics: Evaluation, name: str = "evenlex") -> str:
    """The report's chart of cost per language as an SVG file, from a run's `metrics.json`."""
    return Page(name, with_baseline(name, metrics)).cost_svg()


def _is_held_out(test: Mapping[str, pa.Array], dev: Mapping[str, pa.Array]) -> bool:
    """Parallel text overlaps in every language if in any, so one is enough to look at."""
    name = next((name for name in test if name in dev), None)
    if name is None:
        return True
    lines = set(test[name].to_pylist())
    return len(lines.intersection(dev[name].to_pylist())) <= 0.05 * len(lines)


def _json(metrics: Evaluation) -> bytes:
    return json.dumps(metrics, indent=1, ensure_ascii=False).encode() + b"\n"
