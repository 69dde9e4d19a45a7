"""Simulating a newly made controller on fresh runs. Being correct on precedents does not make it hold the plant."""

import warnings
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from steadyhold.design.catalog import controller_for
from steadyhold.design.synthesize import synthesize as untried_rules
from steadyhold_controllers.budget import Budget
from steadyhold_controllers.controller import Controller
from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.files import PathLike
from steadyhold_core.progress import task
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_scenarios.judgement import (
    Judgement,
    always_held,
    judge,
    reaches_settle,
    requirements_in_force,
)
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario
from steadyhold_sim.loop.batch import Batch, simulate_runs

SEED = 0
"""A campaign's default. No controller is made on it."""

_MOST_RUNS, _FEWEST_RUNS = 1000, 10
# Counted, not timed, so that a trial repeats.
_STEPS_OF_RULES, _STEPS_OF_OTHERS = 20_000_000, 400_000
_LONGEST_RUN = 1_000_000
_SETTLE_TIMES = 4
_STEPS_RECORDED_AT_ONCE = 64


@dataclass(frozen=True, eq=False, repr=False)
class Trial:
    """How a controller did on the first `runs` runs of a campaign. It passes only if it held them all."""

    scenario: Scenario
    """As simulated."""
    changes: list[str]
    """How that differs from the scenario as stated. Its requirements apply only if it does not."""
    runs: int
    held: int
    diverged: int
    left_by: dict[str, int]
    """For each feature that left the region, in how many of the lost runs."""
    first_lost: int | None
    judgement: Judgement
    obstacles: list[str]
    """If runs were lost, what synthesis found in the way of any controller."""

    @property
    def passed(self) -> bool:
        return self.judgement.passed

    def to_dict(self) -> dict[str, Any]:
        counts = ("runs", "held", "diverged", "left_by", "first_lost", "changes", "obstacles", "passed")
        return {name: getattr(self, name) for name in counts} | {
            "seed": SEED,
            "duration": self.scenario.duration,
            "requirements": [asdict(verdict) for verdict in self.judgement.verdicts],
        }

    def __repr__(self) -> str:
        return f"<Trial on {self.scenario.name}: {self.held} of {self.runs} runs held>"

    def __str__(self) -> str:
        simulated = ", ".join([f"fresh runs of {self.scenario.duration:g} s", *self.changes])
        sentences = [f"Held {self.held:,} of {self.runs:,} {simulated}."]
        if self.diverged:
            sentences.append(f"{self.diverged:,} diverged.")
        if self.left_by:
            counts = ", ".join(f"{name} in {count:,}" for name, count in self.left_by.items())
            sentences.append(f"Left the region, or was still outside it at region.settle: {counts}.")
        if self.first_lost is not None:
            sentences.append(f"The first lost is run {self.first_lost} of seed {SEED}.")
        missed = [each.name for each in self.judgement.verdicts if not each.passed and each.metric != "held"]
        if missed:
            sentences.append(f"Requirements missed: {'; '.join(missed)}.")
        return " ".join(sentences + self.obstacles)


class TriedRecognizer(Recognizer):
    """A recognizer as synthesis gives it. A copy, or one that is changed, has no trial."""

    trial: Trial | None = None


def synthesize(
    scenario: Scenario | PathLike,
    seed: int | None = None,
    control_states: Floats | None = None,
    *,
    rules: int | None = None,
) -> TriedRecognizer:
    """The scenario's recognizer, whose labels are action names. `seed` defaults to its `synthesis.seed`.

    It is the shortest list found that holds and is as cheap as the classical law, or the best of at most `rules`.
    Its `trial` says how many fresh runs it held, and there is a warning if that did not pass.
    `control_states` join the control sample, labelled by the teacher.
    """
    scenario = load_scenario(scenario, None if rules is None else {"synthesis.rules": rules})
    return tried(scenario, untried_rules(scenario, seed, control_states))


def tried(scenario: Scenario, recognizer: Recognizer) -> TriedRecognizer:
    result = TriedRecognizer.from_dict(recognizer.to_dict())
    result.trial = trial(scenario, result)
    if not result.trial.passed:
        warnings.warn(f"The rules for {scenario.name} fail. {result.trial}", RuntimeWarning, stacklevel=3)
    return result


def trial(scenario: Scenario, model: Any) -> Trial:
    """Simulate a recognizer or a companion classifier."""
    simulated, changes = undisturbed(scenario, _LONGEST_RUN)
    controller, world = controller_for(simulated, model), simulated.world
    steps = _STEPS_OF_RULES if controller.decision_list() else _STEPS_OF_OTHERS
    runs = Budget.of(world).steps(steps) // simulated.steps
    runs = min(max(runs, _FEWEST_RUNS), _MOST_RUNS)
    with task("Trying it on fresh runs"):
        metrics = simulate_runs(world, controller.policy, SEED, range(runs))
        lost = np.flatnonzero(~metrics["held"])
        left_by = _left_by(simulated, controller, lost) if len(lost) else {}
    all_held = always_held(simulated, "held in every run")
    is_required = any(each.asks_the_same_as(all_held) for each in requirements_in_force(simulated))
    return Trial(
        simulated,
        changes,
        runs,
        runs - len(lost),
        int(metrics["diverged"].sum()),
        left_by,
        int(lost[0]) if len(lost) else None,
        judge(simulated, metrics, [] if is_required else [all_held]),
        list(getattr(model, "notes", {}).get("obstacles", [])) if len(lost) else [],
    )


def undisturbed(scenario: Scenario, most_steps: int) -> tuple[Scenario, list[str]]:
    """The scenario that shows whether a controller holds the plant, and how it differs from the stated one.

    Controllers are made without any events but targets, since they may push the plant out on purpose.
    """
    overrides: dict[str, Any] = {}
    changes, usual = [], _SETTLE_TIMES * scenario.region.settle
    longest = max(most_steps * scenario.dt, usual)
    targets = [event for event in scenario.document.get("events", []) if event["kind"] == "target"]
    if len(targets) < len(scenario.spec.events):
        overrides["events"] = targets
        changes.append("without the events other than targets" if targets else "without the events")
    usual += max((event["time"] for event in targets), default=0.0)
    if not reaches_settle(scenario):
        overrides["duration"] = usual
        changes.append("lengthened to pass region.settle")
    elif scenario.duration > longest:
        overrides["duration"] = longest
        changes.append(f"shortened from {scenario.duration:g} s")
    if not overrides:
        return scenario, []
    return scenario.pinned().with_overrides(overrides | {"requirements": []}), changes


def _left_by(scenario: Scenario, controller: Controller, lost: Integers) -> dict[str, int]:
    world, region = scenario.world, scenario.region
    batch = Batch(world, controller.policy, SEED, lost)
    batch.advance(world.step_at(region.settle))
    outside = np.zeros((len(lost), len(scenario.feature_names)), bool)
    while True:
        first = batch.step
        features = batch.record(min(_STEPS_RECORDED_AT_ONCE, world.steps - batch.step)).features
        steps = np.arange(first, batch.step + 1)
        errors = region.judged_errors(features - scenario.schedule.shifts(steps))
        outside |= ~(np.abs(errors[:, scenario.schedule.is_judged(steps)]) <= 1).all(axis=1)
        if batch.step == world.steps or not batch.is_running:
            counts = zip(scenario.feature_names, outside.sum(axis=0).tolist(), strict=True)
            return {name: count for name, count in sorted(counts, key=lambda pair: -pair[1]) if count}
