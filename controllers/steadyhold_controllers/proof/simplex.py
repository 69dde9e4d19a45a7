"""Multipliers for many small linear programs that change little from call to call. Nothing here is trusted.

A proof solves millions, of a few variables each. Each keeps its basis, so the dual simplex method mostly needs no
pivot at all, and a microsecond where a general solver takes a millisecond to start.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Flags, Floats, Indices, Integers
from steadyhold_core.jit.kernels import inline, kernel

_TOLERANCE = 1e-9
_LEAST_PIVOT = 1e-7
_MOST_PIVOTS_A_VARIABLE = 100


class Multipliers(NamedTuple):
    """[piece, objective, term]: some rows of the constraints, and a weight for each.

    After the objectives comes one more entry, for a sum that shows the piece to be empty.
    """

    rows: Indices
    weights: Floats


class _Bases(NamedTuple):
    matrix: Floats
    offsets: Floats
    inverses: Floats
    winners: Indices
    """For each objective, the piece on which it was greatest last time."""
    is_empty: Flags
    work: Floats
    vertices_tried: Integers


class Simplex:
    """For each i, the most of `objectives[p, i] @ z + offsets[p, i]` over all p and `matrix @ z <= limits[p]`.

    The matrix begins with the rows of I and of −I. `scale` is a typical size of each variable. The multipliers are
    for rows that are divided by `norms`.
    """

    def __init__(self, matrix: Floats, objectives: Floats, offsets: Floats, scale: Floats) -> None:
        pieces, count, size = objectives.shape
        self.norms = np.maximum(np.linalg.norm(matrix * scale, axis=1), 1e-100)
        scaled = objectives * scale
        # Ties between bases could make it cycle.
        scaled += 1e-10 * np.abs(scaled).max(axis=2, keepdims=True) * np.sin(1.0 + np.arange(size))
        self._found = Multipliers(*(np.zeros((pieces, count + 1, size + 1), kind) for kind in ("i4", "f8")))
        self._found.rows[:, :-1, :-1] = np.arange(size) + size * (scaled < 0)
        self._found.weights[:, :-1, :-1] = np.abs(scaled)
        self._bases = _Bases(
            np.ascontiguousarray((matrix * scale / self.norms[:, None]).T),
            np.ascontiguousarray(offsets),
            np.where(scaled < 0, -1.0, 1.0)[..., None] * np.eye(size),
            np.zeros(count, np.int32),
            np.zeros(pieces, bool),
            np.zeros((2, len(matrix))),
            np.zeros(1, np.int64),
        )

    @property
    def products(self) -> int:
        """About how many it has spent on finding the constraints that a vertex breaks, which is most of its work."""
        return int(self._bases.vertices_tried[0]) * self._bases.matrix.size

    def multipliers(self, limits: Floats) -> Multipliers:
        """The best for the piece on which an objective is greatest, and good enough for the others."""
        _solve_all(self._bases, limits / self.norms, self._found)
        return self._found


@partial(kernel, allocates=False)
def _solve_all(bases: _Bases, limits: Floats, found: Multipliers) -> None:
    pieces, count, size = bases.inverses.shape[:3]
    for piece in range(pieces):
        bases.is_empty[piece] = False
        for k in range(size + 1):
            found.weights[piece, count, k] = 0.0
    for objective in range(count):
        best, first = -np.inf, bases.winners[objective]
        for turn in range(pieces):
            piece = first + turn - (pieces if first + turn >= pieces else 0)
            if not bases.is_empty[piece]:
                value = _solve(bases, limits[piece], found, piece, objective, best)
                if value > best:
                    best, bases.winners[objective] = value, piece


@inline
def _solve(
    bases: _Bases, limits: Floats, found: Multipliers, piece: int, objective: int, enough: float
) -> float:
    """Pivot until the bound is the least, or down to `enough`. Row k of the inverse belongs to basic row k."""
    size, count = bases.matrix.shape
    rows, weights = found.rows[piece, objective], found.weights[piece, objective]
    inverse, matrix = bases.inverses[piece, objective], bases.matrix
    excess, shares, value = bases.work[0], bases.work[1], np.inf
    for _ in range(_MOST_PIVOTS_A_VARIABLE * size):
        value = bases.offsets[piece, objective]
        for k in range(size):
            value += weights[k] * limits[rows[k]]
        if value <= enough:
            break
        bases.vertices_tried[0] += 1
        for row in range(count):
            excess[row] = -limits[row]
        for j in range(size):
            vertex = 0.0
            for k in range(size):
                vertex += inverse[k, j] * limits[rows[k]]
            for row in range(count):
                excess[row] += matrix[j, row] * vertex
        entering, worst = -1, _TOLERANCE
        for row in range(count):
            if excess[row] > worst:
                entering, worst = row, excess[row]
        if entering < 0:
            break
        leaving, step = -1, np.inf
        for k in range(size):
            shares[k] = 0.0
            for j in range(size):
                shares[k] += inverse[k, j] * matrix[j, entering]
            if shares[k] > _LEAST_PIVOT and weights[k] < step * shares[k]:
                leaving, step = k, weights[k] / shares[k]
        if leaving < 0:
            if worst < 1e3 * _LEAST_PIVOT:  # Too thin to be shown empty.
                break
            last = found.rows.shape[1] - 1
            for k in range(size):
                found.rows[piece, last, k], found.weights[piece, last, k] = rows[k], -shares[k]
            found.rows[piece, last, size], found.weights[piece, last, size] = entering, 1.0
            bases.is_empty[piece] = True
            return -np.inf
        for j in range(size):
            inverse[leaving, j] /= shares[leaving]
        for k in range(size):
            if k != leaving:
                weights[k] = max(weights[k] - step * shares[k], 0.0)
                for j in range(size):
                    inverse[k, j] -= shares[k] * inverse[leaving, j]
        rows[leaving], weights[leaving] = entering, step
    return value
