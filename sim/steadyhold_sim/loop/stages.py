"""What a step does before and after the plant moves, as a list of stages. Each is a pass over all lanes.

Each stage is compiled apart, and only once a batch needs it: a plant with no lag never pays for compiling one.
Only the few that are written out row by row are compiled again for another count of rows.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from steadyhold_core.arrays import Flags, Floats, Indices, Integers, LaneFloats, LaneIndices, LaneWords
from steadyhold_core.jit.kernels import each_lane, fixed, inline, kernel, unrolled
from steadyhold_core.jit.packing import Packed
from steadyhold_sim.angles import wrap
from steadyhold_sim.hardware.actuators import (
    ActuatorLanes,
    add_load,
    degrade,
    delay_commands,
    lag,
    look_up_commands,
)
from steadyhold_sim.hardware.dwell import DwellLanes, keep_dwell
from steadyhold_sim.hardware.noise import (
    DISTURBANCE,
    SENSOR,
    SENSOR_WALK,
    NoiseLanes,
    add_gaussian,
    add_uniform,
    hashed,
    with_uniform,
)
from steadyhold_sim.hardware.sensors import SensorLanes, distort, read_out, take_outputs
from steadyhold_sim.integration.motion import Motion
from steadyhold_sim.loop.estimating import EstimatorLanes, estimate
from steadyhold_sim.metrics.margins import Margins, watch_margins
from steadyhold_sim.metrics.setpoints import ResponseLanes, watch_response
from steadyhold_sim.metrics.tally import Tally, spend, watch, watch_limits


class Trace(NamedTuple):
    """What some steps did, indexed [lane, step]. `state` and `features` have a row more than there are steps."""

    state: Floats
    features: Floats
    measured: Floats
    action: Indices
    applied: Floats
    readings: Floats
    """What the sensors gave an estimator, which made `measured` of it. With none, this has no columns."""


_NOTHING = np.empty((0, 0, 0))
UNRECORDED: Any = Packed(Trace(_NOTHING, _NOTHING, _NOTHING, np.empty((0, 0), np.int32), _NOTHING, _NOTHING))


class Lanes(NamedTuple):
    """The whole state of a batch under way, but for its controller's memory."""

    step: Integers  # This and the next hold one value for all lanes.
    may_be_overridden: Flags
    counters: LaneWords
    override: LaneIndices
    motion: Motion
    spread: LaneFloats
    sensed: Floats  # The features, or the sensors' outputs where they have their own.
    readings: Floats  # The same array as the next, unless there is an estimator.
    measured: LaneFloats
    action: LaneIndices
    applied: Floats
    disturbance: NoiseLanes
    sensors: SensorLanes
    actuators: ActuatorLanes
    dwell: DwellLanes
    estimator: EstimatorLanes
    tally: Tally
    margins: Margins
    response: ResponseLanes


Stage = Callable[[Lanes, Trace, int], None]
"""(lanes, trace, the trace's row for this step)"""


def acting(lanes: Lanes, is_recorded: bool) -> Iterator[Stage]:
    """From the `action` decided to what the actuators give, `applied`, and what the plant feels, `forcing`."""
    actuators, inputs = lanes.actuators, len(lanes.applied)
    if lanes.may_be_overridden[0]:
        yield _compiled(_override)
    if len(lanes.dwell.wait):
        yield _compiled(_keep_dwell)
    is_ideal, is_scaled = actuators.ideal.all(), lanes.disturbance.is_scaled
    if is_ideal and not (len(actuators.line) or is_scaled):
        yield _commanding_and_disturbing(inputs)
    else:
        yield _commanding(inputs)
        if len(actuators.line):
            yield _compiled(_delay_commands)
        if not is_ideal:
            yield _compiled(_degrade)
        yield _disturbing(inputs, is_scaled)
    if lanes.disturbance.gaussian.any():
        yield _compiled(_disturb_normally)
    if len(actuators.load):
        yield _compiled(_add_load)
    if actuators.lags:
        yield _compiled(_lag)
    yield _spending(inputs, bool(lanes.tally.weights.rest.any()))
    if is_recorded:
        yield _compiled(_record_decision)


