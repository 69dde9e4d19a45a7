"""Arrays in compiled code that own no memory, and so cost nothing to make."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import lower_builtin, type_callable
from numba.np.arrayobj import populate_array


def on_stack(rows: int, columns: int, dtype: Any) -> Any:
    """A small, uninitialized matrix at no cost. It must not outlive the function that asks, nor be made in a loop."""
    return np.empty((rows, columns), dtype)


type_callable(on_stack)(lambda _context: lambda rows, columns, dtype: dtype.dtype[:, ::1])


@lower_builtin(on_stack, types.intp, types.intp, types.NumberClass)  # type: ignore[untyped-decorator]
def _on_stack(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, shape = signature.return_type, list(arguments[:2])
    data = builder.alloca(context.get_data_type(kind.dtype), builder.mul(*shape))
    data.align = 64
    return array_at(context, builder, kind, data, shape)


def array_at(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """In generated code, a C-ordered array over memory that something else owns."""
    array = context.make_array(kind)(context, builder)
    strides = [context.get_constant(types.intp, context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    populate_array(array, data, shape, strides, strides[-1], meminfo=None)
    return array._getvalue()
