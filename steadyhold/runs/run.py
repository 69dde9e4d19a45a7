"""Simulating one run, storing it, and simulating it again."""

import os
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from steadyhold.design.catalog import controller_for
from steadyhold.design.synthesize import checked_seed
from steadyhold.runs.prechecks import check_recordable, checked_vector
from steadyhold.runs.replay import Difference, first_difference, revive
from steadyhold.runs.results import RUN_FORMAT, ControllerRecord
from steadyhold.runs.trajectory import ARRAYS, Trajectory
from steadyhold_core.files import PathLike
from steadyhold_core.progress import task
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario
from steadyhold_sim.loop.batch import Batch

_STEPS_BETWEEN_REPORTS = 200_000


@dataclass(frozen=True, eq=False, repr=False)
class Run(Trajectory):
    def save(self, path: PathLike) -> None:
        place = {"index": self.index, "start": None if self.start is None else self.start.tolist()}
        names = ARRAYS[:-1] if self.controller.estimator is None else ARRAYS
        self._write(path, RUN_FORMAT, place, {name: getattr(self, name) for name in names})

    def check(self, code: Any = (), controller: Any = None) -> Difference | None:
        """Simulate the run again. Gives None if it is the same bit for bit, or else the first difference.

        `code` names the user's files that it used, or is its plant's function. `controller` gives one that was a
        Python object.
        """
        bound = revive(
            self, [code] if callable(code) or isinstance(code, str | os.PathLike) else code, controller
        )
        return first_difference(self, simulate(*bound, self.seed, run=self.index, start=self.start))


def simulate(
    scenario: Scenario | PathLike,
    controller: Any = None,
    seed: int = 0,
    *,
    run: int = 0,
    start: ArrayLike | None = None,
) -> Run:
    """Simulate and record run number `run` of `seed`: the same one, bit for bit, as in a campaign.

    `controller` is a recognizer, a name, a file or a callable; by default the scenario's own. `start` gives
    the starting features in place of drawn ones.
    """
    scenario, seed, run = load_scenario(scenario), checked_seed(seed), checked_seed(run, "run")
    check_recordable(scenario)
    first = None if start is None else checked_vector("start", start, scenario.feature_names)
    bound = controller_for(scenario, controller)
    batch = Batch(scenario.world, bound.policy, seed, [run], None if first is None else first[None])
    is_fast = bound.policy.is_compiled and scenario.world.is_compiled
    if scenario.steps * batch.lanes.motion.substeps > _STEPS_BETWEEN_REPORTS / (1 if is_fast else 20):
        with task("Simulating") as report:
            trace = batch.record(scenario.steps, report)
    else:
        trace = batch.record(scenario.steps)
    metrics = {name: values[0].item() for name, values in batch.metrics().items()}
    result = scenario, ControllerRecord.of(bound), seed, metrics, run, first
    plant_sha256 = scenario.code.sha256 if scenario.code else None
    return Run(*result, *(rows[0] for rows in trace), plant_sha256=plant_sha256, fault=batch.faults.get(0))
