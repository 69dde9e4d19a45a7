"""The lanes that RK4 rejects, one at a time, by an L-stable Rosenbrock method with steps of its own choosing.

It is RODAS, of order 4 with an error estimate of order 3 and dense output (Hairer and Wanner, Solving Ordinary
Differential Equations II). It stops at each jump in the plant's function, and slides where the state sticks.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.jit.kernels import kernel, subroutine
from steadyhold_sim.integration.motion import CHATTERS, TOO_FAST, UNDEFINED, Motion, PlantCall, turning
from steadyhold_sim.integration.sliding import (
    Evaluate,
    VectorField,
    add_surface,
    assign,
    combine,
    distance,
    dot,
    find_jump,
    new_field,
    rate_at,
    settle,
    stick,
)
from steadyhold_sim.integration.waypoints import offer_point, on_parabola

MOST_STEPS = 20_000
"""In one period."""

_MOST_JUMPS = 1000
_NEGLIGIBLE = 0.01  # half-widths; motion smaller than this is held to an absolute error
# Later steps get less and less of the tolerance, so that the errors of a period's many steps do not add up.
_MOST_TIGHTENING = 1000.0
_SHORTEST = 1e-12  # of a period

_GAMMA = 0.25
_LAST = (1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950)
_TO_STATE = np.array(
    [
        [0.0, 0.0, 0.0, 0.0, 0.0],
        [1.544, 0.0, 0.0, 0.0, 0.0],
        [0.9466785280815826, 0.2557011698983284, 0.0, 0.0, 0.0],
        [3.314825187068521, 2.896124015972201, 0.9986419139977817, 0.0, 0.0],
        [*_LAST, 0.0],
        [*_LAST, 1.0],
    ]
)
_TO_RATE = np.array(
    [
        [0.0, 0.0, 0.0, 0.0, 0.0],
        [-5.6688, 0.0, 0.0, 0.0, 0.0],
        [-2.430093356833875, -0.2063599157091915, 0.0, 0.0, 0.0],
        [-0.1073529058151375, -9.594562251023355, -20.47028614809616, 0.0, 0.0],
        [7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160, 0.0],
        [8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136, -6.058818238834054],
    ]
)
_TO_DENSE = np.array(
    [
        [10.12623508344586, -7.487995877610167, -34.80091861555747, -7.992771707568823, 1.025137723295662],
        [-0.6762803392801253, 6.087714651680015, 16.43084320892478, 24.76722511418386, -6.594389125716872],
    ]
)


class Room(NamedTuple):
    """To work in. States are weighted."""

    field: VectorField
    state: Floats
    rate: Floats
    trial: Floats
    stages: Floats
    jacobian: Floats
    factors: Floats
    pivots: Integers
    path: Floats
    """The features at each quarter of a step."""


def new_room(point: PlantCall, motion: Motion) -> Room:
    states = len(motion.state)
    return Room(
        new_field(point, motion.weight, len(motion.surfaces)),
        state=np.zeros(states),
        rate=np.zeros(states),
        trial=np.zeros(states),
        stages=np.zeros((6, states)),
        jacobian=np.zeros((states, states)),
        factors=np.zeros((states, states)),
        pivots=np.zeros(states, np.int64),
        path=np.zeros((5, len(motion.features))),
    )


@partial(kernel, allocates=False)
def advance_rejected(evaluate: Evaluate, motion: Motion, room: Room, first_lane: int) -> int:
    """Move the rejected lanes from `first_lane` on, and give the lane to go on from, since Ctrl-C must get its turn.

    A lane that fails has no features. The offending state is left in `before`, and its command in the first slice.
    """
    field, point, steps = room.field, room.field.point, 0
    for lane in range(first_lane, len(motion.alive)):
        if steps > 10 * MOST_STEPS:
            return lane
        if motion.rejected[lane]:
            motion.rejected[lane], stuck = False, np.int64(motion.surface_count[lane])
            for row in range(len(room.state)):
                room.state[row] = motion.before[row, lane] * motion.weight[row]
            for row in range(len(point.parameters)):
                point.parameters[row, 0] = motion.parameters[row, lane]
            for index in range(stuck):
                for row in range(field.surfaces.shape[1]):
                    field.surfaces[index, row] = motion.surfaces[index, row, lane]
            stick(field, int(stuck))
            steps += _period(evaluate, motion, room, lane)
            _store(motion, room, lane)
    return len(motion.alive)


@subroutine
def _store(motion: Motion, room: Room, lane: int) -> None:
    field, failure = room.field, motion.failure[lane]
    motion.surface_count[lane] = field.stuck[0]
    for index in range(field.stuck[0]):
        for row in range(field.surfaces.shape[1]):
            motion.surfaces[index, row, lane] = field.surfaces[index, row]
    for row in range(len(room.state)):
        motion.state[row, lane] = room.state[row] / motion.weight[row]
    for row in range(len(motion.features)):
        motion.features[row, lane] = np.nan if failure else room.path[-1, row]
    if failure:
        for row in range(len(room.state)):
            motion.before[row, lane] = room.state[row] / motion.weight[row]
        for row in range(len(field.point.command)):
            motion.forcing[0, row, lane] = field.point.command[row, 0]


@subroutine
def _period(evaluate: Evaluate, motion: Motion, room: Room, lane: int) -> int:
    """Gives the steps tried."""
    field, state, rate, tried, jumps = room.field, room.state, room.rate, 0, 0
    for row in range(len(motion.swing)):
        motion.swing[row, lane] = 0.0
    _look(evaluate, room, state, 4)
    offer_point(motion.waypoints, motion.weight, lane, 0.0, room.path[4])
    for part in range(len(motion.forcing)):
        for row in range(len(field.point.command)):
            field.point.command[row, 0] = motion.forcing[part, row, lane]
        left, step, has_moved, is_defined = motion.dt / len(motion.forcing), np.nan, True, True
        while left > 0.0:
            if has_moved:
                settle(evaluate, field, state, rate)
                if np.isnan(dot(rate, rate)):
                    motion.failure[lane] = UNDEFINED
                    return tried
                _differentiate(evaluate, room)
            if np.isnan(step):
                step = _first_step(room)
            step = min(step, left)
            tolerance = motion.tolerance / min(4.0 + tried / 2, _MOST_TIGHTENING)
            error, tried = _try_step(evaluate, motion, room, step) / tolerance, tried + 1
            has_moved, is_defined = error <= 1.0, not np.isnan(error)
            next_step = step * (min(max(0.9 / (error + 1e-9) ** 0.25, 0.1), 6.0) if is_defined else 0.25)
            until = (
                np.nan if has_moved or not is_defined else find_jump(evaluate, field, state, rate, 0.0, step)
            )
            if has_moved:
                left -= step
                if not _accept(evaluate, motion, room, lane):
                    return tried
                _trace(
                    motion, room, lane, (part + 1) / len(motion.forcing) - left / motion.dt, step / motion.dt
                )
            elif not np.isnan(until):
                # Come close by proper steps, and go the rest of the way in a straight line.
                has_moved = until * distance(rate, field.chord[2]) <= _NEGLIGIBLE * motion.tolerance
                next_step = step if has_moved else min(0.99 * until, step / 2)
                if has_moved:
                    left, jumps = left - until, jumps + 1
                    assign(state, field.chord[1])
                    add_surface(evaluate, field, state)
                    _look(evaluate, room, state, 4)
            step, is_spent = next_step, tried >= MOST_STEPS
            if not is_defined and (is_spent or step < _SHORTEST * motion.dt):
                assign(state, room.trial)
                motion.failure[lane] = UNDEFINED
            elif is_spent or jumps >= _MOST_JUMPS:
                motion.failure[lane] = TOO_FAST if 20 * jumps < tried else CHATTERS
            if motion.failure[lane]:
                return tried
    return tried


@subroutine
def _differentiate(evaluate: Evaluate, room: Room) -> None:
    """Forward differences of two lengths. Where they disagree they span a jump, which is no slope."""
    state, trial, near, far = room.state, room.trial, room.stages[0], room.stages[1]
    assign(trial, state)
    for column in range(len(state)):
        nudge = 1e-10 + 1e-8 * abs(state[column])
        trial[column] = state[column] + nudge
        rate_at(evaluate, room.field, trial, near)
        trial[column] = state[column] + 2 * nudge
        rate_at(evaluate, room.field, trial, far)
        trial[column] = state[column]
        for row in range(len(state)):
            first, second = near[row] - room.rate[row], far[row] - near[row]
            room.jacobian[row, column] = first / nudge if abs(second - first) < 0.2 * abs(first) else 0.0


@subroutine
def _first_step(room: Room) -> float:
    """A new command starts a transient. The step must not pass over it, or its peak would go unseen."""
    acceleration = 0.0
    for row in range(len(room.state)):
        acceleration += dot(room.rate, room.jacobian[row]) ** 2
    return float(0.2 * np.sqrt(dot(room.rate, room.rate) / acceleration)) if acceleration > 0.0 else np.inf


@subroutine
def _try_step(evaluate: Evaluate, motion: Motion, room: Room, step: float) -> float:
    """Put the step's end in `room.trial`, and give its relative error; or NaN, with the state that has no rate."""
    trial, stages = room.trial, room.stages
    _factorize(room, 1 / (_GAMMA * step))
    for stage in range(len(stages)):
        increment = stages[stage]
        assign(trial, room.state)
        for earlier in range(stage):
            combine(trial, trial, _TO_STATE[stage, earlier], stages[earlier])
        if stage == 0:
            assign(increment, room.rate)
        else:
            rate_at(evaluate, room.field, trial, increment)
            if np.isnan(dot(increment, increment)):
                return np.nan
        for earlier in range(stage):
            combine(increment, increment, _TO_RATE[stage, earlier] / step, stages[earlier])
        _solve(room, increment)
    combine(trial, trial, 1.0, stages[-1])
    error = 0.0
    for row in range(len(trial)):
        offset = abs(room.state[row] - motion.origin[row] * motion.weight[row])
        error += abs(stages[-1, row]) / (_NEGLIGIBLE + offset + 1e-6 * abs(room.state[row]))
    return np.inf if np.isnan(error) else error


