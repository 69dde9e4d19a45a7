"""Intervals that a plant's own function can compute with, many at once.

Each quantity is known in two ways that tighten one another: it lies between two bounds, and within `error` of
a linear function of the state. The second is what keeps an enclosure from growing with every operation.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import reduce
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from steadyhold_core.arrays import Floats

ROUNDING = 2.0**-44
"""Each operation widens its result by this share of its operands' size, which is 256 units in the last place.

That covers its own few roundings, the error of NumPy's and libm's functions (under 4 units), and the
roundings of the same operation in the simulator.
"""
UNDERFLOW = 1e-300


class NotOnIntervalsError(TypeError):
    """The function did something that has no meaning for an interval."""

    latest = ContextVar[str | None]("latest", default=None)
    """Its reason stays here, since the function may catch it and go on another way than it does on numbers."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.latest.set(reason)


class Interval(NDArrayOperatorsMixin):
    """Within [lower, upper], and within `error` of `centre + Σ slopes[k] ε[k]`, where each ε[k] is in [-1, 1].

    The last axis of every array is the lane. Bounds of NaN mean that the quantity may be undefined.
    """

    def __init__(self, lower: Any, upper: Any, centre: Any, slopes: Floats, error: Any) -> None:
        self.lower, self.upper, self.centre, self.slopes, self.error = lower, upper, centre, slopes, error
        self.spread = np.abs(slopes).sum(axis=0)
        self.size = np.abs(centre) + self.spread + error

    def __bool__(self) -> NoReturn:
        raise NotOnIntervalsError("it uses `if`, `and`, `or`, `min` or `max` on the state")

    def __float__(self) -> NoReturn:
        raise NotOnIntervalsError("it needs the state as a plain number, as the `math` module does")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if isinstance(options.get("out", [None])[0], Interval):  # `x += y` makes a new x, as for a float.
            del options["out"]
        if method != "__call__" or options or ufunc not in _OPERATIONS:
            raise NotOnIntervalsError(f"it uses numpy.{ufunc.__name__}")
        return _each(_OPERATIONS[ufunc], operands)

    def __array_function__(self, function: Any, _types: Any, operands: Any, options: Any) -> Any:
        if options or function not in _OPERATIONS:
            raise NotOnIntervalsError(f"it uses numpy.{function.__name__}")
        return _each(_OPERATIONS[function], operands)


class Truth(Interval):
    """A comparison: 1 where it surely holds, 0 where it surely does not, and both elsewhere."""

    def __init__(self, surely: Any, surely_not: Any) -> None:
        lower, upper = 1.0 * surely, 1.0 - surely_not
        super().__init__(lower, upper, (lower + upper) / 2, _NO_SLOPES, (upper - lower) / 2)
        self.surely, self.surely_not = surely, surely_not


_NO_SLOPES = np.zeros((1, 1))


def between(lower: Any, upper: Any) -> Interval:
    """Anything from `lower` to `upper`, whatever the state."""
    return _rounded(lower, upper, 0.0, _NO_SLOPES, np.inf, 0.0)


def as_interval(value: Any) -> Interval:
    if isinstance(value, Interval):
        return value
    number = np.float64(value)
    return Interval(number, number, number, _NO_SLOPES, 0.0)


def exactly(values: Floats) -> Interval:
    return Interval(values, values, values, _NO_SLOPES, 0.0)


