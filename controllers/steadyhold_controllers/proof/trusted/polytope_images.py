"""Where one period of the loop can take a polytope: a bound along each of its normals."""

import numpy as np

from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.proof.trusted.affine import Affine
from steadyhold_controllers.proof.trusted.affine_loop import (
    AffineLoop,
    NoEnclosureError,
    affine_loop,
    period_maps,
)
from steadyhold_controllers.proof.trusted.dual_bounds import PiecePrograms
from steadyhold_controllers.proof.trusted.intervals import ROUNDING, middle_and_radius
from steadyhold_controllers.proof.trusted.memory import entry_counts, memory_of
from steadyhold_controllers.proof.trusted.modes import transitions
from steadyhold_controllers.proof.trusted.paving import lie_in
from steadyhold_core.arrays import Floats
from steadyhold_sim.world import World

MOST_ENTRIES = 40
"""Of the loop's state. `ROUNDING` covers sums of as many terms."""
_MOST_NUMBERS = 40_000_000
_ROOM, _MOST_ROOM = 1.15, 1.6
_WORK_TO_ENCLOSE = 3_000_000  # In coefficients of linear programs.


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
            own_box = box_of(bounds[[mode]], size)
            for target, pieces in self._pieces_from(mode).items():
                self.work += pieces.raise_to_image(bounds[mode], own_box, following[target])
                bulge = np.maximum(bulge, pieces.bulge)
        if not np.isfinite(following.max(axis=0)).all():
            raise NoEnclosureError("the set is empty, or has no bound")
        ends = box_of(np.maximum(bounds, following), size)[:, : len(bulge)]
        return following, ends + np.outer([-1, 1], bulge + ROUNDING * (bulge + abs(ends).max(axis=0)))

    def loop(self, mode: int) -> AffineLoop:
        """On the present `domain`, with the actions that the actuators take in this mode."""
        phase, applied, _ = self.transitions[mode]
        if not self._loops:  # It is the same for every mode.
            self._sensed = self._sensed_box()
        if (phase, applied) not in self._loops:
            rules = self._rules._replace(actions=np.array(applied)[self._rules.actions])
            memory = memory_of(
                self._world,
                rules.estimator_rounding,
                is_waiting=self._is_waiting,
                phase=phase,
                sensed=self._sensed,
            )
            self._loops[phase, applied] = affine_loop(self._world, rules, memory, self.domain, self._block)
            self.work += _WORK_TO_ENCLOSE
        return self._loops[phase, applied]

    def _move_to(self, domain: Floats) -> None:
        self.domain, self._numbers = domain, 0
        self._loops: dict[tuple[int, tuple[int, ...]], AffineLoop] = {}
        self._pieces: dict[int, dict[int, PiecePrograms]] = {}

    def _pieces_from(self, mode: int) -> dict[int, PiecePrograms]:
        """By the mode that they lead to."""
        if mode not in self._pieces:
            loop, (_, applied, following) = self.loop(mode), self.transitions[mode]
            self._numbers += len(loop.actions) * self.normals.size * self.memory.size
            if self._numbers > _MOST_NUMBERS:
                raise NoEnclosureError("the rules have too many pieces for so many states")
            targets = np.array([following[applied.index(action)] for action in loop.actions])
            self._pieces[mode] = {
                target: PiecePrograms(
                    loop.chosen(targets == target), self.normals, self.domain, self.memory.scale
                )
                for target in np.unique(targets).tolist()
            }
            self.work += 50 * len(loop.actions) * self.normals.size
        return self._pieces[mode]

    def _sensed_box(self) -> Floats | None:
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
