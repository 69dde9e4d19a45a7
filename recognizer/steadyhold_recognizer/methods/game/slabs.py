"""Slab and linear rules for two known Gaussian classes."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from steadyhold_core.arrays import Floats, Integers
from steadyhold_recognizer.methods.game.gaussians import (
    Gaussian,
    as_points,
    checked_prior,
    joint_axes,
    share_between,
    share_outside,
)

_ANGLES = 180


@dataclass(frozen=True, eq=False)
class Slab:
    """The class `inside` where lower < direction·z < upper, and the other elsewhere.

    A linear rule has an infinite limit, and a constant answer has two.
    """

    direction: Floats
    lower: float
    upper: float
    inside: int

    def predict(self, points: ArrayLike) -> Integers:
        along = as_points(points, len(self.direction)) @ self.direction
        return np.where((self.lower < along) & (along < self.upper), self.inside, 3 - self.inside)

    def error(self, first: Gaussian, second: Gaussian, prior: float = 0.5) -> float:
        """The prior-weighted chance of a wrong answer."""
        misses = (share_outside, share_between) if self.inside == 1 else (share_between, share_outside)
        return sum(
            weight * miss(self.lower, self.upper, *source.along(self.direction))
            for weight, miss, source in zip(
                (checked_prior(prior), 1 - prior), misses, (first, second), strict=True
            )
        )


def best_slab(first: Gaussian, second: Gaussian, prior: float = 0.5) -> Slab:
    return _best_direction(slab_along, first, second, checked_prior(prior))


def best_linear(first: Gaussian, second: Gaussian, prior: float = 0.5) -> Slab:
    return _best_direction(threshold_along, first, second, checked_prior(prior))


def constant(direction: Floats, prior: float) -> Slab:
    """Always the likelier class."""
    return Slab(direction, -math.inf, math.inf, 1 if prior > 0.5 else 2)


def slab_along(direction: Floats, first: Gaussian, second: Gaussian, prior: float) -> Slab:
    """The best limits in one direction: where the weighted densities cross. The narrower class lies inside."""
    (u, g), (v, h) = first.along(direction), second.along(direction)
    odds = math.log(prior**2 * h / ((1 - prior) ** 2 * g))
    discriminant = (u - v) ** 2 + (h - g) * odds
    if discriminant <= 0:
        return constant(direction, prior)
    # In this form of the roots, nothing cancels as the variances meet, and one limit goes to infinity.
    sum_ = g * (v - u) + math.copysign(math.sqrt(g * h * discriminant), v - u)
    near = u + g * ((v - u) ** 2 + h * odds) / sum_
    far = u - sum_ / (h - g) if h != g else math.copysign(math.inf, sum_)
    return Slab(direction, min(near, far), max(near, far), 1 if h > g else 2)


def threshold_along(direction: Floats, first: Gaussian, second: Gaussian, prior: float) -> Slab:
    """The best single threshold in one direction. It is one of the slab's limits, if it is finite."""
    slab = slab_along(direction, first, second, prior)
    rules = [
        constant(direction, prior),
        Slab(direction, slab.lower, math.inf, slab.inside),
        Slab(direction, -math.inf, slab.upper, slab.inside),
    ]
    return min(rules, key=lambda rule: rule.error(first, second, prior))


def mixing_weight(slab: Slab, first: Gaussian, second: Gaussian) -> float:
    """The α for which the best slab's direction is along (S + αR)⁻¹(b - a)."""
    (u, g), (v, h) = first.along(slab.direction), second.along(slab.direction)
    limits = [(sign, end) for sign, end in ((-1, slab.lower), (1, slab.upper)) if math.isfinite(end)]
    from_v, from_u = (
        sum(sign * math.exp(-((end - u) ** 2) / (2 * g)) * (end - mean) for sign, end in limits)
        for mean in (v, u)
    )
    return -g / h * from_v / from_u if from_u else math.nan


def _best_direction(
    along: Callable[[Floats, Gaussian, Gaussian, float], Slab],
    first: Gaussian,
    second: Gaussian,
    prior: float,
) -> Slab:
    from scipy.optimize import minimize

    axes, ratios, shift = joint_axes(first, second)

    def rule(weights: Floats) -> Slab:
        direction = axes @ weights
        sign = -1 if weights @ shift < 0 else 1
        return along(sign * direction / np.linalg.norm(direction), first, second, prior)

    def log_error(weights: Floats) -> float:
        return math.log(rule(weights).error(first, second, prior) + 1e-300) if weights.any() else 0.0

    starts = list(np.eye(len(ratios)))
    if shift.any() and len(ratios) > 1:
        angles = math.pi * (np.arange(_ANGLES) + 0.5) / _ANGLES
        blends = (math.cos(angle) + ratios * math.sin(angle) for angle in angles)
        scanned = min((shift / blend for blend in blends if blend.all()), key=log_error)
        scanned = scanned / np.linalg.norm(scanned)
        starts = [scanned, *starts, scanned + starts[0], scanned + starts[-1]]
    return rule(min((minimize(log_error, start, tol=1e-8).x for start in starts), key=log_error))
