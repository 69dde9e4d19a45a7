"""From true features to readings: outputs, delay, bias, drift, noise, quantization, sampling and freezing."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadyhold_core.arrays import Flags, Floats, Integers, LaneFlags, LaneFloats, aligned
from steadyhold_core.expressions import Expression
from steadyhold_core.jit.kernels import each_lane, inline
from steadyhold_core.programs import Program, compiled_values, program_of, run_program
from steadyhold_sim.angles import whole_turns, wrap
from steadyhold_sim.goal import Region
from steadyhold_sim.hardware.noise import Noise, NoiseLanes

_NO_PROGRAM = program_of(())


@dataclass(frozen=True)
class Sensors:
    """One value an output, in its unit: `drift` per second, `random_walk` per √s. `delay` is in s."""

    noise: Noise
    bias: Floats
    drift: Floats
    random_walk: Floats
    quantum: Floats
    delay: float
    period: int
    """The steps from one reading to the next."""
    outputs: tuple[Expression, ...]
    """What is measured. None are given where that is each feature in turn."""

    @cached_property
    def sources(self) -> Integers:
        """For each output the feature that it is, or -1."""
        if not self.outputs:
            return np.arange(len(self.bias), dtype=np.int64)
        return np.array([each.columns[0] if len(each.steps) == 1 else -1 for each in self.outputs], np.int64)

    def by_output(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a value for each feature. An output that is not a feature has zero."""
        return np.asarray(np.where(self.sources >= 0, values[..., self.sources], values.dtype.type(0)))

    def outputs_of(self, states: Floats) -> Floats:
        """For states in rows, with no errors."""
        return np.column_stack([each(states) for each in self.outputs]) if self.outputs else states

    @property
    def error_bound(self) -> Floats:
        """How far uniform noise and rounding can put a reading from the true value plus the bias."""
        return self.noise.uniform + self.quantum / 2

    def start(self, features: Floats, region: Region, dt: float) -> "SensorLanes":
        """Before a run the craft is taken to have rested at its start, which fills the delay line."""
        delay = round(self.delay / dt, 9)
        depth = int(delay) + 2 if delay else 0
        rows, lanes, formulas = len(self.bias), features.shape[1], np.flatnonzero(self.sources < 0)
        program = program_of([self.outputs[row] for row in formulas]) if len(formulas) else _NO_PROGRAM
        wraps, target = region.wraps.copy(), region.target.copy()
        if self.outputs:
            wraps, target = self.by_output(wraps), self.by_output(target)
            features = np.array([compiled_values(each, features.T) for each in self.outputs])
        return SensorLanes(
            sources=self.sources,
            program=program,
            room=np.empty((len(program.values), lanes)),
            outputs=aligned(features) if self.outputs else np.empty((0, lanes)),
            period=float(self.period),
            sampled=np.zeros((rows if self.period > 1 else 0, lanes)),
            wrapping=np.flatnonzero(wraps),
            target=target,
            shift=np.zeros(rows),
            noise=self.noise.start(lanes),
            walk=Noise(np.zeros(rows), self.random_walk * np.sqrt(dt)).start(lanes),
            bias=self.bias.copy(),
            drift=self.drift * dt,
            quantum=self.quantum.copy(),
            delay=float(delay),
            distorts=int(bool(delay) or np.any([self.bias, self.drift, self.random_walk])),
            wraps=wraps,
            may_be_frozen=np.zeros(rows, bool),
            frozen=np.zeros((rows, lanes), bool),
            history=np.tile(features, (depth, 1, 1)),
            walked=np.zeros((rows, lanes)),
            stale=np.zeros((rows, lanes)),
        )


class SensorLanes(NamedTuple):
    """The sensors of a batch under way. Times are in steps."""

    sources: Integers
    program: Program
    room: Floats
    outputs: Floats  # No rows, where they are the features.
    period: float
    sampled: LaneFloats  # No rows, where each step has its own reading.
    wrapping: Integers
    target: Floats
    shift: Floats  # What is taken off a reading, so that a target that has moved seems not to have.
    noise: NoiseLanes
    walk: NoiseLanes
    bias: Floats
    drift: Floats
    quantum: Floats
    delay: float
    distorts: int  # Whether there is any delay, bias, drift or walk.
    wraps: Flags
    may_be_frozen: Flags
    frozen: LaneFlags
    history: LaneFloats
    walked: LaneFloats
    stale: LaneFloats

    @property
    def needs_read_out(self) -> bool:
        is_altered = self.quantum.any() or self.may_be_frozen.any() or self.shift.any()
        return bool(is_altered or len(self.sampled) or len(self.wrapping))


@inline
def take_outputs(sensors: SensorLanes, features: Floats) -> None:
    formula = 0
    run_program(sensors.program, features, sensors.room)
    for row in range(len(sensors.outputs)):
        source = sensors.sources[row]
        values = features[source] if source >= 0 else sensors.room[sensors.program.results[formula]]
        formula += source < 0
        for lane in each_lane(len(values)):
            sensors.outputs[row, lane] = values[lane]


@inline
def read_out(sensors: SensorLanes, clock: Floats, measured: Floats) -> None:
    """Quantize, sample, freeze, shift and wrap the noisy readings."""
    for row in range(len(measured)):
        reading, quantum = measured[row], sensors.quantum[row]
        if quantum != 0.0:
            for lane in each_lane(len(reading)):
                reading[lane] = np.rint(reading[lane] / quantum) * quantum
        if len(sensors.sampled):
            for lane in each_lane(len(reading)):
                is_due = np.floor(clock[lane] / sensors.period) * sensors.period == clock[lane]
                value = (reading[lane] if is_due else sensors.sampled[row, lane]) + 0.0
                reading[lane] = sensors.sampled[row, lane] = value
        if sensors.may_be_frozen[row]:
            for lane in range(len(reading)):
                if sensors.frozen[row, lane]:
                    reading[lane] = sensors.stale[row, lane]
        shift = sensors.shift[row]
        for lane in each_lane(len(reading) if shift != 0.0 else 0):
            reading[lane] -= shift
    wrap(sensors.wrapping, sensors.target, measured)


@inline
def distort(sensors: SensorLanes, step: int, clock: Floats, features: Floats, measured: Floats) -> None:
    """Delay, bias and drift, and add the random walk so far."""
    rows, lanes = features.shape
    line, depth = sensors.history, len(sensors.history)
    for row in range(rows):
        signal, reading = features[row], measured[row]
        if depth:  # A delay between two steps interpolates between them.
            whole, part = depth - 2, sensors.delay - (depth - 2)
            now = line[step % depth, row]
            newer, older = line[(step - whole) % depth, row], line[(step - whole - 1) % depth, row]
            for lane in each_lane(lanes):
                now[lane] = signal[lane]
                reading[lane] = newer[lane] + part * (older[lane] - newer[lane])
            for lane in each_lane(lanes if sensors.wraps[row] else 0):
                reading[lane] -= part * whole_turns(older[lane] - newer[lane])
            signal = reading
        bias, drift, walked = sensors.bias[row], sensors.drift[row], sensors.walked[row]
        for lane in each_lane(lanes):
            reading[lane] = signal[lane] + (bias + drift * clock[lane] + walked[lane])
