"""The first page: each requirement, and what happened."""

import math
from functools import partial

import numpy as np

from steadyhold.phrases import amount, counted, percent, rounded_down
from steadyhold.report.campaign_plots import plot_largest_error
from steadyhold.report.document import SHARE, Cell, Note, Plot, Section, Tabular, at_most
from steadyhold.report.study import Study, judged_from
from steadyhold.report.units import metric_unit
from steadyhold.runs.campaigns import Campaign
from steadyhold.runs.run import Run
from steadyhold_scenarios.judgement import reaches_settle
from steadyhold_scenarios.requirements import Verdict
from steadyhold_sim.metrics.tallied import METRIC_UNITS


def headline(study: Study) -> str:
    judged = study.judged
    if isinstance(judged, Run):
        scope = f"run {judged.index} ({'diverged' if judged.metrics['diverged'] else judged.outcome})"
    else:
        held = (
            f"{judged.metrics['held'].sum():,} held"
            if reaches_settle(judged.scenario)
            else "too short to judge"
        )
        scope = f"{counted(judged.runs, 'run')} ({held})"
    return f"{judged.judgement.summary}, on {scope}"


def section(study: Study) -> Section:
    judged, part = study.judged, Section("Verdict")
    if judged.judgement.unjudged:
        part.findings.append(" ".join(judged.judgement.unjudged))
    part.findings += _of_run(judged) if isinstance(judged, Run) else _of_campaign(judged)
    if isinstance(judged, Run) and study.campaign:
        part.findings.append(f"In a Monte Carlo campaign of the same seed, {_of_campaign(study.campaign)[0]}")
    part.blocks.append(_requirements(judged))
    if not reaches_settle(study.scenario):
        part.blocks.append(
            Note(
                "The runs end before region.settle, so none is shown to be held. Where a later section counts "
                "runs as held, it means only that they ended inside the region."
            )
        )
    if not study.job:
        left_out = "The comparison, the sweeps and all else that needs new simulations are left out."
        part.blocks.append(Note(f"{study.why_not_repeatable} {left_out}"))
    elif not _repeats(study):
        part.blocks.append(
            Note(
                "Simulated again, the record gives other results, so the code or the controller has changed since. "
                "The verdict is the record's own; the runs simulated for this report may not agree with it."
            )
        )
    if records := study.drawn if isinstance(judged, Run) else study.records:
        over = f"in run {judged.index}" if isinstance(judged, Run) else f"over {counted(len(records), 'run')}"
        caption = f"The largest error of any feature, {over}. The stable region ends at 1."
        part.blocks.append(Plot("largest-error", caption, partial(plot_largest_error, records)))
    return part


def _repeats(study: Study) -> bool:
    source, records = study.source, study.records
    assert records
    if isinstance(source, Campaign):
        return np.array_equal(records.metrics["cost"], source.metrics["cost"][: len(records)])
    if isinstance(source, Run):
        return bool(study.simulate_one(source.index, source.start).metrics["cost"] == source.metrics["cost"])
    return True


def _requirements(judged: Run | Campaign) -> Tabular:
    many = isinstance(judged, Campaign)
    rows = []
    for verdict in judged.verdicts:
        result = Cell("pass", tone="good") if verdict.passed else Cell("FAIL", tone="bad")
        met = Cell(verdict.share_met, SHARE, bound="lower")
        if not verdict.judged:
            result, met = Cell("not judged"), Cell(None)
        runs = [met, Cell(verdict.share_required, SHARE)] if many else []
        bound = "at most" if verdict.at_most else "at least"
        if verdict.metric in METRIC_UNITS and not verdict.name.startswith(verdict.metric):
            bound = f"{verdict.metric} {bound}"
        rows.append([verdict.name, bound, *_figures(verdict, judged), *runs, result])
    columns = [
        "Requirement",
        "Must be",
        "Limit",
        "Measured",
        "Margin",
        *(["Runs met", "Runs needed"] if many else []),
        "Result",
    ]
    caption = "Measured is the value that the needed share of runs reached. " if many else ""
    return Tabular(
        "requirements", "Requirements", columns, rows, caption + "A negative margin is a miss.", "first page"
    )


