"""Reading, comparing and copying bytes eight at a time."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from evenlex.kernels.arrays import Bytes
from evenlex.kernels.jit import helper


def _word_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = arguments[1]
    if context.enable_boundscheck:
        for edge in (index, builder.add(index, index.type(7))):
            cgutils.do_boundscheck(context, builder, edge, array.nitems)
    word = context.get_value_type(types.uint64)
    return builder.bitcast(builder.gep(array.data, [index]), word.as_pointer())


def _load8(typing: Any, data: Any, index: Any) -> Any:
    """`data[index : index + 8]` as a little-endian number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_word_address(context, builder, signature, arguments), align=1)

    return types.uint64(data, types.intp), generate


def _store8(typing: Any, data: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _word_address(context, builder, signature, arguments), align=1)

    return types.void(data, types.intp, types.uint64), generate


load8: Callable[[Bytes, int], Any] = intrinsic(_load8)
store8: Callable[[Bytes, int, Any], None] = intrinsic(_store8)


@helper
def copy(source: Bytes, start: int, end: int, target: Bytes, at: int) -> int:
    """Copy `source[start:end]` to `target[at:]` and return its end there. May spill 16 bytes."""
    done = 0
    while True:
        store8(target, at + done, load8(source, start + done))
        store8(target, at + done + 8, load8(source, start + done + 8))
        done += 16
        if done >= end - start:
            return at + end - start
