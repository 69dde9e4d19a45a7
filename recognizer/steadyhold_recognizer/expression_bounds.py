"""Safe bounds on the values that NumPy computes for an expression, over many boxes at once.

Rounding is monotonic, so arithmetic on the ends of intervals needs no allowance. A library's functions get one.
NaN stands for a bound that is not known, or a value that may be no number.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_core.expressions import NUMPY, Expression

_Range = tuple[Any, Any]
"""The least and the greatest value. For a condition: whether it surely holds, and whether it may."""

_LIBRARY_ULPS = 16


def expression_bounds(expression: Expression, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    def on_ranges(operation: Callable[..., _Range], *operands: Any) -> _Range:
        return operation(*map(_as_range, operands))

    functions = {name: partial(on_ranges, operation) for name, operation in _OPERATIONS.items()}
    with np.errstate(all="ignore"):
        least, most = _as_range(expression.evaluate(list(zip(low.T, high.T, strict=True)), functions))
    least, most = _unless(np.isnan(least) | np.isnan(most), least, most)
    return np.full(len(low), least, float), np.full(len(low), most, float)


def _as_range(value: Any) -> _Range:
    return value if isinstance(value, tuple) else (np.float64(value), np.float64(value))


def _unless(is_unknown: Any, least: Any, most: Any) -> _Range:
    return np.where(is_unknown, np.nan, least), np.where(is_unknown, np.nan, most)


def _at_corners(name: str, *operands: _Range) -> _Range:
    """For an operation that is monotonic in each operand."""
    values = np.broadcast_arrays(*(NUMPY[name](*corner) for corner in product(*operands)))
    return np.min(values, axis=0), np.max(values, axis=0)


def _from_library(name: str, *operands: _Range) -> _Range:
    least, most = _at_corners(name, *operands)
    return least - _LIBRARY_ULPS * np.spacing(abs(least)), most + _LIBRARY_ULPS * np.spacing(abs(most))


def _absolute(x: _Range) -> _Range:
    return np.maximum(np.maximum(x[0], -x[1]), 0), np.maximum(-x[0], x[1])


def _multiply(x: _Range, y: _Range) -> _Range:
    return _at_corners("multiply", *((_absolute(x), _absolute(x)) if x is y else (x, y)))


def _wave(name: str, crest: float, x: _Range) -> _Range:
    least, most = _from_library(name, x)
    slack = 1e-12 * (1 + abs(x[0]) + abs(x[1]))

    def passes(phase: float) -> Any:
        return np.ceil((x[0] - slack - phase) / (2 * np.pi)) <= (x[1] + slack - phase) / (2 * np.pi)

    return np.where(passes(crest + np.pi), -1.0, least), np.where(passes(crest), 1.0, most)


def _compare(name: str, x: _Range, y: _Range) -> _Range:
    is_unknown = np.isnan(x[0]) | np.isnan(x[1]) | np.isnan(y[0]) | np.isnan(y[1])
    return NUMPY[name](x[1], y[0]) & ~is_unknown, NUMPY[name](x[0], y[1]) | is_unknown


def _where(condition: _Range, x: _Range, y: _Range) -> _Range:
    surely, maybe = condition
    either = np.minimum(x[0], y[0]), np.maximum(x[1], y[1])
    least, most = (np.where(surely, x[end], np.where(maybe, either[end], y[end])) for end in (0, 1))
    return least, most


_OPERATIONS: dict[str, Callable[..., _Range]] = {
    **{
        name: partial(_at_corners, name)
        for name in ("add", "subtract", "negative", "sqrt", "maximum", "minimum")
    },
    **{name: partial(_at_corners, name) for name in ("logical_and", "logical_or", "logical_not")},
    **{name: partial(_from_library, name) for name in ("arctan", "exp", "tanh")},
    **{name: partial(_compare, name) for name in ("less", "less_equal")},
    "equal": lambda x, y: _at_corners(
        "logical_and", _compare("less_equal", x, y), _compare("less_equal", y, x)
    ),
    "absolute": _absolute,
    "multiply": _multiply,
    "divide": lambda x, y: _unless((y[0] <= 0) & (y[1] >= 0), *_at_corners("divide", x, y)),
    "power": lambda x, y: _unless(x[0] < 0, *_from_library("power", x, y)),
    "sin": partial(_wave, "sin", np.pi / 2),
    "cos": partial(_wave, "cos", 0.0),
    "where": _where,
}
