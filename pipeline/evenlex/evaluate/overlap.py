"""Finds evaluation text that is also in a sample of the corpus."""

import math
from collections.abc import Mapping, Sequence

import polars as pl
import pyarrow as pa

from evenlex.evaluate.sampling import LanguageSample, read_samples
from evenlex.evaluate.texts import Text
from evenlex.job import Job, Lines
from evenlex.sources.read import text_bytes

SHORTEST_COPY = 24  # bytes. Shorter lines recur by chance.
MOST_COPIED = 0.05  # of a language's text, for it to count as held out
FEWEST_COPIES = 3  # from which a share is estimated
MOST_MISSED = 0.05  # the chance that a sample misses copies that are there in every language
BYTES_AT_ONCE = 2 << 20  # of the sample, as polars copies what it splits

Samples = Mapping[str, LanguageSample]


def with_held_out(job: Job, texts: Sequence[Text], dev: Lines) -> list[Text]:
    """The texts, with `held_out` set: whether each is in neither the dev sets nor the corpus."""
    sources = job.config.corpus
    samples = read_samples(sources, job.algorithm.quotas)
    # The text behind ready counts or an extended tokenizer cannot be looked at.
    is_partly_unseen = job.algorithm.extended or any(source.count_column for source in sources)

    def held_out(lines: Lines) -> bool | None:
        answer = not _is_dev(lines, dev) and _is_absent(samples, lines)
        return None if answer and is_partly_unseen else answer

    return [text._replace(held_out=held_out(text.lines)) for text in texts]


def _is_dev(test: Lines, dev: Lines) -> bool:
    """Whether over 5% of the test lines are dev lines. In parallel text, one language tells."""
    name = next((name for name in test if name in dev), None)
    if name is None:
        return False
    lines = set(test[name].to_pylist())
    return len(lines.intersection(dev[name].to_pylist())) > MOST_COPIED * len(lines)


def copies(samples: Samples, texts: Mapping[str, pa.Array]) -> pl.DataFrame:
    """For each `language`, its distinct `documents` with a long line, and how many are `copies`.

    A document is a copy if over half of its long lines are in the sample, under any language.
    """
    line = pl.col("line")

    def lines(documents: pa.Array | pa.ChunkedArray) -> pl.LazyFrame:
        rows = pl.LazyFrame({"line": documents}).with_row_index("document")
        rows = rows.with_columns(line.str.split("\n")).explode("line")
        return rows.with_columns(line.str.strip_chars()).filter(
            line.str.len_bytes() >= SHORTEST_COPY
        )

    wanted = pl.concat(
        lines(documents.unique()).with_columns(language=pl.lit(name))
        for name, documents in texts.items()
    ).collect()
    chunks = [chunk for sample in samples.values() for chunk in sample.documents.chunks]
    known = pa.chunked_array(chunks, pa.large_string())
    step = max(1, len(known) * BYTES_AT_ONCE // max(known.nbytes, 1))
    parts = (lines(known[start : start + step]) for start in range(0, len(known) + 1, step))
    # Lines are taken from `wanted`, so that none keeps a part in memory.
    found = pl.concat(wanted.lazy().join(part, "line", "semi").collect()["line"] for part in parts)
    is_copy = line.is_in(found.implode())
    documents = wanted.with_columns(is_copy).group_by("language", "document").agg(line.mean() > 0.5)
    return (
        documents.group_by("language").agg(documents=pl.len(), copies=line.sum()).sort("language")
    )


def _is_absent(samples: Samples, texts: Mapping[str, pa.Array]) -> bool | None:
    """Whether a text is absent from the corpus. None if the sample is too small to tell."""
    read = {name: sum(map(text_bytes, sample.documents.chunks)) for name, sample in samples.items()}
    overall = sum(read.values()) / max(sum(each.total_bytes for each in samples.values()), 1)
    shares = []
    for name, documents, found in copies(samples, texts).rows():
        share = min(1, read[name] / max(samples[name].total_bytes, 1) if name in read else overall)
        if found >= min(FEWEST_COPIES, documents) and found > MOST_COPIED * share * documents:
            return False
        shares.append(share)
    return math.prod(1 - share for share in shares) <= MOST_MISSED or None
