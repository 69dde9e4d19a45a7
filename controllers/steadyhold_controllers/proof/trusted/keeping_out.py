"""Whether the constraints hold all over a box."""

import numpy as np

from steadyhold_controllers.proof.trusted.intervals import ROUNDING, as_interval, middle_and_radius, variables
from steadyhold_core.arrays import Flags, Floats
from steadyhold_sim.angles import whole_turns
from steadyhold_sim.constraints import Avoid
from steadyhold_sim.world import World


def may_break(world: World, boxes: Floats) -> Flags:
    """Which boxes, in which no angle wraps, may hold a state that breaks a constraint."""
    kept = np.ones(len(boxes), bool)
    with np.errstate(all="ignore"):
        for constraint in world.constraints:
            if isinstance(constraint, Avoid):
                kept &= _are_apart(boxes, constraint).any(axis=1)
            else:
                features = variables(boxes[:, 0].T, boxes[:, 1].T)
                kept &= as_interval(constraint.scaled_margin.evaluate(features)).lower > 0
    return ~kept


def _are_apart(boxes: Floats, avoided: Avoid) -> Flags:
    middle, radius = middle_and_radius(boxes[:, 0], boxes[:, 1])
    centre, reach = middle_and_radius(avoided.lower, avoided.upper)
    round_the_turn = abs(middle - centre - whole_turns(middle - centre)) > radius + reach + 8 * ROUNDING
    in_line = (boxes[:, 1] < avoided.lower) | (boxes[:, 0] > avoided.upper)
    return np.where(avoided.wraps, round_the_turn, in_line)