@subroutine
def _accept(evaluate: Evaluate, motion: Motion, room: Room, lane: int) -> bool:
    """Move to the step's end, noting how far the features swing on the way. False if the run has diverged."""
    state, end, between, path = room.state, room.trial, room.rate, room.path
    assign(path[0], path[4])
    for quarter in range(1, 5):
        time = quarter / 4
        for row in range(len(state)):
            between[row] = end[row] + (1 - time) * (state[row] - end[row])
        for stage in range(5):
            share = time * (1 - time) * (_TO_DENSE[0, stage] + time * _TO_DENSE[1, stage])
            combine(between, between, share, room.stages[stage])
        _look(evaluate, room, between, quarter)
    assign(state, end)
    within = True
    for row in range(len(motion.target)):
        for half in (0, 2):
            offset = path[half, row] - motion.target[row]
            middle = path[half + 1, row]
            last = path[half + 2, row]
            bend = 2 * (2 * middle - path[half, row] - last)
            swing = turning(offset, (last - path[half, row] + bend) / 2, bend)
            motion.swing[row, lane] = max(motion.swing[row, lane], swing, abs(offset))
        within &= abs(path[4, row] - motion.target[row]) <= motion.abort[row]
    return within


@subroutine
def _trace(motion: Motion, room: Room, lane: int, reached: float, length: float) -> None:
    """Offer points of the step just accepted as waypoints. Its times are in shares of the period."""
    path, point = room.path, room.trial[: len(motion.target)]
    samples = 2 + int(length * len(motion.waypoints)) if len(motion.waypoints) else 0
    for half in (0, 2):
        for sample in range(1, samples + 1):
            for row in range(len(point)):
                start, end = path[half, row], path[half + 2, row]
                control = 2 * path[half + 1, row] - (start + end) / 2
                point[row] = on_parabola(start, control, end, sample / samples)
            share = reached - length * (2 - half / 2 - sample / samples) / 2
            offer_point(motion.waypoints, motion.weight, lane, max(share, _SHORTEST), point)


