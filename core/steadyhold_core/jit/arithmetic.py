"""Operations that compile to one instruction each. Uncompiled, those on floats work on arrays too."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, overload, type_callable


def multiply_add(factor: Any, other: Any, addend: Any) -> Any:
    """Compiled, it rounds once, on every processor: unlike `fastmath`, it leaves the compiler no choice."""
    return factor * other + addend


def greater(one: Any, other: Any) -> Any:
    """The greater of two numbers, or `other` if either is NaN."""
    return np.where(one > other, one, other)


def lesser(one: Any, other: Any) -> Any:
    """The lesser of two numbers, or `other` if either is NaN."""
    return np.where(one < other, one, other)


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Choose between two values: a plant's stand-in for `if`."""
    chosen = np.where(condition, if_true, if_false)
    return chosen[()] if isinstance(chosen, np.ndarray) else chosen


def trailing_zeros(word: Any) -> Any:
    """Of a 64-bit word, and of the word's type."""
    return type(word)((int(word) & -int(word)).bit_length() - 1 if word else 64)


def _on_floats(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """`emit(builder, *operands)` writes the instruction."""
    operands = [types.float64] * function.__code__.co_argcount
    typer = wraps(function)(lambda *_given: types.float64(*operands))  # numba reads its parameters.
    type_callable(function)(lambda _context: typer)
    lower_builtin(function, *operands)(lambda _context, builder, _signature, values: emit(builder, *values))


_on_floats(multiply_add, lambda builder, *operands: builder.fma(*operands))
_on_floats(greater, lambda builder, *pair: builder.select(builder.fcmp_ordered(">", *pair), *pair))
_on_floats(lesser, lambda builder, *pair: builder.select(builder.fcmp_ordered("<", *pair), *pair))


@overload(where, jit_options={"forceinline": True})  # type: ignore[untyped-decorator]
def _where(condition: Any, if_true: Any, if_false: Any) -> Any:
    def choose(condition: Any, if_true: Any, if_false: Any) -> Any:
        return if_true if condition else if_false

    return choose


type_callable(trailing_zeros)(lambda _context: lambda word: types.unliteral(word))


@lower_builtin(trailing_zeros, types.Integer)  # type: ignore[untyped-decorator]
def _trailing_zeros(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    return builder.cttz(arguments[0], ir.IntType(1)(0))
