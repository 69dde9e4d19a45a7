"""How well the region is held: settling, overshoot, recovery and pointing errors."""

from functools import partial
from itertools import pairwise

import numpy as np

from steadyhold.phrases import amount, counted, percent
from steadyhold.report.document import SHARE, Block, Cell, Note, Plot, Section, Tabular, at_most
from steadyhold.report.recorded_runs import RecordedRuns
from steadyhold.report.run_plots import plot_history, plot_phase
from steadyhold.report.spread import Measure, spread_table
from steadyhold.report.study import Study, judged_from
from steadyhold_core.arrays import Floats
from steadyhold_scenarios.events import describe
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.metrics.pointing_errors import Bounds, bounds, performance_errors
from steadyhold_sim.metrics.responses import overshoot, recovery_steps
from steadyhold_sim.world import step_at

_WINDOWS_IN_SETTLE_TIME = 10
_MOST_EVENTS_IN_VERDICT = 3
_MOST_CHANGES = 20


def section(study: Study) -> Section:
    region, run = study.scenario.region, study.run
    measures = [
        Measure("Time inside the region", SHARE, "time_inside", more_is_better=True),
        Measure("Settling time", "s", "settling_time", "never settled"),
        Measure("Overshoot", SHARE, _overshoot, "never settled"),
        Measure("RMS error", "half-widths", "rms_error"),
        Measure("Peak error", "half-widths", "peak_error"),
    ]
    caption = (
        f"Settling is the last entry into the region, followed by at least {amount(region.dwell, 's')} inside. "
        f"From {amount(judged_from(study.scenario), 's')} on, RMS error is that of all features together, and peak "
        "error that of any one."
    )
    part = Section("Regulation", [spread_table(study, "holding", "Settling and error", measures, caption)])
    if study.scenario.schedule.changes:
        part.blocks.append(_changes_of_target(study))
    if run:
        cut = " Values far outside the envelope are cut off." if run.metrics["diverged"] else ""
        part.blocks += [
            Plot("history", f"Run {run.index}: {run.outcome}.{cut}", partial(plot_history, run)),
            Plot("phase", f"The phase portrait of run {run.index}.{cut}", partial(plot_phase, run)),
        ]
        _add_recovery(study, part)
        part.blocks.append(_pointing(study))
    return part


def _changes_of_target(study: Study) -> Block:
    measures = []
    for number, (step, _) in enumerate(study.scenario.schedule.changes[:_MOST_CHANGES], 1):
        at = f"at {step * study.scenario.dt:g} s"
        measures += [
            Measure(f"Rise time, change {at}", "s", f"rise_time_{number}", "never arrived"),
            Measure(f"Overshoot, change {at}", SHARE, f"overshoot_{number}"),
            Measure(f"Settling time, change {at}", "s", f"settling_time_{number}", "never settled"),
        ]
    caption = (
        "Rise time is from 10% to 90% of the way to the new target. Settling is counted from the change."
    )
    return spread_table(study, "targets", "Each change of target", measures, caption)


def _events(scenario: Scenario) -> list[tuple[int, str]]:
    return [(step, describe(event)) for step, event in scenario.timed_events if step < scenario.steps]


def _stretches(scenario: Scenario) -> dict[int, slice]:
    """From the start, and from each event's step: the states up to the next event."""
    steps = sorted({0, scenario.steps, *(step for step, _ in _events(scenario))})
    return {first: slice(first, last + 1) for first, last in pairwise(steps)}


def _recovery(stretch: slice, records: RecordedRuns) -> Floats:
    dt, dwell = records.scenario.dt, records.scenario.region.dwell
    return recovery_steps(records.errors[:, stretch], step_at(dwell, dt)) * dt


def _overshoot(records: RecordedRuns) -> Floats:
    """Of the first approach. A run that just drifts off has none."""
    approach = _stretches(records.scenario)[0]
    lost = np.isnan(_recovery(approach, records)) & np.isnan(records.metrics["settling_time"])
    return np.where(lost, np.nan, overshoot(records.errors[:, approach]))


