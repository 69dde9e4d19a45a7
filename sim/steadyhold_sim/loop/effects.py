"""What can happen to a batch between two steps. An effect acts just after that step's measurement."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from steadyhold_core.arrays import EVERY, Chosen, Floats
from steadyhold_sim.metrics.tally import see_jump
from steadyhold_sim.plants.plant import Parameters

if TYPE_CHECKING:
    from steadyhold_sim.loop.batch import Batch


class Effect(Protocol):
    def apply(self, batch: "Batch", chosen: Chosen = EVERY) -> None:
        """Act on the `chosen` lanes, which are all at one step of their runs."""


@dataclass(frozen=True)
class Kick:
    """A jump in the true features."""

    change: Floats

    def apply(self, batch: "Batch", chosen: Chosen = EVERY) -> None:
        lanes, plant = batch.lanes, batch.world.plant
        state = lanes.motion.state[:, chosen]
        kicked = plant.state_of(np.array(plant.features(state)) + self.change[:, None])
        lanes.motion.state[:, chosen] = np.where(lanes.tally.alive[chosen], kicked, state)
        lanes.motion.features[:, chosen] = plant.features(lanes.motion.state[:, chosen])
        see_jump(lanes.tally, chosen, lanes.motion.features[:, chosen])


@dataclass(frozen=True)
class Confine:
    """An actuator gives only between `least` and `most`, whatever is asked of it."""

    input: int
    least: float
    most: float

    def apply(self, batch: "Batch", chosen: Chosen = EVERY) -> None:
        actuators = batch.lanes.actuators
        actuators.ideal[self.input] = False
        for bounds in (actuators.least, actuators.most):  # An earlier fault stays.
            bounds[self.input, chosen] = np.clip(bounds[self.input, chosen], self.least, self.most)


@dataclass(frozen=True)
class Weaken:
    """An actuator gives `factor` times what it did: in the direction `sign`, or in both if that is 0."""

    input: int
    sign: int
    factor: float

    def apply(self, batch: "Batch", chosen: Chosen = EVERY) -> None:
        actuators = batch.lanes.actuators
        actuators.ideal[self.input] = False
        for direction, strength in zip((1, -1), actuators.strength, strict=True):
            if direction * self.sign >= 0:
                strength[self.input, chosen] *= self.factor


@dataclass(frozen=True)
class Freeze:
    """A sensor repeats its last reading."""

    feature: int

    def apply(self, batch: "Batch", chosen: Chosen = EVERY) -> None:
        sensors = batch.lanes.sensors
        sensors.may_be_frozen[self.feature] = sensors.frozen[self.feature, chosen] = True
        sensors.stale[self.feature, chosen] = batch.lanes.measured[self.feature, chosen]


@dataclass(frozen=True)
class SetParameters:
    values: Parameters

    def apply(self, batch: "Batch", chosen: Chosen = EVERY) -> None:
        batch.set_parameters({**batch.nominal[chosen][0], **self.values}, chosen)


@dataclass(frozen=True)
class ScaleNoise:
    """The sensor noise, or else the disturbance, becomes `factor` times the scenario's."""

    of_sensors: bool
    factor: float

    def apply(self, batch: "Batch", chosen: Chosen = EVERY) -> None:
        noise = batch.lanes.sensors.noise if self.of_sensors else batch.lanes.disturbance
        noise.scale[chosen] = self.factor


@dataclass(frozen=True)
class Override:
    """This action is commanded in place of the controller's; None hands control back."""

    action: int | None

    def apply(self, batch: "Batch", chosen: Chosen = EVERY) -> None:
        batch.lanes.may_be_overridden[0] = True
        batch.lanes.override[chosen] = -1 if self.action is None else self.action


@dataclass(frozen=True)
class Correct:
    """A controller that learns is told that this is the right action for what it now measures."""

    action: int

    def apply(self, batch: "Batch", chosen: Chosen = EVERY) -> None:
        if batch.policy.pupil is not None and batch.is_flying:
            (measured,) = batch.lanes.measured.T
            batch.set_policy(batch.policy.pupil.taught(measured, self.action))
