"""Runs that an agent takes a step at a time, through the one loop."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike

from steadyhold_core.arrays import EVERY, Chosen, Flags, Floats, Indices, Integers
from steadyhold_core.errors import InputError, suggest
from steadyhold_core.jit.kernels import each_lane, kernel
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.loop.policy import Policy
from steadyhold_sim.loop.stages import Lanes
from steadyhold_sim.loop.staggering import StaggeredBatch
from steadyhold_sim.world import World

_LARGEST = float(np.finfo(np.float32).max)  # Agents often convert to single precision.
_DEVIATIONS_OF_NOISE = 10


@kernel
def _as_given(_params: int, _memory: Floats, _measured: Floats, _action: Indices) -> None:
    """The agent's actions are already in place."""


_AGENT = Policy(_as_given, 0)


class Outcome(NamedTuple):
    """What a step gave, with a row for each lane."""

    observations: Floats
    rewards: Floats
    terminated: Flags
    truncated: Flags


class EpisodeBatch(StaggeredBatch):
    def __init__(
        self, world: World, space: Any, seed: int | Integers, runs: ArrayLike, starts: Floats | None = None
    ) -> None:
        super().__init__(world, _AGENT, seed, runs, starts)
        self._low, self._high = np.asarray(space.low, float), np.asarray(space.high, float)

    def observations(self, chosen: Chosen = EVERY) -> Floats:
        """A failed run has no measurement, and gives its last true features."""
        lanes = self.lanes
        last = self.world.sensors.by_output(lanes.motion.features.T[chosen])
        seen = np.where(lanes.tally.alive[chosen, None], lanes.measured.T[chosen], last)
        return np.ascontiguousarray(np.fmin(np.fmax(seen, self._low), self._high))

    def take_step(self, actions: ArrayLike, resting: Chosen = slice(0)) -> tuple[Outcome, Integers]:
        """Give the outcome, and the lanes whose episodes end with it. Those that rest get no reward."""
        lanes, count = self.lanes, len(self.runs)
        running, ended = np.ones(count, bool), np.empty(count, np.int64)
        running[resting] = lanes.tally.alive[resting] = False
        observations = np.empty((count, len(lanes.measured)))
        outcome = Outcome(observations, lanes.tally.cost.copy(), np.empty(count, bool), np.empty(count, bool))
        lanes.action[:] = actions
        self.advance(1)
        endings = _collect(
            self.packed, running, self.world.steps, self._dearest_step, self._low, self._high, ended, *outcome
        )
        return outcome, ended[:endings]

    @cached_property
    def _dearest_step(self) -> float:
        """The cost of a step at the abort limits under the dearest action. Going on cannot cost more."""
        world, region, actuators = self.world, self.world.region, self.world.actuators
        strongest = world.commands * actuators.gain * (1 + actuators.thrust_error)
        errors = world.cost.of_errors(np.where(region.is_free, 0.0, region.abort / region.half_width)).sum()
        return float(world.dt * (errors + world.cost.of_commands(strongest).max()))


@partial(kernel, allocates=False)
def _collect(
    lanes: Lanes,
    ran: Flags,
    steps: int,
    dearest_step: float,
    low: Floats,
    high: Floats,
    ended: Integers,
    observations: Floats,
    rewards: Floats,
    terminated: Flags,
    truncated: Flags,
) -> int:
    """Fill the outcome, whose `rewards` hold the costs before the step. Count `ended`."""
    tally, endings = lanes.tally, 0
    for feature in range(len(lanes.measured)):
        least, most = low[feature], high[feature]
        for lane in each_lane(len(ran)):
            observations[lane, feature] = min(max(lanes.measured[feature, lane], least), most)
    for lane in each_lane(len(ran)):
        rewards[lane] = (rewards[lane] - tally.cost[lane]) * lanes.motion.dt if ran[lane] else 0.0
        terminated[lane] = ran[lane] > tally.alive[lane]
        truncated[lane] = tally.alive[lane] & (tally.clock[lane] >= steps)
    for lane in range(len(ran)):
        if terminated[lane] | truncated[lane]:
            ended[endings] = lane
            endings += 1
        if terminated[lane]:
            step = tally.diverged_at[lane]  # It is 0 for a start past the limits.
            rewards[lane] = (rewards[lane] if step else 0.0) - (steps - max(step, 1) + 1) * dearest_step
            for row in range(len(lanes.measured)):  # A failed run has no measurement.
                source = lanes.sensors.sources[row]
                last = lanes.motion.features[source, lane] if source >= 0 else 0.0
                observations[lane, row] = np.fmin(np.fmax(last, low[row]), high[row])
    return endings


def spaces_of(scenario: Scenario) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
    """As CartPole's do, the bounds lie at twice the limits that end an episode. The sensors' errors are added."""
    region, sensors, duration = scenario.region, scenario.world.sensors, scenario.duration
    deviation = sensors.noise.gaussian + sensors.random_walk * np.sqrt(duration)
    offset = np.abs(sensors.bias) + np.abs(sensors.drift) * duration
    abort = np.where(sensors.sources >= 0, sensors.by_output(region.abort), np.inf)
    reach = 2 * abort + sensors.error_bound + offset + _DEVIATIONS_OF_NOISE * deviation
    middle = sensors.by_output(region.target)
    low, high = np.clip([middle - reach, middle + reach], -_LARGEST, _LARGEST)
    return spaces.Box(low, high, dtype=np.float64), spaces.Discrete(len(scenario.actions))


def under_way(episodes: EpisodeBatch | None) -> EpisodeBatch:
    if episodes is None:
        raise ResetNeeded("No episode is under way. Call reset() first.")
    return episodes


def check_options(options: Mapping[str, Any] | None, *known: str) -> None:
    for name in options or ():
        if name not in known:
            raise InputError(f"reset has no option {name!r}. {suggest(name, known)}")
