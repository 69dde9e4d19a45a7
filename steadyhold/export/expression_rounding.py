"""How far an expression that C computes in floats can be from its exact value: a running error bound."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from steadyhold.export.number_formats import FLOAT_ROUNDING, FLOAT_UNDERFLOW, FORMATS
from steadyhold_controllers.proof.trusted.intervals import Interval, Truth, as_interval, between
from steadyhold_core.arrays import Floats
from steadyhold_core.expressions import NUMPY, Expression

_CELLS = 4096
_LIBRARY = 200 * FLOAT_ROUNDING  # 100 units in the last place, which a proof lists among its assumptions.
_OWN_ROUNDING = {
    **dict.fromkeys(("add", "subtract", "multiply", "divide", "sqrt"), FLOAT_ROUNDING),
    **dict.fromkeys(("sin", "cos", "tanh", "arctan", "exp", "power"), _LIBRARY),
}


class _Rounded(NamedTuple):
    """In each cell, `hull` holds the exact value and the computed one, and they differ by at most `error`."""

    hull: Interval
    error: Any

    @property
    def most(self) -> Any:
        return np.maximum(-self.hull.lower, self.hull.upper)

    @property
    def least(self) -> Any:
        return np.maximum(np.maximum(self.hull.lower, -self.hull.upper), 0.0)


def expression_rounding(expression: Expression, box: Floats) -> float:
    """For features in `box` that are rounded to floats. Infinite where it may have no value, or no bound is known."""
    used = expression.columns
    slices = max(int(_CELLS ** (1 / max(len(used), 1))), 1)
    places = np.array(list(product(range(slices), repeat=len(used)))).T
    edges, features = np.linspace(box[0], box[1], slices + 1), {}
    with np.errstate(all="ignore"):
        for column, at in zip(used, places, strict=True):
            features[column] = _rounded(
                between(edges[at, column], edges[at + 1, column]), 0.0, FLOAT_ROUNDING
            )
        result = _as_rounded(expression.evaluate(features, {name: partial(_step, name) for name in NUMPY}))
        if isinstance(result.hull, Truth):  # A condition is read as 1 or 0, and may jump.
            result = _step("where", result, 1.0, 0.0)
        is_known = (result.most < FORMATS["float"].largest) & np.isfinite(result.error)
    return float(np.max(result.error)) if is_known.all() else np.inf


def _as_rounded(value: Any) -> _Rounded:
    if isinstance(value, _Rounded):
        return value
    exact = as_interval(value)
    return _Rounded(exact, 0.0) if float(np.float32(value)) == value else _rounded(exact, 0.0, FLOAT_ROUNDING)


def _rounded(hull: Interval, carried: Any, share: float, absolute: Any = 0.0) -> _Rounded:
    """Rounding keeps a sign, so a sum of squares still has a root. What may overflow becomes unknown."""
    lower, upper = (
        end + outward * (share * abs(end) + FLOAT_UNDERFLOW)
        for end, outward in ((hull.lower, -1), (hull.upper, 1))
    )
    lower = np.where(hull.lower >= 0, np.maximum(lower, 0.0), lower) - absolute
    most = np.maximum(-lower, upper + absolute)
    most = np.where(most < FORMATS["float"].largest, most, np.nan)
    return _Rounded(
        between(lower + 0 * most, upper + absolute), carried + share * most + absolute + FLOAT_UNDERFLOW
    )


def _step(name: str, *given: Any) -> _Rounded:
    operands = [_as_rounded(each) for each in given]
    hull = NUMPY[name](*(each.hull for each in operands))
    carry: Callable[..., Any] = _CARRIED.get(name, _greatest)
    carried = carry(_Rounded(hull, 0.0), *operands)
    if name not in _OWN_ROUNDING:
        return _Rounded(hull, carried)
    # Near a zero of the wave, what a library loses in reducing the angle is not small beside the result.
    absolute = _LIBRARY * operands[0].most if name in ("sin", "cos") else 0.0
    return _rounded(hull, carried, _OWN_ROUNDING[name], absolute)


def _greatest(_result: _Rounded, *operands: _Rounded) -> Any:
    """For a function whose slope is at most 1. For a condition, it is zero only if no operand is rounded."""
    return np.maximum(operands[0].error, operands[-1].error)


def _of_where(result: _Rounded, condition: _Rounded, one: _Rounded, other: _Rounded) -> Any:
    """Where rounding may turn the condition, the result may jump from one value to the other."""
    may_turn = (condition.hull.lower < condition.hull.upper) & (condition.error != 0)
    jump = np.maximum(one.hull.upper - other.hull.lower, other.hull.upper - one.hull.lower)
    chosen = np.where(condition.hull.lower > 0, one.error, other.error)
    either = np.where(condition.hull.lower < condition.hull.upper, _greatest(result, one, other), chosen)
    return np.where(may_turn, np.maximum(jump, either), either)


def _of_power(result: _Rounded, base: _Rounded, exponent: _Rounded) -> Any:
    logarithm = np.maximum(abs(np.log(base.hull.lower)), abs(np.log(base.hull.upper)))
    by_exponent = np.where(exponent.error != 0, logarithm * exponent.error, 0.0)
    return result.most * (exponent.most * base.error / base.least + by_exponent)


_CARRIED: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("add", "subtract"), lambda _, a, b: a.error + b.error),
    "multiply": lambda _, a, b: a.most * b.error + b.most * a.error,
    "divide": lambda result, a, b: (a.error + result.most * b.error) / b.least,
    "sqrt": lambda result, a: np.fmin(np.sqrt(a.error), a.error / (2 * result.least)),
    "exp": lambda result, a: result.most * a.error,
    "power": _of_power,
    "where": _of_where,
}
"""How far the operands' errors move a result, by its greatest slopes over their hulls."""
