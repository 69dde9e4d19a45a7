"""Two Gaussian classes, numbered 1 and 2, and their Bayes rule. Throughout, `prior` is that of class 1."""

import math

import numpy as np
from numpy.typing import ArrayLike

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_recognizer.states import as_numbers, as_states, require_finite


class Gaussian:
    """For one feature, `mean` and `covariance` may be plain numbers."""

    def __init__(self, mean: ArrayLike, covariance: ArrayLike) -> None:
        self.mean = np.array(as_numbers(mean, "A mean"), ndmin=1)
        self.covariance = matrix = np.array(as_numbers(covariance, "A covariance"), ndmin=2)
        finite = np.isfinite(self.mean).all() and np.isfinite(matrix).all()
        if not finite or self.mean.ndim != 1 or matrix.shape != self.mean.shape * 2:
            raise InputError(
                f"The mean is {self.mean.tolist()} and the covariance {matrix.tolist()}. "
                "Give a finite vector, and a square matrix of the same size."
            )
        with np.errstate(all="ignore"):
            correlation = matrix / np.outer(*[np.sqrt(matrix.diagonal())] * 2)
        if not np.allclose(correlation, correlation.T) or np.linalg.eigvalsh(correlation)[0] < 1e-12:
            raise InputError(
                f"The covariance {matrix.tolist()} is singular, or not symmetric and positive definite. "
                "Drop any feature that is constant or follows from the others."
            )

    def along(self, direction: Floats) -> tuple[float, float]:
        """The mean and the variance of the product with `direction`."""
        return float(direction @ self.mean), float(direction @ self.covariance @ direction)

    def log_density(self, points: Floats) -> Floats:
        root = np.linalg.cholesky(self.covariance)
        squares = (np.linalg.solve(root, (points - self.mean).T) ** 2).sum(axis=0)
        return np.asarray(-(squares + len(root) * math.log(math.tau)) / 2 - np.log(root.diagonal()).sum())


class Bayes:
    """Choose the class with the larger prior × density."""

    def __init__(self, first: Gaussian, second: Gaussian, prior: float = 0.5) -> None:
        self.first, self.second, self.prior = first, second, checked_prior(prior)
        _, self._ratios, self._shift = joint_axes(first, second)

    def predict(self, points: ArrayLike) -> Integers:
        table = as_points(points, len(self._shift))
        evidence = self.second.log_density(table) - self.first.log_density(table)
        return np.where(evidence > math.log(self.prior / (1 - self.prior)), 2, 1)

    def error(self) -> float:
        """The integral of min(p₁f₁, p₂f₂), to about 1e-6.

        min(a, b) is the integral of a^s b^(1-s) / (2π s (1-s)) along Re s = 1/2, and for Gaussians the integral
        of f₁^s f₂^(1-s) is known. That leaves one smooth integral for any number of features.
        """
        step = 0.15
        s = 0.5 + 1j * step * (np.arange(2**18) + 0.5)
        logs = s * math.log(self.prior) + (1 - s) * math.log(1 - self.prior)
        for ratio, shift in zip(self._ratios, self._shift, strict=True):
            blend = s * ratio + 1 - s
            logs += (s * math.log(ratio) - np.log(blend) - s * (1 - s) * shift**2 / blend) / 2
        total = step / math.pi * (np.exp(logs) / (s * (1 - s))).real.sum()
        return float(np.clip(total, 0, min(self.prior, 1 - self.prior)))


def joint_axes(first: Gaussian, second: Gaussian) -> tuple[Floats, Floats, Floats]:
    """Directions (columns) along which class 1 is standard and class 2 uncorrelated; its variances and shift."""
    from scipy.linalg import eigh

    if len(first.mean) != len(second.mean):
        raise InputError(
            f"The classes have {len(first.mean)} and {len(second.mean)} features. Give the same."
        )
    ratios, axes = eigh(second.covariance, first.covariance)
    return axes, ratios, axes.T @ (second.mean - first.mean)


def checked_prior(prior: float) -> float:
    if not 0 < prior < 1:
        raise InputError(f"prior = {prior!r}. Give the share of class 1, between 0 and 1.")
    return float(prior)


def as_points(points: ArrayLike, features: int) -> Floats:
    values = as_numbers(points, "Points")
    names = [f"z{feature + 1}" for feature in range(features)]
    table = as_states(values[:, None] if values.ndim == features == 1 else values, names)
    require_finite(table, names)
    return table


def share_between(lower: float, upper: float, mean: float, variance: float) -> float:
    """The chance of a Gaussian value in an interval, taken from the nearer tail so that small ones are exact."""
    if lower >= upper:
        return 0.0
    near, far = ((end - mean) / math.sqrt(2 * variance) for end in (lower, upper))
    if near < -far:
        near, far = -far, -near
    return (math.erfc(near) - math.erfc(far)) / 2


def share_outside(lower: float, upper: float, mean: float, variance: float) -> float:
    return share_between(-math.inf, lower, mean, variance) + share_between(upper, math.inf, mean, variance)
