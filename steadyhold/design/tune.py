"""Tuning a controller on a scenario."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from steadyhold.design.catalog import controller_for
from steadyhold.design.synthesize import checked_seed
from steadyhold_controllers.budget import Budget
from steadyhold_controllers.controller import OFF_SEEDS
from steadyhold_controllers.tuning.descent import improve, runs_to_judge
from steadyhold_controllers.tuning.knobs import named_knobs
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_core.progress import task
from steadyhold_core.settings import positive, whole
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario
from steadyhold_sim.loop.batch import joined, simulate_runs
from steadyhold_sim.metrics.tallied import Metrics


@dataclass(frozen=True)
class TuningScore:
    """Means over runs that the tuning never saw."""

    runs: int
    held: int
    cost: float
    impulse: float


@dataclass(frozen=True)
class Tuning:
    controller: Any
    parameters: dict[str, float] | None
    """For a controller whose parameters have names."""
    parameter_count: int
    improved: bool
    """If not, `controller` is as it was given."""
    before: TuningScore
    after: TuningScore
    fuel_limit: float | None

    @property
    def within_limit(self) -> bool:
        return self.fuel_limit is None or self.after.impulse <= self.fuel_limit


def tune(
    scenario: Scenario | PathLike,
    controller: Any = None,
    *,
    parameters: Mapping[str, float] | None = None,
    fuel_limit: float | None = None,
    steps: int = 600,
    runs: int | None = None,
    seed: int = 0,
) -> Tuning:
    """Lower a controller's mean cost, keeping its mean impulse within `fuel_limit`. The one given is not changed.

    Each of `steps` simulates two episodes of `runs` runs: by default 32, or 1 where the loop is not compiled. With
    `parameters`, `controller` is a function that takes those keywords and gives a controller.
    """
    scenario, steps, seed = load_scenario(scenario), whole("steps", steps, 1), checked_seed(seed)
    limit = None if fuel_limit is None else positive("fuel_limit", fuel_limit)
    make: Callable[[Any], Any] = (
        (lambda model: model) if parameters is None else (lambda named: controller(**named))
    )
    start: Any
    if parameters is None:
        given = controller_for(scenario, controller)
        start, knobs = given.model, given.knobs()
    else:
        start, knobs = dict(parameters), named_knobs(controller, parameters)
    if not knobs.count:
        raise InputError("This controller gives one action everywhere, and has no parameters to tune.")
    if runs is None:
        is_quick = (
            controller_for(scenario, make(start)).policy.is_compiled and Budget.of(scenario.world).is_full
        )
        runs = 32 if is_quick else 1

    def episodes(model: Any, episode_seed: int, count: int) -> Metrics:
        candidate = controller_for(scenario, make(model))
        if not candidate.runs_alone:
            return simulate_runs(scenario.world, candidate.policy, episode_seed, range(count))
        return joined(
            [
                simulate_runs(scenario.world, candidate.afresh().policy, episode_seed, [run])
                for run in range(count)
            ]
        )

    def design_episodes(model: Any, episode_seed: int, count: int) -> Metrics:
        return episodes(model, OFF_SEEDS + episode_seed, count)

    best = improve(start, knobs, design_episodes, steps, whole("runs", runs, 1, 100_000), seed, limit)
    with task("Comparing on fresh runs"):
        before, after = (_score(episodes(model, seed, runs_to_judge(runs, limit))) for model in (start, best))
    named = getattr(best, "parameters", None) if parameters is None else best
    return Tuning(make(best), named, knobs.count, best is not start, before, after, limit)


def _score(metrics: Metrics) -> TuningScore:
    held = metrics["held"]
    return TuningScore(
        len(held), int(held.sum()), float(metrics["cost"].mean()), float(metrics["impulse"].mean())
    )
