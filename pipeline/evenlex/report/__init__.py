"""Makes a run's `metrics.json` and `report.html`."""

import json
from collections.abc import Mapping, Sequence

import polars as pl
from tokenizers import Tokenizer

from evenlex.algorithms.base import TrainingInput
from evenlex.encoding import Encoder
from evenlex.evaluate import tally_texts
from evenlex.evaluate.metrics import PER_LINE, Evaluation, summarize
from evenlex.evaluate.sentences import readable
from evenlex.evaluate.texts import Text
from evenlex.job import Job, Lines
from evenlex.model import Model
from evenlex.outputs import METRICS, REPORT
from evenlex.report.growth import merge_tree
from evenlex.report.page import Page, with_baseline
from evenlex.report.training import Trained, assess
from evenlex.report.vocabulary import rarity
from evenlex.runtime.local import in_background
from evenlex.text.pretrained import TOKENIZER, VOCABULARY


def assessment(
    job: Job,
    given: TrainingInput,
    model: Model,
    files: Mapping[str, bytes],
    dev: Lines,
    texts: Sequence[Text],
) -> tuple[dict[str, bytes], dict[str, int]]:
    """The metrics and, given texts, the report, by file name; and figures for the manifest."""
    tree = in_background(lambda: merge_tree(model, job.start.prefix), job.has_room)
    tokenizer, made = Tokenizer.from_buffer(files[TOKENIZER]), {}
    own = Trained(tokenizer, Encoder(tokenizer, given.workers), tree())
    tokens = pl.read_parquet(files[VOCABULARY])
    if dev:
        tally = tally_texts(own.encoder, dev, given.workers)
        metrics = on_dev = summarize(own.encoder, tally, PER_LINE, False)
    if texts:
        shown = [readable(token, job.rules.maps_bytes) for token in tokens["token"].to_list()]
        tokens = tokens.with_columns(text=pl.Series(shown))
        metrics, page = assess(job, given, model, own, tokens, texts)
        made[REPORT] = page.html()
        if dev:
            metrics["dev"] = on_dev
    made[METRICS] = json.dumps(metrics, indent=1, ensure_ascii=False).encode() + b"\n"
    return made, {"under_trained_tokens": rarity(tokens, own.tree).rare}


def cost_chart(metrics: Evaluation, name: str = "evenlex") -> str:
    """The report's chart of cost per language as an SVG file, from a run's `metrics.json`."""
    return Page(name, with_baseline(name, metrics)).svg()
