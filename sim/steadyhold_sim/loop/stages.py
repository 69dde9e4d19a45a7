"""The one closed loop: decide, actuate, integrate, measure. It serves single runs, campaigns and the window.

Each stage is a pass over all lanes, so that it vectorizes. The stages reach the loop as function pointers:
each is compiled apart, so a new controller compiles only itself.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from steadyhold_core.arrays import Flags, Floats, Indices, Integers, LaneFloats, LaneIndices, LaneWords
from steadyhold_core.jit.kernels import each_lane, inline, kernel
from steadyhold_core.jit.packing import Packed, Pointer, type_of
from steadyhold_sim.angles import wrap
from steadyhold_sim.hardware.actuators import ActuatorLanes, actuate
from steadyhold_sim.hardware.dwell import DwellLanes, keep_dwell
from steadyhold_sim.hardware.noise import NoiseLanes, next_step
from steadyhold_sim.hardware.sensors import SensorLanes, measure, take_outputs
from steadyhold_sim.integration import rk4
from steadyhold_sim.integration.integrator import Integration
from steadyhold_sim.integration.motion import Motion
from steadyhold_sim.loop.estimating import EstimatorLanes, estimate
from steadyhold_sim.loop.policy import Decide, Policy
from steadyhold_sim.metrics.margins import Margins, watch_margins
from steadyhold_sim.metrics.setpoints import ResponseLanes, watch_response
from steadyhold_sim.metrics.tally import Tally, spend, watch

_stage = partial(kernel, allocates=False)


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
    """The whole state of a batch in flight, but for its controller's memory."""

    step: Integers  # This and the next hold one value for all lanes.
    may_be_overridden: Flags
    counters: LaneWords
    override: LaneIndices
    motion: Motion
    spread: LaneFloats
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


def _loop(
    decide: Decide,
    act: Callable[[Lanes, Trace, int], None],
    integrate: Callable[[rk4.Steps, Motion, Motion, Indices], int],
    observe: Callable[[Lanes, Trace, int], int],
    plant: rk4.Steps,
    params: Any,
    memory: Floats,
    lanes: Lanes,
    motion: Motion,
    spare: Motion,
    places: Indices,
    trace: Trace,
    first_row: int,
    steps: int,
    resumes: bool,
) -> bool:
    """True if it broke off within a step, for lanes that RK4 rejected. Once they are moved, it `resumes` there."""
    for row in range(first_row, first_row + steps):
        if row > first_row or not resumes:
            decide(params, memory, lanes.measured, lanes.action)
            act(lanes, trace, row)
            if integrate(plant, motion, spare, places):
                return True
        lanes.step[0] += 1
        if observe(lanes, trace, row + 1) == 0:
            break
    return False


@cache
def _acting(inputs: int, has_dwell: bool) -> Callable[[Lanes, Trace, int], None]:
    def act(lanes: Lanes, trace: Trace, row: int) -> None:
        action = lanes.action
        if lanes.may_be_overridden[0]:
            for lane in range(len(action)):
                if lanes.override[lane] >= 0:
                    action[lane] = lanes.override[lane]
        if has_dwell:
            keep_dwell(lanes.dwell, lanes.tally.previous_action, action)
        actuate(
            lanes.actuators, inputs, lanes.step[0], action, lanes.disturbance, lanes.counters, lanes.applied
        )
        spend(lanes.tally, inputs, action, lanes.applied)
        _record(lanes.measured, trace.measured, row)
        if len(lanes.estimator.work):
            _record(lanes.readings, trace.readings, row)
        _record(lanes.applied, trace.applied, row)
        for lane in range(len(trace.action)):
            trace.action[lane, row] = action[lane]

    return _stage(act, key=f"{inputs} {has_dwell}")


