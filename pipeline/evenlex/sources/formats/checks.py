"""What every document must be: valid UTF-8 of a bounded length."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from evenlex.errors import UserError
from evenlex.kernels.arrays import string_buffers
from evenlex.kernels.columns import optional_column
from evenlex.kernels.utf8 import is_utf8
from evenlex.progress import amount
from evenlex.sources.shard import MAX_DOCUMENT_BYTES, Shard

Place = Callable[[int], str]  # names a batch's row for a message: "line 12"

SKIP_ADVICE = "set skip_invalid: true on the source to skip and count such rows"
TOO_LONG = f"a document is longer than {amount(MAX_DOCUMENT_BYTES)}, which is the limit. Split it."


def is_valid(text: pa.Array) -> bool:
    return is_utf8(*string_buffers(text))


def checked(text: pa.Array, shard: Shard, place: Place) -> pa.Array:
    """Refuse invalid rows of a `large_string` array, or make them null if they may be skipped."""
    data, offsets = string_buffers(text)
    if len(data) > MAX_DOCUMENT_BYTES and (lengths := np.diff(offsets)).max() > MAX_DOCUMENT_BYTES:
        raise shard.error(TOO_LONG, place(int(lengths.argmax())))
    if is_utf8(data, offsets):
        return text
    rows: list[str | None] = []
    for row in text.view(pa.large_binary()).to_pylist():
        try:
            rows.append(None if row is None else row.decode())
        except UnicodeDecodeError:
            if not shard.reading.skip_invalid:
                raise shard.error(invalid_text(shard), place(len(rows))) from None
            rows.append(None)
    return optional_column(rows, str)


def invalid_text(shard: Shard) -> str:
    if shard.reading.format in ("parquet", "arrow"):
        return f"the text is not valid UTF-8. Mend it, or {SKIP_ADVICE}."
    return (
        f"the text is not valid {shard.reading.encoding.upper()}. Give the source the file's "
        f"encoding (such as encoding: cp1252), or {SKIP_ADVICE}."
    )


@contextmanager
def decoding(shard: Shard, kind: str, *faults: type[Exception]) -> Iterator[None]:
    """Blame the file for what Arrow cannot decode, and for another library's `faults`."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except (pa.ArrowException, OSError, UnicodeError, *faults) as error:
        reason = "".join(filter(str.isprintable, str(error).partition("\n")[0])).rstrip(". ")
        raise shard.error(
            f"it is not {kind}, or is truncated or damaged ({reason}). "
            "Fetch it again, or name it for what it is."
        ) from None
