"""Simulating the nominal controller in worlds that it was not made for."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from steadyhold.report.recorded_runs import simulate_runs
from steadyhold.runs.campaigns import Campaign
from steadyhold.runs.results import ControllerRecord
from steadyhold.runs.workers import Job
from steadyhold_core.errors import InputError, PlantError, suggest
from steadyhold_core.progress import task
from steadyhold_scenarios.dissipation import dissipative
from steadyhold_scenarios.loader import as_toml_value, parse_setting
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.metrics.tallied import Metrics

MOST_VALUES = 100
_DOUBLINGS = [f"x{2**power}" for power in range(11)]
_NOISES = {"sensor noise": "sensors", "disturbance noise": "disturbance"}
_DESIGN_ONLY = (
    "synthesis",
    "estimator",
    "teacher",
    "switching",
    "controller",
    "title",
    "expect",
    "features",
    "version",
)


@dataclass(frozen=True)
class Point:
    label: str
    scenario: Scenario
    simulated: Campaign | None = None
    problem: str = ""
    """Why it was not simulated."""

    def share(self, name: str) -> float:
        """The mean over runs of `passed` or of a metric."""
        if self.simulated is None:
            return math.nan
        return self.simulated.pass_rate if name == "passed" else float(self.simulated.metrics[name].mean())


@dataclass(frozen=True)
class Sweep:
    key: str
    points: list[Point]
    open_ended: bool
    """It doubles the stated value until control is lost."""

    def simulated(self, job: Job, nominal: Metrics, success: str) -> "Sweep":
        """Simulate the runs of `nominal`, which are those at the stated values, again at each point."""
        points: list[Point] = []
        record, runs = ControllerRecord(job.controller.name), len(nominal["held"])
        with task(f"Sweeping {self.key}") as report:

            def progress(share: float) -> None:
                report((len(points) + share) / len(self.points))

            for point in self.points:
                changed = replace(job, scenario=point.scenario)
                try:
                    metrics = nominal if point.label == "×1" else simulate_runs(changed, runs, progress)
                    points.append(
                        replace(point, simulated=Campaign(point.scenario, record, job.seed, metrics))
                    )
                except (InputError, PlantError) as error:
                    points.append(replace(point, problem=str(error)))
                if self.open_ended and not points[-1].share(success) > 0:
                    break
        return replace(self, points=points)


def parse_sweep(text: str) -> tuple[str, list[Any] | None]:
    """Read `KEY`, `KEY=1,2,3`, `KEY=[1, 2, 3]`, `KEY=x1,x10` or `KEY=[1, 2],[3, 4]`."""
    key, separator, values = text.partition("=")
    if not separator:
        return key.strip(), None
    if isinstance(whole := parse_setting(f"value={values}")[1], list):
        return key.strip(), whole
    items = re.findall(r"\[[^\]]*\]|[^,\s]+", values)
    return key.strip(), [parse_setting(f"value={item}")[1] for item in items]


def planned_sweeps(scenario: Scenario, asked: Mapping[str, Sequence[Any] | None] | None) -> list[Sweep]:
    """Check every value before anything is simulated. By default: noise, dissipation and disturbance."""
    if asked is None:
        dissipation = [f"plant.{name}" for name in dissipative(scenario.parameters)[:1]]
        sensors, disturbance = _NOISES
        asked = {key: None for key in (sensors, *dissipation, disturbance) if _scalable(scenario, key)}
    return [_plan(scenario, key, values) for key, values in asked.items()]


def _plan(scenario: Scenario, key: str, values: Sequence[Any] | None) -> Sweep:
    if key.partition(".")[0] in _DESIGN_ONLY or key in ("actions", "plant", "plant.model"):
        raise InputError(
            f"cannot sweep {key}: a sweep keeps the controller, and changes the numbers of the plant and its "
            "hardware. Write a report for each value, with --set."
        )
    given = _DOUBLINGS if values is None else as_toml_value(values if np.iterable(values) else [values])
    if isinstance(given, str) or not 1 <= len(given := list(given)) <= MOST_VALUES:
        raise InputError(
            f"Give the sweep of {key} 1 to {MOST_VALUES} values, such as 0,0.001,0.01 or x1,x10."
        )
    points: list[Point] = []
    for value in given:
        factor = re.fullmatch(r"[x×](\d+\.?\d*(?:e-?\d+)?|\.\d+)", value) if isinstance(value, str) else None
        overrides = _scaled(scenario, key, float(factor[1])) if factor else {key: value}
        try:
            changed = scenario.pinned().with_overrides(overrides)
        except InputError:
            if values is None and points:  # Doubling has left the key's range.
                break
            raise
        if list(changed.actions) != list(scenario.actions):
            raise InputError(f"cannot sweep {key}: the controller has no such action.")
        points.append(Point(f"×{factor[1]}" if factor else json.dumps(value, default=str), changed))
    return Sweep(key, points, open_ended=values is None)


def _stated(scenario: Scenario, key: str) -> dict[str, Any]:
    """The keys that `key` stands for, with their values in the scenario."""

    def inside(holder: Any, part: str) -> Any:
        known = (
            {str(place): item for place, item in enumerate(holder)} if isinstance(holder, list) else holder
        )
        if not isinstance(known, dict) or part not in known:
            hint = suggest(part, known) if isinstance(known, dict) else ""
            raise InputError(f"cannot sweep {key}: {scenario.source} has no such key. {hint}")
        return known[part]

    document = as_toml_value(scenario.spec.model_dump(warnings=False) | {"plant": scenario.parameters})
    keys = [f"{_NOISES[key]}.{kind}" for kind in ("uniform", "gaussian")] if key in _NOISES else [key]
    return {each: reduce(inside, each.split("."), document) for each in keys}


def _scalable(scenario: Scenario, key: str) -> bool:
    values = [np.asarray(value) for value in _stated(scenario, key).values()]
    return all(value.dtype.kind in "if" for value in values) and any(value.any() for value in values)


def _scaled(scenario: Scenario, key: str, factor: float) -> dict[str, Any]:
    if not _scalable(scenario, key):
        raise InputError(
            f"cannot scale {key}: it is zero, unset or no number. Give values, as in {key}=0.1,0.2."
        )
    whole = int(factor) if factor.is_integer() else factor
    return {each: (np.asarray(value) * whole).tolist() for each, value in _stated(scenario, key).items()}
