"""Everything that the loop needs but the controller, as numbers."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyhold_core.arrays import Floats, Words
from steadyhold_sim.constraints import Constraint, least_margin
from steadyhold_sim.effects import Effect, Retarget
from steadyhold_sim.estimator import Estimator
from steadyhold_sim.goal import Cost, Limit, Region
from steadyhold_sim.hardware.actuators import Actuators, idle_action
from steadyhold_sim.hardware.noise import START, Noise, draw_once
from steadyhold_sim.hardware.sensors import Sensors
from steadyhold_sim.integration.integrator import Integrator, default_tolerance
from steadyhold_sim.integration.rk4 import Variant
from steadyhold_sim.plants.plant import Parameters, Plant
from steadyhold_sim.resting import Rest, find_rest

LEAST_ALLOWED_STARTS = 0.02
"""If this share of the start box keeps the constraints, under one run in 10⁸ finds no start that does."""
_MOST_DRAWS = 1000


def step_at(time: float, dt: float) -> int:
    """The first step at or after `time`. One that no run reaches still fits a machine's integer."""
    return math.ceil(round(min(time / dt, 2.0**61), 6))


@dataclass(frozen=True, eq=False)
class World:
    plant: Plant
    parameters: Parameters
    dispersion: Floats
    """For each flattened parameter, the relative half-width of its draw in each run."""
    dt: float
    steps: int
    least_substeps: int
    region: Region
    cost: Cost
    action_names: tuple[str, ...]
    commands: Floats
    """(actions, inputs)"""
    disturbance: Noise
    load: Floats
    """For each input, the bound of a steady disturbance that is drawn once a run."""
    sensors: Sensors
    actuators: Actuators
    events: tuple[tuple[int, Effect], ...] = ()
    """Each with its step, in order."""
    limits: tuple[Limit, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    lanes_differ: bool = False
    """Whether the lanes of a batch may have different parameters, even with no dispersion."""
    tolerance: float | None = None
    """Of the integration over a period; by default it follows `steps`."""
    is_for_design: bool = False
    """Trial controllers stray far, so whatever fault of the plant they meet only ends their run."""
    estimator: Estimator | None = None
    """In design, the one that serves each policy that has none of its own."""

    @cached_property
    def targets(self) -> list[Floats]:
        """Those that the events move to, in order."""
        return [effect.target for _, effect in self.events if isinstance(effect, Retarget)]

    @cached_property
    def seen_region(self) -> Region:
        """The region among all that a controller sees: the features, and what the `estimator` adds to them."""
        return self.region if self.estimator is None else self.estimator.region_among(self.region)

    @property
    def seen_at_rest(self) -> Floats:
        return np.append(self.resting_state, self.seen_region.target[len(self.region.target) :])

    def seeable(self, points: Floats) -> Floats:
        """Rows of `seen_region`, with each last level made the nearest that its input has."""
        if self.estimator is None:
            return points
        points = points.copy()
        for values, row in zip(
            points.T[self.estimator.last_columns], self.estimator.last_inputs, strict=True
        ):
            levels = np.unique(self.commands[:, row])
            values[:] = levels[np.abs(values[:, None] - levels).argmin(axis=1)]
        return points

    @cached_property
    def idle(self) -> int:
        """The action that does least."""
        return idle_action(self.commands, self.cost.rest)

    @property
    def rest(self) -> Floats:
        """The command within the actions' range that best keeps the target at rest."""
        return self._rest.command

    @property
    def resting_state(self) -> Floats:
        """The target, with each free feature where the plant can rest."""
        return self._rest.features

    @cached_property
    def _rest(self) -> Rest:
        return find_rest(self.plant, self.parameters, self.region, self.commands, self.actuators.gain)

    @property
    def inputs(self) -> int:
        return int(self.commands.shape[1])

    @property
    def is_dispersed(self) -> bool:
        return self.lanes_differ or bool(self.dispersion.any())

    @property
    def is_compiled(self) -> bool:
        return self.integrator.is_compiled

    @property
    def is_batched(self) -> bool:
        """Whether many runs go at once: the plant is compiled, or else takes arrays."""
        return self.integrator.is_batched

    @cached_property
    def integrator(self) -> Integrator:
        tolerance = self.tolerance or default_tolerance(self.steps)
        plant = self.plant, self.parameters, Variant(self.is_dispersed, bool(self.constraints))
        return Integrator(*plant, self.region, self.commands, self.dt, tolerance, self.least_substeps)

    def step_at(self, time: float) -> int:
        return step_at(time, self.dt)

    def first_judged_step(self, time: float) -> int:
        """A run that ends before `time` is judged on its last state."""
        return min(self.step_at(time), self.steps)

    def step_from(self, features: Floats, commands: Floats) -> Floats:
        """Where one noiseless step of the nominal plant leads from each column of `features` and `commands`."""
        integration = self.integrator.start(self.plant.state_of(features), commands[None])
        integration.advance()
        return np.ascontiguousarray(self.region.wrapped(integration.motion.features.T).T)

    def step_under_each(self, features: Floats) -> Floats:
        """`step_from` for every action in turn, from one column of `features` after another.

        Any rows that the `estimator` adds stay as they are, and a resting level that has moved acts as a load.
        """
        count, commands = len(self.region.target), np.tile(self.commands.T, features.shape[1])
        before = np.repeat(features, len(self.commands), axis=1)
        if self.estimator is None or len(features) == count:
            return self.step_from(before, commands)
        rows = self.estimator.rest_inputs
        commands[rows] -= before[self.estimator.rest_columns] - self.rest[rows, None]
        return np.vstack([self.step_from(before[:count], commands), before[count:]])

    def authority(self) -> Floats:
        """How far apart the actions put each feature in one step from the target, in half-widths."""
        return np.asarray(
            np.ptp(self.step_under_each(self.region.target[:, None]), axis=1) / self.region.half_width
        )

    def linearized(self) -> tuple[Floats, Floats]:
        """A and B of one step, e' = A e + B u, by differences about `resting_state` and `rest`.

        As in `step_from`, u is what the actuators give: their gain is not in B.
        """
        region, features, applied = self.region, len(self.region.target), self.actuators.gain * self.commands
        least, most, rest = applied.min(axis=0), applied.max(axis=0), self.actuators.gain * self.rest
        reach = region.half_width * np.where(region.is_free, 0.01, 0.5)
        step = np.where(most > least, (most - least) / 20, 1e-6 * np.maximum(np.abs(rest), 1.0))
        # The plant's equations need not hold beyond the range of an input.
        up, down = (
            np.where(most > least, np.minimum(step, room), step) for room in (most - rest, rest - least)
        )
        forward, backward = np.concatenate([reach, up]), np.concatenate([reach, down])
        centre = np.concatenate([self.resting_state, rest])[:, None]
        points = centre + np.hstack([np.diag(forward), -np.diag(backward)])
        ahead, behind = np.hsplit(self.step_from(points[:features], points[features:]), 2)
        jacobian = (ahead - behind) / (forward + backward)
        return jacobian[:, :features], jacobian[:, features:]

    def margin(self, states: Floats) -> Floats:
        """For states in rows, the least margin to any constraint, in about half-widths. It is negative if broken."""
        return least_margin(self.constraints, self.region, states)

    def draw_starts(self, keys: Words) -> Floats:
        """A state of the start box for each run's key, in rows. One that breaks a constraint is drawn again."""
        region, features = self.region, len(self.region.target)
        starts, wanted = np.empty((len(keys), features)), np.arange(len(keys))
        for attempt in range(_MOST_DRAWS):
            shares = draw_once(keys[wanted], START + attempt * features, features).T
            starts[wanted] = region.start_centre + region.start * shares
            wanted = wanted[self.margin(starts[wanted]) < 0]
            if not len(wanted):
                break
        return starts
