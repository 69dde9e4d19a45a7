"""Arrays in compiled code that own no memory, and so cost nothing to make; and reading arrays cheaply."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.errors import TypingError
from numba.extending import lower_builtin, type_callable
from numba.np.numpy_support import as_dtype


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


def fixed(values: Any, index: int) -> Any:
    """`values[index]` of a vector that no kernel writes, so that a loop over lanes reads it only once."""
    return values[index]


type_callable(fixed)(lambda _context: lambda values, index: values.dtype)


@lower_builtin(fixed, types.Array, types.intp)  # type: ignore[untyped-decorator]
def _fixed(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    if signature.args[0].layout != "C":
        raise TypingError("`fixed` reads only a contiguous vector.")
    value = builder.load(
        builder.gep(data_of(context, builder, signature.args[0], arguments[0]), arguments[1:])
    )
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


def array_at(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """In generated code, a C-ordered array over memory that something else owns."""
    model, count = context.data_model_manager[kind], ir.IntType(64)(1)
    size = count.type(as_dtype(kind.dtype).itemsize)
    array = model.get_value_type()(None)
    for axis in reversed(range(kind.ndim)):
        array = builder.insert_value(array, shape[axis], [model.get_field_position("shape"), axis])
        stride = builder.mul(count, size)
        array = builder.insert_value(array, stride, [model.get_field_position("strides"), axis])
        count = builder.mul(count, shape[axis])
    for name, value in (("nitems", count), ("itemsize", size), ("data", data)):
        array = builder.insert_value(array, value, model.get_field_position(name))
    return array


def data_of(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return builder.extract_value(array, context.data_model_manager[kind].get_field_position("data"))


def shape_of(context: Any, builder: Any, kind: Any, array: Any) -> list[Any]:
    field = context.data_model_manager[kind].get_field_position("shape")
    return [builder.extract_value(array, [field, axis]) for axis in range(kind.ndim)]
