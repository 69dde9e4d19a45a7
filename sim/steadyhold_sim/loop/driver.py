"""The one closed loop: decide, act, integrate, observe. It serves single runs, campaigns and the window.

Its parts reach it as function pointers, so a new controller or plant compiles only itself.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from steadyhold_core.arrays import Floats, Indices
from steadyhold_core.jit.kernels import kernel
from steadyhold_core.jit.packing import Chain, Packed, Pointer, type_of
from steadyhold_sim.integration import rk4
from steadyhold_sim.integration.integrator import Integration
from steadyhold_sim.integration.motion import Motion
from steadyhold_sim.loop.policy import Decide, Policy
from steadyhold_sim.loop.stages import UNRECORDED, Lanes, Stage, Trace, acting, observing

_MATRIX, _INDICES = type_of(np.empty((0, 0))), type_of(np.empty(0, np.int32))
_TRACE, _WHOLE, _FLAG = type_of(UNRECORDED), type_of(0), type_of(True)


def _loop(
    act: Stage,
    observe: Stage,
    decide: Decide,
    integrate: Callable[[rk4.Steps, Motion, Motion, Indices], int],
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
        observe(lanes, trace, row + 1)
        if lanes.tally.running[0] == 0:
            break
    return False


class BatchLoop:
    """The loop round one controller, plant and batch. Making it observes the start."""

    def __init__(self, policy: Policy, integration: Integration, memory: Floats, packed: Any) -> None:
        self._integration, self._memory, self._packed = integration, memory, packed
        self._stages: dict[bool, tuple[Chain, Chain]] = {}
        _, observe = self._chains(False)
        observe(packed, UNRECORDED, 0)
        self.set_policy(policy)

    def set_policy(self, policy: Policy) -> None:
        integration, packed = self._integration, self._packed
        self._run: Callable[..., bool] = _loop
        integrator = integration.integrator
        plant, integrate = integrator.dynamics.steps, integrator.dynamics.advance_for(len(packed.action))
        parts: tuple[Any, ...] = policy.decide, integrate
        if policy.is_compiled and integrator.is_compiled:
            kinds = type_of(self._chains(False)[0]), type_of(plant), policy.params_type, type_of(packed)
            self._run, parts = _compiled(*parts, *kinds, type_of(integration.spare))
        room = integration.packed, integration.spare, integration.places
        self._arguments = (*parts, plant, policy.params, self._memory, packed, *room)

    def choose_stages_again(self) -> None:
        """After an event, which may call for a stage that was not needed before."""
        self._stages.clear()

    def run(self, trace: Packed, first_row: int, steps: int, resumes: bool) -> bool:
        chains = self._chains(trace is not UNRECORDED)
        return self._run(*chains, *self._arguments, trace, first_row, steps, resumes)

    def _chains(self, is_recorded: bool) -> tuple[Chain, Chain]:
        if is_recorded not in self._stages:
            lanes, kind = self._packed.record, type_of(self._packed)
            act, observe = tuple(acting(lanes, is_recorded)), tuple(observing(lanes, is_recorded))
            self._stages[is_recorded] = _chain(act, kind), _chain(observe, kind)
        return self._stages[is_recorded]


@cache
def _chain(stages: tuple[Stage, ...], lanes: Any) -> Chain:
    return Chain([Pointer(stage, (lanes, _TRACE, _WHOLE)) for stage in stages])


@cache
def _compiled(
    decide: Decide, integrate: Any, chain: Any, plant: Any, params: Any, lanes: Any, motion: Any
) -> tuple[Callable[..., bool], tuple[Pointer, Pointer]]:
    """The loop, and pointers to `decide` and `integrate`, for arguments of these types."""
    pointers = (
        Pointer(decide, (params, _MATRIX, _MATRIX, _INDICES)),
        Pointer(integrate, (plant, motion, motion, _INDICES)),
    )
    rest = plant, params, _MATRIX, lanes, motion, motion, _INDICES, _TRACE, _WHOLE, _WHOLE, _FLAG
    return _compiled_loop((chain, chain, *map(type_of, pointers), *rest)).call, pointers


@cache
def _compiled_loop(arguments: tuple[Any, ...]) -> Pointer:
    return Pointer(kernel(_loop, key=str(arguments), allocates=False), arguments)