def observing(lanes: Lanes, is_recorded: bool) -> Iterator[Stage]:
    """Judge, measure and record the state just reached."""
    tally, sensors = lanes.tally, lanes.sensors
    if len(tally.wrapping):
        yield _compiled(_wrap_features)
    if len(lanes.margins.least):
        yield _compiled(_watch_margins)
    yield _watching(len(tally.target))
    if len(tally.limit_bound):
        yield _compiled(_watch_limits)
    if lanes.response.has_moved[0]:
        yield _compiled(_watch_response)
    if len(sensors.outputs):
        yield _compiled(_take_outputs)
    if sensors.distorts:
        yield _compiled(_distort)
    yield _measuring(len(lanes.readings), sensors.noise.is_scaled)
    if sensors.walk.gaussian.any() or sensors.noise.gaussian.any():
        yield _compiled(_measure_normally)
    if sensors.needs_read_out:
        yield _compiled(_read_out)
    if len(lanes.estimator.work):
        yield _compiled(_estimate)
    yield _compiled(_blank_ended)
    if is_recorded:
        yield _compiled(_record_state)


_stage = partial(kernel, allocates=False)
_compiled = cache(_stage)


def _override(lanes: Lanes, _trace: Trace, _row: int) -> None:
    for lane in range(len(lanes.action)):
        if lanes.override[lane] >= 0:
            lanes.action[lane] = lanes.override[lane]


def _keep_dwell(lanes: Lanes, _trace: Trace, _row: int) -> None:
    keep_dwell(lanes.dwell, lanes.tally.previous_action, lanes.action)


@cache
def _commanding_and_disturbing(inputs: int) -> Stage:
    """With nothing between them, the look-ups of the one overlap the arithmetic of the other."""

    def command_and_disturb(lanes: Lanes, _trace: Trace, _row: int) -> None:
        commands, bounds, forcing = (
            lanes.actuators.commands,
            lanes.disturbance.uniform,
            lanes.actuators.forcing[0],
        )
        for lane in each_lane(len(lanes.action)):
            chosen, word = np.uint32(lanes.action[lane]), hashed(lanes.counters[lane])
            for row in unrolled(inputs):
                lanes.applied[row, lane] = level = commands[row, chosen]
                forcing[row, lane] = with_uniform(level, word, DISTURBANCE + row, fixed(bounds, row), 1.0)

    return _stage(command_and_disturb, key=str(inputs))


@cache
def _commanding(inputs: int) -> Stage:
    def command(lanes: Lanes, _trace: Trace, _row: int) -> None:
        look_up_commands(lanes.actuators, inputs, lanes.action, lanes.applied)

    return _stage(command, key=str(inputs))


def _delay_commands(lanes: Lanes, _trace: Trace, _row: int) -> None:
    delay_commands(lanes.actuators, lanes.step[0], lanes.applied)


def _degrade(lanes: Lanes, _trace: Trace, _row: int) -> None:
    for row in range(len(lanes.applied)):
        if not lanes.actuators.ideal[row]:
            degrade(lanes.actuators, row, lanes.applied[row])


@cache
def _disturbing(inputs: int, is_scaled: bool) -> Stage:
    def disturb(lanes: Lanes, _trace: Trace, _row: int) -> None:
        forcing = lanes.actuators.forcing[0]
        add_uniform(lanes.disturbance, inputs, is_scaled, DISTURBANCE, lanes.counters, lanes.applied, forcing)

    return _stage(disturb, key=f"{inputs} {is_scaled}")


def _disturb_normally(lanes: Lanes, _trace: Trace, _row: int) -> None:
    add_gaussian(lanes.disturbance, DISTURBANCE, lanes.counters, lanes.actuators.forcing[0])


def _add_load(lanes: Lanes, _trace: Trace, _row: int) -> None:
    add_load(lanes.actuators, lanes.disturbance.scale)


