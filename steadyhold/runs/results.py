"""What a run and a campaign share, in memory and in their files."""

import copy
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

from steadyhold.design.catalog import CONTROLLERS, kind_of
from steadyhold_controllers.controller import Controller
from steadyhold_controllers.estimator_file import estimator_of, to_document
from steadyhold_core.archives import ArchiveFormat
from steadyhold_core.files import PathLike
from steadyhold_scenarios.judgement import Judgement, judge
from steadyhold_scenarios.records import to_record
from steadyhold_scenarios.references import shareable
from steadyhold_scenarios.requirements import Verdict
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.estimator import Estimator
from steadyhold_sim.integration.integrator import METHOD

RUN_FORMAT, CAMPAIGN_FORMAT = ArchiveFormat("run", 1, "run"), ArchiveFormat("campaign", 1, "campaign")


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
    estimator: Estimator | None = None

    @classmethod
    def of(cls, controller: Controller) -> "ControllerRecord":
        name, model = controller.name, controller.model
        estimator = controller.estimator
        if controller.is_stored:  # The user may fit theirs again before the run is saved.
            return cls(name, copy.copy(model), estimator=estimator)
        return cls(name, None, controller.sha256, model is None and name in CONTROLLERS, estimator)

    def bound(self, scenario: Scenario) -> Controller:
        """To be read. It loads no plant until it is asked to run."""
        controller = kind_of(self.model)(self.name, self.model, scenario)
        controller.estimator = self.estimator
        return controller

    def shareable(self) -> "ControllerRecord":
        return replace(self, name=shareable(self.name))

    def to_dict(self) -> dict[str, Any]:
        """An estimator is written only once."""
        is_lent = self.estimator is not None and estimator_of(self.model) is None
        return vars(self) | {
            "model": None if self.model is None else self.model.to_dict(),
            "estimator": to_document(self.estimator) if self.estimator and is_lent else None,
        }


@dataclass(frozen=True, eq=False, repr=False)
class SimulationResult:
    scenario: Scenario
    controller: ControllerRecord
    seed: int
    metrics: dict[str, Any]
    """For each metric, a run's value, or a campaign's values by run index."""
    _: KW_ONLY
    plant_sha256: str | None = None
    """Of a user's plant file."""
    fault: str | None = None
    """Where and why the plant's equations stopped holding, in the first run that ended so."""
    integration: int = METHOD

    @cached_property
    def judgement(self) -> Judgement:
        return judge(self.scenario, self.metrics)

    @property
    def verdicts(self) -> list[Verdict]:
        return self.judgement.verdicts

    @property
    def passed(self) -> bool:
        """Every requirement is met, in a campaign by its share of runs."""
        return self.judgement.passed

    def _write(
        self, path: PathLike, kind: ArchiveFormat, more: dict[str, Any], arrays: dict[str, Any]
    ) -> None:
        header = {
            "steadyhold": version("steadyhold"),
            "scenario": to_record(self.scenario),
            "controller": self.controller.shareable().to_dict(),
            **{name: getattr(self, name) for name in ("seed", "plant_sha256", "fault", "integration")},
        }
        # Metrics are arrays because JSON has no NaN or infinity.
        metrics = {f"metric.{name}": values for name, values in self.metrics.items()}
        kind.write(path, header | more, arrays | metrics)
