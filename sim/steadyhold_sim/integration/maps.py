"""A period of a plant that is a map: one call of its function, with nothing to integrate."""

from collections.abc import Callable
from typing import Any

import numpy as np

from steadyhold_core.jit.kernels import each_lane, on_stack, unrolled
from steadyhold_core.jit.tuples import column, set_column
from steadyhold_sim.integration.motion import UNDEFINED, Motion
from steadyhold_sim.integration.on_arrays import ArrayRates
from steadyhold_sim.integration.rk4 import TILE, Steps, Variant
from steadyhold_sim.plants.plant import Vector


def map_steps(step: Callable[..., Vector], like: tuple[Any, ...], variant: Variant) -> Steps:
    """As `rk4_steps`. A map is given the period's mean input, and a lane is rejected if it gives no number."""
    dispersed, traced = variant
    state_like, command_like, parameters_like = like
    rows, inputs = len(state_like), len(command_like)

    def steps(motion: Motion, lanes: int, _substeps: int) -> int:
        state, forcing, parameters = motion.state, motion.forcing, motion.parameters
        shared, all_rejections = column(parameters, 0, parameters_like), 0
        command = on_stack(inputs, TILE, np.float64)
        before = on_stack(rows, TILE, np.float64)
        for first in range(0, lanes, TILE):
            count, rejections = min(TILE, lanes - first), 0
            for lane in each_lane(count):
                set_column(command, lane, column(forcing[0], first + lane, command_like))
            for part in range(1, len(forcing)):
                for row in range(inputs):
                    for lane in range(count):
                        command[row, lane] += (forcing[part, row, first + lane] - command[row, lane]) / (
                            part + 1
                        )
            for lane in each_lane(count):
                p = column(parameters, first + lane, parameters_like) if dispersed else shared
                x = column(state, first + lane, state_like)
                set_column(before, lane, x)
                set_column(state, first + lane, step(x, column(command, lane, command_like), p))
            for row in unrolled(rows):
                origin = motion.origin[row]
                for lane in each_lane(count):
                    at = np.uint64(first + lane)
                    motion.swing[row, at] = size = abs(state[row, at] - origin)
                    rejections += not size < np.inf
            if traced:
                for point in range(len(motion.waypoints)):
                    for lane in each_lane(count):
                        start, end = column(before, lane, state_like), column(state, first + lane, state_like)
                        set_column(motion.waypoints[point], first + lane, end if point else start)
            for lane in range(count if rejections else 0):
                for row in range(rows):
                    if not motion.swing[row, first + lane] < np.inf:
                        motion.rejected[first + lane] = True
                        set_column(motion.before, first + lane, column(before, lane, state_like))
            all_rejections += rejections
        return all_rejections

    return steps


@np.errstate(all="ignore")
def map_on_arrays(step: ArrayRates, motion: Motion) -> int:
    """As `advance_on_arrays`."""
    lanes = np.flatnonzero(motion.alive)
    if not len(lanes):
        return 0
    motion.before[:] = motion.state
    after = step(motion.before[:, lanes], motion.forcing.mean(axis=0)[:, lanes], motion.parameters[:, lanes])
    motion.state[:, lanes], motion.swing[:, lanes] = after, np.abs(after - motion.origin[:, None])
    motion.waypoints[:1], motion.waypoints[1:] = motion.before, motion.state
    motion.rejected[lanes] = ~np.isfinite(after).all(axis=0)
    return int(motion.rejected.sum())


def fail_rejected(motion: Motion) -> None:
    """No smaller step can help a map. It leaves a failed lane as `rosenbrock.advance_rejected` does."""
    lanes = np.flatnonzero(motion.rejected)
    motion.failure[lanes], motion.features[:, lanes], motion.rejected[lanes] = UNDEFINED, np.nan, False
    motion.forcing[0][:, lanes] = motion.forcing.mean(axis=0)[:, lanes]
