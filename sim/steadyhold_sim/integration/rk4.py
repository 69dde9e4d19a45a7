"""Classical RK4 on many lanes at once, which also tells where its steps were too long.

On x' = Ax + b, with z = hA, the stages give k4 − k1 ≈ z k1 and k4 − 2 k3 + k1 = z³ k1 / 4, and a step errs by z⁵/120
of the motion. So their ratio bounds the error with no further call of the plant. A jump in the plant's function
makes the ratio about 1.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steadyhold_core.arrays import Floats, Indices
from steadyhold_core.jit.arithmetic import greater, multiply_add
from steadyhold_core.jit.kernels import each_lane, inline, kernel, on_stack, subroutine, unrolled
from steadyhold_core.jit.tuples import column, moved, set_column
from steadyhold_sim.integration.motion import Motion, turning
from steadyhold_sim.integration.waypoints import trace_step
from steadyhold_sim.plants.plant import Vector, same

Steps = Callable[[Motion, int, int], int]
"""(motion, lanes, substeps): move the first `lanes` over a period. Zero if none was rejected."""

TILE = 64  # So many lanes stay in the processor's nearest cache.
RETRIES = (2, 8, 48)
"""A rejected period is taken again in so many times the steps."""

_NEGLIGIBLE = 0.25  # half-widths; motion smaller than this is held to an absolute error


class Variant(NamedTuple):
    """What a plant's steps are compiled for."""

    dispersed: bool
    """If not, the first lane's parameters serve for all."""
    traced: bool
    """Whether to leave waypoints."""


@inline
def longest_step(motion: Motion, steps: int) -> float:
    """The greatest z, in a period of so many `steps`."""
    return float((120 * (motion.tolerance / steps)) ** 0.2)


@inline
def error_floor(motion: Motion) -> float:
    """What is negligible, or lost in the rounding of the state."""
    floor = _NEGLIGIBLE * motion.tolerance
    for row in range(len(motion.origin)):
        floor += 2.0**-50 * abs(motion.origin[row]) * motion.weight[row]
    return floor


