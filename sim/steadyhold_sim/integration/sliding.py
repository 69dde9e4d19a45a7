"""Jumps in a plant's function, such as dry friction, and motion that sticks to them (Filippov's sliding).

The function is a black box, so a jump is found by bisection, and the plane that it lies on by bisecting beside it.
On such planes the rate is that mix of the two sides' which keeps the state there. States here are weighted.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.jit.kernels import subroutine
from steadyhold_sim.integration.motion import PlantCall

Evaluate = Callable[[PlantCall, int], None]
"""Fill in a point's rates if the second argument is 1, or else its features."""

# In half-widths: a change within the first is a jump. A plane is measured at the second from where it was met, which
# may be a corner of several, and across the third.
_THICKNESS, _ASIDE, _SPAN = 1e-8, 1e-4, 2e-6
_SWEEPS = 200


class VectorField(NamedTuple):
    """The plant under one command, the planes on which it is stuck, and room to work."""

    point: PlantCall
    weight: Floats
    stuck: Integers
    """On how many planes."""
    surfaces: Floats
    """A row for each: its unit normal, and that normal's product with a point on it."""
    duals: Floats
    """For each, the shortest move that gains 1 of height over it, and none over the others."""
    shares: Floats
    """How much of the far side's rate is in the mix. At 0 or 1, the state leaves."""
    jumps: Floats
    sides: Floats
    chord: Floats
    """After `find_jump`: the states just before and after it, the rates there, and two rows of scratch."""
    frame: Floats


def new_field(point: PlantCall, weight: Floats, most: int) -> VectorField:
    states = len(weight)
    room = (np.zeros((rows, states)) for rows in (most, 2, 6, 5))
    return VectorField(
        point,
        weight,
        np.zeros(1, np.int64),
        np.zeros((most, states + 1)),
        np.zeros((most, states)),
        np.zeros(most),
        *room,
    )


@subroutine
def combine(out: Floats, start: Floats, factor: float, direction: Floats) -> None:
    for row in range(len(out)):
        out[row] = start[row] + factor * direction[row]


@subroutine
def assign(out: Floats, values: Floats) -> None:
    for row in range(len(out)):
        out[row] = values[row]


@subroutine
def dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for row in range(len(one)):
        total += one[row] * other[row]
    return total


@subroutine
def distance(one: Floats, other: Floats) -> float:
    total = 0.0
    for row in range(len(one)):
        total += abs(one[row] - other[row])
    return total


@subroutine
def rate_at(evaluate: Evaluate, field: VectorField, state: Floats, out: Floats) -> None:
    """The rate of change, which on the field's planes is the sliding one."""
    count, surfaces, near, far = field.stuck[0], field.surfaces, field.sides[0], field.sides[1]
    assign(near, state)
    for index in range(count):
        height = dot(state, surfaces[index]) - surfaces[index, -1]
        combine(near, near, -max(height, 0.0) - _clearance(state), field.duals[index])
    _call(evaluate, field, near, out)
    for index in range(count):
        height = dot(state, surfaces[index]) - surfaces[index, -1]
        combine(far, near, abs(height) + 2 * _clearance(state), field.duals[index])
        _call(evaluate, field, far, field.jumps[index])
        combine(field.jumps[index], field.jumps[index], -1.0, out)
        field.shares[index] = 0.0
    for _ in range(_SWEEPS):  # Projected Gauss-Seidel, which for one plane is exact at once.
        change = 0.0
        for index in range(count):
            speed, pull = dot(out, surfaces[index]), dot(field.jumps[index], surfaces[index])
            share = field.shares[index]
            wanted = min(max(share - speed / pull, 0.0), 1.0) if pull < 0.0 else 1.0 * (speed > 0.0)
            combine(out, out, wanted - share, field.jumps[index])
            field.shares[index], change = wanted, max(change, abs(wanted - share))
        if count == 1 or change < 1e-14:
            break


@subroutine
def settle(evaluate: Evaluate, field: VectorField, state: Floats, rate: Floats) -> None:
    """Drop the planes that `state` leaves, put it exactly on the rest, and give its rate."""
    index = 0
    rate_at(evaluate, field, state, rate)
    while index < field.stuck[0]:
        surface = field.surfaces[index]
        share = field.shares[index]
        clearance = _clearance(state)
        height = dot(state, surface) - surface[-1]
        if 0.0 < share < 1.0 and abs(height) < _SPAN:
            combine(state, state, -height, field.duals[index])
            index += 1
        else:
            if abs(height) < clearance:
                combine(state, state, (clearance if share > 0.5 else -clearance) - height, field.duals[index])
            assign(surface, field.surfaces[field.stuck[0] - 1])
            stick(field, field.stuck[0] - 1)
            index = 0
            rate_at(evaluate, field, state, rate)


