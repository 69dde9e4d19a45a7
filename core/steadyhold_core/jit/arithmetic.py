"""Operations that compile to one instruction each. Uncompiled, they work on arrays too."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import lower_builtin, type_callable


def multiply_add(factor: Any, other: Any, addend: Any) -> Any:
    """Compiled, it rounds once, on every processor: unlike `fastmath`, it leaves the compiler no choice."""
    return factor * other + addend


def greater(one: Any, other: Any) -> Any:
    """The greater of two numbers, or `other` if either is NaN."""
    return np.where(one > other, one, other)


def lesser(one: Any, other: Any) -> Any:
    """The lesser of two numbers, or `other` if either is NaN."""
    return np.where(one < other, one, other)


type_callable(multiply_add)(
    lambda _context: lambda factor, other, addend: types.float64(*[types.float64] * 3)
)
type_callable(greater)(lambda _context: lambda one, other: types.float64(*[types.float64] * 2))
type_callable(lesser)(lambda _context: lambda one, other: types.float64(*[types.float64] * 2))


@lower_builtin(multiply_add, types.float64, types.float64, types.float64)  # type: ignore[untyped-decorator]
def _multiply_add(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    return builder.fma(*arguments)


@lower_builtin(greater, types.float64, types.float64)  # type: ignore[untyped-decorator]
def _greater(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)


@lower_builtin(lesser, types.float64, types.float64)  # type: ignore[untyped-decorator]
def _lesser(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", *arguments), *arguments)
