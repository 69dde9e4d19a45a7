"""A recorded run: what the window, the report and the command line all draw."""

import copy
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from steadyhold.design.catalog import CONTROLLERS, kind_of
from steadyhold_controllers.controller import Controller
from steadyhold_core.arrays import Floats, Indices
from steadyhold_core.files import PathLike
from steadyhold_scenarios.events import describe
from steadyhold_scenarios.judgement import Judgement, judge, reaches_settle
from steadyhold_scenarios.references import shareable
from steadyhold_scenarios.requirements import Verdict
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.integration.integrator import METHOD

if TYPE_CHECKING:
    from steadyhold.runs.replay import Difference


@dataclass(frozen=True)
class ControllerRecord:
    """What a run keeps of its controller, which is never code."""

    name: str
    model: Any = None
    """A recognizer, or anything else that is stored whole."""
    sha256: str | None = None
    """Of a user's controller file."""
    by_name: bool = False
    """The name alone makes it again."""

    @classmethod
    def of(cls, controller: Controller) -> "ControllerRecord":
        name, model = controller.name, controller.model
        if controller.is_stored:
            return cls(name, copy.copy(model))  # The user may fit theirs again before the run is saved.
        return cls(name, sha256=controller.sha256, by_name=model is None and name in CONTROLLERS)

    def bound(self, scenario: Scenario) -> Controller:
        """To be read. It loads no plant until it is asked to fly."""
        return kind_of(self.model)(self.name, self.model, scenario)

    def shareable(self) -> "ControllerRecord":
        return replace(self, name=shareable(self.name))

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"model": None if self.model is None else self.model.to_dict()}


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """`time`, `state` and `features` have a row for the start and one after each step; the rest, one a step."""

    scenario: Scenario
    controller: ControllerRecord
    seed: int
    index: int
    """Which run of the seed's campaign this is."""
    start: Floats | None
    """The starting features, if they were given and not drawn."""
    state: Floats
    features: Floats
    """The true values of what the sensors measure."""
    measured: Floats
    action_index: Indices
    applied: Floats
    """What the actuators really gave, as a mean over each step."""
    metrics: dict[str, Any]
    plant_sha256: str | None = None
    """Of a user's plant file."""
    fault: str | None = None
    """Where and why the plant's equations stopped holding, if that ended the run."""
    integration: int = METHOD

    def __repr__(self) -> str:
        return f"<Run of {self.scenario.name} under {self.controller.name}: {self.outcome}>"

    @property
    def steps(self) -> int:
        return len(self.action_index)

    @cached_property
    def time(self) -> Floats:
        return np.arange(self.steps + 1, dtype=float) * self.scenario.dt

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

    @cached_property
    def judgement(self) -> Judgement:
        return judge(self.scenario, self.metrics)

    @property
    def verdicts(self) -> list[Verdict]:
        return self.judgement.verdicts

    @property
    def passed(self) -> bool:
        return self.judgement.passed

    @property
    def outcome(self) -> str:
        if self.fault:
            return f"failed. {self.fault}"
        if self.metrics["diverged"]:
            values = zip(self.scenario.feature_names, self.features[-1], strict=True)
            last = ", ".join(f"{name} = {value:.4g}" for name, value in values)
            return f"diverged at step {self.steps} (t = {self.time[-1]:g} s), with {last}"
        if not reaches_settle(self.scenario):
            return "too short to judge"
        return "held" if self.metrics["held"] else "not held"

    def save(self, path: PathLike) -> None:
        from steadyhold.runs.run_file import save_run

        save_run(self, path)

    def check(self, code: PathLike | Sequence[PathLike] = (), controller: Any = None) -> "Difference | None":
        """Fly the run again. Gives None if it is the same bit for bit, or else the first difference.

        `code` names the user's files that it flew; `controller` gives one that was a Python object.
        """
        from steadyhold.runs.replay import first_difference

        return first_difference(self, [code] if isinstance(code, str | os.PathLike) else code, controller)
