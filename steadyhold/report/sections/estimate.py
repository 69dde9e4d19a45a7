"""The controller's estimator: what it shows the controller, and how near that is to the truth."""

import numpy as np

from steadyhold.phrases import amount, counted
from steadyhold.report.document import Cell, Listing, Section, Tabular
from steadyhold.report.recorded_runs import RecordedRuns
from steadyhold.report.study import Study
from steadyhold_core.arrays import Floats


def section(study: Study) -> Section | None:
    estimator, scenario = study.subject.estimator, study.scenario
    if estimator is None:
        return None
    facts = {
        "States of the filter": len(estimator.start),
        "Predicted ahead of the reading": Cell(estimator.delay * scenario.dt, "s"),
        "Between readings": Cell(estimator.period * scenario.dt, "s"),
    }
    part = Section("The estimator", [Listing("seen", "What the controller sees", str(estimator))])
    if not estimator.filters:
        return part
    part.blocks.append(Tabular.of_facts("estimator", "The Kalman filter and predictor", facts))
    records = study.records or study.drawn
    if records and len(errors := _errors(records)):
        sizes, half_widths = np.sqrt((errors**2).mean(axis=0)), scenario.region.half_width
        rows = [
            [name, Cell(size, unit), Cell(size / half, "half-widths"), Cell(worst, unit, bound="upper")]
            for name, unit, size, half, worst in zip(
                scenario.feature_names,
                scenario.feature_units,
                sizes,
                half_widths,
                np.abs(errors).max(axis=0),
                strict=True,
            )
        ]
        caption = (
            f"Against the true state when the command takes effect, in {counted(len(records), 'run')}, from "
            f"{amount(scenario.region.settle, 's')} after the start and after each change of target."
        )
        if scenario.actuators.lag.any():
            caption += " The estimate leads the truth by the actuators' lag on purpose, and that counts as error here."
        columns = ["Feature", "RMS error", "The same", "Largest error"]
        part.blocks.append(Tabular("estimate", "The estimate's error", columns, rows, caption))
    return part


def _errors(records: RecordedRuns) -> Floats:
    scenario, steps = records.scenario, records.measured.shape[1]
    region, ahead = scenario.region, min(round(scenario.actuators.delay / scenario.dt), steps)
    now = np.arange(steps - ahead)
    estimates = records.measured[:, now, : len(region.target)] + scenario.schedule.shifts(now)
    gaps = region.errors(region.target + estimates - records.features[:, now + ahead]) * region.half_width
    gaps = gaps[:, scenario.schedule.is_judged(now)].reshape(-1, len(region.target))
    return gaps[np.isfinite(gaps).all(axis=1)]
