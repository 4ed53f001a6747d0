"""Faults that show only in whole documents, so that `train`, which has counts, misses them."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evenlex.check.sampling import Sample
from evenlex.kernels.arrays import string_buffers

MOST_REPEATED = 0.5
SHORTEST_COPY = 24  # bytes. Shorter lines recur by chance.


def repeated(documents: pa.ChunkedArray) -> float:
    """The share of the bytes that are in copies of a document."""
    total = pc.sum(pc.binary_length(documents)).as_py()
    return 1 - pc.sum(pc.binary_length(documents.unique())).as_py() / total if total else 0.0


def duplicated(shares: Mapping[str, float]) -> dict[str, str]:
    return {
        name: f"{share:.0%} of the sample of {name} is copies of other documents. "
        "What is repeated gets tokens of its own. Remove the duplicates."
        for name, share in shares.items()
        if share > MOST_REPEATED
    }


def leaked(
    samples: Mapping[str, Sample], texts: Mapping[str, pa.Array], what: str
) -> dict[str, str]:
    found = {}
    for name in [name for name in texts if name in samples]:
        lines = pc.list_flatten(pc.split_pattern(samples[name].documents, "\n"))
        lines, wanted = pc.ascii_trim_whitespace(lines), pc.ascii_trim_whitespace(texts[name])
        copies = pc.filter(lines, pc.is_in(lines, wanted)).unique()
        count = np.count_nonzero(np.diff(string_buffers(copies)[1]) >= SHORTEST_COPY)
        if count > 1:
            found[name] = (
                f"{count:,} of the {len(wanted):,} lines in the {what} of {name} are also in the "
                "sample of its corpus, so it will look cheaper than it is. Remove them there."
            )
    return found


def records(samples: Mapping[str, Sample]) -> dict[str, str]:
    """JSON lines under a name that implies plain text."""
    found = {}
    for name, sample in samples.items():
        matches = pc.match_substring_regex(sample.documents[:100], r'^\{"[^\n]*\}\n$')
        if pc.all(matches).as_py():
            found[name] = (
                f"The corpus of {name} is JSON lines read as plain text, keys and escapes "
                "included. Give the source `format: jsonl`."
            )
    return found
