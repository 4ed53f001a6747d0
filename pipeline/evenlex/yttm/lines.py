"""Blocks of the commands' input lines, turned into their output with kernels."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from evenlex.encoding.rows import Rows, RowTable, append, concatenate
from evenlex.kernels.arrays import strings
from evenlex.kernels.columns import byte_rows
from evenlex.kernels.encode.rows import parse_numbers
from evenlex.kernels.lines import LF, count_line_ends, line_offsets
from evenlex.kernels.utf8 import is_utf8
from evenlex.yttm.blocks import BlockDecoder, BlockEncoder
from evenlex.yttm.model import CONVERT, BadRow, Model, Options
from evenlex.yttm.pipe import Convert


def encoding(model: Model, options: Options) -> Convert:
    encoder = BlockEncoder(model)
    shown = model.tokens if options.subwords else range(len(model.tokens))
    vocabulary = byte_rows([f"{token} ".encode() for token in shown])

    def convert(data: bytes) -> memoryview:
        ids, unknown = encoder.encode(_sentences(data), options)
        more = byte_rows([*(f"{text} ".encode() for text in unknown), b"\n"])
        pieces = RowTable(*concatenate([vocabulary, more]))
        return pieces.join(*append(ids, len(shown) + len(unknown)))[0].data

    return convert


def decoding(model: Model, ignored: Collection[int]) -> Convert:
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
