"""`encode`, `decode` and `vocab`, from standard input to standard output, as YouTokenToMe's."""

import codecs
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import nullcontext

import numpy as np
import pyarrow as pa

from evenlex import progress
from evenlex.encoding.models import merge_ids
from evenlex.encoding.rows import Rows, RowTable, append, concatenate
from evenlex.errors import UserError
from evenlex.kernels.arrays import byte_rows, strings
from evenlex.kernels.encode.rows import parse_numbers
from evenlex.kernels.strings import LF, count_line_ends, is_utf8, line_offsets
from evenlex.model import saved_model
from evenlex.runtime.local import map_threads
from evenlex.yttm.model import CONVERT, BadRow, LoadedModel, Options

Block = tuple[int, bytes]  # the number of its first line, and lines that end in LF
Convert = Callable[[bytes], memoryview]

LARGEST_BLOCK = 1 << 23
LONGEST_LINE = 256_000_000
MERGE_COLUMN = 50

_ESCAPES = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})


def encode(model: LoadedModel, options: Options, workers: int, stream: bool) -> None:
    """Write a line for each line of the input, in which a space follows every token."""
    shown = model.tokens if options.subwords else range(len(model.tokens))
    vocabulary = byte_rows([f"{token} ".encode() for token in shown])

    def convert(data: bytes) -> memoryview:
        ids, unknown = model.encode(_sentences(data), options)
        more = byte_rows([*(f"{text} ".encode() for text in unknown), b"\n"])
        pieces = RowTable(*concatenate([vocabulary, more]))
        return pieces.join(*append(ids, len(shown) + len(unknown)))[0].data

    _filter(convert, "Encoding", workers, stream)


def decode(model: LoadedModel, ignored: Collection[int], workers: int, stream: bool) -> None:
    def convert(data: bytes) -> memoryview:
        return append(model.decode(_ids(data), ignored), LF)[0].data

    _filter(convert, "Decoding", workers, stream)


def _filter(convert: Convert, name: str, workers: int, stream: bool) -> None:
    """Convert standard input in blocks of lines. With `stream`, each is answered at once."""

    def answer(block: Block) -> tuple[memoryview, int]:
        line, data = block
        try:
            return convert(data), len(data)
        except BadRow as bad:
            raise _fault(line + bad.row, bad) from None

    quiet = stream or sys.stdout.isatty()
    with nullcontext(lambda _: None) if quiet else progress.stage(name, None) as advance:
        for output, size in map_threads(answer, _blocks(stream), workers, 0 if stream else workers):
            write(output)
            advance(size)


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
    """Standard input in blocks of lines, which only LF and CRLF end, without a byte-order mark."""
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


def vocab(model: LoadedModel, verbose: bool) -> None:
    """Write each id, a tab and its token; and if verbose, the first merge that makes the token."""
    tokens = [token.translate(_ESCAPES) for token in model.tokens]
    lines = list(tokens)
    if verbose and (saved := saved_model(model.tokenizer))["type"] == "BPE":
        for left, right, result in reversed(merge_ids(saved).tolist()):
            rule = f"{tokens[result]}={tokens[left]}+{tokens[right]}"
            lines[result] = f"{rule:{MERGE_COLUMN - 2}}  {left}+{right}"
    write("".join(f"{index}\t{line}\n" for index, line in enumerate(lines)).encode())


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
