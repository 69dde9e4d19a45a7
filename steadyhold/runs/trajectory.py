"""What a run recorded at each step: what the window, the report and the command line all draw."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadyhold.runs.results import SimulationResult
from steadyhold_core import notebook
from steadyhold_core.arrays import Floats, Indices
from steadyhold_scenarios.events import describe
from steadyhold_scenarios.judgement import reaches_settle
from steadyhold_sim.metrics.margins import margin_name

ARRAYS = ("state", "features", "measured", "action_index", "applied", "estimator_input")


@dataclass(frozen=True, eq=False, repr=False)
class Trajectory(SimulationResult):
    """`time`, `state` and `features` have a row for the start and one after each step; the rest, one a step."""

    index: int
    """Which run of the seed's campaign this is."""
    start: Floats | None
    """The starting features, if they were given and not drawn."""
    state: Floats
    features: Floats
    """The true values."""
    measured: Floats
    """What the controller saw, in `measured_names`. A target that has moved seems to be where it was at first."""
    action_index: Indices
    applied: Floats
    """What the actuators really gave, as a mean over each step."""
    estimator_input: Floats
    """The `readings`, where the controller has an estimator. Otherwise it has no columns."""

    def __repr__(self) -> str:
        return f"<Run of {self.scenario.name} under {self.controller.name}: {self.outcome}>"

    def _repr_html_(self) -> str:
        scenario, region = self.scenario, self.scenario.region
        bands = np.column_stack([region.target - region.half_width, region.target + region.half_width])
        rows = [
            (name, notebook.strip(values, None if is_free else tuple(band)), values.min(), values.max())
            for name, values, band, is_free in zip(
                scenario.feature_names, self.features.T, bands, region.is_free, strict=True
            )
        ]
        for name, values in zip(scenario.input_names, self.applied.T if self.steps else (), strict=False):
            rows.append((name, notebook.strip(values), values.min(), values.max()))
        return notebook.table(repr(self)[1:-1], ("", f"0 to {self.time[-1]:g} s", "Least", "Most"), rows)

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each step, indexed by the time at which it starts."""
        scenario = self.scenario
        groups = (
            ("", scenario.feature_names, self.features[:-1]),
            ("measured ", self.measured_names, self.measured),
            ("", scenario.input_names, self.commanded),
            ("applied ", scenario.input_names, self.applied),
        )
        columns = [
            (kind + name, values[:, k]) for kind, names, values in groups for k, name in enumerate(names)
        ]
        return notebook.data_frame([("time", self.time[:-1]), *columns, ("action", self.action)])

    @property
    def steps(self) -> int:
        return len(self.action_index)

    @cached_property
    def time(self) -> Floats:
        return np.arange(self.steps + 1, dtype=float) * self.scenario.dt

    @property
    def measured_names(self) -> tuple[str, ...]:
        estimator = self.controller.estimator
        return self.scenario.output_names if estimator is None else estimator.names

    @cached_property
    def target(self) -> Floats:
        """The one in force at each `time`."""
        return self.scenario.region.target + self._shifts

    @cached_property
    def readings(self) -> Floats:
        """What the sensors gave at each step, for each of the scenario's `output_names`."""
        if self.controller.estimator is not None:
            return self.estimator_input
        return np.asarray(self.measured + self.scenario.sensors.by_output(self._shifts[:-1]))

    @cached_property
    def estimate(self) -> Floats | None:
        """The features as the estimator predicted them, for when each step's command would act. Or None."""
        if self.controller.estimator is None:
            return None
        return self.measured[:, : self.features.shape[1]] + self._shifts[:-1]

    @cached_property
    def _shifts(self) -> Floats:
        return self.scenario.schedule.shifts(np.arange(self.steps + 1))

    @cached_property
    def action(self) -> NDArray[np.str_]:
        """The name of the action commanded at each step."""
        return np.array(list(self.scenario.actions))[self.action_index]

    @cached_property
    def commanded(self) -> Floats:
        """Its command vector, to set beside `applied`."""
        return np.array(list(self.scenario.actions.values()))[self.action_index]

    @property
    def events(self) -> list[tuple[float, str]]:
        """The time and the description of each event that took place."""
        dt, timed = self.scenario.dt, self.scenario.timed_events
        return [(step * dt, describe(event)) for step, event in timed if step < self.steps]

    @property
    def broken(self) -> list[str]:
        """The names of the constraints that it broke."""
        constraints = enumerate(self.scenario.constraints)
        return [each.name for place, each in constraints if self.metrics[margin_name(place)] < 0]

    @property
    def outcome(self) -> str:
        if self.fault:
            return f"failed. {self.fault}"
        if self.metrics["diverged"]:
            values = zip(self.scenario.feature_names, self.features[-1], strict=True)
            last = ", ".join(f"{name} = {value:.4g}" for name, value in values)
            return f"diverged at step {self.steps} (t = {self.time[-1]:g} s), with {last}"
        if self.broken:
            names = " and ".join(f"“{name}”" for name in self.broken)
            return f"not held: it broke {names}, first by t = {self.metrics['broken_at']:g} s"
        if not reaches_settle(self.scenario):
            return "too short to judge"
        return "held" if self.metrics["held"] else "not held"
