"""The output of `encode`, `decode` and `vocab`, in YouTokenToMe's formats.

Kernels are imported only once the input proves long, or holds what only they handle.
"""

import codecs
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from itertools import chain

import numpy as np
import pyarrow as pa

from evenlex import progress
from evenlex.encoding.rows import Rows, RowTable, append, concatenate
from evenlex.errors import UserError
from evenlex.kernels.arrays import byte_rows, strings
from evenlex.kernels.encode.rows import parse_numbers
from evenlex.kernels.strings import LF, count_line_ends, is_utf8, line_offsets
from evenlex.model import saved_model
from evenlex.yttm.model import CONVERT, BadRow, BlockDecoder, BlockEncoder, LoadedModel, Options

Block = tuple[int, bytes]  # the number of its first line, and lines that end in LF
Convert = Callable[[bytes], memoryview]

SHORT_INPUT = 500_000  # bytes; about what goes line by line in the time that kernels take to load
LARGEST_BLOCK = 1 << 23
LONGEST_LINE = 256_000_000


MERGE_COLUMN = 50

_ESCAPES = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})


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


def encode(model: LoadedModel, options: Options, workers: int, stream: bool) -> None:
    """A line for each line, in which a space follows every token."""

    def one_line(line: bytes) -> str | None:
        try:
            tokens = model.encode(line.decode(), options)
        except UnicodeDecodeError:
            return None
        return None if tokens is None else "".join([f"{token} " for token in tokens])

    def in_bulk() -> Convert:

        return encoding(model, options)

    filter_lines(one_line, in_bulk, "Encoding", workers, stream)


def decode(model: LoadedModel, ignored: Collection[int], workers: int, stream: bool) -> None:
    def one_line(line: bytes) -> str | None:
        fields = line.split()
        if not all(field.isdigit() and len(field) < 10 for field in fields):
            return None
        return model.decode([index for index in map(int, fields) if index not in ignored])

    def in_bulk() -> Convert:

        return decoding(model, ignored)

    filter_lines(one_line, in_bulk, "Decoding", workers, stream)


def vocab(model: LoadedModel, verbose: bool) -> None:
    """Id, tab, token; and if verbose, the first merge that makes the token."""
    tokens = [token.translate(_ESCAPES) for token in model.tokens]
    lines = list(tokens)
    if verbose and (saved := saved_model(model.tokenizer))["type"] == "BPE":
        from evenlex.encoding.models import merge_ids

        for left, right, result in reversed(merge_ids(saved).tolist()):
            rule = f"{tokens[result]}={tokens[left]}+{tokens[right]}"
            lines[result] = f"{rule:{MERGE_COLUMN - 2}}  {left}+{right}"
    write("".join(f"{index}\t{line}\n" for index, line in enumerate(lines)).encode())


def encoding(model: LoadedModel, options: Options) -> Convert:
    encoder = BlockEncoder(model)
    shown = model.tokens if options.subwords else range(len(model.tokens))
    vocabulary = byte_rows([f"{token} ".encode() for token in shown])

    def convert(data: bytes) -> memoryview:
        ids, unknown = encoder.encode(_sentences(data), options)
        more = byte_rows([*(f"{text} ".encode() for text in unknown), b"\n"])
        pieces = RowTable(*concatenate([vocabulary, more]))
        return pieces.join(*append(ids, len(shown) + len(unknown)))[0].data

    return convert


def decoding(model: LoadedModel, ignored: Collection[int]) -> Convert:
    decoder = BlockDecoder(model)
    return lambda data: append(decoder.decode(_ids(data), ignored), LF)[0].data


def _sentences(data: bytes) -> pa.Array:
    """The lines, without their ends."""
    text = np.frombuffer(bytearray(data), np.uint8)
    offsets = line_offsets(text, 0, count_line_ends(text)[0])
    if not is_utf8(text, offsets):
        try:
            data.decode()  # slower, but says where
        except UnicodeDecodeError as error:
            problem = f"the text is not valid UTF-8. {CONVERT}"
            raise BadRow(data.count(b"\n", 0, error.start), problem) from None
    offsets -= np.arange(len(offsets))
    return strings(np.frombuffer(data.replace(b"\n", b""), np.uint8), offsets)


def _ids(data: bytes) -> Rows:
    ids = np.empty(len(data) // 2 + 1, np.int32)
    offsets = np.zeros(data.count(b"\n") + 1, np.int64)
    good = parse_numbers(np.frombuffer(bytearray(data), np.uint8), ids, offsets[1:])
    if good < len(offsets) - 1:
        line = data.split(b"\n", good + 1)[good][:60].decode(errors="replace")
        raise BadRow(
            good,
            f"expected ids with spaces between them, but found {line!r}. "
            "Give the output of `evenlex encode --output_type id`.",
        )
    return ids[: offsets[-1]], offsets
