"""Campaigns: many runs, of which only the metrics are kept."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyhold.design.catalog import controller_for
from steadyhold.design.synthesize import checked_seed
from steadyhold.runs.cluster import on_cluster
from steadyhold.runs.journal import Journal
from steadyhold.runs.results import CAMPAIGN_FORMAT, ControllerRecord, SimulationResult
from steadyhold.runs.workers import Job, in_this_process, useful_workers
from steadyhold_core import notebook
from steadyhold_core.arrays import Flags, Integers
from steadyhold_core.confidence import clopper_pearson
from steadyhold_core.files import PathLike
from steadyhold_core.progress import task
from steadyhold_core.settings import whole
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario
from steadyhold_sim.metrics.tallied import Metrics

MOST_RUNS = 20_000_000
_MOST_WORKERS = 1024


@dataclass(frozen=True, eq=False, repr=False)
class Campaign(SimulationResult):
    resumed: int = 0
    """How many runs were taken over from an interrupted campaign."""

    def __repr__(self) -> str:
        return f"<Campaign of {self.scenario.name}: {self.passing.sum()} of {self.runs} runs passed>"

    def _repr_html_(self) -> str:
        known = {name: values[np.isfinite(values)].astype(float) for name, values in self.metrics.items()}
        rows = [(name, each.mean(), each.min(), each.max()) for name, each in known.items() if len(each)]
        return notebook.table(
            f"{repr(self)[1:-1]}. {self.judgement.result}", ("Metric", "Mean", "Least", "Most"), rows
        )

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each run: whether it passed, and its metrics."""
        return notebook.data_frame(
            [("run", np.arange(self.runs)), ("passed", self.passing), *self.metrics.items()]
        )

    @property
    def runs(self) -> int:
        return len(self.metrics["held"])

    @property
    def fault_summary(self) -> str | None:
        if self.fault is None:
            return None
        return f"The plant failed in {self.metrics['plant_failed'].sum():,} of the runs that diverged. {self.fault}."

    @property
    def passing(self) -> Flags:
        """Which runs would pass if each were simulated alone."""
        return self.judgement.passing

    @property
    def pass_rate(self) -> float:
        return float(self.passing.mean())

    def pass_rate_bound(self, confidence: float = 0.95) -> float:
        """The true pass rate is at least this (Clopper-Pearson, one-sided)."""
        return clopper_pearson(int(self.passing.sum()), self.runs, confidence)

    def worst(self, count: int = 5) -> Integers:
        """Run indices: those that failed first, and the costliest first. `simulate(..., run=index)` replays one."""
        return np.lexsort((-self.metrics["cost"], self.passing))[:count]

    def save(self, path: PathLike) -> None:
        """Store the campaign, for `load_campaign` and `steadyhold report`."""
        self._write(path, CAMPAIGN_FORMAT, {}, {})

    def to_csv(self, path: PathLike) -> None:
        """Write a row for each run. A cell is empty where the run has no such value."""
        from steadyhold_recognizer.tables import write_table

        columns = {"run": np.arange(self.runs), "passed": self.passing, **self.metrics}
        rows = (
            [cell if cell == cell else "" for cell in row]
            for first in range(0, self.runs, 2**14)
            for row in zip(
                *(_cells(column[first : first + 2**14]) for column in columns.values()), strict=True
            )
        )
        write_table(path, list(columns), rows)


def campaign(
    scenario: Scenario | PathLike,
    controller: Any = None,
    runs: int = 1000,
    seed: int = 0,
    workers: int | None = None,
    *,
    scheduler: str | None = None,
) -> Campaign:
    """Simulate `runs` runs on `workers` threads (by default one a core), or on the Dask cluster at `scheduler`.

    Results by index are the same however they are simulated. An interrupted campaign keeps what it finished, and
    the same call takes it up again.
    """
    scenario, seed = load_scenario(scenario), checked_seed(seed)
    runs = whole("runs", runs, 1, MOST_RUNS)
    workers = None if workers is None else whole("workers", workers, 1, _MOST_WORKERS)
    job = Job(scenario, controller_for(scenario, controller), seed)
    with Journal(job, runs) as journal, task(f"Simulating {runs:,} runs of {job.controller.name}") as report:
        resumed = journal.finished
        pending = np.flatnonzero(~journal.done)
        for indices, metrics in (
            on_cluster(job, pending, scheduler)
            if scheduler
            else in_this_process(job, pending, workers or useful_workers(job, runs))
        ):
            journal.add(indices, metrics)
            report(journal.finished / runs)
    result = scenario, ControllerRecord.of(job.controller), seed, journal.metrics, resumed
    plant_sha256 = scenario.code.sha256 if scenario.code else None
    return Campaign(*result, plant_sha256=plant_sha256, fault=_first_fault(job, journal.metrics))


def _first_fault(job: Job, metrics: Metrics) -> str | None:
    failed = np.flatnonzero(metrics.get("plant_failed", 0))
    if not len(failed):
        return None
    batch = job.batch(failed[:1])
    batch.finish()
    return f"Run {failed[0]} is the first. {batch.faults.get(0, '')}"


def _cells(values: Any) -> list[Any]:
    return list((values.astype(int) if values.dtype == bool else values).tolist())