@subroutine
def find_jump(
    evaluate: Evaluate, field: VectorField, state: Floats, direction: Floats, start: float, end: float
) -> float:
    """The t from `start` to `end` at which the rate jumps on the line `state + t × direction`, or NaN."""
    before, after, rate_before, rate_after = field.chord[0], field.chord[1], field.chord[2], field.chord[3]
    middle, quarter = field.chord[4], field.chord[5]
    length = np.sqrt(dot(direction, direction))
    _rate_along(evaluate, field, state, direction, start, rate_before)
    _rate_along(evaluate, field, state, direction, end, rate_after)
    _rate_along(evaluate, field, state, direction, (start + end) / 2, middle)
    # A second difference does not see the steep but steady slopes of a stiff plant.
    whole = bend = _second_difference(rate_before, middle, rate_after)
    if not whole > 1e-6 * distance(rate_before, rate_after):
        return np.nan
    for _ in range(100):
        half = (start + end) / 2
        if not bend > whole / 5 or (end - start) * length <= _grain(field.chord[0]):
            break
        _rate_along(evaluate, field, state, direction, (start + half) / 2, quarter)
        if _second_difference(rate_before, quarter, middle) > bend / 2:
            end = half
            assign(rate_after, middle)
        else:
            start = half
            assign(rate_before, middle)
            _rate_along(evaluate, field, state, direction, (start + end) / 2, quarter)
        assign(middle, quarter)
        bend = _second_difference(rate_before, middle, rate_after)
    combine(before, state, start, direction)
    combine(after, state, end, direction)
    is_sudden = (end - start) * length <= max(_THICKNESS / 4, _grain(after))
    return end if is_sudden and distance(rate_before, rate_after) > whole / 20 else np.nan


@subroutine
def _rate_along(
    evaluate: Evaluate, field: VectorField, state: Floats, direction: Floats, place: float, out: Floats
) -> None:
    combine(field.chord[0], state, place, direction)
    rate_at(evaluate, field, field.chord[0], out)


@subroutine
def _second_difference(first: Floats, middle: Floats, last: Floats) -> float:
    total = 0.0
    for row in range(len(first)):
        total += abs(first[row] - 2 * middle[row] + last[row])
    return total


@subroutine
def add_surface(evaluate: Evaluate, field: VectorField, state: Floats) -> None:
    """Measure the plane of the jump just found at `state`. None is added if the jump does not point across it."""
    count, frame = field.stuck[0], field.frame
    across, centre, along, beside, normal = frame[0], frame[1], frame[2], frame[3], frame[4]
    if count == len(field.surfaces):
        return
    for row in range(len(state)):
        along[row] = np.cos(2.4 * row + 1.0)  # Any direction that no plant favours.
    _along_surfaces(field, along)
    combine(centre, state, _ASIDE, along)
    for index in range(count):
        combine(centre, centre, _ASIDE, field.duals[index])
    _point_across(field, across)
    field.stuck[0] = 0  # Clear of the known planes, the function's own jump is measured.
    normal[:] = np.nan
    if not np.isnan(_crossing(evaluate, field, centre, across, _ASIDE)):
        assign(centre, field.chord[1])
        if count == 0:
            _point_across(field, across)
        for row in range(len(state)):
            assign(beside, centre)
            beside[row] += _SPAN
            shift = _crossing(evaluate, field, beside, across, _SPAN)
            blur = _grain(centre) + distance(field.chord[0], field.chord[1])
            normal[row] = 0.0 if abs(shift) < 16 * blur else shift
    field.stuck[0], surface = count, field.surfaces[count]
    length = np.sqrt(dot(normal, normal))
    for row in range(len(state)):
        surface[row] = along[row] = normal[row] / length
    surface[-1] = dot(centre, surface)
    _along_surfaces(field, along)
    if dot(along, along) > _THICKNESS and abs(dot(state, surface) - surface[-1]) < _SPAN:
        stick(field, count + 1)


@subroutine
def stick(field: VectorField, count: int) -> None:
    """Take the first `count` of the field's planes as those on which it is stuck."""
    for index in range(count):
        field.stuck[0], dual, surface = index, field.duals[index], field.surfaces[index]
        assign(dual, surface)
        _along_surfaces(field, dual)
        combine(dual, dual, 1 / dot(dual, dual) - 1, dual)
        for earlier in range(index):
            combine(field.duals[earlier], field.duals[earlier], -dot(field.duals[earlier], surface), dual)
    field.stuck[0] = count


@subroutine
def _crossing(
    evaluate: Evaluate, field: VectorField, state: Floats, direction: Floats, reach: float
) -> float:
    """The nearest jump on a line through `state`, which is about `reach` away or more."""
    for _ in range(5):
        reach *= 6.0
        place = find_jump(evaluate, field, state, direction, -reach, reach)
        if not np.isnan(place):
            return place
    return np.nan


@subroutine
def _point_across(field: VectorField, direction: Floats) -> None:
    """The direction of the jump last found."""
    combine(direction, field.chord[3], -1.0, field.chord[2])
    _along_surfaces(field, direction)
    combine(direction, direction, 1 / np.sqrt(dot(direction, direction)) - 1, direction)


@subroutine
def _along_surfaces(field: VectorField, direction: Floats) -> None:
    for index in range(field.stuck[0]):
        combine(direction, direction, -dot(direction, field.surfaces[index]), field.duals[index])


@subroutine
def _grain(state: Floats) -> float:
    """The distance at which rounding sets in."""
    return float(2.0**-51 * (1e-3 + np.sqrt(dot(state, state))))


@subroutine
def _clearance(state: Floats) -> float:
    """How far to each side of a plane the function is called."""
    return _THICKNESS + 1000 * _grain(state)


@subroutine
def _call(evaluate: Evaluate, field: VectorField, state: Floats, out: Floats) -> None:
    point, weight = field.point, field.weight
    for row in range(len(state)):
        point.state[row, 0] = state[row] / weight[row]
    evaluate(point, 1)
    for row in range(len(state)):
        out[row] = point.rates[row, 0] * weight[row]
