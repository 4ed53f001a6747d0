"""Makes a run's `metrics.json` and `report.html`."""

import json

from tokenizers import Tokenizer

from evenlex.algorithms.base import TrainingInput
from evenlex.encoding import Encoder
from evenlex.evaluate import tally_texts
from evenlex.evaluate.metrics import PER_LINE, Evaluation, summarize
from evenlex.job import Job, Lines
from evenlex.model import Model
from evenlex.outputs import METRICS, REPORT
from evenlex.report.page import Page, with_baseline
from evenlex.report.training import assess


def assessment_files(
    job: Job, given: TrainingInput, model: Model, tokenizer_json: bytes, dev: Lines, test: Lines
) -> dict[str, bytes]:
    """By file name: the metrics on dev or test text and, given test text, the report."""
    tokenizer = Tokenizer.from_buffer(tokenizer_json)
    encoder, files = Encoder(tokenizer, given.workers), {}
    if dev:
        tally = tally_texts(encoder, dev, given.workers)
        metrics = on_dev = summarize(encoder, tally, PER_LINE, False)
    if test:
        metrics, page = assess(job, given, model, tokenizer, encoder, test, _is_held_out(test, dev))
        files[REPORT] = page.html()
        if dev:
            metrics["dev"] = on_dev
    return {METRICS: json.dumps(metrics, indent=1, ensure_ascii=False).encode() + b"\n"} | files


def cost_chart(metrics: Evaluation, name: str = "evenlex") -> str:
    """The report's chart of cost per language as an SVG file, from a run's `metrics.json`."""
    return Page(name, with_baseline(name, metrics)).cost_svg()


def _is_held_out(test: Lines, dev: Lines) -> bool:
    """Whether at most 5% of the test lines are dev lines. In parallel text, one language tells."""
    name = next((name for name in test if name in dev), None)
    lines = set(test[name].to_pylist() if name else ())
    return not name or len(lines.intersection(dev[name].to_pylist())) <= 0.05 * len(lines)