def _figures(verdict: Verdict, judged: Run | Campaign) -> list[Cell]:
    """Limit, measured value and margin."""
    is_flag = verdict.metric in ("held", "diverged")
    unit = SHARE if is_flag else metric_unit(judged.scenario, verdict.metric)
    if not verdict.judged:
        return [Cell(verdict.limit, unit), Cell(None), Cell(None)]
    # These are true or false in each run, so the share of runs is the figure.
    if is_flag:
        if isinstance(judged, Run):
            return [
                Cell(verdict.limit, SHARE),
                Cell(float(judged.metrics[verdict.metric]), SHARE),
                Cell(None),
            ]
        if verdict.at_most and verdict.limit < 1:
            limit, measured = 1 - verdict.share_required, 1 - verdict.share_met
        else:
            limit, measured = verdict.share_required, verdict.share_met
        margin = verdict.share_met - verdict.share_required
        return [Cell(limit, SHARE), Cell(measured, SHARE), Cell(round(margin, 12), SHARE, signed=True)]
    if math.isnan(verdict.measured):
        simulated = 1 - np.mean(judged.metrics["diverged"]) >= verdict.share_required
        lacking = (
            "diverged" if not simulated else "never settled" if verdict.metric == "settling_time" else "none"
        )
        return [Cell(verdict.limit, unit), Cell(lacking, tone="bad"), Cell(None)]
    # Rounded toward the failing side, so that a miss never reads as the limit itself.
    return [
        Cell(verdict.limit, unit),
        Cell(verdict.measured, unit, bound="upper" if verdict.at_most else "lower"),
        Cell(verdict.margin, unit, signed=True),
    ]


def _of_run(run: Run) -> list[str]:
    metrics, settle = run.metrics, amount(judged_from(run.scenario), "s")
    if metrics["diverged"]:
        return [f"The run {run.outcome}."]
    if run.broken:
        return [f"The run was {run.outcome}."]
    inside = f"It was inside the stable region {percent(metrics['time_inside'])} of the time."
    if not reaches_settle(run.scenario):
        return [f"The run is too short to say whether it is held. {inside}"]
    if math.isnan(metrics["settling_time"]):
        return [f"The run never settled. {inside}"]
    held = "and was held" if metrics["held"] else f"but was not held: that means inside from {settle} on"
    return [f"The run settled at {amount(metrics['settling_time'], 's')}, {held}. {inside}"]


def _of_campaign(campaign: Campaign) -> list[str]:
    metrics, settle = campaign.metrics, amount(judged_from(campaign.scenario), "s")
    held, diverged = int(metrics["held"].sum()), int(metrics["diverged"].sum())
    times = metrics["settling_time"][np.isfinite(metrics["settling_time"])]
    unsettled = campaign.runs - diverged - len(times)
    ending = f"held, staying in the stable region from {settle} on"
    if not reaches_settle(campaign.scenario):
        ending = "ended inside the stable region"
    story = [f"{held:,} of {counted(campaign.runs, 'run')} {ending}."]
    if diverged:
        story.append(f"{diverged:,} diverged.")
    if campaign.scenario.constraints:
        broke = int((metrics["least_margin"] < 0).sum())
        story.append(f"{broke:,} broke a constraint." if broke else "None broke a constraint.")
    if campaign.fault_summary:
        story.append(campaign.fault_summary)
    if unsettled:
        story.append(f"{unsettled:,} never settled.")
    if len(times):
        which = "All" if len(times) == campaign.runs else "The rest"
        story.append(f"{which} had settled by {at_most(times.max(), 's')}.")
    if campaign.judgement.unjudged:
        return [" ".join(story)]
    rate = (
        f"{percent(campaign.pass_rate)} of runs passed, so the true pass rate is at least "
        f"{percent(rounded_down(campaign.pass_rate_bound()))}, with 95% confidence."
    )
    return [" ".join(story), rate if campaign.pass_rate else "No run passed."]
