"""Measures several tokenizers on the same texts, for `evenlex evaluate`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tokenizers import Tokenizer

from evenlex import progress, storage
from evenlex.config.load import validated
from evenlex.config.source import Source
from evenlex.encoding import Encoder
from evenlex.errors import UserError, explaining_memory_errors
from evenlex.evaluate.health import health
from evenlex.evaluate.metrics import Evaluation
from evenlex.evaluate.sentences import Sentence, sentences
from evenlex.evaluate.table import comparison
from evenlex.evaluate.texts import Cost, Text, measure, read_text
from evenlex.outputs import load_tokenizer
from evenlex.process import library_call
from evenlex.runtime.machine import cores

Name = str | os.PathLike[str]


@dataclass(frozen=True)
class Comparison:
    results: dict[str, Evaluation]
    sentences: dict[str, Sentence] = field(repr=False)
    warnings: list[str]

    def __str__(self) -> str:
        return comparison(self.results)

    @library_call()
    def _repr_html_(self) -> str:
        from evenlex.report.page import comparison_page

        return comparison_page(self).summary()


@explaining_memory_errors()
@library_call()
def compare(
    models: Name | Iterable[Name] | Mapping[str, Name | Tokenizer],
    text: Any,
    cost: Cost = "auto",
    workers: int | None = None,
    also: Any = (),
) -> Comparison:
    """Measure runs, files, Hub names or named `Tokenizer`s on `text`.

    That is a pattern, a source, or a list of them, which together make one text.
    With `auto`, cost is per line if the text is parallel, and otherwise per byte.
    Each item of `also` is a further text, which is measured apart and in its own unit.
    """
    workers = workers or cores()
    if not isinstance(models, Mapping):
        models = [models] if isinstance(models, str | os.PathLike) else models
        models = {storage.redact(os.fspath(name)): name for name in models}
    texts = [_read(text, cost, "text")]
    texts += [_read(other, "auto", f"text {n}") for n, other in enumerate(_listed(also), 2)]
    tokenizers = {
        name: model if isinstance(model, Tokenizer) else load_tokenizer(os.fspath(model))
        for name, model in models.items()
    }
    if not tokenizers:
        raise UserError("Name at least one tokenizer to evaluate.")
    encoders = {name: Encoder(tokenizer, workers) for name, tokenizer in tokenizers.items()}
    warnings = [warning for each in texts for warning in each.warnings]
    for warning in warnings:
        progress.warn(warning)
    measured = [measure(list(encoders.values()), each, workers) for each in texts]
    results = {}
    for name, first, *others in zip(tokenizers, *measured, strict=True):
        results[name] = first | ({"texts": others} if others else {})
        results[name]["health"] = health(tokenizers[name], encoders[name], texts)
    examples = sentences(tokenizers, encoders, texts[0].lines)
    return Comparison(results, examples, warnings)


def _listed(given: Any) -> Sequence[Any]:
    return given if isinstance(given, list | tuple) else [given]


def _read(given: Any, cost: Cost, name: str) -> Text:
    if not _listed(given):
        raise UserError("Name at least one text to evaluate on.")
    return read_text([validated(Source, one, "The text") for one in _listed(given)], cost, name)
