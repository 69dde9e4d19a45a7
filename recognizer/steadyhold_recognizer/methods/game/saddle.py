"""The saddle point of the game on one feature, where the classes' means lie in disjoint ranges."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from steadyhold_core.errors import InputError
from steadyhold_recognizer.methods.game.gaussians import checked_prior, share_between

Range = tuple[float, float]


@dataclass(frozen=True)
class Saddle:
    threshold: float
    """Class 2 is declared above it. It is infinite where a constant answer is best."""
    value: float
    """The prior-weighted error is at most this, whatever the opponent picks."""
    means: Range
    variances: Range
    """What the opponent picks for class 1 and for class 2."""

    @property
    def distinguishable(self) -> bool:
        return math.isfinite(self.threshold)


def saddle_point(
    first_means: Range,
    second_means: Range,
    first_variances: Range,
    second_variances: Range,
    prior: float = 0.5,
) -> Saddle:
    """Each argument is a range (least, most). Class 1 has the lower means, and the share `prior`."""
    for ends in (first_means, second_means, first_variances, second_variances):
        if len(ends) != 2 or not -math.inf < ends[0] <= ends[1] < math.inf:
            raise InputError(f"{ends} is not a range. Give two finite numbers, the smaller first.")
    if min(first_variances[0], second_variances[0]) <= 0:
        raise InputError(f"The variances are {first_variances} and {second_variances}. Give positive ones.")
    a, b = first_means[1], second_means[0]
    if a >= b:
        raise InputError(
            f"The means of class 1, {first_means}, do not all lie below those of class 2, {second_means}. "
            "Ranges that overlap have no pure saddle point in general: use minimax."
        )
    if checked_prior(prior) <= 0.5:
        return _solve(a, b, first_variances, second_variances, prior)
    mirrored = _solve(-b, -a, second_variances, first_variances, 1 - prior)
    return Saddle(-mirrored.threshold, mirrored.value, (a, b), mirrored.variances[::-1])


def _solve(a: float, b: float, first: Range, second: Range, prior: float) -> Saddle:
    def crossing(s: float, r: float) -> float:
        odds = math.log(prior**2 * r / ((1 - prior) ** 2 * s))
        discriminant = (b - a) ** 2 + (r - s) * odds
        if discriminant < 0:
            return -math.inf if r > s else math.inf
        return a + s * ((b - a) ** 2 + r * odds) / (s * (b - a) + math.sqrt(s * r * discriminant))

    (narrow, s), (thin, r) = first, second
    if (y := crossing(narrow, r)) <= a:
        s = narrow
    elif crossing(s, r) <= a:
        s, y = _turning_point(lambda variance: crossing(variance, r) <= a, *first), a
    elif crossing(s, r) <= b:
        y = crossing(s, r)
    elif crossing(s, thin) <= b:
        r, y = _turning_point(lambda variance: crossing(s, variance) > b, *second), b
    else:
        r, y = thin, crossing(s, thin)
    value = prior * max(share_between(y, math.inf, a, variance) for variance in first)
    value += (1 - prior) * max(share_between(-math.inf, y, b, variance) for variance in second)
    return Saddle(y, value, (a, b), (s, r)) if value < prior else Saddle(-math.inf, prior, (a, b), (s, r))


def _turning_point(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Where `holds` becomes true. Bisection, since the crossing can jump."""
    while low < (middle := (low + high) / 2) < high:
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
