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
from steadyhold_sim.hardware.noise import NoiseLanes, next_step
from steadyhold_sim.hardware.sensors import SensorLanes, measure
from steadyhold_sim.integration import rk4
from steadyhold_sim.integration.integrator import Integration
from steadyhold_sim.integration.motion import Motion
from steadyhold_sim.loop.policy import Decide, Policy
from steadyhold_sim.metrics.margins import Margins, watch_margins
from steadyhold_sim.metrics.tally import Tally, spend, watch

_stage = partial(kernel, allocates=False)


class Trace(NamedTuple):
    """What some steps did, indexed [lane, step]. `state` and `features` have a row more than there are steps."""

    state: Floats
    features: Floats
    measured: Floats
    action: Indices
    applied: Floats


UNRECORDED: Any = Packed(
    Trace(*np.empty((3, 0, 0, 0)), action=np.empty((0, 0), np.int32), applied=np.empty((0, 0, 0)))  # type: ignore[misc]
)


class Lanes(NamedTuple):
    """The whole state of a batch in flight, but for its controller's memory."""

    step: Integers  # This and the next hold one value for all lanes.
    may_be_overridden: Flags
    counters: LaneWords
    override: LaneIndices
    motion: Motion
    spread: LaneFloats
    measured: LaneFloats
    action: LaneIndices
    applied: Floats
    disturbance: NoiseLanes
    sensors: SensorLanes
    actuators: ActuatorLanes
    tally: Tally
    margins: Margins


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
def _acting(inputs: int) -> Callable[[Lanes, Trace, int], None]:
    def act(lanes: Lanes, trace: Trace, row: int) -> None:
        action = lanes.action
        if lanes.may_be_overridden[0]:
            for lane in range(len(action)):
                if lanes.override[lane] >= 0:
                    action[lane] = lanes.override[lane]
        actuate(lanes.actuators, inputs, action, lanes.disturbance, lanes.counters, lanes.applied)
        spend(lanes.tally, inputs, action, lanes.applied)
        _record(lanes.measured, trace.measured, row)
        _record(lanes.applied, trace.applied, row)
        for lane in range(len(trace.action)):
            trace.action[lane, row] = action[lane]

    return _stage(act, key=str(inputs))


@cache
def _observing(features: int, has_constraints: bool) -> Callable[[Lanes, Trace, int], int]:
    def observe(lanes: Lanes, trace: Trace, row: int) -> int:
        """Judge, measure and record the state just reached. Returns how many runs go on."""
        tally, motion, measured = lanes.tally, lanes.motion, lanes.measured
        wrap(tally.wrapping, tally.target, motion.features)
        if has_constraints:
            watch_margins(lanes.margins, tally, motion)
        flying = watch(tally, features, motion.features, motion.swing)
        next_step(lanes.counters)
        measure(
            lanes.sensors, features, lanes.counters, lanes.step[0], tally.clock, motion.features, measured
        )
        wrap(tally.wrapping, tally.target, measured)
        if flying < len(lanes.action):
            for lane in range(len(lanes.action)):
                if not tally.alive[lane]:
                    for feature in range(len(measured)):
                        measured[feature, lane] = np.nan
        _record(motion.state, trace.state, row)
        _record(motion.features, trace.features, row)
        return flying

    return _stage(observe, key=f"{features} {has_constraints}")


@inline
def _record(values: Floats, record: Floats, row: int) -> None:
    for lane in each_lane(len(record)):  # No lanes, when nothing is recorded.
        for index in range(len(values)):
            record[lane, row, index] = values[index, lane]


class BatchLoop:
    """The loop round one controller, plant and batch. Making it observes the start."""

    def __init__(self, policy: Policy, integration: Integration, memory: Floats, packed: Any) -> None:
        act = _acting(len(packed.applied))
        observe = _observing(len(packed.measured), len(packed.margins.least) > 0)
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
