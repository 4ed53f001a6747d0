"""Standard input to standard output, in blocks of whole lines, on threads and in order."""

import codecs
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from itertools import chain

from evenlex import progress
from evenlex.errors import UserError
from evenlex.yttm.model import BadRow

Block = tuple[int, bytes]  # the number of its first line, and lines that end in LF
Convert = Callable[[bytes], memoryview]

SHORT_INPUT = 500_000  # bytes; about what goes line by line in the time that kernels take to load
LARGEST_BLOCK = 1 << 23
LONGEST_LINE = 256_000_000


def filter_lines(
    one_line: Callable[[bytes], str | None],
    in_bulk: Callable[[], Convert],
    name: str,
    workers: int,
    stream: bool,
) -> None:
    """`one_line` answers while the input is short and it can; then `in_bulk()` takes over.

    With `stream`, the lines that have come are answered before waiting for more.
    """
    quiet = stream or sys.stdout.isatty()
    blocks, seen = _blocks(stream), 0
    with nullcontext(lambda _: None) if quiet else progress.stage(name, None) as advance:
        for line, block in blocks:
            seen += len(block)
            if seen > SHORT_INPUT or (answer := _line_by_line(one_line, block)) is None:
                rest = chain([(line, block)], blocks)
                _on_threads(in_bulk(), rest, workers, 0 if stream else workers, advance)
                return
            write(answer)
            advance(len(block))


def _line_by_line(one_line: Callable[[bytes], str | None], block: bytes) -> bytes | None:
    answers = []
    for line in block.split(b"\n")[:-1]:
        if (answer := one_line(line)) is None:
            return None
        answers.append(f"{answer}\n")
    return "".join(answers).encode()


def _on_threads(
    convert: Convert, blocks: Iterable[Block], workers: int, ahead: int, advance: progress.Advance
) -> None:
    """At most `ahead` blocks are unanswered while the next is read."""
    pending: deque[tuple[Future[memoryview], int, int]] = deque()  # with first line and size

    def finish(leaving: int) -> None:
        while len(pending) > leaving:
            result, line, size = pending.popleft()
            try:
                write(result.result())
            except BadRow as bad:
                raise _fault(line + bad.row, bad) from None
            advance(size)

    with ThreadPoolExecutor(workers) as pool:
        for line, block in blocks:
            pending.append((pool.submit(convert, block), line, len(block)))
            finish(leaving=ahead)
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


def _blocks(stream: bool) -> Iterator[Block]:
    """Only LF and CRLF end a line, so that output stays aligned. A byte-order mark is dropped."""
    line, rest = 1, bytearray()
    read = sys.stdin.buffer.read1 if stream else sys.stdin.buffer.read  # type: ignore[union-attr]

    def cleaned(block: bytes) -> bytes:
        block = block.replace(b"\r\n", b"\n") if b"\r" in block else block
        return block.removeprefix(codecs.BOM_UTF8) if line == 1 else block

    while data := read(LARGEST_BLOCK):
        if end := data.rfind(b"\n") + 1:
            yield line, cleaned(b"".join([rest, memoryview(data)[:end]]))
            line += data.count(b"\n")
            rest.clear()
        rest += data[end:]
        if len(rest) > LONGEST_LINE:
            limit = progress.amount(LONGEST_LINE)
            raise _fault(line, f"it is longer than {limit}. Break it into shorter lines.")
    if cleaned(bytes(rest)):
        yield line, cleaned(b"".join([rest, b"\n"]))
