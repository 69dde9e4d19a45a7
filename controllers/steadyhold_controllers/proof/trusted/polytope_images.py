"""Where one period of the loop can take a polytope: a bound along each of its normals.

For any weights λ ≥ 0, G z ≤ g gives c·z ≤ λ·g + (c − Gᵀλ)·z, and a box bounds the last term. A solver suggests the
weights. They are used as they come, so a poor solver can make a bound loose, but never wrong.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.proof.simplex import Multipliers, Simplex
from steadyhold_controllers.proof.trusted.affine_loop import NoEnclosureError, affine_loop
from steadyhold_controllers.proof.trusted.intervals import ROUNDING, UNDERFLOW, middle_and_radius
from steadyhold_controllers.proof.trusted.memory import Affine, memory_of
from steadyhold_controllers.proof.trusted.paving import lie_in
from steadyhold_core.arrays import Floats
from steadyhold_core.jit.kernels import inline, kernel
from steadyhold_sim.world import World

MOST_ENTRIES = 40
"""Of the loop's state. `ROUNDING` covers sums of as many terms."""
_MOST_NUMBERS = 40_000_000
_ROOM, _MOST_ROOM = 1.15, 1.6
_WORK_TO_STEP, _WORK_TO_ENCLOSE = 20_000, 3_000_000  # Beside that of the programs, in their coefficients.


class _Programs(NamedTuple):
    matrix: Floats
    objectives: Floats
    offsets: Floats


def with_box(slanted: Floats) -> Floats:
    """A polytope is `normals @ z <= bounds`, and its normals begin with those of its box."""
    axes = np.eye(slanted.shape[1])
    return np.vstack([axes, -axes, slanted])


def box_of(bounds: Floats, size: int) -> Floats:
    return np.array([-bounds[size : 2 * size], bounds[:size]])


def bounds_of(normals: Floats, states: Affine, box: Floats) -> Floats:
    """Of the `states` that a box of features gives."""
    middle, radius = middle_and_radius(*box)
    along = Affine.of(normals).after(states)
    spread = abs(along.matrix) @ radius + abs(along.pushes).sum(axis=1)
    return np.asarray(along(middle) + spread + along.rounding(abs(middle) + radius))


class Stepper:
    """Steps polytopes with the given normals. It encloses the loop anew whenever its `domain` does not fit one."""

    def __init__(
        self,
        world: World,
        rules: DecisionList,
        normals: Floats,
        block: Floats,
        domain: Floats | None = None,
        is_waiting: bool = False,
    ) -> None:
        self.normals, self.work = normals, 0
        self.memory = memory_of(world, is_waiting, rules.rounding.estimator if rules.rounding else None)
        self._loop_on = partial(affine_loop, world, rules, self.memory, block=block)
        self.domain = np.full((2, self.memory.size), np.nan)
        if domain is not None:
            self._enclose(domain)

    def step(self, bounds: Floats) -> tuple[Floats, Floats]:
        """The bounds a period later, and a box that holds the features until then. Raises `NoEnclosureError`."""
        size, least = self.memory.size, 1e-2 * self.memory.scale
        box = box_of(bounds, size)
        middle, radius = middle_and_radius(*box)
        is_loose = (np.diff(self.domain, axis=0) > 2 * _MOST_ROOM * (radius + least)).any()
        if is_loose or not lie_in(box, self.domain):
            self._enclose(middle + np.outer([-1, 1], _ROOM * radius + least))
        loop = self.loop
        limits = np.hstack([np.tile(bounds, (len(loop.limits), 1)), loop.limits])
        np.minimum(limits[:, : 2 * size], self._box_limits, out=limits[:, : 2 * size])
        following, found = np.full_like(bounds, -np.inf), self._solver.multipliers(limits)
        _raise_to_bounds(self._programs, limits, box, found, 1 / self._solver.norms, following)
        self.work += self._programs.objectives.size + _WORK_TO_STEP
        if not np.isfinite(following).all():
            raise NoEnclosureError("the set is empty, or has no bound")
        bulge = loop.maps.bulge.max(axis=0)
        ends = box_of(np.maximum(bounds, following), size)[:, : len(bulge)]
        return following, ends + np.outer([-1, 1], bulge + ROUNDING * (bulge + abs(ends).max(axis=0)))

    def _enclose(self, domain: Floats) -> None:
        loop, normals = self._loop_on(domain), self.normals
        middle, centre, slopes, pushes, error, _ = loop.maps
        if len(middle) * normals.size * self.memory.size > _MOST_NUMBERS:
            raise NoEnclosureError("the rules have too many pieces for so many states")
        objectives, extent = normals @ slopes, np.abs(domain).max(axis=0) + abs(middle)
        size = abs(centre) + np.einsum("pij,pj->pi", abs(slopes), extent) + abs(pushes).sum(axis=2) + error
        offsets = centre @ normals.T - np.einsum("pij,pj->pi", objectives, middle)
        offsets += abs(normals @ pushes).sum(axis=2) + (error + ROUNDING * size + UNDERFLOW) @ abs(normals).T
        self._programs = _Programs(np.vstack([normals, loop.faces]), objectives, offsets)
        self._box_limits = np.hstack([loop.boxes[:, 1], -loop.boxes[:, 0]])
        self._solver = Simplex(*self._programs, self.memory.scale)
        self.domain, self.loop, self.work = domain, loop, self.work + 50 * objectives.size + _WORK_TO_ENCLOSE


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
