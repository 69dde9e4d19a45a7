"""Beyond one run: the campaign, the starts that are recovered, and where control breaks down."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from steadyhold.phrases import counted, listed, percent, rounded_down
from steadyhold.report.campaign_plots import OUTCOMES, plot_envelopes, plot_starts, plot_sweeps
from steadyhold.report.document import SHARE, Block, Cell, Note, Plot, Section, Tabular
from steadyhold.report.drawing import plane_grid, planes, usual_reach
from steadyhold.report.recorded_runs import simulate_runs
from steadyhold.report.spread import Measure
from steadyhold.report.study import Study
from steadyhold.report.sweeps import Point, Sweep, planned_sweeps
from steadyhold.runs.campaigns import Campaign
from steadyhold.runs.workers import Job
from steadyhold_core.errors import InputError, PlantError
from steadyhold_core.progress import task

_MAP_SIDE = 35
_MAP_IN_ENVELOPES = 3
_RUNS_A_POINT = 100


def section(study: Study) -> Section | None:
    campaign, job, records = study.campaign, study.job, study.records
    if campaign is None:
        return None
    facts = {
        "Runs": campaign.runs,
        "Held": int(campaign.metrics["held"].sum()),
        "Diverged": int(campaign.metrics["diverged"].sum()),
        "Passed": int(campaign.passing.sum()),
        "Pass rate": Cell(campaign.pass_rate, SHARE),
        "Pass rate at least, with 95% confidence": Cell(rounded_down(campaign.pass_rate_bound()), SHARE),
    }
    caption = "A run passes if it meets the limit of every requirement. The bound is Clopper and Pearson's, one-sided."
    if campaign.judgement.unjudged:
        caption = "No run can pass, since each ends too soon to be judged."
    part = Section("Robustness", [Tabular.of_facts("campaign", "The Monte Carlo campaign", facts, caption)])
    if records:
        left = " A run that diverges leaves the bands." if records.diverged.any() else ""
        caption = f"Each feature over {counted(len(records), 'run')}.{left}"
        part.blocks.append(Plot("envelopes", caption, partial(plot_envelopes, records)))
    part.blocks.append(_worst(study, campaign))
    if job:
        try:
            part.blocks += _starts(study, job)
        except (InputError, PlantError) as error:
            part.blocks.append(Note(f"The map of starts is left out. {error}"))
        _add_sweeps(study, job, campaign, part)
    return part


def _worst(study: Study, campaign: Campaign) -> Tabular:
    rows = []
    for index in campaign.worst().tolist():
        result = Cell("pass", tone="good") if campaign.passing[index] else Cell("FAIL", tone="bad")
        diverged = campaign.metrics["diverged"][index]
        if campaign.judgement.unjudged and not diverged:
            result = Cell("not judged")
        cost = Cell("diverged", tone="bad") if diverged else Cell(campaign.metrics["cost"][index])
        rows.append([index, Cell(study.replay_command(index), tone="code"), cost, result])
    columns = ["Run", "To repeat it", "Cost", "Result"]
    return Tabular(
        "worst", "The worst runs", columns, rows, "Runs that failed come first, then the costliest."
    )


def _starts(study: Study, job: Job) -> list[Block]:
    eventful = bool(job.scenario.spec.events)
    if eventful:  # A later fault would hide what the start does.
        job = replace(job, scenario=job.scenario.with_overrides({"events": []}))
    scenario, region, shown = job.scenario, job.scenario.region, planes(job.scenario)
    reach = np.minimum(_MAP_IN_ENVELOPES * usual_reach(region), region.abort)
    cells = study.affordable(_MAP_SIDE**2, jobs=len(shown))
    side = min(cells, 3 * _MAP_SIDE) if shown[0][1] is None else max(math.isqrt(cells) - 1 | 1, 5)
    grids = np.array([plane_grid(plane, region.target, reach, side) for plane in shown])
    starts = grids.reshape(-1, len(reach))
    with task("Mapping the starts") as report:
        metrics = simulate_runs(job, len(starts), report, starts)
    tests = [metrics["held"], np.isfinite(metrics["settling_time"]), ~metrics["diverged"]]
    outcomes = np.select(tests, [0, 1, 2], 3).reshape(grids.shape[:3])
    rows = [
        [
            ", ".join(scenario.feature_names[feature] for feature in plane if feature is not None),
            *np.bincount(grid.ravel(), minlength=len(OUTCOMES)),
        ]
        for plane, grid in zip(shown, outcomes, strict=True)
    ]
    caption = "The region of attraction: one run from each cell, with the other features at their targets."
    if eventful:
        caption += " The scenario's events are left out."
    return [
        Plot("starts", caption, partial(plot_starts, scenario, reach, list(outcomes))),
        Tabular("starts", "Starts on the map", ["Plane", *map(str.capitalize, OUTCOMES)], rows),
    ]


def _add_sweeps(study: Study, job: Job, campaign: Campaign, part: Section) -> None:
    planned = planned_sweeps(job.scenario, study.options.sweeps)
    if not planned:
        return
    # Where the requirement is to be lost, passing says nothing of control.
    meant_to_fail = any(each.metric == "held" and each.at_most for each in job.scenario.requirements)
    success = "held" if meant_to_fail else "passed"
    points = sum(len(sweep.points) for sweep in planned)
    runs = min(study.options.paired_runs or study.affordable(_RUNS_A_POINT, jobs=points), study.runs)
    nominal = {name: values[:runs] for name, values in campaign.metrics.items()}
    sweeps = [sweep.simulated(job, nominal, success) for sweep in planned]
    if all(sweep.open_ended and sweep.points[0].share(success) == 0 for sweep in sweeps):
        part.blocks.append(Note(f"No sweeps: at the stated values already, none of {runs:,} runs {success}."))
        return
    shares = "; ".join(_breakdown(sweep, success) for sweep in sweeps)
    part.findings.append(f"Runs {success} in the sweeps: {shares}.")
    rows = [[f"{sweep.key} {point.label}", *_figures(point)] for sweep in sweeps for point in sweep.points]
    columns = ["Setting", "Passed", "Held", "Diverged", "Mean time inside", "Median cost"]
    caption = (
        f"The same {counted(runs, 'run')} at each setting, under the controller made for the stated values. "
        "× marks a multiple of the stated value."
    )
    part.blocks += [
        Plot("sweeps", caption, partial(plot_sweeps, sweeps)),
        Tabular("sweeps", "Sweeps", columns, rows, place="folded"),
        *(
            Note(f"{sweep.key} {point.label} was not simulated. {point.problem}")
            for sweep in sweeps
            for point in sweep.points
            if point.problem
        ),
    ]


def _figures(point: Point) -> list[Cell]:
    if point.simulated is None:
        return [Cell(None)] * 5
    metrics = point.simulated.metrics
    shares = [Cell(point.share(name), SHARE) for name in ("passed", "held", "diverged", "time_inside")]
    return [*shares, Measure("Cost", "", "cost").cell(metrics["cost"], metrics["diverged"], 0.5)]


def _breakdown(sweep: Sweep, success: str) -> str:
    shares = [(point.label, point.share(success)) for point in sweep.points if point.simulated]
    if not shares:
        return f"{sweep.key} could not be simulated"
    (first, start), (last, end) = shares[0], shares[-1]
    if len(shares) == 1:
        return f"{sweep.key}, {percent(start)} at {first}"
    if all(share == start for _, share in shares):
        return f"{sweep.key}, {percent(start)} from {first} to {last}"
    if not sweep.open_ended or start < 1:
        far, share = max(shares, key=lambda pair: abs(pair[1] - start))
        return f"{sweep.key}, {percent(start)} at {first} and {percent(share)} at {far}"
    failing = next(place for place, (_, share) in enumerate(shares) if share < 1)
    (held_to, _), (lost_at, left) = shares[failing - 1 : failing + 1]
    steps = [f"all up to {held_to}"]
    if left:
        steps.append(f"{percent(left)} at {lost_at}")
    if end == 0:
        steps.append(f"none at {last}")
    return f"{sweep.key}, {listed(steps)}"
