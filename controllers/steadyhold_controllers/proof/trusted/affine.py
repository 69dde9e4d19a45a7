"""Affine maps with bounded pushes, which keep track of their own rounding."""

from typing import NamedTuple

import numpy as np

from steadyhold_controllers.proof.trusted.intervals import ROUNDING, UNDERFLOW
from steadyhold_core.arrays import Floats


class Affine(NamedTuple):
    """`matrix @ z + offset + pushes @ d`, for any d within ±1. `terms @ |z, 1|` bounds what is summed on the way."""

    matrix: Floats
    offset: Floats
    pushes: Floats
    terms: Floats

    @classmethod
    def of(cls, matrix: Floats, offset: Floats | float = 0.0, pushes: Floats | None = None) -> "Affine":
        offset, pushes = offset + np.zeros(len(matrix)), matrix[:, :0] if pushes is None else pushes
        return cls(
            matrix, offset, pushes, np.column_stack([abs(matrix), abs(offset) + abs(pushes).sum(axis=1)])
        )

    def __call__(self, states: Floats) -> Floats:
        """For states in rows, with no pushes."""
        return np.asarray(states @ self.matrix.T + self.offset)

    def plus(self, weights: Floats, other: "Affine") -> "Affine":
        return Affine(
            self.matrix + weights @ other.matrix,
            self.offset + weights @ other.offset,
            np.hstack([self.pushes, weights @ other.pushes]),
            self.terms + abs(weights) @ other.terms,
        )

    def pushed(self, bounds: Floats) -> "Affine":
        """With each row off by up to its bound."""
        return self.plus(
            np.eye(len(bounds)), Affine.of(0 * self.matrix, 0.0, np.diag(bounds)[:, bounds != 0])
        )

    def after(self, first: "Affine") -> "Affine":
        constant = Affine.of(np.zeros((len(self.matrix), first.matrix.shape[1])), self.offset, self.pushes)
        both = constant.plus(self.matrix, first)
        terms = self.terms[:, :-1] @ first.terms
        terms[:, -1] += self.terms[:, -1]
        return both._replace(terms=terms)

    def rounding(self, extents: Floats) -> Floats:
        """Ours and the loop's, for states no larger than these rows."""
        return np.asarray(ROUNDING * (extents @ self.terms[:, :-1].T + self.terms[:, -1]) + UNDERFLOW)