@subroutine
def _look(evaluate: Evaluate, room: Room, state: Floats, quarter: int) -> None:
    point = room.field.point
    for row in range(len(state)):
        point.state[row, 0] = state[row] / room.field.weight[row]
    evaluate(point, 0)
    for row in range(len(point.features)):
        room.path[quarter, row] = point.features[row, 0]


@subroutine
def _factorize(room: Room, shift: float) -> None:
    """LU of shift × I − J, with partial pivoting. LAPACK's call alone would take longer, at these sizes."""
    factors, size = room.factors, len(room.state)
    for row in range(size):
        for column in range(size):
            factors[row, column] = shift * (row == column) - room.jacobian[row, column]
    for column in range(size):
        pivot = column
        for row in range(column + 1, size):
            if abs(factors[row, column]) > abs(factors[pivot, column]):
                pivot = row
        room.pivots[column] = pivot
        for other in range(column, size):
            factors[column, other], factors[pivot, other] = factors[pivot, other], factors[column, other]
        for row in range(column + 1, size):
            factors[row, column] /= factors[column, column]
            for other in range(column + 1, size):
                factors[row, other] -= factors[row, column] * factors[column, other]


@subroutine
def _solve(room: Room, values: Floats) -> None:
    factors, size = room.factors, len(values)
    for column in range(size):
        pivot = room.pivots[column]
        values[column], values[pivot] = values[pivot], values[column]
        for row in range(column + 1, size):
            values[row] -= factors[row, column] * values[column]
    for row in range(size - 1, -1, -1):
        for column in range(row + 1, size):
            values[row] -= factors[row, column] * values[column]
        values[row] /= factors[row, row]
