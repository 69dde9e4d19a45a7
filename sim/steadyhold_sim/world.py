"""Everything that the loop needs but the controller, as numbers."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_sim.effects import Effect
from steadyhold_sim.goal import Cost, Limit, Region
from steadyhold_sim.hardware.actuators import Actuators, idle_action
from steadyhold_sim.hardware.noise import Noise
from steadyhold_sim.hardware.sensors import Sensors
from steadyhold_sim.integration.integrator import Integrator, default_tolerance
from steadyhold_sim.plants.plant import Parameters, Plant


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
    events: tuple[tuple[int, Effect], ...] = ()
    """Each with its step, in order."""
    limits: tuple[Limit, ...] = ()
    lanes_differ: bool = False
    """Whether the lanes of a batch may have different parameters, even with no dispersion."""
    tolerance: float | None = None
    """Of the integration over a period; by default it follows `steps`."""
    is_for_design: bool = False
    """Trial controllers stray far, so whatever fault of the plant they meet only ends their run."""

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
        return self.integrator.is_compiled

    @cached_property
    def integrator(self) -> Integrator:
        tolerance = self.tolerance or default_tolerance(self.steps)
        plant = self.plant, self.parameters, self.is_dispersed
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
        return integration.motion.features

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
