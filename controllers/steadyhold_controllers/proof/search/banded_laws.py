"""Rules that are made to be proved: a linear signal for each axis of the actions, cut into a band for each level.

Such a law is a linear one but for its rounding to levels, which is bounded. So how far the worst case can take the
loop is a sum over its impulse response, which is quick enough to tune on. Nothing here is trusted.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np
from cmaes import CMA
from numpy.typing import NDArray

from steadyhold_controllers.action_sets import action_coordinates, action_table
from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.classical.riccati import regulator
from steadyhold_controllers.estimator_file import to_document
from steadyhold_controllers.proof.trusted.affine_loop import period_maps
from steadyhold_controllers.proof.trusted.memory import memory_of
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
from steadyhold_recognizer.signals import LinearSignal
from steadyhold_sim.world import World

_DOUBLINGS = 10
_DRAWS, _GENERATIONS, _POPULATION, _RUNS = 300, 25, 12, 32
_SLIGHT_GAIN = 0.01
_PRICE_OF_REACH = 30.0
_MOST_DUTY = 0.8
_TYPICAL_REACH = 0.3  # half-widths


class _Axis(NamedTuple):
    levels: Floats
    """Rising, and measured from the resting input."""
    places: Floats
    """The same, measured from the idle action."""


class BandedLaws:
    """`gains` are [axis, feature], from errors in half-widths to the level that is asked for.

    If the actions are all the combinations of levels, each axis has a list. Otherwise there is one list, in which
    axes take turns where no action serves them together.
    """

    def __init__(self, scenario: ScenarioLike, world: World) -> None:
        """`world` is the scenario's, with bounded noise and any estimator that the bands are to read."""
        self._scenario, self._world, memory = scenario, world, memory_of(world)
        centre, commands = memory.at_rest(world.resting_state), world.commands
        with np.errstate(all="ignore"):
            box = centre + np.outer([-_TYPICAL_REACH, _TYPICAL_REACH], memory.scale)
            maps = period_maps(world, memory, np.tile(box, (len(commands), 1, 1)), commands)
        self._inputs, self._table = action_table(commands)
        places = commands[:, self._inputs] if self._inputs else action_coordinates(commands)[1]
        places = np.round((places - places[world.idle]) / np.ptp(places, axis=0), 5)
        on_axes = np.flatnonzero(np.count_nonzero(places, axis=1) <= 1)
        moves = (
            maps.centre + np.einsum("pij,pj->pi", maps.slopes, centre - maps.middle) - centre
        ) / memory.scale
        self._b = np.linalg.lstsq(places[on_axes], moves[on_axes] - moves[world.idle])[0].T
        self._a = maps.slopes[world.idle] * memory.scale / memory.scale[:, None]
        features, half_width = len(world.region.target), world.region.half_width
        at_once = (
            scenario.world.step_under_each(world.resting_state[:, None]).T / half_width
        )  # No delay or lag.
        self._prompt_b = np.linalg.lstsq(places[on_axes], at_once[on_axes] - at_once[world.idle])[0].T
        self._seen = memory.seen.matrix[:features] * memory.scale / half_width[:, None]
        self._misread = np.abs(memory.seen.pushes[:features]).sum(axis=1) / half_width
        self._misread += 0.0 if world.estimator else np.abs(world.sensors.bias) / half_width
        self._axes = []
        for axis, rest in enumerate(np.linalg.lstsq(self._b, -moves[world.idle])[0]):
            own = on_axes[~np.delete(places[on_axes], axis, axis=1).any(axis=1)]
            levels = np.unique(places[own, axis])
            self._axes.append(_Axis(levels - rest, levels))
        self._places = places
        self._take_turns = not ((places != 0).T @ (places != 0)).all()
        self._pushes = (
            np.hstack([maps.pushes[world.idle], np.diag(maps.error.mean(axis=0))]) / memory.scale[:, None]
        )
        self._bulge = maps.bulge.max(axis=0) / world.region.half_width

    @property
    def least_reach(self) -> float:
        """Among the regulators that a tuning starts from."""
        return self.reach(self._drawn[0]) if self._drawn else np.inf

    @cached_property
    def _drawn(self) -> list[Floats]:
        with one_blas_thread():
            return sorted(self._regulators(np.random.default_rng(0)), key=self.reach)

    def tuned(self, reach: float, seed: int) -> Floats | None:
        """Gains that hold the design runs at least cost, and whose worst case is within `reach` half-widths."""
        world = replace(self._scenario.design_world, estimator=self._world.estimator)
        names = world.estimator.names if world.estimator else self._scenario.feature_names

        def scored(gains: Floats) -> Score:
            recognizer = self.recognizer(gains, self._world.resting_state[None])
            policy = rule_list_policy(recognizer, names, world.action_names)
            return quick_score(world, policy, seed, _RUNS)

        def objective(gains: Floats) -> float:
            excess = np.log(max(self.reach(gains) / reach, 1))
            if excess > 1.5:
                return float(1e3 + excess)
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
        return best[1] if best[0] < 1e3 and not len(scored(best[1]).lost) else None

    def reach(self, gains: Floats) -> float:
        """About how many half-widths from the target the worst noise and rounding can take the loop."""
        region, features, axes = self._world.region, gains.shape[1], len(gains)
        demand = gains @ self._seen
        power, response = self._a + self._b @ demand, np.hstack([self._b, self._pushes])
        if (radius := np.abs(np.linalg.eigvals(power)).max()) >= 1 - 2.0**-_DOUBLINGS:
            return float(1e3 * radius)
        kinds = response.shape[1]
        for _ in range(_DOUBLINGS):
            power, response = power @ power, np.hstack([response, power @ response])
        watched = np.vstack([np.eye(len(power))[:features], demand, demand @ self._a - demand])
        sums = np.abs(watched @ response).reshape(len(watched), -1, kinds).sum(axis=1)
        noise = np.abs(gains) @ self._misread
        pushed, kicks = np.abs(demand @ self._pushes).sum(axis=1), np.abs(np.diag(demand @ self._b))
        asked = drift = np.zeros(axes)
        for _ in range(6):  # More is asked for as the set grows, and the rounding may grow with it.
            rounding = noise + [
                _rounding(axis.levels, most) for axis, most in zip(self._axes, asked, strict=True)
            ]
            rounding += self._take_turns * (axes - 1) * drift
            bounds = sums[:, :axes] @ rounding + sums[:, axes:].sum(axis=1)
            asked, drift = bounds[features : features + axes], bounds[features + axes :] + pushed
        reach = (bounds[:features] + self._bulge) / np.where(region.is_free, 10.0, 1.0)
        if not self._take_turns:
            return float(reach.max())
        # Each turn must bring its own signal nearer by more than all of them drift.
        steps = np.array([np.diff(axis.levels).min(initial=1.0) for axis in self._axes])
        duty = (drift / np.maximum(steps * np.minimum(kicks, 1 - kicks) - 2 * noise, 1e-3 * steps)).sum()
        return float(reach.max() * max(duty / _MOST_DUTY, 1))

    def recognizer(self, gains: Floats, states: Floats) -> Recognizer:
        """Its precedents are `states` and two more for each axis, each with the action that the law gives."""
        scenario, world, features = self._scenario, self._world, gains.shape[1]
        names = (name for name in map("s{}".format, count(1)) if name not in scenario.feature_names)
        signals, thresholds, is_rising = [], [], []
        for row, axis in zip(gains, self._axes, strict=True):
            weights = row / world.region.half_width
            lead = weights[np.argmax(np.abs(row) >= 0.1 * np.abs(row).max())] or 1.0
            signals.append(LinearSignal(next(names), [significant(weight / lead) for weight in weights]))
            middles, rest = (
                (axis.levels[1:] + axis.levels[:-1]) / 2 / lead,
                signals[-1].values(world.resting_state[None])[0],
            )
            digits = 2 - int(np.floor(np.log10(np.diff(axis.levels).min(initial=1.0) / abs(lead))))
            thresholds.append(np.sort(np.round(rest + middles, digits)) + 0.0)
            is_rising.append(bool(lead > 0))
        # A face must lie among the precedents.
        for row, axis in zip(gains, self._axes, strict=True):
            beyond = np.outer([-1.5, 1.5], row) * np.abs(axis.levels).max() / (row @ row)
            states = np.vstack([states, world.resting_state + beyond * world.region.half_width])
        values = np.column_stack([states, *(signal.values(states) for signal in signals)])
        lists, table = self._lists(features, thresholds, is_rising)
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
        self, features: int, thresholds: list[Floats], is_rising: list[bool]
    ) -> tuple[list[InputList], NDArray[np.str_]]:
        names = np.array(self._world.action_names)
        middles = [int(np.abs(axis.levels).argmin()) for axis in self._axes]
        if not self._inputs and len(self._axes) > 1:
            middles = [int(np.abs(axis.places).argmin()) for axis in self._axes]
        strengths = np.abs(self._b).max(axis=0) * [np.diff(a.levels).min(initial=1.0) for a in self._axes]

        def outside_in(levels: Integers, answers: Integers) -> Boxes:
            """Each row of `levels` has a rule, which holds where every axis asks for at least that much."""
            upper = np.full((len(levels), features + len(self._axes)), np.inf)
            lower, out = -upper, np.abs(levels - middles)
            for rule, axis in zip(*np.nonzero(out), strict=True):
                level, cuts = levels[rule, axis], thresholds[axis][:: 1 if is_rising[axis] else -1]
                is_more = level > middles[axis]
                (lower if is_more == is_rising[axis] else upper)[rule, features + axis] = cuts[
                    level - is_more
                ]
            order = np.lexsort((-out @ strengths, -out.sum(axis=1), -out.max(axis=1)))
            return Boxes(lower[order], upper[order], answers[order])

        if self._inputs:
            lists = []
            for axis, row in enumerate(self._inputs):
                values = np.unique(self._world.commands[:, row])
                levels = np.tile(middles, (len(values), 1))
                levels[:, axis] = range(len(values))
                rules = outside_in(levels, levels[:, axis])
                lists.append(InputList(self._scenario.input_names[row], tuple(values.tolist()), rules))
            return lists, names[self._table]
        gaps = [
            np.abs(each[:, None] - axis.places) for each, axis in zip(self._places.T, self._axes, strict=True)
        ]
        is_on_levels = np.all([gap.min(axis=1) < 1e-4 for gap in gaps], axis=0)
        levels = np.transpose([gap.argmin(axis=1) for gap in gaps])[is_on_levels]
        levels, firsts = np.unique(levels, axis=0, return_index=True)
        rules = outside_in(levels, np.flatnonzero(is_on_levels)[firsts])
        return [InputList("action", tuple(names.tolist()), rules)], names

    def _regulators(self, random: np.random.Generator) -> Iterator[Floats]:
        features, axes = len(self._world.region.target), len(self._axes)
        a, b = self._a[:features, :features], self._prompt_b
        for _ in range(_DRAWS):
            q, r = (
                10 ** random.normal(0, 0.7, features),
                10 ** (random.uniform(-3, 3) + random.normal(0, 0.3, axes)),
            )
            with suppress(np.linalg.LinAlgError, ValueError):
                gains = -regulator(a, b, q, r)[1]
                gains[np.abs(gains) < _SLIGHT_GAIN * np.abs(gains).max(axis=1, keepdims=True)] = 0
                yield gains * 10 ** random.uniform(-0.3, 0.1)


def _rounding(levels: Floats, asked: float) -> float:
    """The most by which the nearest level differs from a demand of up to `asked`."""
    demands = np.clip([*(levels[1:] + levels[:-1]) / 2, -asked, asked], -asked, asked)
    least = np.diff(levels)[np.abs(levels[1:] + levels[:-1]).argmin()] / 2 if len(levels) > 1 else 0.0
    return float(max(np.abs(demands[:, None] - levels).min(axis=1).max(), least))
