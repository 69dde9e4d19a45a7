"""From true features to what the controller sees: delay, bias, drift, noise, quantization and freezing."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Flags, Floats, LaneFlags, LaneFloats, Words
from steadyhold_core.jit.kernels import each_lane, inline
from steadyhold_sim.angles import whole_turns
from steadyhold_sim.hardware.noise import SENSOR, SENSOR_WALK, Noise, NoiseLanes, add_gaussian, add_noise


@dataclass(frozen=True)
class Sensors:
    """One value a feature, in the feature's unit: `drift` per second, `random_walk` per √s. `delay` is in s."""

    noise: Noise
    bias: Floats
    drift: Floats
    random_walk: Floats
    quantum: Floats
    delay: float

    @property
    def error_bound(self) -> Floats:
        """How far uniform noise and rounding can put a reading from the true value plus the bias."""
        return self.noise.uniform + self.quantum / 2

    def start(self, features: Floats, wraps: Flags, dt: float) -> "SensorLanes":
        """Before a run the craft is taken to have rested at its start, which fills the delay line."""
        delay = round(self.delay / dt, 9)
        depth = int(delay) + 2 if delay else 0
        rows, lanes = features.shape
        return SensorLanes(
            noise=self.noise.start(lanes),
            walk=Noise(np.zeros(rows), self.random_walk * np.sqrt(dt)).start(lanes),
            bias=self.bias.copy(),
            drift=self.drift * dt,
            quantum=self.quantum.copy(),
            delay=float(delay),
            distorts=int(bool(delay) or np.any([self.bias, self.drift, self.random_walk])),
            wraps=wraps.copy(),
            may_be_frozen=np.zeros(rows, bool),
            frozen=np.zeros((rows, lanes), bool),
            history=np.tile(features, (depth, 1, 1)),
            walked=np.zeros_like(features),
            stale=np.zeros_like(features),
        )


class SensorLanes(NamedTuple):
    """The sensors of a batch in flight. Times are in steps."""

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


@inline
def measure(
    sensors: SensorLanes,
    rows: int,
    counters: Words,
    step: int,
    clock: Floats,
    features: Floats,
    measured: Floats,
) -> None:
    signal = features
    if sensors.distorts:
        _distort(sensors, step, clock, features, measured)
        add_gaussian(sensors.walk, SENSOR_WALK, counters, sensors.walked)
        signal = measured
    add_noise(sensors.noise, rows, SENSOR, counters, signal, measured)
    for row in range(len(measured)):
        reading, quantum = measured[row], sensors.quantum[row]
        if quantum != 0.0:
            for lane in each_lane(len(reading)):
                reading[lane] = np.rint(reading[lane] / quantum) * quantum
        if sensors.may_be_frozen[row]:
            for lane in range(len(reading)):
                if sensors.frozen[row, lane]:
                    reading[lane] = sensors.stale[row, lane]


@inline
def _distort(sensors: SensorLanes, step: int, clock: Floats, features: Floats, measured: Floats) -> None:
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
