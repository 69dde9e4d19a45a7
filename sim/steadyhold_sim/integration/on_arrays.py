"""RK4 for a plant in plain Python that takes the states of many lanes at once. `rk4` explains the method."""

from collections.abc import Callable

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.jit.kernels import kernel
from steadyhold_sim.integration.motion import Motion, turning
from steadyhold_sim.integration.rk4 import RETRIES, error_floor, longest_step
from steadyhold_sim.integration.waypoints import trace_step

ArrayRates = Callable[[Floats, Floats, Floats], Floats]
"""(states, commands, flattened parameters), each with a column a lane."""

_trace_step = kernel(trace_step, allocates=False)


@np.errstate(all="ignore")
def advance_on_arrays(rates: ArrayRates, motion: Motion) -> int:
    """As `rk4.advance`."""
    lanes: Integers = np.flatnonzero(motion.alive)
    motion.before[:] = motion.state
    for factor in (1, *RETRIES):
        if len(lanes):
            lanes = _period(rates, motion, lanes, factor * motion.substeps)
    motion.rejected[lanes] = True
    return len(lanes)


def _period(rates: ArrayRates, motion: Motion, lanes: Integers, substeps: int) -> Integers:
    """Move `lanes` from where they were `before`, and give those for which the steps were too long."""
    state, forcing, parameters, waypoints = (
        values.take(lanes, axis=-1)
        for values in (motion.before, motion.forcing, motion.parameters, motion.waypoints)
    )
    total_steps = len(forcing) * substeps
    step, longest, floor = motion.dt / total_steps, longest_step(motion, total_steps), error_floor(motion)
    weight, swing, is_accurate = motion.weight[:, None], np.zeros_like(state), np.ones(len(lanes), bool)
    for substep in range(total_steps):
        start, command = state, forcing[substep // substeps]
        first = rates(start, command, parameters)
        control = start + step / 2 * first
        second = rates(control, command, parameters)
        third = rates(start + step / 2 * second, command, parameters)
        probe = start + step * third
        last = rates(probe, command, parameters)
        state = start + step / 6 * first + step / 3 * second + step / 3 * third + step / 6 * last

        lead = control - start
        bend, jerk = lead - step / 2 * last, step / 2 * last + (control - probe)
        allowed = longest * longest / 4 * (longest / 2 * np.abs(lead) + np.abs(bend))
        is_accurate &= ((np.abs(jerk) - allowed) * weight).sum(axis=0) <= floor
        if not is_accurate.any():
            break
        swing = np.maximum(swing, turning(start - motion.origin[:, None], lead, bend))
        if len(waypoints):
            _trace_step(waypoints, motion.weight, 0, len(lanes), substep, total_steps, start, control, state)
    motion.state[:, lanes], motion.swing[:, lanes], motion.waypoints[..., lanes] = state, swing, waypoints
    return lanes[~is_accurate]
