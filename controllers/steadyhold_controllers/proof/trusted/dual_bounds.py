"""How far affine pieces can take a polytope along each of its normals, by duality.

For any weights λ ≥ 0, G z ≤ g gives c·z ≤ λ·g + (c − Gᵀλ)·z, and a box bounds the last term. A solver suggests the
weights. They are used as they come, so a poor solver can make a bound loose, but never wrong.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.proof.simplex import Multipliers, Simplex
from steadyhold_controllers.proof.trusted.affine_loop import AffineLoop
from steadyhold_controllers.proof.trusted.intervals import ROUNDING, UNDERFLOW
from steadyhold_core.arrays import Floats
from steadyhold_core.jit.kernels import inline, kernel

_PRODUCTS_TO_A_COEFFICIENT = 30
_WORK_TO_STEP = 20_000  # Beside that of the programs, in their coefficients.


class _Programs(NamedTuple):
    matrix: Floats
    objectives: Floats
    offsets: Floats


class PiecePrograms:
    """Some pieces of a loop, with a linear program for each normal on each."""

    def __init__(self, loop: AffineLoop, normals: Floats, domain: Floats, scale: Floats) -> None:
        middle, centre, slopes, pushes, error, bulge = loop.maps
        objectives, extent = normals @ slopes, np.abs(domain).max(axis=0) + abs(middle)
        size = abs(centre) + np.einsum("pij,pj->pi", abs(slopes), extent) + abs(pushes).sum(axis=2) + error
        offsets = centre @ normals.T - np.einsum("pij,pj->pi", objectives, middle)
        offsets += abs(normals @ pushes).sum(axis=2) + (error + ROUNDING * size + UNDERFLOW) @ abs(normals).T
        self._programs = _Programs(np.vstack([normals, loop.faces]), objectives, offsets)
        self._limits, self._box_limits = loop.limits, np.hstack([loop.boxes[:, 1], -loop.boxes[:, 0]])
        self._solver = Simplex(*self._programs, scale)
        self.bulge = bulge.max(axis=0)

    def raise_to_image(self, bounds: Floats, box: Floats, following: Floats) -> int:
        """Make `following` hold where they take the polytope of `bounds`, which is in `box`. Give the work done."""
        before = self._solver.products
        limits, sides = (
            np.hstack([np.tile(bounds, (len(self._limits), 1)), self._limits]),
            len(self._box_limits.T),
        )
        np.minimum(limits[:, :sides], self._box_limits, out=limits[:, :sides])
        found = self._solver.multipliers(limits)
        _raise_to_bounds(self._programs, limits, box, found, 1 / self._solver.norms, following)
        pivoting = (self._solver.products - before) // _PRODUCTS_TO_A_COEFFICIENT
        return self._programs.objectives.size + pivoting + _WORK_TO_STEP


@partial(kernel, allocates=False)
def _raise_to_bounds(
    programs: _Programs, limits: Floats, box: Floats, found: Multipliers, units: Floats, bounds: Floats
) -> None:
    pieces, count, _ = programs.objectives.shape
    for piece in range(pieces):
        rows, weights, first = found.rows[piece], found.weights[piece], programs.objectives[piece, 0]
        if _bound(programs.matrix, limits[piece], box, rows[count], weights[count], units, first, 0.0) < 0.0:
            continue  # At any state of the piece 0 would be less than 0, so it has none.
        for i in range(count):
            objective, offset = programs.objectives[piece, i], programs.offsets[piece, i]
            bound = _bound(programs.matrix, limits[piece], box, rows[i], weights[i], units, objective, 1.0)
            bound += offset + ROUNDING * (abs(bound) + abs(offset))
            if not bound <= bounds[i]:
                bounds[i] = bound if bound < np.inf else np.inf  # NaN too.


@inline
def _bound(
    matrix: Floats,
    limits: Floats,
    box: Floats,
    rows: Floats,
    weights: Floats,
    units: Floats,
    objective: Floats,
    times: float,
) -> float:
    """No state of `box` with `matrix @ z <= limits` has more of `times * objective @ z`."""
    total = size = 0.0
    for term in range(len(rows)):
        row = np.uint32(rows[term])
        if row >= len(limits):
            return np.inf
        part = max(weights[term] * units[row], 0.0) * limits[row]
        total, size = total + part, size + abs(part)
    for k in range(len(objective)):
        residual = times * objective[k]
        terms = abs(residual)
        for term in range(len(rows)):
            row = np.uint32(rows[term])
            part = max(weights[term] * units[row], 0.0) * matrix[row, k]
            residual, terms = residual - part, terms + abs(part)
        total += max(residual * box[0, k], residual * box[1, k])
        size += terms * (abs(box[0, k]) + abs(box[1, k]))
    return total + ROUNDING * size + UNDERFLOW
