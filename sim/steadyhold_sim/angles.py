"""Angles that are the same after a whole turn."""

from typing import Any

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.jit.kernels import each_lane, inline

TURN = 2 * np.pi


@inline
def whole_turns(angle: Any) -> Any:
    """What to take from an angle to leave it within π of 0."""
    return TURN * np.rint(angle / TURN)


@inline
def wrap(rows: Integers, about: Floats, values: Floats) -> None:
    """Bring those `rows` of the (features, lanes) array `values` within π of `about`."""
    for place in range(len(rows)):
        angles, middle = values[rows[place]], about[rows[place]]
        for lane in each_lane(len(angles)):
            angles[lane] -= whole_turns(angles[lane] - middle)
