"""Reads a text to evaluate on, finds whether it is parallel, and measures tokenizers on it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import polars as pl
import pyarrow as pa

from evenlex.config.source import Source
from evenlex.digests import digest
from evenlex.encoding import Encoder
from evenlex.errors import UserError, listing
from evenlex.evaluate import tally_shards, tally_texts, without_line_ends
from evenlex.evaluate.alignment import misaligned, misalignment_warnings
from evenlex.evaluate.metrics import PER_BYTE, PER_LINE, CostUnit, Evaluation, Tally, summarize
from evenlex.evaluate.sampling import read_samples
from evenlex.job import Job
from evenlex.kernels.arrays import string_column
from evenlex.sources.languages import check_rows_included
from evenlex.sources.parallel import NotParallel, read_parallel
from evenlex.sources.plan import plan_shards
from evenlex.sources.quotas import NO_QUOTAS
from evenlex.sources.read import text_bytes
from evenlex.sources.shard import Shard

Cost = Literal["auto", "line", "byte"]

SMALL_SHARD_BYTES = 8 << 20
SAMPLE_BYTES = 2 << 20
MOST_PARALLEL_BYTES = 10**9  # parallel text is held in memory
MOST_PARALLEL_SPREAD = 16  # between the longest and the shortest translation, in bytes


class Text(NamedTuple):
    """Parallel text is all in `lines`. Other text is in `shards`, and `lines` is a sample of it."""

    sources: Sequence[Source]
    lines: dict[str, pa.Array]  # by language
    shards: list[Shard]
    warnings: list[str]
    held_out: bool | None = None  # None where it is not known

    @property
    def unit(self) -> CostUnit:
        return PER_BYTE if self.shards else PER_LINE

    @property
    def identity(self) -> dict[str, pa.Array]:
        """What stands for the text in a run's id: its lines, and the versions of its shards."""
        versions = sorted({digest(shard.identity) for shard in self.shards})
        return self.lines | ({"": string_column(versions)} if versions else {})

    def within(self, languages: Collection[str]) -> Text:
        """Parallel text in these languages only, if it has any of them."""
        kept = {name: lines for name, lines in self.lines.items() if name in languages}
        return self._replace(lines=kept) if kept and not self.shards else self


def evaluation_texts(job: Job, languages: list[str] | None) -> list[Text]:
    """A config's `evaluate`. Of a parallel first entry, only `languages` are read."""
    # A source that is not in a list must be parallel.
    cost: Cost = "line" if isinstance(job.config.evaluate, Source) else "auto"
    texts = []
    for index, source in enumerate(job.config.evaluation_texts):
        wanted = None if index else languages
        text = read_text([source], cost, text_name(index), wanted, job.longest_line)
        # Text that is not parallel is what later entries are for, and needs no warning.
        texts.append(text._replace(warnings=[]) if index and text.shards else text)
    return texts


def text_name(index: int) -> str:
    """What messages call an entry of `evaluate`."""
    return f"evaluation text {index + 1}" if index else "evaluation text"


def read_text(
    sources: list[Source],
    cost: Cost = "auto",
    name: str = "text",
    languages: list[str] | None = None,
    longest: int | None = None,
) -> Text:
    """One text from sources that each add languages, or lines to them.

    Of parallel text only `languages` are read, if it has any, and lines over `longest` are refused.
    """
    if any(source.count_column for source in sources):
        raise UserError("Evaluation needs text, not word counts. Remove count_column.")
    shards, warnings = [] if cost == "line" else plan_shards(sources, SMALL_SHARD_BYTES), []
    if cost == "line" or (cost == "auto" and _may_be_parallel(sources, shards)):
        try:
            lines = _read_all(sources, languages, longest) or _read_all(sources, None, longest)
            strays = misaligned(lines)
            if cost == "auto" and 2 * len(strays) > len(lines):
                raise NotParallel(
                    "The languages have equally many lines, but their lengths do not follow each "
                    "other. If they are translations, pass --cost line to `evenlex evaluate`."
                )
            if lines:
                return Text(sources, lines, [], misalignment_warnings(strays, name))
        except NotParallel as error:
            if cost == "line":
                raise
            warnings.append(f"The {name} is not parallel, so cost is per byte. {error}")
    lines = {}
    for language, sample in read_samples(sources, NO_QUOTAS, SAMPLE_BYTES).items():
        documents = without_line_ends(sample.documents.combine_chunks())
        if text_bytes(documents):
            lines[language] = documents
    if not lines:
        places = listing(source.location for source in sources)
        raise UserError(f"There is no text to evaluate on in {places}.")
    return Text(sources, lines, shards, warnings)


def tallies(encoders: list[Encoder], text: Text, workers: int) -> list[Tally]:
    """Each encoder's counts in the whole text."""
    found = [tally_texts(encoder, text.lines, workers) for encoder in encoders]
    if not text.shards:
        return found
    wholes = tally_shards(encoders, text.shards, workers)
    for source in text.sources:
        check_rows_included(source, wholes[0].texts["language"].to_list())
    return list(map(_with_scores, wholes, found, strict=True))


def measure(encoders: list[Encoder], text: Text, workers: int) -> list[Evaluation]:
    """Each encoder's figures: per line if the text is parallel, and otherwise per byte."""
    pairs = zip(encoders, tallies(encoders, text, workers), strict=True)
    return [summarize(encoder, tally, text.unit, text.held_out) for encoder, tally in pairs]


def _with_scores(whole: Tally, sample: Tally) -> Tally:
    """The tally of a whole text, with the bigram model's scores from its sample."""
    scores = sample.texts.select("language", pl.col("scored_bytes", "microbits"))
    return whole._replace(texts=whole.texts.update(scores, on="language"))


def _read_all(
    sources: list[Source], languages: list[str] | None, longest: int | None
) -> dict[str, pa.Array]:
    """The lines of all sources by language. A source may add languages, or lines to them."""
    parts = defaultdict(list)
    for source in sources:
        for language, lines in read_parallel(source, languages, longest).items():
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
