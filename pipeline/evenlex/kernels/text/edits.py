"""Finding the spans of a text that must change, and changing them.

A text is cut into pieces, piece i being `data[offsets[i]:offsets[i + 1]]`. Spans come in order,
and each lies within one piece.
"""

from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import int64, uint64

from evenlex.kernels.arrays import Bytes, Int32s, Int64s
from evenlex.kernels.intrinsics import load8
from evenlex.kernels.jit import kernel
from evenlex.kernels.strings import next_character
from evenlex.kernels.text import copy

# What a normalizer may do to a character; 0 is nothing.
CHANGES = 1
CLINGS = 2  # the result may depend on the character before it


@kernel
def find_clusters(
    data: Bytes, offsets: Int64s, classes: Bytes, starts: Int64s, ends: Int64s
) -> int:
    """List each character that changes or is clung to, together with all that cling to it."""
    found = 0
    for piece in range(len(offsets) - 1):
        i, limit = offsets[piece], offsets[piece + 1]
        while True:
            while i < limit and not load8(classes, i):
                i += 8
            if i < limit:
                i += int64(trailing_zeros(load8(classes, i))) // 8
            if i >= limit:
                break
            start = i
            if classes[uint64(i)] == CLINGS and i > offsets[piece]:
                start -= 1
                while data[start] & 0xC0 == 0x80:
                    start -= 1
            i = next_character(data, i)
            while i < limit and classes[uint64(i)] == CLINGS:
                i = next_character(data, i)
            starts[uint64(found)], ends[uint64(found)] = start, i
            found += 1
    return found


@kernel
def find_literals(
    data: Bytes, offsets: Int64s, trie: Int32s, starts: Int64s, ends: Int64s, nodes: Int32s
) -> int:
    """List the leftmost longest matches and the trie nodes where they end.

    `trie[node, byte]` is the child, 0 if there is none, and negative if a literal ends there.
    """
    found, root = 0, trie[0]
    for piece in range(len(offsets) - 1):
        i, limit = offsets[piece], offsets[piece + 1]
        while i < limit:
            child = 0
            for ahead in range(8):
                child |= root[data[uint64(i + ahead)]]
            if not child:
                i += 8
                continue
            node, end = 0, i
            for j in range(i, limit):
                child = trie[node, data[j]]
                if not child:
                    break
                node = abs(child)
                if child < 0:
                    end, nodes[found] = j + 1, node
            if end > i:
                starts[found], ends[found] = i, end
                found += 1
            i = max(end, i + 1)
    return found


@kernel
def replace(
    data: Bytes,
    offsets: Int64s,
    starts: Int64s,
    ends: Int64s,
    choices: Int32s,
    texts: Bytes,
    text_offsets: Int64s,
    new_data: Bytes,
    new_offsets: Int64s,
) -> None:
    """Copy the pieces, putting text number `choices[i]` in the place of span i."""
    span, read, written = 0, 0, 0
    for piece in range(len(offsets)):
        limit = offsets[piece]
        while span < len(starts) and starts[uint64(span)] < limit:
            written = copy(data, read, starts[uint64(span)], new_data, written)
            choice = uint64(choices[uint64(span)])
            start, end = text_offsets[choice], text_offsets[choice + uint64(1)]
            written = copy(texts, start, end, new_data, written)
            read = ends[uint64(span)]
            span += 1
        new_offsets[piece] = written + limit - read
    copy(data, read, offsets[-1], new_data, written)
