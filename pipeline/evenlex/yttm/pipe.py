"""Standard input to standard output, in blocks of whole lines, on threads and in order."""

import codecs
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np

from evenlex import progress
from evenlex.encoding.rows import LARGEST_BLOCK
from evenlex.errors import UserError
from evenlex.kernels.arrays import Bytes
from evenlex.sources.shard import MAX_DOCUMENT_BYTES
from evenlex.yttm.codec import BadRow


def filter_lines(convert: Callable[[bytes], Bytes], name: str, workers: int, stream: bool) -> None:
    """With `stream`, answer the lines that have come before waiting for more."""
    pending: deque[tuple[Future[Bytes], int, int]] = deque()  # with its first line, and its size
    quiet = stream or sys.stdout.isatty()
    stage = nullcontext(lambda _: None) if quiet else progress.stage(name, None)

    def finish(leaving: int) -> None:
        while len(pending) > leaving:
            result, line, size = pending.popleft()
            try:
                write(result.result().data)
            except BadRow as bad:
                raise _fault(line + bad.row, bad) from None
            advance(size)

    with stage as advance, ThreadPoolExecutor(workers) as pool:
        for line, block in _blocks(stream):
            pending.append((pool.submit(convert, block), line, len(block)))
            finish(leaving=0 if stream else workers)
        finish(leaving=0)


def write(data: bytes | memoryview) -> None:
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # as after `| head`: the command line ends quietly
        raise
    except OSError as error:
        raise UserError(f"Cannot write to standard output: {error.strerror}.") from None


def _fault(line: int, problem: object) -> UserError:
    return UserError(f"Standard input, line {line}: {problem}")


def _blocks(stream: bool) -> Iterator[tuple[int, bytes]]:
    """Lines that end in LF, without a byte-order mark, and the number of the first."""
    line, rest = 1, bytearray()
    read = sys.stdin.buffer.read1 if stream else sys.stdin.buffer.read  # type: ignore[union-attr]

    def unmarked(block: bytes) -> bytes:
        return block.removeprefix(codecs.BOM_UTF8) if line == 1 else block

    while data := read(LARGEST_BLOCK):
        if end := data.rfind(b"\n") + 1:
            yield line, unmarked(b"".join([rest, memoryview(data)[:end]]))
            line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
            rest.clear()
        rest += data[end:]
        if len(rest) > MAX_DOCUMENT_BYTES:
            limit = progress.amount(MAX_DOCUMENT_BYTES)
            raise _fault(line, f"it is longer than {limit}. Break it into shorter lines.")
    if last := unmarked(bytes(rest)):
        yield line, last + b"\n"
