"""The one meaning of "passed", for one run or many. Every command, the report and the window ask here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from steadyhold_core.arrays import Flags
from steadyhold_scenarios.events import describe
from steadyhold_scenarios.requirements import Requirement, Verdict
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.world import step_at

Result = Literal["PASS", "FAIL", "NOT JUDGED"]

_MOST_EVENTS_NAMED = 3


@dataclass(frozen=True, eq=False)
class Judgement:
    verdicts: list[Verdict]
    """One for each requirement in force."""
    unjudged: list[str]
    """What the runs end too soon to show, in sentences."""
    passing: Flags
    """Which runs met every limit. None does while something is unjudged."""

    @property
    def result(self) -> Result:
        if any(verdict.judged and not verdict.passed for verdict in self.verdicts):
            return "FAIL"
        return "NOT JUDGED" if self.unjudged else "PASS"

    @property
    def passed(self) -> bool:
        return self.result == "PASS"

    @property
    def summary(self) -> str:
        stated = len(self.verdicts)
        met = sum(verdict.passed for verdict in self.verdicts)
        open_count = sum(not verdict.judged for verdict in self.verdicts)
        words = f"{met} of {stated} requirement{'' if stated == 1 else 's'} met"
        return f"{words}, {open_count} not judged" if open_count else words

    def __str__(self) -> str:
        return " ".join([f"{self.result}: {self.summary}.", *self.unjudged])


def judge(scenario: Scenario, metrics: Mapping[str, Any], more: Sequence[Requirement] = ()) -> Judgement:
    """Judge the metrics of one run, or their arrays over many, by the scenario's requirements and `more`."""
    requirements, unjudged = [*requirements_in_force(scenario), *more], never_reached(scenario)
    met = np.all([requirement.met(metrics) for requirement in requirements], axis=0)
    if unjudged:
        verdicts = [_of_short_runs(scenario, requirement, metrics) for requirement in requirements]
        return Judgement(verdicts, unjudged, np.zeros_like(met))
    return Judgement([requirement.judge(metrics) for requirement in requirements], [], met)


def requirements_in_force(scenario: Scenario) -> list[Requirement]:
    """Runs must be held, unless a requirement says where the state must be. Doing nothing meets any on fuel."""
    stated = list(scenario.requirements)
    if any(requirement.is_on_the_state for requirement in stated):
        return stated
    return [always_held(scenario, "held (by default)"), *stated]


def always_held(scenario: Scenario, name: str) -> Requirement:
    return Requirement(name, "held", False, 1.0, 1.0, scenario.region.settle)


def reaches(scenario: Scenario, time: float) -> bool:
    """Whether a whole run has a state at `time` or later."""
    return step_at(min(time, scenario.duration + 2 * scenario.dt), scenario.dt) <= scenario.steps


def reaches_settle(scenario: Scenario) -> bool:
    """If not, the metric `held` says only that the last state is inside."""
    return reaches(scenario, scenario.region.settle)


def never_reached(scenario: Scenario) -> list[str]:
    """A sentence on what the scenario states but its runs end before, and one on the cure; or nothing."""
    settle = scenario.region.settle
    missed = [] if reaches_settle(scenario) else [(settle, f"region.settle = {settle:g} s")]
    missed += [
        (requirement.after, f"the requirement “{requirement.name}” begins")
        for requirement in scenario.requirements
        if requirement.after != settle and not reaches(scenario, requirement.after)
    ]
    # An event acts on the step that follows it.
    events = [event for step, event in scenario.timed_events if step >= scenario.steps]
    missed += [
        (event.time, f"the event at {event.time:g} s ({describe(event)})")
        for event in events[-_MOST_EVENTS_NAMED:]
    ]
    for step, _ in scenario.schedule.changes[-1:]:
        time = step * scenario.dt
        if step < scenario.steps and not reaches(scenario, time + settle):
            missed.append((time + settle, f"the target of {time:g} s has had region.settle = {settle:g} s"))
    if not missed:
        return []
    times, names = zip(*missed, strict=True)
    return [
        f"A run ends at {scenario.steps * scenario.dt:g} s, before {', and before '.join(names)}.",
        f"Give a duration beyond {max(times):g} s.",
    ]


def _of_short_runs(scenario: Scenario, requirement: Requirement, metrics: Mapping[str, Any]) -> Verdict:
    """They can miss a requirement, but not meet one: what they did not reach may have broken it."""
    verdict = requirement.judge(metrics)
    if reaches(scenario, requirement.after):
        is_missed = not verdict.passed
    else:  # Runs that have diverged would miss it however long they were.
        is_missed = bool(np.mean(~np.atleast_1d(metrics["diverged"])) < requirement.share_of_runs)
        verdict = replace(verdict, measured=math.nan, share_met=0.0)
    return replace(verdict, passed=False, judged=is_missed)
