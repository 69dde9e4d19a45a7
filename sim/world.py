"""Everything that the loop needs but the controller, as numbers."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sim.actuators import Actuators
from sim.arrays import Floats
from sim.effort import idle_action
from sim.errors import PlantError
from sim.goal import Cost, Limit, Region
from sim.integrator import Integrator, compiled_integrator, plain_integrator
from sim.noise import Noise
from sim.plant import Parameters, Plant, flattened
from sim.sensors import Sensors

if TYPE_CHECKING:
    from sim.events import Effect

MOST_SUBSTEPS = 1000
_LONGEST_STEP_IN_TIME_CONSTANTS = 0.6  # RK4 is stable to 2.8, and errs by under 0.1% a step here.


def step_at(time: float, dt: float) -> int:
    """The first step at or after `time`."""
    return math.ceil(round(time / dt, 6))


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
    sensors: Sensors
    actuators: Actuators
    events: tuple[tuple[int, "Effect"], ...] = ()
    """Each with its step, in order."""
    limits: tuple[Limit, ...] = ()
    lanes_differ: bool = False
    """Whether the lanes of a batch may have different parameters, even with no dispersion."""

    @cached_property
    def idle(self) -> int:
        """The action that does least."""
        return idle_action(self.commands)

    @property
    def inputs(self) -> int:
        return int(self.commands.shape[1])

    @property
    def is_dispersed(self) -> bool:
        return self.lanes_differ or bool(self.dispersion.any())

    @property
    def is_compiled(self) -> bool:
        return self._compiled_integrator is not None

    @property
    def integrator(self) -> Integrator:
        return self._compiled_integrator or self.plain_integrator

    @property
    def _compiled_integrator(self) -> Integrator | None:
        return compiled_integrator(self.plant, self.parameters, self.inputs, self.is_dispersed)

    @property
    def plain_integrator(self) -> Integrator:
        return plain_integrator(self.plant, self.parameters, self.inputs, self.is_dispersed)

    @cached_property
    def substeps(self) -> int:
        return self.substeps_for(self.parameters, self.dt)

    def step_at(self, time: float) -> int:
        return step_at(time, self.dt)

    def first_judged_step(self, time: float) -> int:
        """A run that ends before `time` is judged on its last state."""
        return min(self.step_at(time), self.steps)

    def substeps_for(self, parameters: Parameters, dt: float) -> int:
        """How many RK4 steps `dt` takes, for the fastest motion at the target and the start box's faces."""
        region = self.region
        faces = region.start_centre + np.vstack([np.diag(region.start), -np.diag(region.start)])
        fastest = max(self._fastest_rate(point, parameters) for point in (region.target, *faces))
        needed = math.ceil(dt * fastest / _LONGEST_STEP_IN_TIME_CONSTANTS)
        if needed > MOST_SUBSTEPS:
            raise PlantError(
                f"{self.plant.name} has a time constant of {1 / fastest:.3g} s, so a step of {dt:g} s would take "
                f"{needed} RK4 steps, and the limit is {MOST_SUBSTEPS}. Shorten dt, or check the parameters' units."
            )
        return max(needed, self.least_substeps)

    def _fastest_rate(self, features: Floats, parameters: Parameters) -> float:
        state, idle = self.plant.state_of(features), self.commands[self.idle]
        # Wide differences, so that a jump in the function (dry friction) does not read as stiffness.
        sizes = self.region.half_width / 2 if len(state) == len(features) else np.full(len(state), 1e-3)
        try:
            slopes = [
                self.plant.slope(state + nudge, idle, parameters)
                - self.plant.slope(state - nudge, idle, parameters)
                for nudge in np.diag(sizes)
            ]
            return float(np.abs(np.linalg.eigvals(np.array(slopes).T / (2 * sizes))).max())
        except Exception:  # If a run gets here, it reports the failure with its step.
            return 0.0

    def step_from(self, features: Floats, commands: Floats) -> Floats:
        """Where one noiseless step of the nominal plant leads from each column of `features` and `commands`."""
        lanes = features.shape[1]
        state = np.array(self.plant.state_of(features), order="C")
        parameters = np.repeat(flattened(self.parameters)[:, None], lanes, axis=1)
        forcing = np.array(commands[None], order="C")
        after = np.empty(features.shape)
        self.integrator(state, forcing, parameters, np.ones(lanes, bool), self.dt, self.substeps, after)
        return after

    def step_under_each(self, features: Floats) -> Floats:
        """`step_from` for every action in turn, from one column of `features` after another."""
        actions, states = len(self.commands), features.shape[1]
        return self.step_from(np.repeat(features, actions, axis=1), np.tile(self.commands.T, states))

    def authority(self) -> Floats:
        """How far apart the actions put each feature in one step from the target, in half-widths."""
        return np.asarray(
            np.ptp(self.step_under_each(self.region.target[:, None]), axis=1) / self.region.half_width
        )

    def linearized(self) -> tuple[Floats, Floats]:
        """A and B of one step, e' = A e + B u, by central differences about the target."""
        region, features = self.region, len(self.region.target)
        sizes = np.concatenate([region.half_width / 2, np.abs(self.commands).max(axis=0) / 10])
        sizes[sizes == 0] = 1e-6
        centre = np.concatenate([region.target, self.commands[self.idle]])[:, None]
        points = centre + np.hstack([np.diag(sizes), -np.diag(sizes)])
        ahead, behind = np.hsplit(self.step_from(points[:features], points[features:]), 2)
        jacobian = (ahead - behind) / (2 * sizes)
        return jacobian[:, :features], jacobian[:, features:]