def rk4_steps(
    rates: Callable[..., Vector], features_of: Callable[..., Vector], like: tuple[Any, ...], variant: Variant
) -> Steps:
    """`like` has a state, a command and parameters."""
    dispersed, traced = variant
    state_like, command_like, parameters_like = like
    rows, has_own_features = len(state_like), features_of is not same
    features_like = (0.0,) * len(features_of((1.0,) * rows))

    def steps(motion: Motion, lanes: int, substeps: int) -> int:
        state, forcing, parameters = motion.state, motion.forcing, motion.parameters
        total_steps = len(forcing) * substeps
        step, longest, floor = motion.dt / total_steps, longest_step(motion, total_steps), error_floor(motion)
        constants = on_stack(rows, 2, np.float64)
        for row in unrolled(rows):
            constants[row, 0], constants[row, 1] = motion.weight[row], motion.origin[row]
        weight, origin = column(constants, 0, state_like), column(constants, 1, state_like)
        shared, all_rejections = column(parameters, 0, parameters_like), 0
        control = on_stack(rows, TILE, np.float64)
        probe = on_stack(rows, TILE, np.float64)
        total = on_stack(rows, TILE, np.float64)
        before = on_stack(rows, TILE, np.float64)
        later = on_stack(rows, TILE, np.float64)
        excess = on_stack(1, TILE, np.float64)
        earlier = on_stack(rows, TILE, np.float64)
        for first in range(0, lanes, TILE):
            count = min(TILE, lanes - first)
            if has_own_features and substeps != motion.substeps:  # A retry is given only the state.
                for lane in each_lane(count):
                    set_column(
                        motion.features, first + lane, features_of(column(state, first + lane, state_like))
                    )
            for substep in range(total_steps):
                command, start, rejections = forcing[substep // substeps], later if substep else before, 0
                # One pass for each stage: a whole step is too long a chain for the processor to overlap lanes.
                for lane in each_lane(count):
                    p = column(parameters, first + lane, parameters_like) if dispersed else shared
                    x = column(state, first + lane, state_like)
                    slope = rates(x, column(command, first + lane, command_like), p)
                    set_column(start, lane, x)
                    set_column(control, lane, moved(x, step / 2, slope))
                    set_column(total, lane, moved(x, step / 6, slope))
                for stage in range(2):
                    reach, source = (step, probe) if stage else (step / 2, control)
                    for lane in each_lane(count):
                        p = column(parameters, first + lane, parameters_like) if dispersed else shared
                        u = column(command, first + lane, command_like)
                        slope = rates(column(source, lane, state_like), u, p)
                        set_column(probe, lane, moved(column(start, lane, state_like), reach, slope))
                        set_column(total, lane, moved(column(total, lane, state_like), step / 3, slope))
                for lane in each_lane(count):
                    p = column(parameters, first + lane, parameters_like) if dispersed else shared
                    u = column(command, first + lane, command_like)
                    slope = rates(column(probe, lane, state_like), u, p)
                    set_column(state, first + lane, moved(column(total, lane, state_like), step / 6, slope))
                    set_column(total, lane, slope)
                if substep:
                    for lane in each_lane(count):
                        set_column(earlier, lane, column(motion.swing, first + lane, features_like))
                for lane in each_lane(count):
                    at = np.uint64(first + lane)  # An index that might be negative would be gathered.
                    third = second = 0.0
                    for row in unrolled(rows):  # Each of these is halved.
                        lead = control[row, lane] - start[row, lane]
                        bend = multiply_add(-step / 2, total[row, lane], lead)
                        jerk = multiply_add(step / 2, total[row, lane], control[row, lane] - probe[row, lane])
                        third = multiply_add(abs(jerk), weight[row], third)
                        second = multiply_add(
                            multiply_add(longest / 2, abs(lead), abs(bend)), weight[row], second
                        )
                        if not has_own_features:
                            motion.swing[row, at] = turning(start[row, lane] - origin[row], lead, bend)
                    excess[0, lane] = over = multiply_add(-longest * longest / 4, second, third)
                    rejections += not over <= floor  # NaN too.
                if has_own_features:
                    for lane in each_lane(count):
                        set_column(probe, lane, column(motion.features, first + lane, features_like))
                        set_column(
                            motion.features,
                            first + lane,
                            features_of(column(state, first + lane, state_like)),
                        )
                    for lane in each_lane(count):
                        set_column(total, lane, features_of(column(control, lane, state_like)))
                    for row in range(len(features_like)):
                        for lane in each_lane(count):
                            at, lead = np.uint64(first + lane), total[row, lane] - probe[row, lane]
                            bend = lead - (motion.features[row, at] - total[row, lane])
                            motion.swing[row, at] = turning(probe[row, lane] - motion.target[row], lead, bend)
                if traced:
                    left, toward = (probe, total) if has_own_features else (start, control)
                    trace_step(
                        motion.waypoints,
                        motion.weight,
                        first,
                        count,
                        substep,
                        total_steps,
                        left,
                        toward,
                        motion.features,
                    )
                if substep:
                    for row in range(len(features_like)):
                        for lane in each_lane(count):
                            at = np.uint64(first + lane)
                            motion.swing[row, at] = greater(earlier[row, lane], motion.swing[row, at]) + 0.0
                if rejections:
                    for lane in each_lane(count):
                        motion.rejected[np.uint64(first + lane)] |= not excess[0, lane] <= floor
                        set_column(motion.before, first + lane, column(before, lane, state_like))
                all_rejections += rejections
        return all_rejections

    return steps


@partial(kernel, allocates=False)
def advance(steps: Steps, motion: Motion, spare: Motion, places: Indices) -> int:
    """Move the live lanes over a period, and count those that RK4 cannot move accurately.

    `spare` and `places` are room for a tile of lanes. What a lane is given depends on that lane alone.
    """
    alive, lanes, all_alive = motion.alive, len(motion.alive), True
    for lane in each_lane(lanes):
        all_alive &= alive[lane]
    if not all_alive:
        _shadow_ended(motion, False)
    remaining = steps(motion, lanes, motion.substeps)
    for factor in RETRIES:
        if remaining == 0:
            break
        remaining = count = 0
        for lane in range(lanes):
            places[np.uint64(count)] = lane
            count += motion.rejected[lane] & alive[lane]
            motion.rejected[lane] = False
            if count == len(places) or (count and lane == lanes - 1):
                remaining += _retry(steps, motion, spare, places, count, factor * motion.substeps)
                count = 0
    if not all_alive:
        _shadow_ended(motion, True)
    return remaining


@subroutine
def _shadow_ended(motion: Motion, is_over: bool) -> None:
    """A test for ended runs would slow the steps, so their lanes shadow a live one until the period `is_over`."""
    alive, state, features, ended, live = motion.alive, motion.state, motion.features, motion.ended, 0
    while live < len(alive) - 1 and not alive[live]:
        live += 1
    for lane in range(len(alive)):
        if alive[lane]:
            continue
        for row in range(len(features)):
            if is_over:
                features[row, lane] = ended[len(state) + row, lane]
            else:
                ended[len(state) + row, lane] = features[row, lane]
        for row in range(len(state)):
            if is_over:
                state[row, lane] = ended[row, lane]
            else:
                ended[row, lane], state[row, lane] = state[row, lane], state[row, live]


@subroutine
def _retry(steps: Steps, motion: Motion, spare: Motion, places: Indices, count: int, substeps: int) -> int:
    """Take the period again for the first `count` of the lanes in `places`, and count those rejected again."""
    _gather(motion.before, places, count, spare.state)
    _gather(motion.parameters, places, count, spare.parameters)
    for part in range(len(motion.forcing)):
        _gather(motion.forcing[part], places, count, spare.forcing[part])
    remaining = 0
    if steps(spare, count, substeps):
        for place in range(count):
            motion.rejected[places[place]] = spare.rejected[place]
            remaining += spare.rejected[place]
            spare.rejected[place] = False
    _scatter(spare.state, places, count, motion.state)
    _scatter(spare.features, places, count, motion.features)
    _scatter(spare.swing, places, count, motion.swing)
    for point in range(len(motion.waypoints)):
        _scatter(spare.waypoints[point], places, count, motion.waypoints[point])
    return remaining


@subroutine
def _gather(source: Floats, places: Indices, count: int, target: Floats) -> None:
    first = np.uint64(places[0])
    for row in range(len(source)):
        if places[count - 1] - places[0] < count:  # They are neighbours, as where all lanes are rejected.
            for place in each_lane(count):
                target[row, place] = source[row, first + np.uint64(place)]
        else:
            for place in range(count):
                target[row, place] = source[row, np.uint32(places[place])]


@subroutine
def _scatter(source: Floats, places: Indices, count: int, target: Floats) -> None:
    first = np.uint64(places[0])
    for row in range(len(source)):
        if places[count - 1] - places[0] < count:
            for place in each_lane(count):
                target[row, first + np.uint64(place)] = source[row, place]
        else:
            for place in range(count):
                target[row, np.uint32(places[place])] = source[row, place]
