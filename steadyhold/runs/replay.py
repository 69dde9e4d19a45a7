"""Flying a recorded run again, to check it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from controllers.controller import Controller
from recognizer.errors import InputError
from recognizer.files import PathLike
from scenarios.catalog import CONTROLLERS, bind, controller_for
from scenarios.scenario import Scenario
from scenarios.user_code import UserCode, split_reference
from steadyhold.runs.campaigns import Campaign
from steadyhold.runs.run import Run
from steadyhold.runs.single import simulate

_ORDER_IN_A_STEP = ("state", "features", "measured", "action", "applied")


@dataclass(frozen=True)
class Difference:
    step: int
    quantity: str
    recorded: Any
    replayed: Any

    def __str__(self) -> str:
        return (
            f"step {self.step} differs first: {self.quantity} was {self.recorded} and is now {self.replayed}"
        )


def revive(
    run: Run | Campaign, code: Sequence[PathLike] = (), controller: Any = None
) -> tuple[Scenario, Controller]:
    """The run's scenario and controller, ready to fly. Of a user's code, only the files in `code` are run."""
    scenario, record = run.scenario, run.controller
    files = [UserCode.read(str(path), Path()) for path in code]
    if scenario.built_in is None and scenario.code is None:
        plant = _named_file(scenario.spec.plant.model, run.plant_sha256, files)
        scenario = Scenario(scenario.document, scenario.source, None, scenario.overrides, plant)
    if controller is not None:
        return scenario, controller_for(scenario, controller)
    if record.model is not None:
        return scenario, bind(scenario, record.name, record.model)
    if record.sha256 is not None:
        return scenario, bind(scenario, record.name, _named_file(record.name, record.sha256, files))
    if record.by_name and record.name in CONTROLLERS:
        return scenario, controller_for(scenario, record.name)
    raise InputError(
        f"This run flew the Python object {record.name}, which a file cannot hold. "
        "Check it from Python, with run.check(controller=...)."
    )


def first_difference(run: Run, code: Sequence[PathLike] = (), controller: Any = None) -> Difference | None:
    again = simulate(*revive(run, code, controller), run.seed, run=run.index, start=run.start)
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
    for name, value in run.metrics.items():
        if name in again.metrics and _unlike(value, again.metrics[name]):
            found.append(Difference(run.steps, f"the metric {name}", value, again.metrics[name]))
    return min(found, key=lambda difference: difference.step, default=None)


def _unlike(one: Any, other: Any) -> Any:
    return (one != other) & ((one == one) | (other == other))  # NaN is like NaN.


def _named_file(reference: str, sha256: str | None, files: Sequence[UserCode]) -> UserCode:
    name, function = split_reference(reference)
    for file in files:
        if file.sha256 == sha256:
            return replace(file, function=function)
    given = (
        f" {', '.join(str(file.path) for file in files)} is not that file as it was then." if files else ""
    )
    raise InputError(
        f"This run flew {name} (SHA-256 {sha256}), and opening a run never executes code.{given} "
        "To fly it again, name the file with --code."
    )
