"""The one closed loop: decide, actuate, integrate, measure. It serves single runs, campaigns and the window.

Each stage is a pass over all lanes, so that it vectorizes. The stages reach the loop as function pointers:
each is compiled apart, so a new controller compiles only itself.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from importlib import import_module
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import is_jitted

from sim import integrator
from sim.actuators import ActuatorLanes, actuate
from sim.arrays import Flags, Floats, Indices, Integers, LaneFloats, LaneIndices, LaneWords
from sim.integrator import Integrator
from sim.noise import NoiseLanes, next_step
from sim.packing import Packed, Pointer
from sim.sensors import SensorLanes, measure
from sim.tally import Tally, spend, watch
from steadyhold_jit import each_lane, inline, kernel

Decide = Callable[[Any, Floats, Floats, Indices], None]

_stage = partial(kernel, allocates=False)


@dataclass(frozen=True)
class Policy:
    """A controller as the loop sees it: `decide(params, memory, measured, action)`, for all lanes at once.

    `measured` is (features, lanes), and NaN in a lane whose run has ended. `action` comes in holding the last
    commanded action indices, and leaves with the new ones. `memory` is (rows, lanes) and starts at zero; its
    first rows become metrics under the names in `counters`. If `decide` is not a kernel, the loop runs
    uncompiled around it. A controller that learns has a `pupil`: `pupil.taught(measured, action)` gives the
    policy after that correction.
    """

    decide: Decide
    params: Any = ()
    memory_rows: int = 0
    counters: tuple[str, ...] = ()
    pupil: Any = None

    @property
    def is_compiled(self) -> bool:
        return bool(is_jitted(self.decide))

    @cached_property
    def params_type(self) -> Any:
        return numba.typeof(self.params)

    def __reduce__(self) -> tuple[Any, ...]:
        """A module's kernel travels by name; sent whole, it would be compiled again on each worker."""
        rest = self.params, self.memory_rows, self.counters, self.pupil
        if (
            self.is_compiled
            and getattr(sys.modules[self.decide.__module__], self.decide.__name__, None) is self.decide
        ):
            return _policy_by_name, (self.decide.__module__, self.decide.__name__, *rest)
        return Policy, (self.decide, *rest)


def _policy_by_name(module: str, name: str, *rest: Any) -> Policy:
    return Policy(getattr(import_module(module), name), *rest)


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

    dt: float
    step: Integers  # This and the next two hold one value for all lanes.
    substeps: Integers
    may_be_overridden: Flags
    counters: LaneWords
    override: LaneIndices
    state: LaneFloats
    features: LaneFloats
    spread: LaneFloats
    parameters: LaneFloats
    measured: LaneFloats
    action: LaneIndices
    applied: Floats
    disturbance: NoiseLanes
    sensors: SensorLanes
    actuators: ActuatorLanes
    tally: Tally


def _loop(
    decide: Decide,
    act: Callable[[Lanes, Trace, int], None],
    integrate: Integrator,
    observe: Callable[[Lanes, Trace, int], int],
    params: Any,
    memory: Floats,
    lanes: Lanes,
    trace: Trace,
    first_row: int,
    steps: int,
) -> None:
    forcing, alive = lanes.actuators.forcing, lanes.tally.alive
    for row in range(first_row, first_row + steps):
        decide(params, memory, lanes.measured, lanes.action)
        act(lanes, trace, row)
        integrate(lanes.state, forcing, lanes.parameters, alive, lanes.dt, lanes.substeps[0], lanes.features)
        lanes.step[0] += 1
        if observe(lanes, trace, row + 1) == 0:
            break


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
def _observing(features: int) -> Callable[[Lanes, Trace, int], int]:
    def observe(lanes: Lanes, trace: Trace, row: int) -> int:
        """Judge, measure and record the state just reached. Returns how many runs go on."""
        tally, measured = lanes.tally, lanes.measured
        flying = watch(tally, features, lanes.features)
        next_step(lanes.counters)
        measure(lanes.sensors, features, lanes.counters, lanes.step[0], tally.clock, lanes.features, measured)
        if flying < len(lanes.action):
            for lane in range(len(lanes.action)):
                if not tally.alive[lane]:
                    for feature in range(len(measured)):
                        measured[feature, lane] = np.nan
        _record(lanes.state, trace.state, row)
        _record(lanes.features, trace.features, row)
        return flying

    return _stage(observe, key=str(features))


@inline
def _record(values: Floats, record: Floats, row: int) -> None:
    for lane in each_lane(len(record)):  # No lanes, when nothing is recorded.
        for index in range(len(values)):
            record[lane, row, index] = values[index, lane]


class Loop:
    """The loop round one controller, plant and batch. Making it observes the start."""

    def __init__(self, policy: Policy, integrate: Integrator, memory: Floats, packed: Any) -> None:
        act, observe = _acting(len(packed.applied)), _observing(len(packed.features))
        observe(packed, UNRECORDED, 0)
        self._parts = act, integrate, observe, memory, packed
        self.set_policy(policy)

    def set_policy(self, policy: Policy) -> None:
        act, integrate, observe, memory, packed = self._parts
        self._run: Callable[..., None] = _loop
        stages: tuple[Any, ...] = policy.decide, act, integrate, observe
        if policy.is_compiled and is_jitted(integrate):
            self._run, stages = _compiled(stages, policy.params_type, packed._numba_type_)
        self._arguments = (*stages, policy.params, memory, packed)

    def run(self, trace: Packed, first_row: int, steps: int) -> None:
        self._run(*self._arguments, trace, first_row, steps)


@cache
def _compiled(
    stages: tuple[Any, ...], params: Any, lanes: Any
) -> tuple[Callable[..., None], tuple[Any, ...]]:
    matrix, passed = numba.float64[:, ::1], (lanes, numba.typeof(UNRECORDED), numba.int64)
    arguments = (params, matrix, matrix, numba.int32[::1]), passed, integrator.SIGNATURE.args, passed
    pointers = tuple(map(Pointer, stages, arguments))
    return _compiled_loop((*map(numba.typeof, pointers), params, matrix, *passed, numba.int64)), pointers


@cache
def _compiled_loop(arguments: tuple[Any, ...]) -> Callable[..., None]:
    # The types are known to fit, so a call need not go through the dispatcher.
    loop: Any = _stage(_loop, signature=numba.void(*arguments))
    return loop.get_overload(arguments)  # type: ignore[no-any-return]
