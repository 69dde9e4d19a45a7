"""Whether the constraints hold all over a box."""

import numpy as np

from steadyhold_controllers.proof.trusted.intervals import ROUNDING, as_interval, middle_and_radius, variables
from steadyhold_controllers.proof.trusted.paving import Paving
from steadyhold_controllers.proof.trusted.pieces import Owned, one_each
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


def avoided_boxes(world: World) -> Floats:
    boxes = [(each.lower, each.upper) for each in world.constraints if isinstance(each, Avoid)]
    return np.reshape(boxes, (-1, 2, len(world.region.target)))


def outside_of(avoided: Floats, cells: Floats) -> Owned:
    """For each cell, boxes that hold all of it that is not strictly inside one of `avoided`."""
    states = one_each(cells)
    for lower, upper in avoided:
        owners, boxes = states.owners, states.boxes
        meets = ((boxes[:, 0] < upper) & (lower < boxes[:, 1])).all(axis=1)
        parts, rest = [(owners[~meets], boxes[~meets])], boxes[meets]
        for k in range(len(lower)):
            for side, face in enumerate((lower[k], upper[k])):
                part = rest.copy()
                part[:, 1 - side, k] = face
                is_part = part[:, 0, k] <= part[:, 1, k]
                rest[is_part, side, k] = face
                parts.append((owners[meets][is_part], part[is_part]))
        owners, boxes = map(np.concatenate, zip(*parts, strict=True))
        starts = np.append(0, np.bincount(owners, minlength=len(cells)).cumsum())
        states = Owned(starts.astype(np.int32), boxes[owners.argsort(kind="stable")])
    return states


def allowed_share(world: World, paving: Paving, starts: Floats) -> float:
    """Of the part of a box that is outside what must be avoided, the share in proved cells. Only all gives 1."""
    parts = outside_of(avoided_boxes(world), starts[None]).boxes
    shares = np.array([paving.share_of(part) for part in parts])
    if (shares == 1).all():
        return 1.0
    is_wide = starts[0] < starts[1]
    volumes = (np.ptp(parts, axis=1)[:, is_wide] / np.ptp(starts, axis=0)[is_wide]).prod(axis=1)
    return min(float(shares @ volumes / (volumes.sum() or 1.0)), 1 - 2.0**-53)


def _are_apart(boxes: Floats, avoided: Avoid) -> Flags:
    middle, radius = middle_and_radius(boxes[:, 0], boxes[:, 1])
    centre, reach = middle_and_radius(avoided.lower, avoided.upper)
    round_the_turn = abs(middle - centre - whole_turns(middle - centre)) > radius + reach + 8 * ROUNDING
    in_line = (boxes[:, 1] <= avoided.lower) | (boxes[:, 0] >= avoided.upper)  # Its edge is allowed.
    return np.where(avoided.wraps, round_the_turn, in_line)
