"""Improving a controller from noisy paired episodes, by stochastic approximation in a few rounds.

Each round sets its gain from the slopes that it meets, and is kept only if it does better on common runs.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from steadyhold_controllers.tuning.knobs import Knobs
from steadyhold_core.arrays import Floats
from steadyhold_core.progress import task
from steadyhold_recognizer.methods.approximation.learner import Gain, Learner, penalty
from steadyhold_sim.metrics.tallied import Metrics

Episodes = Callable[[Any, int, int], Metrics]
"""(controller, seed, runs). One seed gives the same starts and noise under any controller."""

_ROUNDS = 10
_PROBES = 4
_GAIN_DELAY, _GAIN_POWER = 10, 0.602
_STEP_LIMIT = 0.25
_FIRST_MOVE = 0.3  # The length of a round's first steps
_PERTURBATION = 0.15
_LEAPS = (-1.0, 1.0, -3.0, 3.0)
_LEAST_GAIN_OF_A_LEAP = 0.01
_PENALTY_WEIGHT = 30.0  # It grows while rounds end over the limit.
# A limit is on the mean of all runs, so a sample's mean must stay this far below it.
_FUEL_STANDARD_ERRORS = 3.0
_DIVERGED_COST = 1e30


class _Standing(NamedTuple):
    """Lower is better, in this order."""

    diverges: bool
    excess: float
    log_cost: float


def runs_to_judge(runs: int, fuel_limit: float | None) -> int:
    """Costs are compared in pairs; a mean impulse stands alone against its limit, and needs more runs."""
    return runs * (128 if fuel_limit else 32)


def improve(
    start: Any, knobs: Knobs, episodes: Episodes, steps: int, runs: int, seed: int, fuel_limit: float | None
) -> Any:
    """Give the best controller found, which is `start` if none is better. An episode is `runs` runs."""
    random, judged_runs = np.random.default_rng(seed), runs_to_judge(runs, fuel_limit)
    judging_seed = int(random.integers(2**62))

    def judged(model: Any) -> tuple[_Standing, float]:
        """The standing, and the fuel as a share of the limit."""
        metrics = episodes(model, judging_seed, judged_runs)
        spent = (
            metrics["impulse"].mean() + _FUEL_STANDARD_ERRORS * metrics["impulse"].std() / judged_runs**0.5
        )
        fuel = spent / fuel_limit if fuel_limit else 0.0
        return _Standing(bool(metrics["diverged"].any()), max(fuel, 1.0), _log_cost(metrics)), fuel

    best, point, (standing, fuel) = start, np.zeros(knobs.count), judged(start)
    move, perturbation, weight, rounds = _FIRST_MOVE, _PERTURBATION, _PENALTY_WEIGHT, min(_ROUNDS, steps)
    with task("Tuning") as report:
        for done in range(rounds):
            first_seed = int(random.integers(2**62))
            episode = _episodes(
                knobs, episodes, runs, first_seed, (best, fuel) if fuel_limit else None, weight
            )
            leaps = done % 2 == 0 and knobs.count * len(_LEAPS) <= 2 * steps / rounds
            origin = _after_leaps(episode, point, knobs) if leaps else point
            slope = _usual_slope(episode, origin, perturbation, random)
            if slope == 0:  # A plateau, such as thresholds that are never reached: look further.
                perturbation *= 2
                continue
            scale = move / math.sqrt(knobs.count) / slope * (1 + _GAIN_DELAY) ** _GAIN_POWER
            learner = Learner(origin, Gain(scale, _GAIN_DELAY, _GAIN_POWER), knobs.bounds, _STEP_LIMIT)
            length, path = (steps + done) // rounds, []
            for reached in learner.search(episode, length, perturbation, first_seed):
                path.append(reached)
                report((done + len(path) / length) / rounds)
            reached = np.mean(path[len(path) // 2 :], axis=0)
            model = (knobs.allowed or knobs.trial)(reached)
            new_standing, new_fuel = judged(model)
            if new_fuel > 1:
                weight *= 3
            if new_standing < standing:
                best, point, standing, fuel = model, reached, new_standing, new_fuel
            else:
                move, perturbation = move / 2, max(perturbation / 2, _PERTURBATION / 2)
    return best


def _after_leaps(episode: Callable[[Floats, int], float], point: Floats, knobs: Knobs) -> Floats:
    """Try each parameter far away. One that is so far off that it has no effect has no slope to follow."""
    least = episode(point, 0)
    for axis in np.eye(knobs.count):
        for trial in [np.clip(point + leap * axis, *knobs.bounds) for leap in _LEAPS]:
            if (cost := episode(trial, 0)) < least - _LEAST_GAIN_OF_A_LEAP:
                point, least = trial, cost
    return point


def _episodes(
    knobs: Knobs,
    episodes: Episodes,
    runs: int,
    first_seed: int,
    gauge: tuple[Any, float] | None,
    weight: float,
) -> Callable[[Floats, int], float]:
    """`gauge` is a controller and its share of the fuel limit. Fuel is taken as a ratio to its, on the same runs,
    since an episode's own fuel tells more about its starts than about the controller."""

    @lru_cache(maxsize=1)
    def share_of_limit_per_impulse(n: int) -> float:
        if gauge is None:
            return 0.0
        controller, share = gauge
        return float(share / max(episodes(controller, first_seed + n, runs)["impulse"].mean(), 1e-300))

    def episode(point: Floats, n: int) -> float:
        metrics = episodes(knobs.trial(point), first_seed + n, runs)
        share = metrics["impulse"].mean() * share_of_limit_per_impulse(n)
        # The penalty's optimum lies a little past its constraint, so that is set a little early.
        return _log_cost(metrics) + penalty([math.log(max(share, 1e-9)) + 0.01], weight)

    return episode


def _usual_slope(
    episode: Callable[[Floats, int], float], point: Floats, size: float, random: np.random.Generator
) -> float:
    nudges = size * random.choice([-1.0, 1.0], (_PROBES, len(point)))
    rises = [episode(point + nudge, n) - episode(point - nudge, n) for n, nudge in enumerate(nudges)]
    return float(np.sqrt(np.mean(np.square(rises)))) / (2 * size)


def _log_cost(metrics: Metrics) -> float:
    """In logarithms, a hopeless controller's slopes are no steeper than a good one's."""
    lost = _DIVERGED_COST * (2 - metrics["time_inside"])
    return math.log(np.minimum(metrics["cost"], lost).mean() + 1e-300)
