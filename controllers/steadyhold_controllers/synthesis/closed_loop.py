"""From a teacher to a recognizer: fit, fly, and learn from where the flights go wrong."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from steadyhold_controllers.budget import Budget
from steadyhold_controllers.synthesis.face_tuning import with_least_regret
from steadyhold_controllers.synthesis.judging import Flown, Judge
from steadyhold_controllers.synthesis.lessons import Lessons
from steadyhold_controllers.synthesis.mending import mended, probes_at
from steadyhold_controllers.synthesis.regret import merged
from steadyhold_controllers.teacher.look_ahead import Teacher
from steadyhold_core.arrays import Flags, Floats
from steadyhold_core.progress import task
from steadyhold_recognizer.rules.rule_list import Recognizer

_MOST_ROUNDS = 10
_TUNING_PASSES = 3
_RUNS_A_PASS = 1024
_RUNS_A_ROUND = 8192  # Enough to find a way of being lost that 300 fresh runs would meet once in thirty.
_PROBES, _STEPS_AMONG_PROBES = 60_000, 30.0
_MENDS, _PATCHES = 2, 2
# These are shares of the cost. Up to each excess over the teacher's, this many rounds may pass with no gain.
_PATIENCE = ((0.025, 0), (0.06, 1), (np.inf, 4))
_WORTH_A_ROUND = 0.02
_WORTH_MENDING = 0.01
_WORTH_A_FACE_MOVE = 5e-5


@dataclass(frozen=True)
class Synthesis:
    teacher: Teacher
    features: Sequence[str]
    training: Floats
    """The training objects."""
    margin: float
    seed: int
    most_rules: int | None = None
    """Among lists that hold, one within this size is preferred to any larger one."""
    near_best: bool = True
    """Whether the closed loop admits near-best actions, or only the best."""

    def open_loop(self, control: Floats) -> Recognizer:
        """Give the teacher's best action, and no other, on every training and `control` state."""
        states = np.vstack([self.training, control])
        return self._fit(states, _only_best(self.teacher.action_values(states)), self.seed)

    def closed_loop(self, control: Floats) -> Recognizer:
        """Fit, tune the faces, and add the states where flight goes wrong to `control`."""
        random = np.random.default_rng(self.seed)
        admitted = self.teacher.near_best if self.near_best else _only_best
        with task("Tuning the rules in closed loop") as report:
            lessons = Lessons(self.teacher, admitted, self.training, control, self.seed, random)
            best = self._best_of_rounds(lessons, random, report)
            return self._without_slivers(best, random) if self._budget.is_full else best.recognizer

    def _best_of_rounds(
        self, lessons: Lessons, random: np.random.Generator, report: Callable[[float], None]
    ) -> Flown:
        rounds = self._budget.scaled(_MOST_ROUNDS, least=2)

        def fitted() -> Recognizer:
            return self._fit(lessons.states, lessons.actions, int(random.integers(2**31)))

        lessons.close_gaps(fitted())
        best = latest = self._tuned(fitted(), lessons)
        idle = 0
        for done in range(1, rounds):
            report(done / rounds)
            patience = next(allowed for most, allowed in _PATIENCE if lessons.excess(best) <= most)
            if not best.is_lacking and (idle >= patience or lessons.is_full):
                break
            if latest.is_too_long and not latest.lost:
                lessons.take_back()
            else:
                lessons.learn_from(latest)
            latest = self._tuned(fitted(), lessons)
            idle = 0 if _is_a_real_gain(latest, best) else idle + 1
            best = min(best, latest, key=lambda flown: flown.rank)
        return best

    def _fit(self, states: Floats, admitted: Flags, seed: int) -> Recognizer:
        world, (rows, actions) = self.teacher.world, np.nonzero(admitted)
        return Recognizer(self.margin, world.region.half_width, seed).fit(
            states[rows],
            np.array(world.action_names)[actions],
            feature_names=self.features,
            signals=(),
            training=int((rows < len(self.training)).sum()),
        )

    def _tuned(self, recognizer: Recognizer, lessons: Lessons) -> Flown:
        """Regret says where the faces should go; paired runs say which pass to keep."""
        world, visits = self.teacher.world, lessons.standing_visits
        tried = [self._judge.flown(recognizer, _RUNS_A_PASS)]
        for _ in range(self._budget.scaled(_TUNING_PASSES)):
            visits.append(lessons.visits(recognizer))
            least_gain = _WORTH_A_FACE_MOVE * min(flown.cost for flown in tried)
            recognizer = with_least_regret(recognizer, merged(visits), world.action_names, least_gain)
            tried.append(self._judge.flown(recognizer, _RUNS_A_PASS))
        return self._judge.flown(min(tried, key=lambda flown: flown.rank).recognizer, _RUNS_A_ROUND)

    def _without_slivers(self, best: Flown, random: np.random.Generator) -> Recognizer:
        """Mend the list on dense probes of the region and its surroundings, unless it then flies worse."""
        region, recognizer = self.teacher.world.region, best.recognizer
        outward = (region.envelope / region.half_width) ** np.maximum(random.uniform(-1, 1, (_PROBES, 1)), 0)
        sizes = np.minimum(outward * region.half_width, region.envelope)
        states = region.target + sizes * random.uniform(-1, 1, sizes.shape)
        probes = probes_at(self.teacher, states, _STEPS_AMONG_PROBES)
        for _ in range(_MENDS):
            room = self.most_rules - len(recognizer.rules) if self.most_rules else _PATCHES
            recognizer = mended(self.teacher, recognizer, [probes], min(room, _PATCHES))
        flown = self._judge.flown(recognizer, _RUNS_A_ROUND)
        is_as_good = len(flown.lost) <= len(best.lost) and flown.cost <= (1 + _WORTH_MENDING) * best.cost
        return recognizer if is_as_good else best.recognizer

    @property
    def _budget(self) -> Budget:
        return Budget.of(self.teacher.world)

    @property
    def _judge(self) -> Judge:
        return Judge(self.teacher.world, self.seed, self.most_rules)


def _only_best(values: Floats) -> Flags:
    return np.asarray(np.arange(values.shape[1]) == values.argmin(axis=1, keepdims=True))


def _is_a_real_gain(latest: Flown, best: Flown) -> bool:
    return latest.rank < best.rank and (best.is_lacking or latest.cost < (1 - _WORTH_A_ROUND) * best.cost)
