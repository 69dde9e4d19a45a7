"""How near each run comes to breaking each constraint, on the way through every period."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadyhold_core.arrays import Chosen, Flags, Floats, Integers, LaneFloats, aligned
from steadyhold_core.jit.arithmetic import greater, lesser
from steadyhold_core.jit.kernels import each_lane, inline
from steadyhold_core.programs import Program, program_of, run_program
from steadyhold_sim.angles import whole_turns, wrap
from steadyhold_sim.constraints import Avoid, Holds
from steadyhold_sim.integration.motion import Motion
from steadyhold_sim.metrics.tally import Tally
from steadyhold_sim.world import World

MARGIN_UNITS = {"least_margin": "half-widths", "broken_at": "s"}
"""The metrics that a scenario with constraints has, beside the `margin_name` of each."""

_NO_PROGRAM = program_of(())


class Margins(NamedTuple):
    """The conditions and then the boxes, each with its place among the constraints; then the running values."""

    program: Program
    condition_places: Integers
    boxes: Floats
    """[box, feature]: its lower and upper ends, its middle, and 1 if it wraps."""
    box_places: Integers
    per_half_width: Floats
    room: Floats
    least: LaneFloats
    """[constraint, lane]"""
    broken_at: LaneFloats
    """The step that ended the period in which one was first broken, or infinity."""


def margin_name(place: int) -> str:
    return f"margin_{place + 1}"


def is_margin_name(metric: str) -> bool:
    return metric.startswith("margin_")


def start_margins(world: World, lanes: int) -> Margins:
    conditions = {place: each for place, each in enumerate(world.constraints) if isinstance(each, Holds)}
    boxes = {place: each for place, each in enumerate(world.constraints) if isinstance(each, Avoid)}
    program = program_of([each.scaled_margin for each in conditions.values()]) if conditions else _NO_PROGRAM
    sides = [np.column_stack([box.lower, box.upper, box.middle, box.wraps]) for box in boxes.values()]
    return Margins(
        program,
        np.array(list(conditions), np.int64),
        np.array(sides, float).reshape(-1, len(world.region.target), 4),
        np.array(list(boxes), np.int64),
        1 / world.region.half_width,
        aligned(np.empty((max(len(program.operations), 2) if world.constraints else 0, lanes))),
        np.full((len(world.constraints), lanes), np.inf),
        np.full(lanes, np.inf),
    )


def read_margins(margins: Margins, dt: float, chosen: Chosen) -> dict[str, NDArray[Any]]:
    least, step = margins.least[:, chosen].copy(), margins.broken_at[chosen]
    each = {margin_name(place): row for place, row in enumerate(least)}
    return {
        "least_margin": least.min(axis=0),
        "broken_at": np.where(step < np.inf, step * dt, np.nan),
        **each,
    }


@inline
def watch_margins(margins: Margins, tally: Tally, motion: Motion) -> None:
    """Take in the period just simulated, before the tally does."""
    waypoints, alive = motion.waypoints, tally.alive
    for point in range(len(waypoints)):
        wrap(tally.wrapping, tally.target, waypoints[point])
    for point in range(len(waypoints) + 1):
        here = waypoints[point] if point < len(waypoints) else motion.features
        run_program(margins.program, here, margins.room)
        for index in range(len(margins.condition_places)):
            found = margins.room[margins.program.results[index]]
            _lower(margins.least[margins.condition_places[index]], found, alive)
        for index in range(len(margins.box_places)):
            _box_margin(
                margins.boxes[index], margins.per_half_width, waypoints[max(point - 1, 0)], here, margins.room
            )
            _lower(margins.least[margins.box_places[index]], margins.room[0], alive)
    for place in range(len(margins.least)):
        for lane in each_lane(len(alive)):
            step = tally.clock[lane] + 1 if margins.least[place, lane] < 0.0 else np.inf
            margins.broken_at[lane] = lesser(margins.broken_at[lane], step) + 0.0


@inline
def _lower(least: Floats, found: Floats, alive: Flags) -> None:
    for lane in each_lane(len(alive)):
        margin = greater(found[lane], -np.inf)  # NaN breaks it.
        least[lane] = lesser(least[lane], margin if alive[lane] else np.inf) + 0.0


@inline
def _box_margin(box: Floats, per_half_width: Floats, before: Floats, here: Floats, room: Floats) -> None:
    """Put in `room[0]` the margin `here`, or where the line from `before` crosses the box, if that is less."""
    margin, length, lanes = room[0], room[1], here.shape[1]
    for lane in each_lane(lanes):
        margin[lane], length[lane] = -np.inf, 0.0
    for row in range(len(box)):
        lower, upper, scale = box[row, 0], box[row, 1], per_half_width[row]
        if np.isfinite(lower) or np.isfinite(upper):
            middle, wraps, now, then = box[row, 2], box[row, 3], here[row], before[row]
            for lane in each_lane(lanes):
                at = now[lane] - whole_turns(now[lane] - middle) if wraps else now[lane]
                margin[lane] = greater(margin[lane], greater(lower - at, at - upper) * scale) + 0.0
                length[lane] = greater(length[lane], abs(then[lane] - now[lane]) * scale) + 0.0
    for lane in range(lanes):
        if margin[lane] <= length[lane]:  # Few lanes are so near.
            margin[lane] = lesser(_crossing(box, per_half_width, before, here, lane), margin[lane])


@inline
def _crossing(box: Floats, per_half_width: Floats, before: Floats, here: Floats, lane: int) -> float:
    """The margin halfway along the part of a lane's line that is in the box, or infinity if it misses."""
    enters, leaves, margin = 0.0, 1.0, -np.inf
    for is_measuring in (False, True):
        for row in range(len(box)):
            lower, upper, middle, wraps = box[row, 0], box[row, 1], box[row, 2], box[row, 3]
            at, back = here[row, lane], before[row, lane] - here[row, lane]
            at, back = at - wraps * whole_turns(at - middle), back - wraps * whole_turns(back)
            if is_measuring:
                at += back * (enters + leaves) / 2
                margin = greater(margin, greater(lower - at, at - upper) * per_half_width[row])
            else:
                one, other = (lower - at) / back, (upper - at) / back
                enters, leaves = greater(lesser(one, other), enters), lesser(greater(one, other), leaves)
    return margin if enters <= leaves else np.inf
