"""The state of the whole loop: the features, each lagging actuator's output, then the features of earlier periods."""

import math
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.proof.trusted.intervals import ROUNDING
from steadyhold_core.arrays import Floats, Integers
from steadyhold_sim.world import World


class Memory(NamedTuple):
    lagging: Integers
    """The inputs that lag."""
    moving: int
    """How many entries, from the first, change within a period."""
    shift: Floats
    """Gives the other entries of the next state."""
    sensed: Floats
    """Gives what the sensors read, but for their error."""
    lift: Floats
    resting: Floats
    """A run from the features x begins at `lift @ x` plus a state of this box."""
    scale: Floats
    """A typical size of each entry."""

    @property
    def size(self) -> int:
        return len(self.lift)

    def at_rest(self, features: Floats) -> Floats:
        """The states in which runs from these rows begin."""
        return np.asarray(features @ self.lift.T + self.resting.mean(axis=0))


def earlier_periods(world: World) -> int:
    return math.ceil(round(world.sensors.delay / world.dt, 9))


def memory_of(world: World) -> Memory:
    features, actuators, earlier = len(world.region.target), world.actuators, earlier_periods(world)
    lagging = np.flatnonzero(actuators.lag > 0)
    moving = features + len(lagging)
    whole = np.eye(moving + earlier * features)
    history = [whole[:features], *whole[moving:].reshape(earlier, features, len(whole))]
    newer = earlier - round(world.sensors.delay / world.dt, 9)
    lift = np.sum(history, axis=0).T
    output = (actuators.gain * world.cost.rest)[lagging]
    error = np.abs(output) * (actuators.thrust_error[lagging] + ROUNDING)
    own = whole[features:moving]
    spans = np.abs(actuators.gain * (world.commands - world.cost.rest)).max(axis=0)[lagging]
    return Memory(
        lagging,
        moving,
        np.vstack([whole[:0], *history[:-1]]),
        history[-1] + newer * (history[earlier - 1] - history[-1]),
        lift,
        np.array([output - error, output + error]) @ own,
        lift @ world.region.half_width + np.where(spans > 0, spans, 1.0) @ own,
    )
