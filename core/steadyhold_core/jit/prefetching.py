"""Asking for memory ahead of need, so that waiting for it overlaps other work."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable


def prefetch(values: Any, position: Any) -> None:
    """Start to load `values[position]` into the processor's cache. A position beyond the end does no harm."""


type_callable(prefetch)(lambda _context: lambda values, position: types.void(values, types.intp))


@lower_builtin(prefetch, types.Array, types.intp)  # type: ignore[untyped-decorator]
def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data, whole = context.make_array(signature.args[0])(context, builder, arguments[0]).data, ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, whole, whole, whole])
    address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
    for_reading, into_second_level, as_data = whole(0), whole(2), whole(1)
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, for_reading, into_second_level, as_data])
    return context.get_dummy_value()
