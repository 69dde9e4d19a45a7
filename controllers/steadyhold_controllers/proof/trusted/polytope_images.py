"""Where one period of the loop can take a polytope: a bound along each of its normals.

For any weights λ ≥ 0, G z ≤ g gives c·z ≤ λ·g + (c − Gᵀλ)·z, and a box bounds the last term. A solver suggests the
weights. They are used as they come, so a poor solver can make a bound loose, but never wrong.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.proof.simplex import Multipliers, Simplex
from steadyhold_controllers.proof.trusted.affine_loop import (
    AffineLoop,
    NoEnclosureError,
    affine_loop,
    period_maps,
)
from steadyhold_controllers.proof.trusted.intervals import ROUNDING, UNDERFLOW, middle_and_radius
from steadyhold_controllers.proof.trusted.memory import Affine, entry_counts, memory_of
from steadyhold_controllers.proof.trusted.modes import transitions
from steadyhold_controllers.proof.trusted.paving import lie_in
from steadyhold_core.arrays import Floats
from steadyhold_core.jit.kernels import inline, kernel
from steadyhold_sim.world import World

MOST_ENTRIES = 40
"""Of the loop's state. `ROUNDING` covers sums of as many terms."""
_MOST_NUMBERS = 40_000_000
_ROOM, _MOST_ROOM = 1.15, 1.6
_PRODUCTS_TO_A_COEFFICIENT = 30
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
    """The box of all the modes' polytopes."""
    outermost = bounds.max(axis=0)
    return np.array([-outermost[size : 2 * size], outermost[:size]])


def bounds_of(normals: Floats, states: Affine, box: Floats, modes: int) -> Floats:
    """Of the `states` that a box of features gives, in the first mode.

    Bounds are indexed [mode, normal], and are −∞ for a mode that has no states.
    """
    middle, radius = middle_and_radius(*box)
    along, bounds = Affine.of(normals).after(states), np.full((modes, len(normals)), -np.inf)
    spread = abs(along.matrix) @ radius + abs(along.pushes).sum(axis=1)
    bounds[0] = along(middle) + spread + along.rounding(abs(middle) + radius)
    return bounds


class Stepper:
    """Steps polytopes with the given normals. It encloses the loop anew whenever its `domain` does not fit them."""

    def __init__(
        self,
        world: World,
        rules: DecisionList,
        normals: Floats,
        block: Floats,
        domain: Floats | None = None,
        is_waiting: bool = False,
    ) -> None:
        self._world, self._rules, self._block, self._is_waiting = world, rules, block, is_waiting
        self.normals, self.memory, self.work = normals, memory_of(world), 0
        self.transitions = transitions(world)
        self._move_to(np.full((2, self.memory.size), np.nan) if domain is None else domain)

    def step(self, bounds: Floats) -> tuple[Floats, Floats]:
        """The bounds a period later, and a box that holds the features until then. Raises `NoEnclosureError`."""
        size, least = self.memory.size, 1e-2 * self.memory.scale
        box = box_of(bounds, size)
        middle, radius = middle_and_radius(*box)
        is_loose = (np.diff(self.domain, axis=0) > 2 * _MOST_ROOM * (radius + least)).any()
        if is_loose or not lie_in(box, self.domain):
            self._move_to(middle + np.outer([-1, 1], _ROOM * radius + least))
        following, bulge = np.full_like(bounds, -np.inf), np.zeros(len(self._world.region.target))
        for mode in np.flatnonzero(bounds[:, 0] != -np.inf).tolist():
            for target, pieces in self._pieces_from(mode).items():
                self.work += pieces.raise_to_image(bounds[mode], following[target])
                bulge = np.maximum(bulge, pieces.bulge)
        if not np.isfinite(following.max(axis=0)).all():
            raise NoEnclosureError("the set is empty, or has no bound")
        ends = box_of(np.maximum(bounds, following), size)[:, : len(bulge)]
        return following, ends + np.outer([-1, 1], bulge + ROUNDING * (bulge + abs(ends).max(axis=0)))

    def loop(self, mode: int) -> AffineLoop:
        """On the present `domain`, with the actions that the actuators take in this mode."""
        phase, applied, _ = self.transitions[mode]
        if (phase, applied) not in self._loops:
            rules = self._rules._replace(actions=np.array(applied)[self._rules.actions])
            memory = memory_of(
                self._world,
                rules.estimator_rounding,
                is_waiting=self._is_waiting,
                phase=phase,
                sensed=self._sensed(),
            )
            self._loops[phase, applied] = affine_loop(self._world, rules, memory, self.domain, self._block)
            self.work += _WORK_TO_ENCLOSE
        return self._loops[phase, applied]

    def _move_to(self, domain: Floats) -> None:
        self.domain, self._numbers = domain, 0
        self._loops: dict[tuple[int, tuple[int, ...]], AffineLoop] = {}
        self._pieces: dict[int, dict[int, _Pieces]] = {}

    def _pieces_from(self, mode: int) -> dict[int, "_Pieces"]:
        """By the mode that they lead to."""
        if mode not in self._pieces:
            loop, (_, applied, following) = self.loop(mode), self.transitions[mode]
            self._numbers += len(loop.actions) * self.normals.size * self.memory.size
            if self._numbers > _MOST_NUMBERS:
                raise NoEnclosureError("the rules have too many pieces for so many states")
            targets = np.array([following[applied.index(action)] for action in loop.actions])
            self._pieces[mode] = {
                target: _Pieces(loop.chosen(targets == target), self.normals, self.domain, self.memory.scale)
                for target in np.unique(targets).tolist()
            }
            self.work += 50 * len(loop.actions) * self.normals.size
        return self._pieces[mode]

    def _sensed(self) -> Floats | None:
        """A box that holds the features of this period, of the earlier ones and of the next, if it is needed."""
        world, memory, features = self._world, self.memory, len(self._world.region.target)
        if (world.sensors.sources >= 0).all():
            return None
        with np.errstate(all="ignore"):
            maps = period_maps(
                world, memory, np.tile(self.domain, (len(world.commands), 1, 1)), world.commands
            )
            spans = np.abs(self.domain[:, None] - maps.middle).max(axis=0)
            reach = (
                np.einsum("pij,pj->pi", abs(maps.slopes), spans) + abs(maps.pushes).sum(axis=2) + maps.error
            )
            reach += ROUNDING * (reach + abs(maps.centre))
        earlier = self.domain[:, memory.moving : memory.moving + entry_counts(world)[2]].reshape(-1, features)
        corners = np.vstack([self.domain, maps.centre - reach, maps.centre + reach])[:, :features]
        corners = np.vstack([corners, earlier])
        return np.array([corners.min(axis=0), corners.max(axis=0)])


class _Pieces:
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

    def raise_to_image(self, bounds: Floats, following: Floats) -> int:
        """Make `following` hold where these pieces take the polytope of `bounds`, and give the work that it took."""
        before = self._solver.products
        limits, sides = (
            np.hstack([np.tile(bounds, (len(self._limits), 1)), self._limits]),
            len(self._box_limits.T),
        )
        np.minimum(limits[:, :sides], self._box_limits, out=limits[:, :sides])
        box, found = box_of(bounds[None], sides // 2), self._solver.multipliers(limits)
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
