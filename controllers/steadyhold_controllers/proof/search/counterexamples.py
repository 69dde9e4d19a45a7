"""What a failed proof teaches a recognizer: the readings that it decides worst where the proof foundered."""

import numpy as np

from steadyhold_controllers.proof.search.hardening import risky_probes
from steadyhold_controllers.proof.search.refinement import Found
from steadyhold_controllers.synthesis.regret import Visits
from steadyhold_controllers.teacher.look_ahead import Teacher

PATCHES = 6
_PROBES = 12_000
_LAST_CELLS = 10


def probe(teacher: Teacher, found: Found, random: np.random.Generator) -> Visits:
    """Readings that the sensors may give in the suspect cells, and above all at the end of the way out."""
    region, sensors = teacher.world.region, teacher.world.sensors
    groups = [boxes for boxes in (found.suspects,) * 4 + (found.way_out[-_LAST_CELLS:],) if len(boxes)]
    boxes = np.vstack([group[random.integers(len(group), size=_PROBES // len(groups))] for group in groups])
    error = sensors.error_bound
    states = sensors.bias + random.uniform(boxes[:, 0] - error, boxes[:, 1] + error)
    # The teacher's ratings stop at the envelope.
    return risky_probes(
        teacher, np.clip(states, region.target - region.envelope, region.target + region.envelope)
    )