def _lag(lanes: Lanes, _trace: Trace, _row: int) -> None:
    for row in range(len(lanes.applied)):
        lag(lanes.actuators, row, lanes.applied[row])


@cache
def _spending(inputs: int, has_rest: bool) -> Stage:
    def add_cost(lanes: Lanes, _trace: Trace, _row: int) -> None:
        spend(lanes.tally, inputs, has_rest, lanes.action, lanes.applied)

    return _stage(add_cost, key=f"{inputs} {has_rest}")


def _record_decision(lanes: Lanes, trace: Trace, row: int) -> None:
    _record(lanes.measured, trace.measured, row)
    if len(lanes.estimator.work):
        _record(lanes.readings, trace.readings, row)
    _record(lanes.applied, trace.applied, row)
    for lane in each_lane(len(trace.action)):
        trace.action[lane, row] = lanes.action[lane]


def _wrap_features(lanes: Lanes, _trace: Trace, _row: int) -> None:
    wrap(lanes.tally.wrapping, lanes.tally.target, lanes.motion.features)


def _watch_margins(lanes: Lanes, _trace: Trace, _row: int) -> None:
    watch_margins(lanes.margins, lanes.tally, lanes.motion)


@cache
def _watching(features: int) -> Stage:
    def judge(lanes: Lanes, _trace: Trace, _row: int) -> None:
        watch(lanes.tally, features, lanes.motion.features, lanes.motion.swing)

    return _stage(judge, key=str(features))


def _watch_limits(lanes: Lanes, _trace: Trace, _row: int) -> None:
    watch_limits(lanes.tally, lanes.motion.features, lanes.motion.swing)


def _watch_response(lanes: Lanes, _trace: Trace, _row: int) -> None:
    watch_response(lanes.response, lanes.motion.features)


def _take_outputs(lanes: Lanes, _trace: Trace, _row: int) -> None:
    take_outputs(lanes.sensors, lanes.motion.features)


def _distort(lanes: Lanes, _trace: Trace, _row: int) -> None:
    distort(lanes.sensors, lanes.step[0], lanes.tally.clock, lanes.sensed, lanes.readings)


@cache
def _measuring(outputs: int, is_scaled: bool) -> Stage:
    def measure(lanes: Lanes, _trace: Trace, _row: int) -> None:
        clean = lanes.readings if lanes.sensors.distorts else lanes.sensed
        add_uniform(lanes.sensors.noise, outputs, is_scaled, SENSOR, lanes.counters, clean, lanes.readings)

    return _stage(measure, key=f"{outputs} {is_scaled}")


def _measure_normally(lanes: Lanes, _trace: Trace, _row: int) -> None:
    add_gaussian(lanes.sensors.walk, SENSOR_WALK, lanes.counters, lanes.sensors.walked)
    add_gaussian(lanes.sensors.noise, SENSOR, lanes.counters, lanes.readings)


def _read_out(lanes: Lanes, _trace: Trace, _row: int) -> None:
    read_out(lanes.sensors, lanes.tally.clock, lanes.readings)


def _estimate(lanes: Lanes, _trace: Trace, _row: int) -> None:
    estimate(lanes.estimator, lanes.step[0], lanes.actuators.commands, lanes.action)


def _blank_ended(lanes: Lanes, _trace: Trace, _row: int) -> None:
    alive, measured = lanes.tally.alive, lanes.measured
    for lane in range(len(alive) if lanes.tally.running[0] < len(alive) else 0):
        if not alive[lane]:
            for feature in range(len(measured)):
                measured[feature, lane] = np.nan


def _record_state(lanes: Lanes, trace: Trace, row: int) -> None:
    _record(lanes.motion.state, trace.state, row)
    _record(lanes.motion.features, trace.features, row)


@inline
def _record(values: Floats, record: Floats, row: int) -> None:
    for lane in each_lane(len(record)):
        for index in range(len(values)):
            record[lane, row, index] = values[index, lane]
