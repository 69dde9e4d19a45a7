"""What a failed proof teaches a synthesis: the readings where it foundered, rated for the risk of each action."""

import numpy as np

from steadyhold_controllers.proof.search.refinement import Found
from steadyhold_controllers.synthesis.visits import Visits, rated
from steadyhold_controllers.teacher.teachers import Teacher

_PROBES = 4000
_LAST_CELLS = 10
_RISKY_FROM = 0.85  # half-widths
_PRICE_OF_RISK = 10.0  # in a state's own cost to go, for each half-width beyond that


def counterexamples(teacher: Teacher, found: Found, random: np.random.Generator) -> Visits | None:
    """Readings in the suspect cells, at the end of the way out, and all over the region.

    To the teacher a brief step outside is only a small cost; to the proof it is the end.
    """
    if not len(found.suspects):
        return None
    world, region, sensors = teacher.world, teacher.world.region, teacher.world.sensors
    whole = region.target + np.outer([-1, 1], region.half_width)
    groups = [
        boxes
        for boxes in (found.suspects, found.way_out, found.way_out[-_LAST_CELLS:], whole[None])
        if len(boxes)
    ]
    boxes = np.vstack([group[random.integers(len(group), size=_PROBES // len(groups))] for group in groups])
    states = sensors.bias + random.uniform(
        boxes[:, 0] - sensors.error_bound, boxes[:, 1] + sensors.error_bound
    )
    # The teacher's ratings stop at the envelope.
    states = np.clip(states, region.target - region.envelope, region.target + region.envelope)
    reached = np.abs(region.errors(world.step_under_each(states.T).T))
    risk = np.maximum(np.nan_to_num(reached, nan=2.0) - _RISKY_FROM, 0).sum(axis=1).reshape(len(states), -1)
    risk = (risk - risk.min(axis=1, keepdims=True)) * region.contains(states)[:, None]
    return Visits(states, rated(teacher, states, 1.0).regret + _PRICE_OF_RISK * risk).times(0.3 / len(states))
