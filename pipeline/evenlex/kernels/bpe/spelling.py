"""From words as text to words as symbols. A character is a code point, or a byte at byte level."""

from evenlex.kernels.arrays import Bytes, Int32s, Int64s
from evenlex.kernels.bpe.cells import Cells
from evenlex.kernels.jit import helper, kernel
from evenlex.kernels.strings import read_character

CONTINUES, ENDS, FORMS = 1, 2, 4  # a character's form: flags for its place in the word
VANISHES = -1


@helper
def _character(text: Bytes, at: int, byte_level: bool) -> tuple[int, int]:
    """The character that begins at a place in valid UTF-8, and where the next begins."""
    return (text[at] + 0, at + 1) if byte_level or text[at] < 0x80 else read_character(text, at)


@kernel
def count_forms(
    text: Bytes, offsets: Int64s, counts: Int64s, byte_level: bool, totals: Int64s
) -> None:
    """Add each word's count to `totals[character * FORMS + form]`."""
    for word in range(len(counts)):
        at, end, form = offsets[word], offsets[word + 1], 0
        while at < end:
            code, at = _character(text, at, byte_level)
            totals[code * FORMS + form + ENDS * (at == end)] += counts[word]
            form = CONTINUES


@kernel
def spell(
    text: Bytes, offsets: Int64s, byte_level: bool, ids: Int32s, symbols: Int32s, bounds: Int64s
) -> None:
    """Write `ids[character * FORMS + form]` to `symbols`, and where each word ends to `bounds`."""
    size = bounds[0] = 0
    for word in range(len(offsets) - 1):
        at, end, form = offsets[word], offsets[word + 1], 0
        while at < end:
            code, at = _character(text, at, byte_level)
            symbols[size] = ids[code * FORMS + form + ENDS * (at == end)]
            size += symbols[size] != VANISHES
            form = CONTINUES
        bounds[word + 1] = size


@kernel
def lay_out(
    symbols: Bytes | Int32s, bounds: Int64s, ids: Int32s, runs: Int32s, ends: Int64s, cells: Cells
) -> None:
    """Append each word, as `ids[symbol]`, to its run, which so far ends at `ends[run]`."""
    for word in range(len(runs)):
        source = symbols[bounds[word] : bounds[word + 1]]
        target = cells[ends[runs[word]] :]
        for i in range(len(source)):
            target[i] = ids[source[i]]
        ends[runs[word]] += len(source) + 1