@cache
def _observing(
    features: int, outputs: int, has_constraints: bool, has_estimator: bool
) -> Callable[[Lanes, Trace, int], int]:
    """`outputs` is 0 where the sensors measure the features themselves."""
    has_outputs, readings = outputs > 0, outputs or features

    def observe(lanes: Lanes, trace: Trace, row: int) -> int:
        """Judge, measure and record the state just reached. Returns how many runs go on."""
        tally, motion, measured = lanes.tally, lanes.motion, lanes.measured
        wrap(tally.wrapping, tally.target, motion.features)
        if has_constraints:
            watch_margins(lanes.margins, tally, motion)
        flying = watch(tally, features, motion.features, motion.swing)
        if lanes.response.has_moved[0]:
            watch_response(lanes.response, motion.features)
        next_step(lanes.counters)
        sensed = motion.features
        if has_outputs:
            take_outputs(lanes.sensors, motion.features)
            sensed = lanes.sensors.outputs
        measure(lanes.sensors, readings, lanes.counters, lanes.step[0], tally.clock, sensed, lanes.readings)
        if has_estimator:
            estimate(lanes.estimator, lanes.step[0], lanes.actuators.commands, lanes.action)
        if flying < len(lanes.action):
            for lane in range(len(lanes.action)):
                if not tally.alive[lane]:
                    for feature in range(len(measured)):
                        measured[feature, lane] = np.nan
        _record(motion.state, trace.state, row)
        _record(motion.features, trace.features, row)
        return flying

    return _stage(observe, key=f"{features} {outputs} {has_constraints} {has_estimator}")


@inline
def _record(values: Floats, record: Floats, row: int) -> None:
    for lane in each_lane(len(record)):  # No lanes, when nothing is recorded.
        for index in range(len(values)):
            record[lane, row, index] = values[index, lane]


class BatchLoop:
    """The loop round one controller, plant and batch. Making it observes the start."""

    def __init__(self, policy: Policy, integration: Integration, memory: Floats, packed: Any) -> None:
        act = _acting(len(packed.applied), len(packed.dwell.wait) > 0)
        sizes = len(packed.motion.features), len(packed.sensors.outputs)
        observe = _observing(*sizes, len(packed.margins.least) > 0, len(packed.estimator.work) > 0)
        observe(packed, UNRECORDED, 0)
        self._parts = act, integration, observe, memory, packed
        self.set_policy(policy)

    def set_policy(self, policy: Policy) -> None:
        act, integration, observe, memory, packed = self._parts
        self._run: Callable[..., bool] = _loop
        integrator = integration.integrator
        plant, integrate = integrator.dynamics.steps, integrator.dynamics.advance_for(len(packed.action))
        stages: tuple[Any, ...] = policy.decide, act, integrate, observe
        if policy.is_compiled and integrator.is_compiled:
            kinds = type_of(plant), policy.params_type, type_of(packed)
            self._run, stages = _compiled(stages, *kinds, type_of(integration.spare))
        room = integration.packed, integration.spare, integration.places
        self._arguments = (*stages, plant, policy.params, memory, packed, *room)

    def run(self, trace: Packed, first_row: int, steps: int, resumes: bool) -> bool:
        return self._run(*self._arguments, trace, first_row, steps, resumes)


@cache
def _compiled(
    stages: tuple[Any, ...], plant: Any, params: Any, lanes: Any, motion: Any
) -> tuple[Callable[..., bool], tuple[Any, ...]]:
    """The loop and its `stages`, for arguments of these types."""
    matrix, indices = type_of(np.empty((0, 0))), type_of(np.empty(0, np.int32))
    trace, whole, flag = type_of(UNRECORDED), type_of(0), type_of(True)
    passed = lanes, trace, whole
    arguments = (params, matrix, matrix, indices), passed, (plant, motion, motion, indices), passed
    pointers = tuple(map(Pointer, stages, arguments))
    rest = plant, params, matrix, lanes, motion, motion, indices, trace, whole, whole, flag
    return _compiled_loop((*map(type_of, pointers), *rest)).call, pointers


@cache
def _compiled_loop(arguments: tuple[Any, ...]) -> Pointer:
    return Pointer(_stage(_loop, key=str(arguments)), arguments)
