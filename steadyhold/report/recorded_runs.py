"""The runs that a report adds to what it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyhold.runs.run import Run
from steadyhold.runs.workers import Job
from steadyhold_core.arrays import Flags, Floats, Indices
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.loop.batch import joined
from steadyhold_sim.metrics.tallied import Metrics

_PROGRESS_REPORTS = 20


@dataclass(frozen=True, eq=False)
class RecordedRuns:
    """Recorded runs, indexed [run, step]. From where a run diverges its features are NaN, and the rest is void."""

    scenario: Scenario
    features: Floats
    measured: Floats
    action_index: Indices
    applied: Floats
    metrics: Metrics

    def __len__(self) -> int:
        return len(self.features)

    @classmethod
    def of(cls, run: Run) -> "RecordedRuns":
        features = run.features.copy()
        if run.metrics["diverged"]:
            features[-1] = np.nan
        metrics = {name: np.array([value]) for name, value in run.metrics.items()}
        return cls(
            run.scenario,
            features[None],
            run.measured[None],
            run.action_index[None],
            run.applied[None],
            metrics,
        )

    @classmethod
    def record(cls, job: Job, runs: int, report: Callable[[float], None]) -> "RecordedRuns":
        scenario, parts = job.scenario, []
        steps, count = scenario.steps, len(scenario.feature_names)
        features = np.full((runs, steps + 1, count), np.nan)
        measured = np.full((runs, steps, len(job.controller.seen_names)), np.nan)
        actions = np.zeros((runs, steps), np.int32)
        applied = np.zeros((runs, steps, len(scenario.input_names)))
        for batch in job.batches(np.arange(runs)):
            trace = batch.record(steps)
            features[batch.runs, : batch.step + 1] = trace.features
            for whole, part in (
                (measured, trace.measured),
                (actions, trace.action),
                (applied, trace.applied),
            ):
                whole[batch.runs, : batch.step] = part
            for run, step in zip(batch.runs, batch.lanes.tally.diverged_at, strict=True):
                if step >= 0:
                    features[run, step:] = np.nan
            parts.append(batch.metrics())
            report((batch.runs[-1] + 1) / runs)
        return cls(scenario, features, measured, actions, applied, joined(parts))

    @property
    def diverged(self) -> Flags:
        return self.metrics["diverged"]

    @cached_property
    def relative(self) -> Floats:
        """The features as if the target had never moved."""
        schedule = self.scenario.schedule
        return (
            self.features - schedule.shifts(np.arange(self.features.shape[1]))
            if schedule.changes
            else self.features
        )

    @cached_property
    def errors(self) -> Floats:
        """In half-widths."""
        return self.scenario.region.judged_errors(self.relative)

    @cached_property
    def commanded(self) -> Floats:
        return np.array(list(self.scenario.actions.values()))[self.action_index]


def simulate_runs(
    job: Job, runs: int, report: Callable[[float], None], starts: Floats | None = None
) -> Metrics:
    """The metrics of the first `runs` runs."""
    steps, parts = job.scenario.steps, []
    stride = -(-steps // _PROGRESS_REPORTS)
    for batch in job.batches(np.arange(runs), starts):
        for step in range(0, steps, stride):
            batch.advance(min(stride, steps - step))
            report((batch.runs[0] + len(batch.runs) * step / steps) / runs)
        parts.append(batch.metrics())
    return joined(parts)