def middle_and_radius(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    return (lower + upper) / 2, (upper - lower) / 2 + ROUNDING * (abs(lower) + abs(upper)) + UNDERFLOW


def variables(lower: Floats, upper: Floats) -> list[Interval]:
    """The state in the (features, lanes) boxes: feature k is exactly its middle + its radius × ε[k]."""
    middle, radius = middle_and_radius(lower, upper)
    own = np.eye(len(lower))[:, :, None]
    return [Interval(lower[k], upper[k], middle[k], own[k] * radius[k], 0.0) for k in range(len(lower))]


def weighted_sum(weights: Floats, terms: Sequence[Interval]) -> Interval:
    """Σ weights[k] × terms[k] for a few terms, at the cost of one operation. The weights are exact."""
    lower = upper = centre = error = size = 0.0
    slopes = _NO_SLOPES
    for weight, x in zip(weights, terms, strict=True):
        ends, scale = (weight * x.lower, weight * x.upper), abs(weight)
        lower, upper = lower + np.minimum(*ends), upper + np.maximum(*ends)
        centre, slopes = centre + weight * x.centre, slopes + weight * x.slopes
        error, size = error + scale * x.error, size + scale * x.size
    # Terms may cancel, so the bounds' own size does not tell their rounding.
    room = ROUNDING * size + UNDERFLOW
    return _rounded(lower - room, upper + room, centre, slopes, error, size)


def _each(operation: Callable[..., Interval], operands: Any) -> Any:
    """Apply an operation to numbers and intervals, or entry by entry where the plant has put them in arrays."""
    if not any(isinstance(item, np.ndarray | tuple | list) for item in operands):
        return operation(*map(as_interval, operands))
    arrays = [np.array(item, dtype=object) for item in operands]
    return np.frompyfunc(lambda *entries: _each(operation, entries), len(arrays), 1)(*arrays)


def _rounded(lower: Any, upper: Any, centre: Any, slopes: Floats, error: Any, size: Any) -> Interval:
    """Round both forms outward, and let each tighten the other. `size` bounds the terms of the linear one."""
    # A bound of zero stays, so that a sum of squares has a root.
    lower = lower - ROUNDING * np.abs(lower) - UNDERFLOW * (lower != 0)
    upper = upper + ROUNDING * np.abs(upper) + UNDERFLOW
    error = error + ROUNDING * size + UNDERFLOW
    middle, radius = middle_and_radius(lower, upper)
    linear = error < radius  # Strictly, so that an overflow ends as undefined: it may lead to inf × 0.
    result = Interval(
        lower, upper, np.where(linear, centre, middle), np.where(linear, slopes, 0.0), np.fmin(error, radius)
    )
    reach = result.spread + result.error + ROUNDING * result.size
    result.lower = np.maximum(lower, result.centre - reach)
    result.upper = np.minimum(upper, result.centre + reach)
    return result


def _within(x: Interval, lower: Any, upper: Any) -> Interval:
    """`x`, which is also known to lie between these bounds."""
    return _rounded(lower, upper, x.centre, x.slopes, x.error, 0.0)


def _negative(x: Interval) -> Interval:
    return Interval(-x.upper, -x.lower, -x.centre, -x.slopes, x.error)


def _add(a: Interval, b: Interval) -> Interval:
    linear = a.centre + b.centre, a.slopes + b.slopes, a.error + b.error
    return _rounded(a.lower + b.lower, a.upper + b.upper, *linear, a.size + b.size)


def _multiply(a: Interval, b: Interval) -> Interval:
    ends = [a.lower * b.lower, a.lower * b.upper, a.upper * b.lower, a.upper * b.upper]
    lower = reduce(np.minimum, ends) - UNDERFLOW * ((a.lower < 0) | (b.lower < 0))
    lower = np.maximum(lower, 0.0) if a is b else lower
    error = abs(a.centre) * b.error + abs(b.centre) * a.error + (a.spread + a.error) * (b.spread + b.error)
    halves = a.slopes * b.slopes / 2  # Each ε² is ½ ± ½.
    centre, error = a.centre * b.centre + halves.sum(axis=0), error - np.abs(halves).sum(axis=0)
    linear = centre, a.centre * b.slopes + b.centre * a.slopes, error
    return _rounded(lower, reduce(np.maximum, ends), *linear, a.size * b.size)


def _near_line(x: Interval, at: Any, value: Any, slope: Any, gap: Any, lower: Any, upper: Any) -> Interval:
    """A function of `x` that is between two bounds, and within `gap` of the line through (at, value)."""
    error, size = abs(slope) * x.error + gap, abs(value) + abs(slope) * (x.size + abs(at)) + gap
    return _rounded(lower, upper, value + slope * (x.centre - at), slope * x.slopes, error, size)


def _monotone(
    function: Callable[[Any], Any],
    slope: Callable[[Any], Any],
    bend: Callable[[Interval], Any],
    side: Callable[[Any], Any] = np.zeros_like,
) -> Callable[[Interval], Interval]:
    """By Taylor's theorem about the middle. `bend` bounds the second derivative, and `side` is its sign or 0."""

    def enclose(x: Interval) -> Interval:
        (at, radius), ends = middle_and_radius(x.lower, x.upper), (function(x.lower), function(x.upper))
        # Either derivative may underflow, where the radius is large enough to make up for it.
        gap = ((bend(x) + UNDERFLOW) * radius / 2 + UNDERFLOW) * radius
        value, gap = function(at) + side(at) * gap / 2, gap * (1 - abs(side(at)) / 2)
        return _near_line(x, at, value, slope(at), gap, np.minimum(*ends), np.maximum(*ends))

    return enclose


def _wave(function: Callable[[Any], Any], slope: Callable[[Any], Any]) -> Callable[[Interval], Interval]:
    def enclose(x: Interval) -> Interval:
        at, radius = middle_and_radius(x.lower, x.upper)
        value = function(at)
        # By Taylor's theorem to the second order, or to the third.
        gap, one = (
            np.minimum(abs(value) + radius / 3, 1.0) * radius * radius / 2,
            1 + 0 * radius,
        )  # NaN stays.
        return _near_line(x, at, value, slope(at), gap, -one, one)

    return enclose


def _least_size(x: Interval) -> Any:
    return np.maximum(np.maximum(x.lower, -x.upper), 0.0)


_sqrt = _monotone(np.sqrt, lambda at: 0.5 / np.sqrt(at), lambda x: 0.25 * x.lower**-1.5, lambda _: -1.0)
_exp = _monotone(np.exp, np.exp, lambda x: np.exp(x.upper), lambda _: 1.0)
_log = _monotone(np.log, np.reciprocal, lambda x: x.lower**-2.0, lambda _: -1.0)
_one_over = _monotone(np.reciprocal, lambda at: -(at**-2.0), lambda x: 2 * _least_size(x) ** -3.0, np.sign)
_sin, _cos = _wave(np.sin, np.cos), _wave(np.cos, lambda at: -np.sin(at))


def _reciprocal(x: Interval) -> Interval:
    return _choose(_least_size(x) > 0, _one_over(x), as_interval(np.nan))


def _power(x: Interval, exponent: Interval) -> Interval:
    if np.ndim(exponent.lower) or exponent.lower != exponent.upper or exponent.lower * 2 % 1:
        return _exp(_multiply(exponent, _log(x)))
    power = float(exponent.lower)
    if power < 0:
        return _reciprocal(_power(x, -exponent))
    if power <= 1:
        return x if power == 1 else _sqrt(x) if power else as_interval(1.0)
    if odd := power % 1 or power % 2:
        return _multiply(_power(x, as_interval(power - odd)), _power(x, as_interval(odd)))
    root = _power(x, as_interval(power / 2))
    return _multiply(root, root)


def _absolute(x: Interval) -> Interval:
    crosses = (x.lower < 0) & (x.upper > 0)
    chord = np.clip((x.upper + x.lower) / (x.upper - x.lower), -1, 1)
    slope = np.where(crosses, chord, np.where(x.lower >= 0, 1.0, -1.0))
    gap = crosses * np.maximum((1 - slope) * x.upper, -(1 + slope) * x.lower) / 2
    return _near_line(x, 0.0, gap, slope, gap, _least_size(x), np.maximum(-x.lower, x.upper))


def _maximum(a: Interval, b: Interval) -> Interval:
    if np.all((a.lower >= b.upper) | (b.lower >= a.upper)):
        return _choose(a.lower >= b.upper, a, b)
    either = _within((a + b + abs(a - b)) * 0.5, np.maximum(a.lower, b.lower), np.maximum(a.upper, b.upper))
    return _choose(a.lower >= b.upper, a, _choose(b.lower >= a.upper, b, either))


def _minimum(a: Interval, b: Interval) -> Interval:
    return _negative(_maximum(-a, -b))


def _choose(lanes: Any, a: Interval, b: Interval) -> Interval:
    parts = ("lower", "upper", "centre", "slopes", "error")
    return Interval(*(np.where(lanes, getattr(a, part), getattr(b, part)) for part in parts))


def _less(a: Interval, b: Interval) -> Truth:
    """Decided only where the two are apart, so it serves for <= as well."""
    difference = a - b
    return Truth(difference.upper < 0, difference.lower > 0)


def _unequal(a: Interval, b: Interval) -> Truth:
    difference = a - b
    return Truth(_least_size(difference) > 0, np.False_)


def _truth(x: Interval) -> Truth:
    return x if isinstance(x, Truth) else Truth(_least_size(x) > 0, (x.lower == 0) & (x.upper == 0))


def _not(x: Interval) -> Truth:
    return Truth(_truth(x).surely_not, _truth(x).surely)


def _and(a: Interval, b: Interval) -> Truth:
    return Truth(_truth(a).surely & _truth(b).surely, _truth(a).surely_not | _truth(b).surely_not)


def _where(condition: Interval, a: Interval, b: Interval) -> Interval:
    truth = _truth(condition)
    either = _within(
        b + between(0.0, 1.0) * (a - b), np.minimum(a.lower, b.lower), np.maximum(a.upper, b.upper)
    )
    return _choose(truth.surely, a, _choose(truth.surely_not, b, either))


_OPERATIONS: dict[Any, Callable[..., Interval]] = {
    np.add: _add,
    np.subtract: lambda a, b: _add(a, -b),
    np.multiply: _multiply,
    np.divide: lambda a, b: _multiply(a, _reciprocal(b)),
    np.negative: _negative,
    np.positive: lambda x: x,
    np.power: _power,
    np.square: lambda x: _multiply(x, x),
    np.sqrt: _sqrt,
    np.exp: _exp,
    np.log: _log,
    np.sin: _sin,
    np.cos: _cos,
    np.tan: lambda x: _multiply(_sin(x), _reciprocal(_cos(x))),
    np.tanh: _monotone(np.tanh, lambda at: np.cosh(at) ** -2.0, lambda _: 0.77),
    np.arctan: _monotone(np.arctan, lambda at: 1 / (1 + at * at), lambda _: 0.65),
    np.absolute: _absolute,
    np.sign: lambda x: between(np.sign(x.lower), np.sign(x.upper)),
    np.maximum: _maximum,
    np.minimum: _minimum,
    np.clip: lambda x, lower, upper: _minimum(_maximum(x, lower), upper),
    np.where: _where,
    np.less: _less,
    np.less_equal: _less,
    np.greater: lambda a, b: _less(b, a),
    np.greater_equal: lambda a, b: _less(b, a),
    np.equal: lambda a, b: _not(_unequal(a, b)),
    np.not_equal: _unequal,
    **dict.fromkeys((np.logical_not, np.invert), _not),
    **dict.fromkeys((np.logical_and, np.bitwise_and), _and),
    **dict.fromkeys((np.logical_or, np.bitwise_or), lambda a, b: _not(_and(_not(a), _not(b)))),
}

# NumPy applies a function to an array of objects by calling the method of that name on each.
for _function in (np.sqrt, np.exp, np.log, np.sin, np.cos, np.tan, np.tanh, np.arctan):
    setattr(Interval, _function.__name__, _OPERATIONS[_function])
