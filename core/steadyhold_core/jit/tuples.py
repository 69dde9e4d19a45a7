"""Vectors as tuples, in Python and in compiled code alike.

Compiled, a tuple lives in registers, so a loop over lanes that calls a plant vectorizes.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import lower_builtin, type_callable

from steadyhold_core.arrays import Floats
from steadyhold_core.jit.views import data_of, shape_of

Vector = tuple[Any, ...]


def column(array: Floats, lane: int, like: Any) -> Any:
    """Read one lane of `array` as a tuple nested, and named, like `like`."""
    if type(like) is tuple:
        return tuple(array[:, lane].tolist())
    return like._make(nested(iter(array[:, lane].tolist()), like))


def nested(values: Iterator[Any], like: Vector) -> Vector:
    """The next `values`, in tuples as those of `like` are."""
    return tuple([nested(values, item) if type(item) is tuple else next(values) for item in like])


def set_column(array: Floats, lane: int, values: Vector) -> None:
    array[:, lane] = values


def moved(start: Vector, time: float, rates: Vector) -> Vector:
    """`start + time * rates`"""
    return tuple([value + time * rate for value, rate in zip(start, rates, strict=True)])


def as_floats(values: Any, like: Vector) -> Vector:
    """A tuple, list or array as a tuple of floats, which must be as long as `like`."""
    return tuple([float(value) for value, _ in zip(values, like, strict=True)])


# Compiled, these are written straight into their caller: as functions they would each cost a compilation.
type_callable(column)(lambda _context: lambda array, lane, like: like)
type_callable(set_column)(lambda _context: lambda array, lane, values: types.void)
type_callable(moved)(lambda _context: lambda start, time, rates: start)
type_callable(as_floats)(lambda _context: lambda values, like: like)


def _cells(context: Any, builder: Any, signature: Any, arguments: Any) -> Iterator[Any]:
    """The addresses down a column, for a call whose first arguments are the array and the lane."""
    kind = signature.args[0]
    array, lane = arguments[:2]
    if kind.layout != "C":
        raise TypingError("The columns of an array are read and written only if it is in C order.")
    first = builder.gep(data_of(context, builder, kind, array), [lane])
    lanes = shape_of(context, builder, kind, array)[1]
    for row in count():
        yield builder.gep(first, [builder.mul(lanes, lanes.type(row))])


@lower_builtin(column, types.Array, types.intp, types.BaseTuple)  # type: ignore[untyped-decorator]
def _column(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    cells = _cells(context, builder, signature, arguments)

    def read(kind: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            return context.make_tuple(builder, kind, [read(item) for item in kind])
        return builder.load(next(cells))

    return read(signature.return_type)


@lower_builtin(set_column, types.Array, types.intp, types.UniTuple)  # type: ignore[untyped-decorator]
def _set_column(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    values = cgutils.unpack_tuple(builder, arguments[2])
    for value, cell in zip(values, _cells(context, builder, signature, arguments), strict=False):
        builder.store(value, cell)
    return context.get_dummy_value()


@lower_builtin(moved, types.UniTuple, types.float64, types.UniTuple)  # type: ignore[untyped-decorator]
def _moved(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    start, time, rates = arguments
    pairs = zip(cgutils.unpack_tuple(builder, start), cgutils.unpack_tuple(builder, rates), strict=True)
    sums = [builder.fma(time, rate, value) for value, rate in pairs]
    return context.make_tuple(builder, signature.return_type, sums)


@lower_builtin(as_floats, types.Any, types.UniTuple)  # type: ignore[untyped-decorator]
def _as_floats(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    given, floats = signature.args
    if isinstance(given, types.BaseTuple):
        return context.cast(builder, arguments[0], given, floats)  # It may be mixed, as `(0, x)` is.
    return context.compile_internal(builder, _as_tuple, floats(given, floats), arguments)


def _as_tuple(values: Any, like: Vector) -> Vector:
    for row in range(len(like)):
        like = tuple_setitem(like, row, float(values[row]) if len(values) == len(like) else np.nan)
    return like
