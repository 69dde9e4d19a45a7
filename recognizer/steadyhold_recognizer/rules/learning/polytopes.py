"""Sparse faces that part two sets of points, by maximum likelihood.

A point is inside with probability Π σ(w·x) over the faces, but for a share of labels that are flipped at random.
With one face and no flips this is logistic regression. Terms and faces are added while they pay for their description.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Flags, Floats
from steadyhold_recognizer.rules.learning.tree import best_split

_MOST_FACES = 3
_MOST_STEPS = 40
_LEAST_GAIN = 0.05
_RIDGE = 1e-12
_FIRST_SHARPNESS = 2.0
_FIRST_FLIPS, _MOST_FLIPS = 0.01, 0.15


@dataclass
class Effort:
    """The steps of Fisher scoring that are left. Results never depend on a clock."""

    steps: int


class Polytope(NamedTuple):
    weights: Floats
    """Shape (faces, columns), with zero for a term that is not used. Inside, every weighted sum is positive."""
    flips: float
    loss: float
    """The labels' negative log-likelihood."""


class Parting:
    """The last column of `points` is all ones. The others should be standardized."""

    def __init__(self, points: Floats, inside: Flags, effort: Effort) -> None:
        self.points, self.inside, self.effort = points, inside, effort
        self.price = float(np.log(points.shape[1]) + np.log(len(points)) / 2)
        """What a coefficient costs, in nats."""

    def length(self, polytope: Polytope) -> float:
        return polytope.loss + self.price * int(np.count_nonzero(polytope.weights))

    def errors(self, polytope: Polytope) -> int:
        return int((self._holds(polytope.weights) != self.inside).sum())

    def one_face(self) -> Polytope | None:
        return self._chosen(self._with_a_threshold(np.zeros((0, self.points.shape[1]))))

    def several_faces(self, best: Polytope) -> Polytope:
        """Give a polytope of more faces if it is better than `best`, and otherwise that."""
        # A lone face is fitted flat if the inside is a band, so it is no start for two.
        start = self._with_a_threshold(np.zeros((0, self.points.shape[1])))
        while start is not None and len(start) < _MOST_FACES and self.errors(best) and self.effort.steps > 0:
            more = self._chosen(self._with_a_threshold(start))
            if more is None or self.length(more) >= self.length(best):
                break
            best, start = more, _softened(more.weights)
        return best

    def fitted(self, weights: Floats, flips: float) -> Polytope:
        """Fit the terms that are not zero. The share of `flips` is fitted too, unless it is zero."""
        faces, columns = weights.nonzero()
        terms, weights = self.points[:, columns], weights.copy()
        sides, chance, loss = self._likelihood(weights, flips)
        for _ in range(_MOST_STEPS):
            self.effort.steps -= 1
            slopes, residuals = self._standardized(sides, chance, flips)
            design = terms * slopes[:, faces]
            information = design.T @ design
            information.flat[:: len(faces) + 1] *= 1 + 1e-9
            step = np.linalg.solve(information + _RIDGE * np.eye(len(faces)), residuals @ design)
            before = loss
            for length in (1.0, 0.3, 0.1, 0.01):
                trial = weights.copy()
                trial[faces, columns] += length * step
                if (found := self._likelihood(trial, flips))[2] < loss:
                    weights, (sides, chance, loss) = trial, found
                    break
            if flips:
                flipped = flips * (1 - chance) / (flips + (1 - 2 * flips) * chance)
                flips = min(max(float(flipped.mean()), 0.01 / len(chance)), _MOST_FLIPS)
                loss = _loss(chance, flips)
            if before - loss < _LEAST_GAIN * (1 + loss / 100):
                break
        return Polytope(weights, flips, loss)

    def with_a_term_more(self, polytope: Polytope) -> Polytope:
        """Add the term that the score test favours, and fit again."""
        sides, chance, _ = self._likelihood(polytope.weights, polytope.flips)
        slopes, residuals = self._standardized(sides, chance, polytope.flips)
        design = (slopes[:, :, None] * self.points[:, None]).reshape(len(slopes), -1)
        is_used = polytope.weights.ravel() != 0
        basis = np.linalg.qr(design[:, is_used])[0]
        design -= basis @ (basis.T @ design)
        scores = (residuals @ design) ** 2 / (np.einsum("ij,ij->j", design, design) + _RIDGE)
        weights = polytope.weights.copy()
        weights.flat[np.where(is_used, -1, scores).argmax()] = 1e-9
        return self.fitted(weights, polytope.flips)

    def _with_a_threshold(self, weights: Floats) -> Floats | None:
        """Add a face at the best threshold among the points that the others hold, if one pays."""
        held = self._holds(weights)
        values, labels = self.points[held, :-1].T, self.inside[held]
        if labels.all() or not labels.any():
            return None
        order = values.argsort(axis=1)
        split = best_split(np.take_along_axis(values, order, axis=1), labels.astype(np.int8)[order])
        if split.gain < self.price:
            return None
        is_lower, face = values[split.column] <= split.threshold, np.zeros(self.points.shape[1])
        face[[split.column, -1]] = 1.0, -split.threshold or 1e-9
        face *= _FIRST_SHARPNESS * np.sign(labels[~is_lower].mean() - labels[is_lower].mean())
        return np.vstack([weights, face])

    def _chosen(self, start: Floats | None) -> Polytope | None:
        """Choose the terms of each face, and fit them."""
        return None if start is None else self._thinned(self._grown(self.fitted(start, _FIRST_FLIPS)))

    def _grown(self, polytope: Polytope) -> Polytope:
        while self.errors(polytope) and not polytope.weights.all() and self.effort.steps > 0:
            if self.length(more := self.with_a_term_more(polytope)) >= self.length(polytope):
                break
            polytope = more
        return polytope

    def _thinned(self, polytope: Polytope) -> Polytope:
        """Drop the slightest term of each face, while that pays. Later terms can make an early one needless."""
        for face in range(len(polytope.weights)):
            while len(used := np.flatnonzero(polytope.weights[face, :-1])) > 1:
                weights = polytope.weights.copy()
                sizes = np.abs(weights[face, used])
                if sizes.min() > sizes.max() / 4:
                    break
                weights[face, used[sizes.argmin()]] = 0.0
                if self.length(fewer := self.fitted(_softened(weights, 30.0), polytope.flips)) > self.length(
                    polytope
                ):
                    break
                polytope = fewer
        return polytope

    def _holds(self, weights: Floats) -> Flags:
        return np.asarray((weights @ self.points.T > 0).all(axis=0))

    def _likelihood(self, weights: Floats, flips: float) -> tuple[Floats, Floats, float]:
        """Give σ for each face and point, each point's chance of its own label before flips, and the loss."""
        sides = 1 / (1 + np.exp((-weights @ self.points.T).clip(-30, 30)))
        within = sides.prod(axis=0)
        chance = np.where(self.inside, within, 1 - within)
        return sides, chance, _loss(chance, flips)

    def _standardized(self, sides: Floats, chance: Floats, flips: float) -> tuple[Floats, Floats]:
        """Give the slope of each point's probability in each face's sum, and its residual, over its deviation."""
        right = flips + (1 - 2 * flips) * chance
        deviation = np.sqrt(right * (1 - right)) + 1e-30
        slopes = (1 - sides) * ((1 - 2 * flips) * sides.prod(axis=0) / deviation)
        return slopes.T, np.where(self.inside, 1 - right, right - 1) / deviation


def _loss(chance: Floats, flips: float) -> float:
    return -float(np.log(flips + (1 - 2 * flips) * chance).sum())


def _softened(weights: Floats, sharpness: float = 2 * _FIRST_SHARPNESS) -> Floats:
    """A sharp face feels only the points beside it, and cannot move far."""
    norms = np.linalg.norm(weights[:, :-1], axis=1, keepdims=True)
    return np.asarray(weights * (sharpness / np.maximum(norms, sharpness)))
