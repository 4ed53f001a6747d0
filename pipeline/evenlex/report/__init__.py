"""Makes a run's `metrics.json` and `report.html`."""

import json
from collections.abc import Sequence

from tokenizers import Tokenizer

from evenlex.algorithms.base import TrainingInput
from evenlex.encoding import Encoder
from evenlex.evaluate import tally_texts
from evenlex.evaluate.metrics import PER_LINE, Evaluation, summarize
from evenlex.evaluate.overlap import MOST_COPIED, is_held_out
from evenlex.evaluate.sampling import read_samples
from evenlex.evaluate.texts import Text
from evenlex.job import Job, Lines
from evenlex.model import Model
from evenlex.outputs import METRICS, REPORT
from evenlex.report.growth import merge_tree
from evenlex.report.page import Page, with_baseline
from evenlex.report.training import Trained, assess


def assessment(
    job: Job,
    given: TrainingInput,
    model: Model,
    tokenizer_json: bytes,
    dev: Lines,
    texts: Sequence[Text],
) -> tuple[dict[str, bytes], dict[str, int]]:
    """The metrics and, given texts, the report, by file name; and figures for the manifest."""
    tokenizer = Tokenizer.from_buffer(tokenizer_json)
    encoder, files, details = Encoder(tokenizer, given.workers), {}, {}
    if dev:
        tally = tally_texts(encoder, dev, given.workers)
        metrics = on_dev = summarize(encoder, tally, PER_LINE, False)
    if texts:
        own = Trained(tokenizer, encoder, merge_tree(model, job.start.prefix))
        metrics, page = assess(job, given, model, own, texts, _held_out(job, texts, dev))
        assert page.training
        files[REPORT], details["under_trained_tokens"] = page.html(), page.training.rarity.rare
        if dev:
            metrics["dev"] = on_dev
    saved = json.dumps(metrics, indent=1, ensure_ascii=False).encode() + b"\n"
    return {METRICS: saved} | files, details


def cost_chart(metrics: Evaluation, name: str = "evenlex") -> str:
    """The report's chart of cost per language as an SVG file, from a run's `metrics.json`."""
    return Page(name, with_baseline(name, metrics)).svg()


def _held_out(job: Job, texts: Sequence[Text], dev: Lines) -> list[bool | None]:
    """For each text, whether it is in neither the dev sets nor the corpus; None if unknown."""
    sources = job.config.corpus
    samples = read_samples(sources, job.algorithm.quotas)
    # The text behind ready counts or an extended tokenizer cannot be looked at.
    is_partly_unseen = job.start.base or any(source.count_column for source in sources)
    found = [not _is_dev(text.lines, dev) and is_held_out(samples, text.lines) for text in texts]
    return [None if answer and is_partly_unseen else answer for answer in found]


def _is_dev(test: Lines, dev: Lines) -> bool:
    """Whether over 5% of the test lines are dev lines. In parallel text, one language tells."""
    name = next((name for name in test if name in dev), None)
    if name is None:
        return False
    lines = set(test[name].to_pylist())
    return len(lines.intersection(dev[name].to_pylist())) > MOST_COPIED * len(lines)
