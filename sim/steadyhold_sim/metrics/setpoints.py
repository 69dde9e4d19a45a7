"""A target that moves: where it is at each step, and how runs follow each change."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadyhold_core.arrays import Chosen, Flags, Floats, Integers, LaneFloats
from steadyhold_core.jit.kernels import each_lane, subroutine
from steadyhold_sim.metrics.tally import Tally
from steadyhold_sim.world import World

CHANGE_UNITS = {"rise_time": "s", "overshoot": "share of the change", "settling_time": "s"}
"""Each is a metric for each change of target, numbered from 1."""

_RISE_FROM, _RISE_TO = 0.1, 0.9


def change_names(changes: int) -> list[str]:
    return [f"{name}_{number}" for number in range(1, changes + 1) for name in CHANGE_UNITS]


class TargetSchedule(NamedTuple):
    """A change at one step is in force from the next. Its region is judged from `settle` steps after it."""

    first: Floats
    settle: int
    changes: Sequence[tuple[int, Floats]]

    def shifts(self, steps: Integers) -> Floats:
        """How far the target is from the first one at each of `steps`, in rows."""
        targets = np.array([self.first, *(target for _, target in self.changes)])
        return np.asarray(targets[self._passed(steps)] - self.first)

    def is_judged(self, steps: Integers) -> Flags:
        since = np.array([0, *(step for step, _ in self.changes)])[self._passed(steps)]
        return np.asarray(steps >= since + self.settle)

    def _passed(self, steps: Integers) -> Integers:
        return np.searchsorted([step for step, _ in self.changes], steps)


class ResponseLanes(NamedTuple):
    """Progress is 0 at the last target, and 1 at the present one."""

    has_moved: Flags
    origin: Floats
    direction: Floats
    progress: Floats
    farthest: LaneFloats
    steps_rising: LaneFloats


def start_responses(features: int, lanes: int) -> ResponseLanes:
    return ResponseLanes(np.zeros(1, bool), *np.zeros((2, features)), *np.zeros((3, lanes)))


@subroutine
def watch_response(response: ResponseLanes, features: Floats) -> None:
    progress, farthest = response.progress, response.farthest
    for lane in each_lane(len(progress)):
        progress[lane] = 0.0
    for row in range(len(features)):
        origin, direction = response.origin[row], response.direction[row]
        for lane in each_lane(len(progress) if direction != 0.0 else 0):
            progress[lane] += (features[row, lane] - origin) * direction
    for lane in each_lane(len(progress)):
        most = (progress[lane] if progress[lane] > farthest[lane] else farthest[lane]) + 0.0
        farthest[lane] = most
        response.steps_rising[lane] += 1.0 if (most >= _RISE_FROM) & (most < _RISE_TO) else 0.0


class Responses:
    """What the runs of a batch did under each target before the present one."""

    def __init__(self, world: World, tally: Tally, lanes: ResponseLanes) -> None:
        self._world, self._tally, self._lanes = world, tally, lanes
        self._since, self._earlier = 0, list[Floats]()
        self._was_held = np.ones(len(tally.alive), bool)

    def move(self, target: Floats, step: int) -> None:
        tally, lanes = self._tally, self._lanes
        self._earlier.append(self._present(step))
        if step >= tally.settle_step[0]:
            self._was_held &= tally.outside_until <= tally.settle_step[0]
            tally.judged_before[0] += step - tally.settle_step[0] + 1
        change = (target - tally.target) * tally.per_half_width
        lanes.origin[:], lanes.direction[:] = (
            tally.target,
            change * tally.per_half_width / (change @ change or 1.0),
        )
        lanes.farthest[:] = lanes.steps_rising[:] = 0.0
        lanes.has_moved[0], self._since, tally.target[:] = True, step, target
        tally.settle_step[0] = step + self._world.step_at(self._world.region.settle)

    def amended(self, metrics: dict[str, NDArray[Any]], step: int, chosen: Chosen) -> dict[str, NDArray[Any]]:
        """With the figures of each change. Those of a change that has not come are NaN."""
        first, *changes = *self._earlier, self._present(step)
        to_come = [np.full_like(first, np.nan)] * (len(self._world.targets) - len(changes))
        figures = np.where(self._tally.alive, np.vstack([first, *changes, *to_come]), np.nan)[:, chosen]
        names = change_names(len(changes) + len(to_come))
        whole = {"held": metrics["held"] & self._was_held[chosen], "settling_time": figures[len(first) - 1]}
        return metrics | whole | dict(zip(names, figures[len(first) :], strict=True))

    def _present(self, step: int) -> Floats:
        """A row for each of `CHANGE_UNITS`."""
        lanes, world, entered = self._lanes, self._world, np.maximum(self._tally.outside_until, self._since)
        has_settled = step - entered >= min(world.step_at(world.region.dwell), step - self._since)
        return np.array(
            [
                np.where(lanes.farthest >= _RISE_TO, lanes.steps_rising * world.dt, np.nan),
                np.maximum(lanes.farthest - 1, 0.0),
                np.where(has_settled, (entered - self._since) * world.dt, np.nan),
            ]
        )
