"""From the commanded action to the input that the plant feels: impulse bit, thrust error, faults and lag."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from steadyhold_core.arrays import Flags, Floats, Indices, LaneFloats, Words, aligned
from steadyhold_core.jit.kernels import each_lane, inline, unrolled
from steadyhold_sim.hardware.noise import DISTURBANCE, THRUST, NoiseLanes, add_noise, spread

_MOST_SLICES = 16  # Each slice carries its exact mean, so a lag shorter than a slice loses no impulse.


def idle_action(commands: Iterable[ArrayLike], rest: ArrayLike = 0.0) -> int:
    """The place of the command that does least: the smallest, or the nearest to a `rest` that is not zero."""
    distances = np.abs(np.array([np.atleast_1d(command) for command in commands]) - rest)
    if np.any(rest):
        spans = distances.max(axis=0)
        distances = np.round(distances / np.where(spans > 0, spans, 1.0), 6)
    return int(distances.sum(axis=1).argmin())


@dataclass(frozen=True)
class Actuators:
    """One value an input. `thrust_error` bounds a relative error drawn once a run; `lag` is in s."""

    is_thruster: Flags
    gain: Floats
    thrust_error: Floats
    lag: Floats
    minimum_impulse: Floats
    propellant_per_impulse: float

    @property
    def burns_propellant(self) -> bool:
        return bool(self.propellant_per_impulse and self.is_thruster.any())

    def start(self, commands: Floats, rest: Floats, keys: Words, dt: float) -> "ActuatorLanes":
        """Before a run they are taken to have been commanded `rest`."""
        inputs, lanes = commands.shape[1], len(keys)
        lagging = self.lag > 0
        slices = int(min(np.ceil(dt / self.lag[lagging].min()), _MOST_SLICES)) if lagging.any() else 1
        with np.errstate(divide="ignore"):
            slice_in_lags = dt / slices / self.lag
        gap_left = np.exp(-slice_in_lags)
        gain = self.gain[:, None] * spread(self.thrust_error, keys, THRUST)
        return ActuatorLanes(
            commands=np.array(commands.T, order="C"),
            ideal=(self.gain == 1) & (self.thrust_error == 0) & (self.minimum_impulse == 0),
            strength=np.ones((2, inputs, lanes)),
            gain=gain,
            least=np.full((inputs, lanes), -np.inf),
            most=np.full((inputs, lanes), np.inf),
            impulse_bit=self.minimum_impulse / dt,
            open_at=np.zeros((inputs, lanes)),
            owed=np.zeros((inputs, lanes)),
            lags=int(lagging.any()),
            gap_left=gap_left**slices,
            mean_gap=-np.expm1(-slice_in_lags) / slice_in_lags * gap_left ** np.arange(slices)[:, None],
            output=gain * rest[:, None] + 0.0,
            forcing=aligned(np.zeros((slices, inputs, lanes))),
        )


class ActuatorLanes(NamedTuple):
    """The actuators of a batch in flight. Impulses are in units of input × steps."""

    commands: Floats
    ideal: Flags  # Whether the next six fields leave an input's demand as it is, in every lane.
    strength: LaneFloats  # What is left of a positive demand, and of a negative one.
    gain: LaneFloats
    least: LaneFloats  # A dead or stuck actuator is one whose range has shrunk.
    most: LaneFloats
    impulse_bit: Floats
    open_at: LaneFloats  # The level of the pulse under way
    owed: LaneFloats  # and what it must still deliver.
    lags: int
    gap_left: Floats  # The share of the gap from output to demand that is left after a step
    mean_gap: Floats  # and its mean over each slice of the step.
    output: LaneFloats
    forcing: Floats


@inline
def actuate(
    actuators: ActuatorLanes,
    rows: int,
    action: Indices,
    disturbance: NoiseLanes,
    counters: Words,
    applied: Floats,
) -> None:
    """Write the step's mean actuator output to `applied`, and the plant's input to `actuators.forcing`."""
    for lane in each_lane(len(action)):
        chosen = np.uint32(action[lane])
        for row in unrolled(rows):
            applied[row, lane] = actuators.commands[row, chosen]
    for row in range(len(applied)):
        if not actuators.ideal[row]:
            _degrade(actuators, row, applied[row])
    add_noise(disturbance, rows, DISTURBANCE, counters, applied, actuators.forcing[0])
    if actuators.lags:
        for row in range(len(applied)):
            _lag(actuators, row, applied[row])


@inline
def _degrade(actuators: ActuatorLanes, row: int, demand: Floats) -> None:
    for lane in each_lane(len(demand)):
        forward, backward = actuators.strength[0, row, lane], actuators.strength[1, row, lane]
        demand[lane] *= forward if demand[lane] > 0.0 else backward
    if actuators.impulse_bit[row] > 0.0:
        _finish_pulses(actuators.impulse_bit[row], actuators.open_at[row], actuators.owed[row], demand)
    gain, least, most = actuators.gain[row], actuators.least[row], actuators.most[row]
    for lane in each_lane(len(demand)):
        demand[lane] = min(max(demand[lane] * gain[lane], least[lane]), most[lane])


@inline
def _lag(actuators: ActuatorLanes, row: int, demand: Floats) -> None:
    """Add to each slice's forcing how far the output trails the demand, and turn `demand` into its mean."""
    forcing, output, left, mean = actuators.forcing, actuators.output[row], actuators.gap_left[row], 0.0
    for index in range(len(forcing) - 1, -1, -1):  # The first slice holds the disturbed demand until last.
        share = actuators.mean_gap[index, row]
        mean += share / len(forcing)
        for lane in each_lane(len(demand)):
            forcing[index, row, lane] = forcing[0, row, lane] + (output[lane] - demand[lane]) * share
    for lane in each_lane(len(demand)):
        gap = output[lane] - demand[lane]
        # Left alone, the tail would sink into denormal numbers, which are slow.
        output[lane] = demand[lane] + (gap * left if abs(gap * left) > 1e-30 else 0.0)
        demand[lane] += gap * mean


@inline
def _finish_pulses(impulse_bit: float, open_at: Floats, owed: Floats, demand: Floats) -> None:
    """Keep an opened valve open until it has given one impulse bit; an opposite demand waits for that."""
    for lane in each_lane(len(demand)):
        asked, level, debt = demand[lane], open_at[lane], owed[lane]
        goes_on = asked * level > 0.0
        finishes = (debt > 1e-9 * impulse_bit) > goes_on
        rest = np.copysign(min(abs(level), debt), level)
        given = rest if finishes else asked
        next_level = (0.0 if debt <= abs(level) else level) if finishes else asked
        next_debt = debt if goes_on | finishes else impulse_bit * (asked != 0.0)
        # Without the sums, LLVM stores only what changes, and masked stores are slow.
        demand[lane], open_at[lane], owed[lane] = given + 0.0, next_level + 0.0, next_debt - abs(given)
