"""Whether lines are translations of each other, judged by their lengths.

A long sentence is long in every language, so in aligned text a language's line lengths correlate
with the other languages' (0.8 to 0.95 in news). After a lost or extra line they no longer do.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from evenlex.errors import listing
from evenlex.kernels.arrays import Floats, string_buffers

BLOCK_LINES = 50  # few enough to locate a fault, enough for chance to raise no alarm
FEWEST_LINES = 20
LEAST_CORRELATION = 0.35
LEAST_SPREAD = 0.2  # of log lengths. Lines that are all about equally long tell nothing.


def misaligned(texts: Mapping[str, pa.Array]) -> dict[str, range]:
    """For each language that falls out of step, the first block of lines where it does.

    All languages must have the same number of lines.
    """
    if len(texts) < 2 or len(next(iter(texts.values()))) < FEWEST_LINES:
        return {}
    lengths = np.log1p([np.diff(string_buffers(lines)[1]) for lines in texts.values()])
    names, found, start = list(texts), dict[str, range](), 0
    for block in np.array_split(lengths, max(1, lengths.shape[1] // BLOCK_LINES), axis=1):
        lines = range(start, start := start + block.shape[1])
        if np.median(block.std(axis=1)) >= LEAST_SPREAD:
            for index in np.flatnonzero(_agreement(block) < LEAST_CORRELATION):
                found.setdefault(names[index], lines)
    return {name: found[name] for name in names if name in found}


def misalignment_warnings(strays: Mapping[str, range], what: str) -> list[str]:
    """One warning that names all that `misaligned` found, or none."""
    places = [f"{name} (lines {at.start + 1:,} to {at.stop:,})" for name, at in strays.items()]
    if not places:
        return []
    return [
        f"The {what} looks misaligned: the lengths of lines stop following the other languages' "
        f"in {listing(places, 20)}. Line n must say the same in every language."
    ]


def _agreement(lengths: Floats) -> Floats:
    """Each row's correlation with the sum of the others."""
    own = _unit(lengths - lengths.mean(axis=1, keepdims=True))
    correlations: Floats = (own * _unit(own.sum(axis=0) - own)).sum(axis=1)
    return correlations


def _unit(rows: Floats) -> Floats:
    scaled: Floats = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    return scaled
