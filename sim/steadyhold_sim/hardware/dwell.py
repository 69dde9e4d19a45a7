"""The least time between changes of an input, which holds whatever commands it."""

from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Floats, Indices, Integers, LaneIndices
from steadyhold_core.jit.kernels import each_lane, subroutine


class DwellLanes(NamedTuple):
    """`wait` has no rows where no input has a dwell."""

    steps: Integers
    changed: Integers
    """[action, action]: a bit for each input in which the two differ."""
    wait: LaneIndices
    """[input, lane]: the steps until it may change."""


def start_dwell(steps: Integers, commands: Floats, lanes: int) -> DwellLanes:
    if not (steps > 1).any():
        return DwellLanes(steps, np.empty((0, 0), np.int64), np.empty((0, lanes), np.int32))
    changed = (commands[:, None] != commands) @ (1 << np.arange(len(steps), dtype=np.int64))
    return DwellLanes(steps, changed, np.zeros((len(steps), lanes), np.int32))


@subroutine
def keep_dwell(dwell: DwellLanes, previous: Indices, action: Indices) -> None:
    """An action that would change an input too soon becomes the one that differs from it in the fewest inputs
    and does not. Of several, that is the previous one, or else the first.
    """
    wait, changed = dwell.wait, dwell.changed
    for lane in range(len(action)):
        asked, before, locked = action[lane], previous[lane], 0
        if asked == before:
            continue
        for row in range(len(wait)):
            locked |= int(wait[row, lane] > 0) << row
        if changed[before, asked] & locked:
            action[lane], fewest = before, _bits(changed[asked, before])
            for other in range(len(changed)):
                if not changed[before, other] & locked and _bits(changed[asked, other]) < fewest:
                    action[lane], fewest = other, _bits(changed[asked, other])
        for row in range(len(wait)):
            if changed[before, action[lane]] >> row & 1:
                wait[row, lane] = dwell.steps[row]
    for row in range(len(wait)):
        for lane in each_lane(len(action)):
            wait[row, lane] = max(wait[row, lane] - 1, 0)


@subroutine
def _bits(word: int) -> int:
    count = 0
    while word:
        word, count = word & (word - 1), count + 1
    return count
