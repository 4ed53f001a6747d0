"""Machine instructions that Numba does not expose. Only compiled code can call these."""

import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_WORD = ir.IntType(64)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of `array[index]`, the first two arguments, without any check."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(array.data, [index])


def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, i32 = cgutils.voidptr_t, cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, i32, i32, i32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        address = builder.bitcast(_address(context, builder, signature, arguments), pointer)
        builder.call(function, [address, i32(0), i32(3), i32(1)])  # read, keep close, data

    return types.void(array, index), generate


def _span(context: Any, builder: Any, signature: Any, arguments: Any, count: int, kind: Any) -> Any:
    """A pointer to `count` elements as one `kind`. They are checked when Numba checks bounds."""
    if context.enable_boundscheck:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        index = arguments[1]
        for edge in (index, builder.add(index, index.type(count - 1))):
            cgutils.do_boundscheck(context, builder, edge, array.nitems)
    return builder.bitcast(_address(context, builder, signature, arguments), kind.as_pointer())


def _load8(typing: Any, data: Any, index: Any) -> Any:
    """`data[index : index + 8]` as a little-endian number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_span(context, builder, signature, arguments, 8, _WORD), align=1)

    return types.uint64(data, types.intp), generate


def _store8(typing: Any, data: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(
            arguments[2], _span(context, builder, signature, arguments, 8, _WORD), align=1
        )

    return types.void(data, types.intp, types.uint64), generate


def _fold_multiply(typing: Any, one: Any, other: Any) -> Any:
    """The exclusive or of the two halves of a 128-bit product."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(factor, wide) for factor in arguments))
        return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), _WORD)

    return types.uint64(types.uint64, types.uint64), generate


def _least32(typing: Any, array: Any, index: Any) -> Any:
    """The least of `array[index : index + 32]`, which are uint32, in vector instructions."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(cgutils.int32_t, 32)
        kind = ir.FunctionType(cgutils.int32_t, [vector])
        least = cgutils.get_or_insert_function(
            builder.module, kind, "llvm.vector.reduce.umin.v32i32"
        )
        address = _span(context, builder, signature, arguments, 32, vector)
        return builder.call(least, [builder.load(address, align=4)])

    return types.uint32(array, types.intp), generate


def _match64(typing: Any, array: Any, index: Any, mask: Any, value: Any) -> Any:
    """A number whose bit i tells whether `array[index + i] & mask == value`, for 64 items."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(context.get_value_type(array.dtype), 64)

        def repeated(item: Any) -> Any:
            first = builder.insert_element(kind(None), item, cgutils.int32_t(0))
            return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, 64)(None))

        items = builder.load(_span(context, builder, signature, arguments, 64, kind), align=1)
        masked = builder.and_(items, repeated(arguments[2]))
        equal = builder.icmp_unsigned("==", masked, repeated(arguments[3]))
        return builder.bitcast(equal, ir.IntType(64))

    return types.uint64(array, types.intp, array.dtype, array.dtype), generate


def _atomic(operation: str) -> Any:
    """Changes `array[index]` in one step, and returns what was there.

    A thread that sees the change also sees all that its author wrote before.
    """

    def change(typing: Any, array: Any, index: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = _address(context, builder, signature, arguments)
            return builder.atomic_rmw(operation, address, arguments[2], "seq_cst")

        return array.dtype(array, index, array.dtype), generate

    return intrinsic(change)


atomic_add: Callable[[Any, int, int], int] = _atomic("add")
atomic_swap: Callable[[Any, int, int], int] = _atomic("xchg")
let_others_run: Callable[[], int] = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32()
)
prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
fold_multiply: Callable[[Any, Any], Any] = intrinsic(_fold_multiply)
least32: Callable[[Any, Any], Any] = intrinsic(_least32)
match64: Callable[[Any, int, int, int], Any] = intrinsic(_match64)
load8: Callable[[Any, int], Any] = intrinsic(_load8)
store8: Callable[[Any, int, Any], None] = intrinsic(_store8)
