"""What a failed proof teaches a synthesis: the readings where it foundered, with a price on each unsafe action."""

import numpy as np

from steadyhold_controllers.bound_rules import BoundRules
from steadyhold_controllers.proof.search.claims import find_invariant_set
from steadyhold_controllers.proof.search.refinement import Found
from steadyhold_controllers.proof.search.safety_game import SafetyGame
from steadyhold_controllers.proof.trusted.assumptions import SIGMAS, bounded
from steadyhold_controllers.proof.trusted.flow import compare_with_numbers
from steadyhold_controllers.proof.trusted.intervals import NotOnIntervalsError
from steadyhold_controllers.synthesis.closed_loop import Verifier
from steadyhold_controllers.synthesis.visits import Visits, rated
from steadyhold_controllers.teacher.teachers import Teacher
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_sim.world import World

_PROBES = 4000
_CELLS_IN_SYNTHESIS = 250_000
_LAST_CELLS = 10
_PRICE_OF_RISK = 10.0  # in a state's own cost to go


def invariance_verifier(teacher: Teacher) -> Verifier | None:
    """It asks of each list that a paving has an invariant set about the target. None if there can be no paving."""
    world = bounded(teacher.world, SIGMAS)
    try:
        compare_with_numbers(world, world.resting_state[None], world.commands[:1])
    except NotOnIntervalsError:
        return None
    counterexamples = Counterexamples(teacher, world)

    def verify(recognizer: Recognizer) -> tuple[float, Visits | None]:
        rules = BoundRules(recognizer, recognizer.feature_names, world.action_names).flat
        found = find_invariant_set(world, rules, _CELLS_IN_SYNTHESIS)
        return (0.0, counterexamples.of(found)) if len(found.way_out) else (1.0, None)

    return verify


class Counterexamples:
    """To the teacher a brief step outside is only a small cost. To the proof it is the end, and so to the game."""

    def __init__(self, teacher: Teacher, world: World) -> None:
        """`world` is the one that is proved."""
        self._teacher, self._world, self._random = teacher, world, np.random.default_rng(0)
        self._game: SafetyGame | None = None

    def of(self, found: Found) -> Visits | None:
        """Readings in the suspect cells, on the way out, and at its end."""
        if not len(found.suspects):
            return None
        region, sensors, random = self._teacher.world.region, self._world.sensors, self._random
        if self._game is None or (self._game.domain != found.paving.box).any():
            self._game = SafetyGame(self._world, found.paving.box)
        game, taught = self._game, region.target + np.outer([-1, 1], region.envelope)
        groups = [
            boxes for boxes in (found.suspects, found.way_out, found.way_out[-_LAST_CELLS:]) if len(boxes)
        ]
        boxes = np.vstack(
            [group[random.integers(len(group), size=_PROBES // len(groups))] for group in groups]
        )
        states = random.uniform(boxes[:, 0] - sensors.error_bound, boxes[:, 1] + sensors.error_bound)
        # The teacher's ratings stop at the envelope.
        readings = np.clip(states + sensors.bias, *taught)
        is_unsafe = game.unsafe_at(readings - sensors.bias)
        regret = rated(self._teacher, readings, 1.0).regret + _PRICE_OF_RISK * is_unsafe
        return Visits(readings, regret).times(0.3 / len(readings))
