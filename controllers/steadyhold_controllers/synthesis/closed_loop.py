"""From a teacher to a short, correct decision list, in one counterexample-guided loop.

Each round fits the list to rated states at a price for each rule, and simulates it. The states of those runs join
the next round, as do those of lost runs and those where a proof fails. The price falls while the list fails, and
rises while it passes.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from steadyhold_controllers.action_sets import mirrored_actions
from steadyhold_controllers.budget import Budget
from steadyhold_controllers.controller import OFF_SEEDS
from steadyhold_controllers.rule_list_policy import rule_list_policy
from steadyhold_controllers.scoring import Score, score
from steadyhold_controllers.synthesis.drafting import Drafter, PrecedentStates, Vocabulary
from steadyhold_controllers.synthesis.list_fitting import Draft
from steadyhold_controllers.synthesis.sampling import measured_states
from steadyhold_controllers.synthesis.synthesis_settings import SynthesisSettings
from steadyhold_controllers.synthesis.visits import (
    Visits,
    lost_among,
    merged,
    near_constraints,
    probes,
    visited,
)
from steadyhold_controllers.teacher.teachers import Teacher
from steadyhold_core.arrays import Integers
from steadyhold_core.errors import InputError
from steadyhold_core.progress import task
from steadyhold_core.threads import on_threads, one_blas_thread
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_sim.loop.batch import simulate_runs
from steadyhold_sim.loop.policy import Policy

Verifier = Callable[[Recognizer], tuple[float, Visits | None]]
"""Gives how much of its claim it proves, from 0 to 1; and the states to learn from, if there are any."""

_PAIRED_RUNS, _VISITING_RUNS = 256, 48
_WIDER_SHARES = (0.55, 0.7)  # of `admitted`, if no correct list is as short as `most_rules`
_FAR_OFF, _WORTH_GOING_ON = 1.05, 0.08
_FAR_BEHIND = 1.5
_FIRST_STEP, _LEAST_PRICE = 0.4, 1 / 40  # Factors of the price.
_TEACHERS_WEIGHT, _WEIGHT_OF_LOSSES = 0.25, 0.02


class CostGoal(NamedTuple):
    """A list passes if it holds, and costs at most `factor` times the `rival` on the same runs."""

    rival: Policy
    factor: float
    is_enough: bool = True
    """If not, no list passes, and cost alone decides among those of up to the stated size."""


@dataclass(frozen=True, eq=False)
class _Candidate:
    recognizer: Recognizer
    size: float
    score: Score
    cost: float
    """On the paired runs."""
    proved: float = 0.0
    unexcused: tuple[int, ...] = ()
    """Some of its lost runs, which the teacher holds. No list can learn to hold the others."""

    @property
    def lost_share(self) -> float:
        return len(self.score.lost) / self.score.runs


def synthesize_rules(
    teacher: Teacher,
    words: Vocabulary,
    sample: PrecedentStates,
    goal: CostGoal,
    settings: SynthesisSettings,
    verifier: Verifier | None = None,
) -> Recognizer:
    """The shortest list found that passes; failing that, the one that holds most runs."""
    with task("Fitting rules in closed loop") as report, one_blas_thread():
        wider = [share for share in _WIDER_SHARES if share > settings.admitted > 0]
        for admitted in (settings.admitted, *wider):
            loop = _Synthesis(teacher, words, sample, goal, replace(settings, admitted=admitted), verifier)
            if (recognizer := loop.best(report)) is not None:
                return recognizer
    raise InputError(
        f"The shortest correct list found has {loop.fewest_rules} rules, and at most {settings.most_rules} are "
        "asked for. Allow more."
    )


class _Synthesis:
    def __init__(
        self,
        teacher: Teacher,
        words: Vocabulary,
        sample: PrecedentStates,
        goal: CostGoal,
        settings: SynthesisSettings,
        verifier: Verifier | None,
    ) -> None:
        self._teacher, self._world, self._words = teacher, teacher.world, words
        self._settings, self._verifier, self._budget = settings, verifier, Budget.of(teacher.world)
        self._random, self._opposite = np.random.default_rng(settings.seed), mirrored_actions(teacher.world)
        self._count = settings.visits // (1 if self._opposite is None else 2)
        self._drafter = Drafter(teacher, words, sample, settings)
        self._most_cost = goal.factor * self._score(goal.rival, _PAIRED_RUNS).cost
        self._is_enough = goal.is_enough
        self._taught = self._visited(teacher.policy())
        self._recent, self._losses = deque([self._taught], maxlen=3), deque[Visits](maxlen=4)
        self._signal_options = self._drafter.signal_options(self._taught, self._random)
        self._refuted: list[Visits] = []
        self._candidates: list[_Candidate] = []
        self._proofs_left = settings.proofs
        self.fewest_rules = 0

    def best(self, report: Callable[[float], None]) -> Recognizer | None:
        settings, drafts = self._settings, list[Draft]()
        price, step = settings.rule_price, _FIRST_STEP
        for done in range(settings.rounds):
            report(done / settings.rounds)
            # A list that is begun afresh is free of what the earlier rounds' mistakes called for.
            drafts.append(draft := self._best_draft(drafts[-1:], done % 2 == 0, self._visits(), price))
            self.fewest_rules = min(each.rule_count for each in drafts)
            if draft.rule_count > (settings.most_rules or np.inf):
                if len(drafts) > 1 and not self._candidates:
                    return None
                continue
            candidate = self._judged(draft)
            if self._is_done():
                break
            # Counterexamples get their turn before the price does, since more rules have more gaps between them.
            lost = [each.lost_share for each in self._candidates[-3:]]
            if candidate.unexcused and (len(lost) < 3 or lost[-1] < max(lost) / 2 or 0 in lost):
                continue
            is_long_enough = self._passes(candidate) or draft.rule_count == settings.most_rules
            if is_long_enough != (step > 1):  # It has turned, so the right price is near.
                step = step**-0.7
            price = max(price * step, settings.rule_price * _LEAST_PRICE)
        return self._annotated(min(self._candidates, key=self._rank).recognizer) if self._candidates else None

    def _is_done(self) -> bool:
        best = min(self._candidates, key=self._rank)
        is_near_miss = 1.02 < best.cost / (self._most_cost or 1.0) < _FAR_OFF
        earlier = self._candidates[: -self._settings.patience * (2 if is_near_miss else 1)]
        is_stale = any(self._rank(each, _WORTH_GOING_ON) <= self._rank(best) for each in earlier)
        return (is_stale and self._is_sound(best)) or not self._proofs_left

    def _best_draft(self, drafts: list[Draft], afresh: bool, visits: Visits, price: float) -> Draft:
        def rated(draft: Draft) -> float:
            return self._drafter.objective(draft, visits, price)

        def each(work: Callable[..., Draft], starts: list[Any]) -> list[Draft]:
            jobs = list(zip(starts, self._random.spawn(len(starts)), strict=True))
            return list(on_threads(lambda job: work(job[0], visits, price, job[1]), jobs))

        fresh = sorted(each(self._drafter.first, self._signal_options), key=rated) if afresh else []
        if fresh:
            # Signals that are far behind are not tried again; nor, after the first round, more than the best has.
            most_signals = len(fresh[0].signals) if drafts else np.inf
            near = (one.signals for one in fresh if rated(one) <= _FAR_BEHIND * rated(fresh[0]))
            self._signal_options = [signals for signals in near if len(signals) <= most_signals]
        most, finished = self._settings.most_rules or np.inf, each(self._drafter.next, (drafts + fresh)[:2])
        return min(finished, key=lambda draft: (max(draft.rule_count, most), rated(draft)))

    def _judged(self, draft: Draft) -> _Candidate:
        """Simulate it, on many runs only if it may be the best so far; and keep what there is to learn."""
        recognizer, settings = self._drafter.recognizer(draft), self._settings
        policy = self._policy(recognizer)
        found = self._score(policy, _PAIRED_RUNS)
        candidate = _Candidate(recognizer, draft.size, found, found.cost, proved=1.0)
        if self._is_best(candidate) and not len(found.lost):
            candidate = replace(candidate, score=self._score(policy, settings.runs))
        if len(candidate.score.lost):
            unexcused = self._held_by_teacher(candidate.score.lost[:_PAIRED_RUNS])
            candidate = replace(candidate, unexcused=unexcused)
        if lost := candidate.unexcused:
            states = lost_among(self._teacher, policy, settings.seed, lost, self._count // 2)
            self._losses.append(states.times(_WEIGHT_OF_LOSSES))
        if self._verifier and not lost and self._is_best(candidate) and self._is_near(candidate):
            proved, refuted = self._verifier(recognizer)
            candidate = replace(candidate, proved=proved)
            self._proofs_left = self._proofs_left - 1 if refuted or proved == 1 else 0
            if refuted:
                self._refuted.append(refuted)
        elif self._verifier:
            candidate = replace(candidate, proved=0.0)
        self._recent.append(self._visited(policy))
        if not lost and candidate.cost > _FAR_OFF * min(each.cost for each in [candidate, *self._candidates]):
            self._losses.append(self._recent[-1].times(_TEACHERS_WEIGHT))  # Not to be forgotten soon.
        self._candidates.append(candidate)
        return candidate

    def _held_by_teacher(self, runs: Integers) -> tuple[int, ...]:
        metrics = simulate_runs(self._world, self._teacher.policy(), OFF_SEEDS + self._settings.seed, runs)
        return tuple(runs[metrics["held"]].tolist())

    def _rank(self, candidate: _Candidate, bonus: float = 0.0) -> tuple[float, ...]:
        excess = np.log(candidate.cost + 1e-300) - np.log(self._most_cost + 1e-300)
        excess = max(excess, 0.0) if self._is_enough else excess
        lost = candidate.lost_share
        return lost, -candidate.proved, np.log(candidate.size) + self._settings.size_for_cost * excess - bonus

    def _is_best(self, candidate: _Candidate) -> bool:
        return all(self._rank(candidate) < self._rank(other) for other in self._candidates)

    def _is_near(self, candidate: _Candidate) -> bool:
        """Whether it is cheap enough to be worth a proof."""
        return candidate.cost <= 1.1 * self._most_cost or len(self._candidates) >= self._settings.patience

    def _is_sound(self, candidate: _Candidate) -> bool:
        return not candidate.unexcused and candidate.proved == 1

    def _passes(self, candidate: _Candidate) -> bool:
        return self._is_enough and not candidate.unexcused and candidate.cost <= self._most_cost

    def _visits(self) -> Visits:
        recent = [each.times(1 / len(self._recent)) for each in self._recent]
        anywhere = probes(self._teacher, self._count // 2, self._random)
        if self._world.constraints:
            met = merged([self._taught, self._recent[-1]]).states
            recent.append(near_constraints(self._teacher, met, self._count, self._random))
        visits = merged(
            [self._taught.times(_TEACHERS_WEIGHT), *recent, anywhere, *self._losses, *self._refuted]
        )
        if self._opposite is None:
            return visits
        mirrored = Visits(
            2 * self._world.seen_region.target - visits.states, visits.regret[:, self._opposite]
        )
        return merged([visits, mirrored]).times(0.5)

    def _annotated(self, recognizer: Recognizer) -> Recognizer:
        best_of_size = {
            len(each.recognizer.rules): each for each in sorted(self._candidates, key=self._rank)[::-1]
        }
        tolerance = self._drafter.tolerance
        seen = measured_states(self._world, self._policy(recognizer), self._settings.seed)
        fired = np.bincount(
            recognizer.rules_of_boxes[recognizer.rule_of(seen)].ravel(), minlength=len(recognizer.rules)
        )
        recognizer.notes |= {
            "tolerance": f"an action may lose {100 * tolerance:g}% of what a random one loses beside the teacher's",
            "tolerance_share": tolerance,
            "sizes": [
                {
                    "rules": size,
                    "faces": each.recognizer.face_count,
                    "cost": float(f"{each.cost:.6g}"),
                    "held": 1 - each.lost_share,
                }
                for size, each in sorted(best_of_size.items())
            ],
            "fired": (fired / max(len(seen), 1)).round(6).tolist(),
        }
        return recognizer

    def _policy(self, recognizer: Recognizer) -> Policy:
        return rule_list_policy(recognizer, self._words.features, self._world.action_names)

    def _score(self, policy: Policy, runs: int) -> Score:
        return score(self._world, policy, self._settings.seed, self._budget.runs(runs), self._budget.threads)

    def _visited(self, policy: Policy) -> Visits:
        seed, runs = int(self._random.integers(2**62)), self._budget.runs(_VISITING_RUNS)
        return visited(self._teacher, policy, seed, runs, self._count)
