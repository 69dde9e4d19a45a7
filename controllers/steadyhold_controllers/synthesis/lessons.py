"""What a recognizer is fitted to: the training objects, and a control sample that grows from its mistakes."""

from collections.abc import Callable

import numpy as np

from steadyhold_controllers.budget import Budget
from steadyhold_controllers.synthesis.judging import Flown, policy_of, ranking_cost
from steadyhold_controllers.synthesis.regret import (
    Flights,
    Visits,
    rated,
    sample_everywhere,
    sample_flights,
    sample_visits,
    stages_of,
)
from steadyhold_controllers.teacher.look_ahead import Teacher
from steadyhold_core.arrays import Flags, Floats
from steadyhold_recognizer.rules.rule_list import Recognizer

_VISITS = 12_000
_TEACHERS_RUNS, _TEACHERS_APPROACHES = 128, 768
_MOST_LOST_RUNS = 256
_FAR_OFF = 0.06  # A cost so far above the teacher's calls for many more lessons.
_GAPS_A_ROUND = 30
_ENOUGH_CONTROL_STATES = 5  # for each training object; past that, rules multiply for little gain


class Lessons:
    """`admitted` says which of the teacher's action values a recognizer may choose without a mistake.

    `seed` is that of the runs on which recognizers are judged.
    """

    def __init__(
        self,
        teacher: Teacher,
        admitted: Callable[[Floats], Flags],
        training: Floats,
        control: Floats,
        seed: int,
        random: np.random.Generator,
    ) -> None:
        self._teacher, self._admitted, self._seed, self._random = teacher, admitted, seed, random
        world, self._stages = teacher.world, stages_of(teacher.world)
        self._visit_count = Budget.of(world).scaled(_VISITS)
        self._teachers_settled = self._teachers_flights(_TEACHERS_RUNS, self._stages[1])
        self._training_count = len(training)
        self.states = np.vstack([training, control])
        self.actions = admitted(teacher.action_values(self.states))
        """Which actions (columns) each of `states` admits."""
        self._borne = len(self.states)  # So many came before the last lessons.
        self._everywhere = sample_everywhere(teacher, self._visit_count, random)
        self._taught: list[Visits] = []

    @property
    def is_full(self) -> bool:
        return len(self.states) > (1 + _ENOUGH_CONTROL_STATES) * self._training_count

    @property
    def standing_visits(self) -> list[Visits]:
        """What every tuning of faces counts, beside the list's own flights."""
        return [self._everywhere, *self._taught]

    def excess(self, flown: Flown) -> float:
        """The share by which its cost exceeds the teacher's, on as few runs as the teacher can fly quickly."""
        teachers = self._teachers_settled.costs
        return ranking_cost(flown.costs[: len(teachers)]) / (ranking_cost(teachers) or np.inf) - 1

    def visits(self, recognizer: Recognizer) -> Visits:
        """The states that fresh flights meet."""
        policy, seed = policy_of(self._teacher.world, recognizer), int(self._random.integers(2**62))
        return sample_visits(self._teacher, policy, seed, self._visit_count)

    def close_gaps(self, recognizer: Recognizer) -> None:
        """Add a few of the states in the stable region that `recognizer` decides worst."""
        inside = self._teacher.world.region.contains(self._everywhere.states)
        self._add(self._everywhere, (self._regret(recognizer, self._everywhere) * inside) ** 3, _GAPS_A_ROUND)

    def learn_from(self, flown: Flown) -> None:
        """Add its gaps, and its mistakes in fresh flights and in the runs that it lost."""
        recognizer, world = flown.recognizer, self._teacher.world
        # The states needed to pin down a boundary grow with its dimension.
        supply = int(self._training_count * (self.states.shape[1] / 3) ** 1.5)
        is_far_off, self._borne = self.excess(flown) > _FAR_OFF, len(self.states)
        self.close_gaps(recognizer)
        fresh = self.visits(recognizer)
        self._add(fresh, self._regret(recognizer, fresh), supply // (3 if is_far_off else 20))
        if flown.lost:
            runs, steps = flown.lost[:_MOST_LOST_RUNS], range(world.steps)
            policy, count = policy_of(world, recognizer), self._visit_count // 4
            lost = rated(self._teacher, sample_flights(world, policy, self._seed, count, runs, steps))
            self._add(lost, self._regret(recognizer, lost), supply // 20)
        if is_far_off and not self._taught:
            # Corrections show where not to be; the teacher's own flights show the way.
            approaches = self._teachers_flights(_TEACHERS_APPROACHES, self._stages[0])
            self._taught.append(taught := rated(self._teacher, approaches, self._teachers_settled))
            self._add(taught, np.ones(len(taught.states)), supply)

    def take_back(self) -> None:
        """Keep only a quarter of the last lessons."""
        last = self._random.permutation(np.arange(self._borne, len(self.states)))
        kept = np.concatenate([np.arange(self._borne), last[: len(last) // 4]])
        self.states, self.actions = self.states[kept], self.actions[kept]

    def _teachers_flights(self, runs: int, steps: range) -> Flights:
        world, policy = self._teacher.world, self._teacher.policy()
        numbers = range(Budget.of(world).runs(runs))
        return sample_flights(world, policy, self._seed, self._visit_count // 2, numbers, steps)

    def _add(self, among: Visits, weights: Floats, count: int) -> None:
        """Draw up to `count` different states, each as likely as its weight."""
        with np.errstate(divide="ignore"):
            order = np.argsort(self._random.exponential(size=len(weights)) / weights)
        drawn = order[: min(count, np.count_nonzero(weights))]
        self.states = np.vstack([self.states, among.states[drawn]])
        self.actions = np.vstack([self.actions, self._admitted(among.values[drawn])])

    def _regret(self, recognizer: Recognizer, visits: Visits) -> Floats:
        return visits.regret_of(recognizer, self._teacher.world.action_names, self._admitted(visits.values))