def _add_recovery(study: Study, part: Section) -> None:
    scenario, stretches = study.scenario, _stretches(study.scenario)
    events = [(stretches[step], f"At {step * scenario.dt:g} s, {text}") for step, text in _events(scenario)]
    if not events:
        return
    measures = [Measure(name, "s", partial(_recovery, stretch), "not recovered") for stretch, name in events]
    caption = "From the event to the last entry into the region before the next event; 0 if it never left."
    part.blocks.append(spread_table(study, "recovery", "Recovery after each event", measures, caption))
    records = study.drawn if study.judged is study.run else study.records
    assert records
    if records.diverged.all():
        return
    for stretch, name in events[:_MOST_EVENTS_IN_VERDICT]:
        times = _recovery(stretch, records)[~records.diverged]
        times = times[np.isfinite(times)]
        which = f"{len(times):,} of {counted(len(records), 'run')}" if len(records) > 1 else "the run"
        if len(times):
            outcome = f"recovered within {at_most(times.max(), 's')}" if times.any() else "stayed inside"
        else:
            outcome = "recovered" if len(records) > 1 else "did not recover"
        part.findings.append(f"{name}: {which} {outcome}.")


def _pointing(study: Study) -> Block:
    scenario, probability = study.scenario, study.options.probability
    drawn, records = study.drawn, study.records
    assert study.run and drawn
    dt, first = scenario.dt, step_at(scenario.region.settle, scenario.dt)
    window = study.options.window or max(scenario.region.settle / _WINDOWS_IN_SETTLE_TIME, 2 * dt)
    steps = step_at(window, dt)
    changes = [step for step, _ in scenario.schedule.changes if step < scenario.steps]
    last = min(changes, default=scenario.steps) + 1
    ending, until = ("target moves", "until the target moves") if changes else ("run ends", "on")
    errors = "pointing errors" if scenario.built_in else "tracking errors"
    if first + steps > last:
        return Note(f"No {errors}: the {ending} less than one window ({window:g} s) after region.settle.")

    def bounds_of(runs: RecordedRuns, feature: int) -> dict[str, Bounds]:
        if runs.diverged.all():
            return dict.fromkeys(("APE", "MPE", "RPE"), Bounds(np.inf, np.inf, np.inf))
        error = runs.relative[~runs.diverged, first:last, feature] - scenario.region.target[feature]
        kinds = performance_errors(error, steps)
        return {kind: bounds(kinds[kind], probability, int(runs.diverged.sum())) for kind in kinds}

    rows = []
    for feature, (name, unit) in enumerate(zip(scenario.feature_names, scenario.feature_units, strict=True)):
        many = bounds_of(records, feature) if records else {}
        for kind, own in bounds_of(drawn, feature).items():
            values = (own.temporal, *many.get(kind, ()))
            cells = [
                Cell(value, unit, bound="upper") if value < np.inf else Cell("diverged", tone="bad")
                for value in values
            ]
            rows.append([f"{name} {kind}", *cells])
    share = percent(probability)
    columns = ["Error", f"Run {study.run.index}"]
    if records:
        columns += ["Over time", "Over runs", "Over both"]
    caption = (
        f"After ECSS-E-ST-60-10C, from {amount(first * dt, 's')} {until}. "
        "APE is the error at an instant, MPE its mean "
        f"over a sliding window of {amount(steps * dt, 's')}, RPE the error less that mean. Run {study.run.index} "
        f"stays within its figure {share} of the time."
    )
    if records:
        caption += (
            f" Over time: the same, in the worst of {counted(len(records), 'run')}. Over runs: {share} of runs "
            f"stay within it at all times. Over both: {share} of all steps of all runs."
        )
    return Tabular(
        "pointing", f"{errors.capitalize()} at {share} probability", columns, rows, caption, "folded"
    )
