"""Plots of one run."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from steadyhold.report import drawing
from steadyhold.report.constraint_plots import forbidden_key, hatch_forbidden
from steadyhold.report.drawing import BLUE, GREY, INK, RED, Chart, label, styled, thinned
from steadyhold.report.units import input_unit
from steadyhold.runs.run import Run
from steadyhold_core.arrays import Floats
from steadyhold_scenarios.scenario import Scenario

_ESTIMATE = "#E08A1E"
_TRAIL_STEPS = 2500
_MOST_TARGETS_DRAWN = 20
_ENVELOPES_IN_VIEW = 10


def in_view(scenario: Scenario, features: Floats) -> Floats:
    """Features cut off far from the target, for runs that diverge: their last values would flatten the rest."""
    region = scenario.region
    is_near = np.abs(features - region.target) <= _ENVELOPES_IN_VIEW * drawing.usual_reach(region)
    return np.where(is_near, features, np.nan)


def columns_for(panels: int) -> int:
    return 1 if panels <= 3 else 2 if panels <= 12 else 4


def shade_region(axes: Axes, scenario: Scenario, feature: int) -> tuple[Any, str]:
    target, half_width = scenario.region.target[feature], scenario.region.half_width[feature]
    axes.set_ylabel(drawing.feature_label(scenario, feature, "\n"))
    axes.locator_params(axis="y", nbins=4)
    if scenario.region.is_free[feature]:
        return Patch(**drawing.REGION), "stable region"
    if any(moved[feature] != target for _, moved in scenario.schedule.changes):
        steps = np.minimum(
            [0, *(step for step, _ in scenario.schedule.changes), scenario.steps], scenario.steps
        )
        middle = np.array([target, *(moved[feature] for _, moved in scenario.schedule.changes)])[
            [*range(len(steps) - 1), -1]
        ]
        ends = middle - half_width, middle + half_width
        return axes.fill_between(
            steps * scenario.dt, *ends, step="post", zorder=0, **drawing.REGION
        ), "stable region"
    return drawing.shade(axes, target - half_width, target + half_width)


@styled()
def plot_history(run: Run) -> Chart:
    """Each feature against time, true and as measured or estimated, over its stable band."""
    scenario, count = run.scenario, len(run.scenario.feature_names)
    chart, panels = drawing.time_chart(scenario, count, 0.9 if count > 1 else 1.8, columns_for(count))
    true, measured = _shown(run, run.features), np.full((run.steps, count), np.nan)
    sources = scenario.sensors.sources
    measured[:, sources[sources >= 0]] = run.readings[:, sources >= 0]
    for feature, axes in enumerate(panels):
        band = shade_region(axes, scenario, feature)
        values = _shown(run, measured)[:, feature] if feature in sources else np.empty(0)
        reading = _trace(axes, run, values, 2 * count, color="#AEB6C2", linewidth=0.8)
        entries = [
            (_trace(axes, run, true[:, feature], 2 * count, color=BLUE), "true"),
            (reading, "measured"),
        ]
        if run.estimate is not None:
            values = _shown(run, run.estimate)[:, feature]
            entries.append(
                (
                    _trace(axes, run, values, 2 * count, color=_ESTIMATE, linewidth=0.6, zorder=1.9),
                    "estimated",
                )
            )
        if run.metrics["diverged"]:
            entries.append((axes.axvline(run.time[-1], color=RED), "diverged"))
    chart.align_ylabels()
    chart.key([*entries, band, *drawing.event_key(panels[0])])
    return chart


@styled()
def plot_inputs(run: Run) -> Chart:
    """What each actuator was told to give, and what it gave."""
    scenario, count = run.scenario, len(run.scenario.input_names)
    chart, panels = drawing.time_chart(scenario, count, 0.8 if count > 1 else 1.3, columns_for(count))
    for row, axes in enumerate(panels):
        axes.set_ylabel(label(scenario.input_names[row], input_unit(scenario), "\n"))
        entries = [
            (_trace(axes, run, values[:, row], 2 * count, drawstyle="steps-post", **style), name)
            for name, values, style in (
                ("commanded", run.commanded, {"color": "#F0C36A", "linewidth": 1.8}),
                ("applied", run.applied, {"color": INK, "linewidth": 0.5}),
            )
        ]
    chart.align_ylabels()
    chart.key(entries + drawing.event_key(panels[0]))
    return chart


@styled()
def plot_phase(run: Run) -> Chart:
    """The run's path through feature space. With one feature, that is set against its rate of change."""
    scenario, features = run.scenario, _shown(run, run.features)
    targets = np.unique(run.target, axis=0)
    chart, panels = drawing.plane_chart(scenario)
    seams = scenario.region.seams(features[:_TRAIL_STEPS])
    for axes, (across, up) in panels:
        x = features[:, across]
        y = np.diff(x, append=2 * x[-1] - x[-2]) / scenario.dt if up is None else features[:, up]
        if up is None:
            axes.clear()
            axes.set(xlabel=drawing.feature_label(scenario, across), ylabel="its change (per s)")
            target, half_width = scenario.region.target[0], scenario.region.half_width[0]
            axes.axvspan(target - half_width, target + half_width)
            chart.set_figheight(3.0)
        axes.patches[0].set(fill=True, zorder=0, **drawing.REGION)
        for moved in targets[(targets != scenario.region.target).any(axis=1)][:_MOST_TARGETS_DRAWN]:
            if up is None:
                axes.axvspan(moved[0] - half_width, moved[0] + half_width, zorder=0, **drawing.REGION)
            else:
                drawing.outline(axes, (across, up), moved, scenario.region.half_width).set(
                    fill=True, zorder=0, **drawing.REGION
                )
        path = np.insert([x[:_TRAIL_STEPS], y[:_TRAIL_STEPS]], seams, np.nan, axis=1)
        entries = [
            (axes.plot(*path, color=BLUE, linewidth=0.7)[0], "path"),
            (axes.plot(x[0], y[0], "o", color=INK, markerfacecolor="white", markersize=5)[0], "start"),
            (axes.patches[0], "stable region"),
        ]
        if not run.metrics["diverged"]:
            entries.insert(2, (axes.plot(x[-1], y[-1], "o", color=RED, markersize=3.5, zorder=4)[0], "end"))
        if len(x) > _TRAIL_STEPS:  # Joining thinned points would draw a path that was never simulated.
            later = _TRAIL_STEPS + np.union1d(*(thinned(values[_TRAIL_STEPS:], 200) for values in (x, y)))
            dots = axes.plot(x[later], y[later], ".", color=GREY, markersize=1.5, rasterized=True)[0]
            entries.append((dots, f"extremes after {run.time[_TRAIL_STEPS]:g} s"))
    hatch_forbidden(scenario, panels, is_slice=False)
    chart.key(entries + forbidden_key(chart.axes), columns=6)
    return chart


def _shown(run: Run, features: Floats) -> Floats:
    return in_view(run.scenario, features) if run.metrics["diverged"] else features


def _trace(axes: Axes, run: Run, values: Floats, lines: int, **style: Any) -> Any:
    steps = thinned(values, drawing.bins_for(lines))
    if "drawstyle" in style:  # A held value needs the step at which it ends.
        steps = np.union1d(steps, np.minimum(steps + 1, len(values) - 1))
    return axes.plot(run.time[steps], values[steps], **style)[0]
