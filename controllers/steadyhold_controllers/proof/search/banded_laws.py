"""Rules that are made to be proved: a linear signal for each axis of the actions, cut into a band for each level."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from cmaes import CMA
from numpy.typing import NDArray

from steadyhold_controllers.action_sets import action_table
from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.estimator_file import to_document
from steadyhold_controllers.proof.search.worst_case import WorstCase
from steadyhold_controllers.rule_list_policy import rule_list_policy
from steadyhold_controllers.scenario_like import ScenarioLike
from steadyhold_controllers.scoring import Score, quick_score
from steadyhold_controllers.synthesis.list_fitting import significant
from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.progress import task
from steadyhold_core.threads import one_blas_thread
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.input_lists import InputList
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_recognizer.signals import LinearSignal, free_names
from steadyhold_sim.world import World

_DRAWS, _GENERATIONS, _POPULATION, _RUNS = 300, 25, 12, 32
_PRICE_OF_REACH = 30.0
_HOPELESS = 1e3  # The least objective of gains that are not worth simulating


class BandedLaws:
    """`gains` are [axis, feature], from errors in half-widths to the level that is asked for.

    If the actions are all the combinations of levels, each axis has a list. Otherwise there is one list, in which
    axes take turns where no action serves them together.
    """

    def __init__(self, scenario: ScenarioLike, world: World) -> None:
        """`world` is the scenario's, with bounded noise and any estimator that the bands are to read."""
        self._scenario, self._world = scenario, world
        self._worst_case = WorstCase(world, scenario.world)
        self._axes = self._worst_case.axes
        self._inputs, self._table = action_table(world.commands)
        share_a_list = not self._inputs and len(self._axes) > 1
        self._middles = [
            int(np.abs(axis.places if share_a_list else axis.levels).argmin()) for axis in self._axes
        ]

    @property
    def least_reach(self) -> float:
        """Among the regulators that a tuning starts from."""
        return self._worst_case.reach(self._drawn[0]) if self._drawn else np.inf

    @cached_property
    def _drawn(self) -> list[Floats]:
        with one_blas_thread():
            return sorted(
                self._worst_case.regulators(_DRAWS, np.random.default_rng(0)), key=self._worst_case.reach
            )

    def tuned(self, reach: float, seed: int) -> Floats | None:
        """Gains that hold the design runs at least cost, and whose worst case is within `reach` half-widths."""
        world = replace(self._scenario.design_world, estimator=self._world.estimator)
        names = world.estimator.names if world.estimator else self._scenario.feature_names

        def scored(gains: Floats) -> Score:
            recognizer = self.recognizer(gains, self._world.resting_state[None])
            policy = rule_list_policy(recognizer, names, world.action_names)
            return quick_score(world, policy, seed, _RUNS)

        def objective(gains: Floats) -> float:
            excess = np.log(max(self._worst_case.reach(gains) / reach, 1))
            if excess > 1.5:
                return float(_HOPELESS + excess)
            return float(_PRICE_OF_REACH * excess + scored(gains).objective)

        with task("Tuning rules for the proof") as report, one_blas_thread():
            if not self._drawn:
                return None
            first = min(self._drawn[: _DRAWS // 8], key=objective)
            free, best = first != 0, (objective(first), first)
            # The optimizer needs two variables, so the last scales all the gains.
            search = CMA(np.zeros(free.sum() + 1), 0.25, seed=seed % 2**32, population_size=_POPULATION)
            for generation in range(_GENERATIONS):
                tried = []
                for logarithms in (search.ask() for _ in range(_POPULATION)):
                    gains = first.copy()
                    gains[free] *= np.exp(logarithms[:-1] + logarithms[-1])
                    tried.append((logarithms, objective(gains)))
                    best = min(best, (tried[-1][1], gains), key=lambda pair: pair[0])
                search.tell(tried)
                report((generation + 1) / _GENERATIONS)
        return best[1] if best[0] < _HOPELESS and not len(scored(best[1]).lost) else None

    def recognizer(self, gains: Floats, states: Floats) -> Recognizer:
        """Its precedents are `states` and two more for each axis, each with the action that the law gives."""
        scenario, world = self._scenario, self._world
        names = free_names(scenario.feature_names)
        signals, thresholds, is_rising = [], [], []
        for row, axis in zip(gains, self._axes, strict=True):
            weights = row / world.region.half_width
            first = int(np.argmax(np.abs(row) >= 0.1 * np.abs(row).max()))
            lead, unit = weights[first] or 1.0, scenario.feature_units[first]
            signals.append(LinearSignal(next(names), [significant(each / lead) for each in weights], unit))
            middles = (axis.levels[1:] + axis.levels[:-1]) / 2 / lead
            rest = signals[-1].values(world.resting_state[None])[0]
            digits = 2 - int(np.floor(np.log10(axis.step / abs(lead))))
            thresholds.append(np.sort(np.round(rest + middles, digits)) + 0.0)
            is_rising.append(bool(lead > 0))
            # A face must lie among the precedents.
            beyond = np.outer([-1.5, 1.5], row) * np.abs(axis.levels).max() / (row @ row)
            states = np.vstack([states, world.resting_state + beyond * world.region.half_width])
        values = np.column_stack([states, *(signal.values(states) for signal in signals)])
        lists, table = self._lists(thresholds, is_rising)
        chosen = [DecisionList(*each.boxes).admitting(values).argmax(axis=1) for each in lists]
        labels = table[tuple(each.boxes.actions[rule] for each, rule in zip(lists, chosen, strict=True))]
        blank = Recognizer(scale=world.region.half_width).with_precedents(
            states, labels, feature_names=scenario.feature_names
        )
        recognizer = blank.with_lists(lists, table, signals)
        recognizer.notes["tolerance"] = "none, since the precedents are labelled by the bands themselves"
        if world.estimator:
            recognizer.notes["estimator"] = to_document(world.estimator)
        return recognizer

    def _lists(
        self, thresholds: list[Floats], is_rising: list[bool]
    ) -> tuple[list[InputList], NDArray[np.str_]]:
        names = np.array(self._world.action_names)
        if self._inputs:
            lists = []
            for axis, row in enumerate(self._inputs):
                values = np.unique(self._world.commands[:, row])
                levels = np.tile(self._middles, (len(values), 1))
                levels[:, axis] = range(len(values))
                rules = self._outside_in(levels, levels[:, axis], thresholds, is_rising)
                lists.append(InputList(self._scenario.input_names[row], tuple(values.tolist()), rules))
            return lists, names[self._table]
        places = self._worst_case.places
        gaps = [np.abs(places[:, [row]] - axis.places) for row, axis in enumerate(self._axes)]
        is_on_levels = np.all([gap.min(axis=1) < 1e-4 for gap in gaps], axis=0)
        levels = np.transpose([gap.argmin(axis=1) for gap in gaps])[is_on_levels]
        levels, firsts = np.unique(levels, axis=0, return_index=True)
        rules = self._outside_in(levels, np.flatnonzero(is_on_levels)[firsts], thresholds, is_rising)
        return [InputList("action", tuple(names.tolist()), rules)], names

    def _outside_in(
        self, levels: Integers, answers: Integers, thresholds: list[Floats], is_rising: list[bool]
    ) -> Boxes:
        """Each row of `levels` has a rule, which holds where every axis asks for at least that much."""
        features, out = len(self._world.region.target), np.abs(levels - self._middles)
        upper = np.full((len(levels), features + len(self._axes)), np.inf)
        lower = -upper
        for rule, axis in zip(*np.nonzero(out), strict=True):
            level, cuts = levels[rule, axis], thresholds[axis] if is_rising[axis] else thresholds[axis][::-1]
            is_more = level > self._middles[axis]
            side = lower if is_more == is_rising[axis] else upper
            side[rule, features + axis] = cuts[level - 1 if is_more else level]
        strengths = np.abs(self._worst_case.b).max(axis=0) * [axis.step for axis in self._axes]
        order = np.lexsort((-out @ strengths, -out.sum(axis=1), -out.max(axis=1)))
        return Boxes(lower[order], upper[order], answers[order])
