"""The output of `encode`, `decode` and `vocab`, in YouTokenToMe's formats."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from evenlex.encoding.bpe import merge_ids
from evenlex.encoding.models import saved_model
from evenlex.encoding.rows import Rows, RowTable, append, byte_rows, concatenate
from evenlex.kernels.arrays import Bytes, strings
from evenlex.kernels.encode.rows import parse_numbers
from evenlex.yttm.codec import CONVERT, BadRow, Codec, Options
from evenlex.yttm.pipe import filter_lines, write

NEWLINE = ord("\n")
MERGE_COLUMN = 50

_ESCAPES = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})


def encode(codec: Codec, options: Options, workers: int, stream: bool) -> None:
    """A line for each line, in which a space follows every token."""
    shown = codec.tokens if options.subwords else range(len(codec.tokens))
    vocabulary = byte_rows([f"{token} ".encode() for token in shown])

    def block(data: bytes) -> Bytes:
        ids, unknown = codec.encode(_sentences(data), options)
        more = byte_rows([*(f"{text} ".encode() for text in unknown), b"\n"])
        pieces = RowTable(*concatenate([vocabulary, more]))
        return pieces.join(*append(ids, len(shown) + len(unknown)))[0]

    filter_lines(block, "Encoding", workers, stream)


def decode(codec: Codec, ignored: Collection[int], workers: int, stream: bool) -> None:
    codec.decoder  # noqa: B018  built here, once, rather than by each thread

    def block(data: bytes) -> Bytes:
        return append(codec.decode(_ids(data), ignored), NEWLINE)[0]

    filter_lines(block, "Decoding", workers, stream)


def vocab(codec: Codec, verbose: bool) -> None:
    """Id, tab, token; and if verbose, the first merge that makes the token."""
    tokens = [token.translate(_ESCAPES) for token in codec.tokens]
    lines = list(tokens)
    if verbose and (model := saved_model(codec.tokenizer))["type"] == "BPE":
        for left, right, result in reversed(merge_ids(model).tolist()):
            rule = f"{tokens[result]}={tokens[left]}+{tokens[right]}"
            lines[result] = f"{rule:{MERGE_COLUMN - 2}}  {left}+{right}"
    write("".join(f"{index}\t{line}\n" for index, line in enumerate(lines)).encode())


def _sentences(data: bytes) -> pa.Array:
    """The lines, without their ends. Only LF and CRLF end one, so output stays aligned."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == NEWLINE)
    offsets = np.concatenate([[0], ends - np.arange(len(ends))])
    lines = strings(np.frombuffer(data.replace(b"\n", b""), np.uint8), offsets)
    try:
        lines.validate(full=True)
    except pa.ArrowInvalid:
        try:
            data.decode()  # slower than Arrow, but says where
        except UnicodeDecodeError as error:
            problem = f"the text is not valid UTF-8. {CONVERT}"
            raise BadRow(data.count(b"\n", 0, error.start), problem) from None
    return lines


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
