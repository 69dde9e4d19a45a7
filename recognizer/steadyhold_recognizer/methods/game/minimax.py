"""The game solved numerically, for several features or for ranges of means that overlap."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_core.settings import positive
from steadyhold_recognizer.methods.game.gaussians import Gaussian, checked_prior, share_between, share_outside
from steadyhold_recognizer.methods.game.saddle import Range
from steadyhold_recognizer.methods.game.slabs import Slab, best_linear, best_slab, constant


class Uncertain:
    """A Gaussian class whose mean lies in a box, and whose covariance is any weighted mean of `covariances`."""

    def __init__(self, least_mean: ArrayLike, most_mean: ArrayLike, covariances: Sequence[ArrayLike]) -> None:
        if not len(covariances):
            raise InputError("There are no covariances. Give one, or the extremes of their range.")
        self.covariances = np.array([Gaussian(least_mean, matrix).covariance for matrix in covariances])
        self.least, self.most = (Gaussian(mean, covariances[0]).mean for mean in (least_mean, most_mean))
        if (self.least > self.most).any():
            raise InputError(f"The means run from {self.least} to {self.most}. Give the smaller first.")

    def along(self, direction: Floats) -> tuple[Range, Range]:
        """The ranges of the mean and the variance of the product with `direction`."""
        ends = direction * np.array([self.least, self.most])
        variances = self.covariances @ direction @ direction
        return (ends.min(axis=0).sum(), ends.max(axis=0).sum()), (variances.min(), variances.max())

    def member(self, mean: Floats, shares: Floats | None = None) -> Gaussian:
        """The one nearest to `mean`, with its covariances in these `shares`, or else in equal ones."""
        return Gaussian(mean.clip(self.least, self.most), np.average(self.covariances, 0, shares))


def worst_error(rule: Slab, first: Uncertain, second: Uncertain, prior: float = 0.5) -> float:
    """The greatest prior-weighted error that the opponent can force on a rule. It is exact."""
    prior = checked_prior(prior)
    inner, outer, weight = (first, second, prior) if rule.inside == 1 else (second, first, 1 - prior)
    lower, upper = rule.lower, rule.upper
    escapes = max(share_outside(lower, upper, *corner) for corner in product(*inner.along(rule.direction)))
    if lower == -math.inf and upper == math.inf:
        return 1 - weight
    (least, most), (narrow, wide) = outer.along(rule.direction)
    mean = min(max((lower + upper) / 2, least), most)
    variances = [narrow, wide]
    near, far = sorted([abs(lower - mean), abs(upper - mean)])
    if 0 < near < far < math.inf and not lower < mean < upper:  # From outside, one variance reaches in best.
        variances.append(min(max((far**2 - near**2) / (2 * math.log(far / near)), narrow), wide))
    enters = max(share_between(lower, upper, mean, variance) for variance in variances)
    return weight * escapes + (1 - weight) * enters


def minimax(first: Uncertain, second: Uncertain, prior: float = 0.5, *, linear: bool = False) -> Slab:
    """The slab, or the linear rule, with the least `worst_error` that local searches from several starts find."""
    from scipy.optimize import minimize

    middles = [side.member((side.least + side.most) / 2) for side in (first, second)]
    facing = first.member(middles[1].mean), second.member(middles[0].mean)
    pairs = (middles[0], middles[1]), facing
    starts = [best_linear(*pair, prior) for pair in pairs]
    starts += [] if linear else [best_slab(*pair, prior) for pair in pairs]
    origin, spread = middles[0].mean, np.sqrt(middles[0].covariance.diagonal())

    def refined(start: Slab) -> Slab:
        """Search in units of each feature's deviation, and leave infinite limits so."""
        size, limits = np.linalg.norm(start.direction * spread), np.array([start.lower, start.upper])
        free = np.isfinite(limits)

        def rule(point: Floats) -> Slab:
            direction, moved = point[: len(spread)] / spread, limits.copy()
            moved[free] = point[len(spread) :] + direction @ origin
            length = np.linalg.norm(direction) or 1.0
            lower, upper = np.sort(moved / length).tolist()
            return Slab(direction / length, lower, upper, start.inside)

        def log_error(point: Floats) -> float:
            is_rule = point[: len(spread)].any()
            return math.log(worst_error(rule(point), first, second, prior) + 1e-300) if is_rule else 0.0

        point = np.append(start.direction * spread, limits[free] - start.direction @ origin) / size
        for _ in range(3):  # The worst error has ridges, on which a simplex stalls until it is started again.
            simplex = np.vstack([point, point + 0.2 * np.eye(len(point))])
            options = {"initial_simplex": simplex, "adaptive": True, "xatol": 1e-7, "fatol": 1e-10}
            point = minimize(log_error, point, method="Nelder-Mead", options=options).x
        return rule(point)

    rules = [constant(starts[0].direction, prior), *map(refined, starts)]
    return min(rules, key=lambda rule: worst_error(rule, first, second, prior))


def maximin(first: Uncertain, second: Uncertain, prior: float = 0.5) -> float:
    """The greatest error of the best slab that a local search finds for an opponent who must move first.

    Where this is below the minimax rule's `worst_error`, it pays the opponent to randomize.
    """
    from scipy.optimize import minimize

    def member(side: Uncertain, point: Floats) -> Gaussian:
        mean = side.least + point[: len(side.least)] * (side.most - side.least)
        return side.member(mean, point[len(side.least) :] + 1e-12)

    def gain(point: Floats) -> float:
        split = len(first.least) + len(first.covariances)
        pair = member(first, point[:split]), member(second, point[split:])
        return -best_slab(*pair, prior).error(*pair, prior)

    start = np.full(sum(len(side.least) + len(side.covariances) for side in (first, second)), 0.5)
    return -float(minimize(gain, start, bounds=[(0, 1)] * len(start), method="L-BFGS-B").fun)


def mixed_error(first_variance: float, second_variance: float, room: float, prior: float = 0.5) -> float:
    """The Bayes error on one feature against the opponent's mixed strategy.

    The narrower class's mean is drawn normally about the other's, with the difference of their variances, and is
    truncated at `room` either way. With room enough the densities coincide.
    """
    from scipy.special import ndtr

    classes = zip((first_variance, second_variance), (checked_prior(prior), 1 - prior), strict=True)
    (narrow, narrow_share), (wide, wide_share) = sorted((positive("A variance", v), p) for v, p in classes)
    if narrow == wide:
        return min(prior, 1 - prior)
    z, step = np.linspace(-10, 10, 200_001, retstep=True)
    z, step, mixing = z * math.sqrt(wide), step * math.sqrt(wide), wide - narrow
    # The mixture is the wide density, times the chance given z that the drawn mean was within the room.
    centre, deviation = z * mixing / wide, math.sqrt(narrow * mixing / wide)
    kept = ndtr((positive("room", room) - centre) / deviation) - ndtr((-room - centre) / deviation)
    ratio = kept / share_between(-room, room, 0.0, mixing)
    density = np.exp(-(z**2) / (2 * wide)) / math.sqrt(math.tau * wide)
    return float((np.minimum(narrow_share * ratio, wide_share) * density).sum() * step)
