"""The way that the features take through a period, for constraints to be judged on.

The first waypoint is the period's start. Each of the rest is from an equal part of the period: the point of it that
is farthest from the waypoint before. So a spike is kept, however short it is.
"""

from typing import Any

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_core.jit.kernels import each_lane, inline

_FEWEST_PARTS, _MOST_PARTS = 8, 32


def waypoint_count(steps: int) -> int:
    """For a period of so many RK4 `steps`."""
    return 1 + min(max(2 * steps, _FEWEST_PARTS), _MOST_PARTS)


@inline
def on_parabola(start: Any, control: Any, end: Any, share: Any) -> Any:
    """It leaves `start` for `control`, and is at `end` when `share` is 1."""
    return start + share * (2 * (control - start) + share * (start - 2 * control + end))


@inline
def trace_step(
    waypoints: Floats,
    weight: Floats,
    first: int,
    count: int,
    step: int,
    steps: int,
    start: Floats,
    control: Floats,
    end: Floats,
) -> None:
    """Take in one of a period's equal `steps`, for the `count` lanes of a tile that begins at `first`."""
    parts, rows = len(waypoints) - 1, waypoints.shape[1]
    if parts < 0:
        return
    if step == 0:
        for row in range(rows):
            for lane in each_lane(count):
                waypoints[0, row, np.uint64(first + lane)] = start[row, lane]
    samples = -(-parts // steps)
    for sample in range(1, samples + 1):
        done, share = step * samples + sample, sample / samples
        part = -(-done * parts // (steps * samples))
        kept, anchor = waypoints[part], waypoints[part - 1]
        if part != -(-(done - 1) * parts // (steps * samples)):
            for row in range(rows):
                for lane in each_lane(count):
                    at = np.uint64(first + lane)
                    kept[row, at] = on_parabola(start[row, lane], control[row, lane], end[row, at], share)
            continue
        for lane in range(count):
            at, gain = np.uint64(first + lane), 0.0
            for row in range(rows):
                point = on_parabola(start[row, lane], control[row, lane], end[row, at], share)
                gain += weight[row] * (abs(point - anchor[row, at]) - abs(kept[row, at] - anchor[row, at]))
            for row in range(rows if gain > 0.0 else 0):
                kept[row, at] = on_parabola(start[row, lane], control[row, lane], end[row, at], share)


@inline
def offer_point(waypoints: Floats, weight: Floats, lane: int, share: float, point: Floats) -> None:
    """Take in a `point` that one lane is at after this `share` of the period. At 0 it starts afresh."""
    part, gain = min(int(np.ceil(share * (len(waypoints) - 1))), len(waypoints) - 1), 0.0
    for row in range(len(point) if part > 0 else 0):
        anchor = waypoints[part - 1, row, lane]
        gain += weight[row] * (abs(point[row] - anchor) - abs(waypoints[part, row, lane] - anchor))
    if part >= 0 and gain >= 0.0:
        for later in range(part, len(waypoints)):
            for row in range(len(point)):
                waypoints[later, row, lane] = point[row]
