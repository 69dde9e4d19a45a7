"""Making a record's scenario and controller again, and finding where a second run parts from it."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from steadyhold.design.catalog import CONTROLLERS, bind, controller_for
from steadyhold.runs.results import SimulationResult
from steadyhold.runs.trajectory import Trajectory
from steadyhold_controllers.controller import Controller
from steadyhold_core.errors import InputError
from steadyhold_scenarios.plants import PlantCode
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.systems import with_plant_stated
from steadyhold_scenarios.user_code import UserCode, given_function, split_reference

_ORDER_IN_A_STEP = ("state", "features", "measured", "action", "applied")
_SEEN_BETWEEN_DECISIONS = ("held", "settling_time", "peak_error")
_HARMLESS_GAP = 0.01  # half-widths


@dataclass(frozen=True)
class Difference:
    step: int
    quantity: str
    recorded: Any
    replayed: Any
    cause: str | None = None
    """Set where the run was recorded by an earlier integrator, and that is where the two part."""
    is_harmless: bool = False
    """They part there, and yet keep together and have the same verdict."""

    def __str__(self) -> str:
        found = (
            f"step {self.step} differs first: {self.quantity} was {self.recorded} and is now {self.replayed}"
        )
        return f"{self.cause} As to the bits, {found}" if self.cause else found


def revive(
    run: SimulationResult, code: Sequence[Any] = (), controller: Any = None
) -> tuple[Scenario, Controller]:
    """The run's scenario and controller, ready to run. Of a user's code, only the files in `code` are run."""
    scenario, record = run.scenario, run.controller
    files = [UserCode.read(str(path), Path()) for path in code if isinstance(path, str | os.PathLike)]
    if scenario.built_in is None and scenario.code is None:
        label = scenario.spec.plant.model
        plant = (
            _given_again(scenario, code, files)
            if given_function(label)
            else _named_file(label, run.plant_sha256, files)
        )
        scenario = Scenario(scenario.document, scenario.source, None, scenario.overrides, plant)
    if controller is not None:
        return scenario, controller_for(scenario, controller)
    if record.model is not None:
        return scenario, bind(scenario, record.name, record.model, record.estimator)
    if record.sha256 is not None:
        return scenario, bind(scenario, record.name, _named_file(record.name, record.sha256, files))
    if record.by_name and record.name in CONTROLLERS:
        return scenario, controller_for(scenario, record.name)
    raise InputError(
        f"This run used the Python object {record.name}, which a file cannot hold. "
        "Check it from Python, with run.check(controller=...)."
    )


def first_difference(run: Trajectory, again: Trajectory) -> Difference | None:
    found = []
    for name in _ORDER_IN_A_STEP:
        recorded, replayed = getattr(run, name), getattr(again, name)
        rows = min(len(recorded), len(replayed))
        steps = np.nonzero(_unlike(recorded[:rows], replayed[:rows]))[0]
        if len(steps):
            found.append(
                Difference(int(steps[0]), name, recorded[steps[0]].tolist(), replayed[steps[0]].tolist())
            )
    if run.steps != again.steps:
        found.append(Difference(min(run.steps, again.steps), "the number of steps", run.steps, again.steps))
    is_earlier = run.integration != again.integration
    for name, value in run.metrics.items():
        # The peak now counts what happens between decisions, so it is another figure, and can only be greater.
        is_redefined = is_earlier and name == "peak_error" and value <= again.metrics[name] <= 1.01 * value
        if name in again.metrics and _unlike(value, again.metrics[name]) and not is_redefined:
            found.append(Difference(run.steps, f"the metric {name}", value, again.metrics[name]))
    first = min(found, key=lambda difference: difference.step, default=None)
    if first is None or not is_earlier or not _is_integrated(first):
        return first
    return _integrated_otherwise(first, run, again)


def _is_integrated(difference: Difference) -> bool:
    metric = difference.quantity.removeprefix("the metric ")
    is_state = difference.quantity in ("state", "features") and difference.step > 0
    return is_state or metric in _SEEN_BETWEEN_DECISIONS or metric.startswith("time_within_")


def _integrated_otherwise(first: Difference, run: Trajectory, again: Trajectory) -> Difference:
    steps = min(run.steps, again.steps)
    # Once the least difference has tipped a decision, the two are other runs.
    rows = 1 + int(np.append(run.action_index[:steps] != again.action_index[:steps], True).argmax())
    gaps = np.abs(run.features[:rows] - again.features[:rows]) / run.scenario.region.half_width
    gap, then, now = float(np.nanmax(gaps)), run.judgement.result, again.judgement.result
    cause = (
        "this run would now be integrated differently. It was recorded with fixed steps, and judged only at the "
        f"decisions. Simulated with its error under control it is within {gap:.2g} half-widths of the record for "
        f"the {rows - 1:,} steps that have the same actions, and "
        + (
            f"the verdict is the same, {now}."
            if then == now
            else f"the verdict is {now}, where it was {then}."
        )
    )
    return replace(first, cause=cause, is_harmless=then == now and gap <= _HARMLESS_GAP)


def _unlike(one: Any, other: Any) -> Any:
    return (one != other) & ((one == one) | (other == other))  # NaN is like NaN.


def _given_again(scenario: Scenario, code: Sequence[Any], files: Sequence[UserCode]) -> PlantCode:
    """A function has no file to be known by, so only the run can tell whether it is the same."""
    label = scenario.spec.plant.model
    name, is_map = given_function(label) or ("", False)
    for given in filter(callable, code):
        function = with_plant_stated(
            scenario.document | {"plant": scenario.document["plant"] | {"model": given}}
        )[1]
        if function is not None:
            return replace(function, is_map=is_map)
    for file in files:
        if re.search(rf"^(def )?{name}\b".encode(), file.source, re.MULTILINE):
            return replace(file, function=name)
    raise InputError(
        f"This run used {label}, which was given in Python, and a record holds no code. Check it with "
        f"run.check(code={name}), or name a file that defines {name} with --code."
    )


def _named_file(reference: str, sha256: str | None, files: Sequence[UserCode]) -> UserCode:
    name, function = split_reference(reference)
    for file in files:
        if file.sha256 == sha256:
            return replace(file, function=function)
    given = (
        f" {', '.join(str(file.path) for file in files)} is not that file as it was then." if files else ""
    )
    raise InputError(
        f"This run used {name} (SHA-256 {sha256}), and opening a run never executes code.{given} "
        "To simulate it again, name the file with --code."
    )
