"""From the commanded action to the input that the plant feels: delay, impulse bit, thrust error, faults and lag."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from steadyhold_core.arrays import Flags, Floats, Indices, Integers, LaneFloats, Words, aligned
from steadyhold_core.jit.kernels import each_lane, inline, unrolled
from steadyhold_sim.hardware.noise import LOAD, THRUST, draw_once, spread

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
    """One value an input. `thrust_error` bounds a relative error drawn once a run. Times are in s."""

    is_thruster: Flags
    gain: Floats
    thrust_error: Floats
    lag: Floats
    minimum_impulse: Floats
    propellant_per_impulse: float
    delay: float
    dwell: Floats

    def dwell_steps(self, dt: float) -> Integers:
        return np.minimum(np.ceil(np.round(self.dwell / dt, 6)), 2**31 - 1).astype(np.int64)

    @property
    def burns_propellant(self) -> bool:
        return bool(self.propellant_per_impulse and self.is_thruster.any())

    def start(self, commands: Floats, rest: Floats, load: Floats, keys: Words, dt: float) -> "ActuatorLanes":
        """Before a run they are taken to have given `rest`. The delay line starts full of the idle command.

        `load` bounds a steady disturbance of each input.
        """
        delay = round(self.delay / dt, 9)
        line = np.empty((int(delay) + 2 if delay else 0, commands.shape[1], len(keys)))
        if delay:
            line[:] = commands[idle_action(commands, rest), :, None]
        inputs, lanes = commands.shape[1], len(keys)
        lagging = self.lag > 0
        slices = int(min(np.ceil(dt / self.lag[lagging].min()), _MOST_SLICES)) if lagging.any() else 1
        with np.errstate(divide="ignore"):
            slice_in_lags = dt / slices / self.lag
        gap_left = np.exp(-slice_in_lags)
        gain = self.gain[:, None] * spread(self.thrust_error, keys, THRUST)
        return ActuatorLanes(
            commands=np.array(commands.T, order="C"),
            delay=float(delay),
            line=line,
            load=load[:, None] * draw_once(keys, LOAD, inputs) if load.any() else np.empty((0, lanes)),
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
    """The actuators of a batch under way. Impulses are in units of input × steps."""

    commands: Floats
    delay: float
    line: LaneFloats  # The commands on their way. This and the next may have no rows.
    load: LaneFloats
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
def look_up_commands(actuators: ActuatorLanes, rows: int, action: Indices, demand: Floats) -> None:
    for lane in each_lane(len(action)):
        chosen = np.uint32(action[lane])
        for row in unrolled(rows):
            demand[row, lane] = actuators.commands[row, chosen]


@inline
def add_load(actuators: ActuatorLanes, scale: Floats) -> None:
    for row in range(len(actuators.load)):
        for lane in each_lane(len(scale)):
            actuators.forcing[0, row, lane] += actuators.load[row, lane] * scale[lane]


@inline
def delay_commands(actuators: ActuatorLanes, step: int, demand: Floats) -> None:
    """A delay between two steps gives the mean of the two commands that share the step."""
    line, depth = actuators.line, len(actuators.line)
    whole, part = depth - 2, actuators.delay - (depth - 2)
    for row in range(len(demand)):
        now = line[step % depth, row]
        newer, older = line[(step - whole) % depth, row], line[(step - whole - 1) % depth, row]
        for lane in each_lane(len(now)):
            now[lane] = demand[row, lane]
            demand[row, lane] = newer[lane] + part * (older[lane] - newer[lane])


@inline
def degrade(actuators: ActuatorLanes, row: int, demand: Floats) -> None:
    for lane in each_lane(len(demand)):
        forward, backward = actuators.strength[0, row, lane], actuators.strength[1, row, lane]
        demand[lane] *= forward if demand[lane] > 0.0 else backward
    if actuators.impulse_bit[row] > 0.0:
        _finish_pulses(actuators.impulse_bit[row], actuators.open_at[row], actuators.owed[row], demand)
    gain, least, most = actuators.gain[row], actuators.least[row], actuators.most[row]
    for lane in each_lane(len(demand)):
        demand[lane] = min(max(demand[lane] * gain[lane], least[lane]), most[lane])


@inline
def lag(actuators: ActuatorLanes, row: int, demand: Floats) -> None:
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
