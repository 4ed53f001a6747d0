"""Measures several tokenizers on one text, for `evenlex evaluate`."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa
from tokenizers import Tokenizer

from evenlex import progress, storage
from evenlex.config.load import validated
from evenlex.config.source import Source
from evenlex.encoding import Encoder
from evenlex.errors import UserError, explaining_memory_errors, listing
from evenlex.evaluate import tally_shards, tally_texts
from evenlex.evaluate.alignment import misaligned, misalignment_warnings
from evenlex.evaluate.metrics import PER_BYTE, PER_LINE, Evaluation, summarize
from evenlex.outputs import load_tokenizer
from evenlex.process import library_call
from evenlex.runtime.machine import cores
from evenlex.sources.languages import check_rows_included
from evenlex.sources.parallel import NotParallel, read_parallel
from evenlex.sources.plan import plan_shards
from evenlex.sources.shard import Shard

Cost = Literal["auto", "line", "byte"]
Name = str | os.PathLike[str]

SMALL_SHARD_BYTES = 8 << 20
MOST_PARALLEL_BYTES = 10**9  # parallel text is held in memory
MOST_PARALLEL_SPREAD = 16  # between the longest and the shortest translation, in bytes


@dataclass(frozen=True)
class Comparison:
    results: dict[str, Evaluation]
    tokenizers: dict[str, Tokenizer]
    parallel: dict[str, pa.Array]  # the text, if it is parallel
    warnings: list[str]


@explaining_memory_errors()
@library_call()
def compare(
    models: Name | Iterable[Name] | Mapping[str, Name | Tokenizer],
    text: Any,
    cost: Cost = "auto",
    workers: int | None = None,
) -> Comparison:
    """Measure runs, files, Hub names or named `Tokenizer`s on `text`.

    That is a pattern, a source, or a list of them.
    With `auto`, cost is per line if the text is parallel, and otherwise per byte.
    """
    given = text if isinstance(text, list | tuple) else [text]
    sources, workers = [validated(Source, one, "The text") for one in given], workers or cores()
    if not sources:
        raise UserError("Name at least one text to evaluate on.")
    if any(source.count_column for source in sources):
        raise UserError("Evaluation needs text, not word counts. Remove count_column.")
    if not isinstance(models, Mapping):
        models = [models] if isinstance(models, str | os.PathLike) else models
        models = {storage.redact(os.fspath(name)): name for name in models}
    tokenizers = {
        name: model if isinstance(model, Tokenizer) else load_tokenizer(os.fspath(model))
        for name, model in models.items()
    }
    if not tokenizers:
        raise UserError("Name at least one tokenizer to evaluate.")
    encoders = [Encoder(tokenizer) for tokenizer in tokenizers.values()]
    shards = plan_shards(sources, SMALL_SHARD_BYTES)
    parallel, warnings = _parallel_text(sources, shards, cost)
    for warning in warnings:
        progress.warn(warning)
    unit = PER_LINE if parallel else PER_BYTE
    if parallel:
        tallies = [tally_texts(encoder, parallel, workers) for encoder in encoders]
    else:
        tallies = tally_shards(encoders, shards, workers)
    if not tallies:
        raise UserError(
            f"There is no text to evaluate on in {listing(s.location for s in sources)}."
        )
    for source in sources:
        check_rows_included(source, tallies[0].texts["language"].to_list())
    results = {
        name: summarize(encoder, found, unit, held_out=None)
        for name, encoder, found in zip(tokenizers, encoders, tallies, strict=True)
    }
    return Comparison(results, tokenizers, parallel, warnings)


def _parallel_text(
    sources: list[Source], shards: list[Shard], cost: Cost
) -> tuple[dict[str, pa.Array], list[str]]:
    """The lines by language, or none if cost is to be per byte; and warnings."""
    if cost == "byte" or (cost == "auto" and not _may_be_parallel(sources, shards)):
        return {}, []
    try:
        texts = _read_all(sources)
    except NotParallel as error:
        if cost == "line":
            raise
        return {}, [f"The text is not parallel, so cost is per byte. {error}"]
    strays = misaligned(texts)
    if cost == "auto" and 2 * len(strays) > len(texts):
        return {}, [
            "The languages have equally many lines, but their lengths do not follow each other, "
            "so cost is per byte. If they are translations, pass --cost line."
        ]
    return texts, misalignment_warnings(strays, "text")


def _read_all(sources: list[Source]) -> dict[str, pa.Array]:
    """The lines of all sources by language. A source may add languages, or lines to them."""
    parts = defaultdict(list)
    for source in sources:
        for language, lines in read_parallel(source).items():
            parts[language].append(lines)
    texts = {language: pa.concat_arrays(parts[language]) for language in sorted(parts)}
    if len(set(map(len, texts.values()))) > 1:
        sizes = listing(f"{language} has {len(lines):,}" for language, lines in texts.items())
        raise NotParallel(f"The texts give the languages different numbers of lines: {sizes}.")
    return texts


def _may_be_parallel(sources: list[Source], shards: list[Shard]) -> bool:
    """Whether the files' sizes allow the text to be parallel, and to be read into memory."""
    sizes = Counter[str | None]()
    for shard in shards:
        sizes[shard.language] += shard.nbytes
    several = len(sizes) > 1 or None in sizes
    return (
        several
        and not any(source.max_bytes for source in sources)
        and sizes.total() <= MOST_PARALLEL_BYTES
        and max(sizes.values()) <= MOST_PARALLEL_SPREAD * min(sizes.values())
    )
