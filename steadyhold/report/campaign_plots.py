"""Plots of many runs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from steadyhold.phrases import percent
from steadyhold.report import drawing
from steadyhold.report.constraint_plots import forbidden_key, hatch_forbidden
from steadyhold.report.drawing import BLUE, GREEN, GREY, INK, RED, Chart, label, styled
from steadyhold.report.recorded_runs import RecordedRuns
from steadyhold.report.run_plots import columns_for, in_view, shade_region
from steadyhold.report.sweeps import Sweep
from steadyhold_controllers.tuning.paired import PairedDifference
from steadyhold_core.arrays import Floats, Integers
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.metrics.responses import largest_error

OUTCOMES = {
    "held": "#8FD3BC",
    "settled, not held": "#F6DC9C",
    "never settled": "#DE8B54",
    "diverged": "#96547F",
}
"""From light to dark, so that they stay apart on a grey print."""

MOST_MARGINS_PLOTTED = 8
_SMALLEST_ERROR_SHOWN = 0.01


@styled()
def plot_largest_error(records: RecordedRuns) -> Chart:
    """The largest error of any feature against time, over all the runs."""
    scenario = records.scenario
    chart, (axes,) = drawing.time_chart(scenario, 1, 1.5, 1)
    shifts = scenario.schedule.shifts(np.arange(records.features.shape[1]))
    errors = largest_error(scenario.region.judged_errors(_shown(records) - shifts))
    top = 1.5 * max(errors[np.isfinite(errors)].max(initial=0.0), 1.0)
    entries = _envelope(axes, scenario, np.clip(errors, _SMALLEST_ERROR_SHOWN, 2 * top), 1)
    axes.set(yscale="log", ylabel="largest error\n(half-widths)", ylim=(_SMALLEST_ERROR_SHOWN, top))
    drawing.plain_log_ticks(axes.yaxis)
    entries.append(drawing.shade(axes, _SMALLEST_ERROR_SHOWN, 1))
    entries.append((axes.axvline(scenario.region.settle, color=INK, linestyle=":"), "held from here"))
    chart.key(entries + drawing.event_key(axes), columns=6)
    return chart


@styled()
def plot_envelopes(records: RecordedRuns) -> Chart:
    """Each feature against time, over all the runs."""
    scenario, count = records.scenario, len(records.scenario.feature_names)
    chart, panels = drawing.time_chart(scenario, count, 0.85 if count > 1 else 1.8, columns_for(count))
    features = _shown(records)
    for feature, axes in enumerate(panels):
        entries = [
            *_envelope(axes, scenario, features[:, :, feature], count),
            shade_region(axes, scenario, feature),
        ]
    chart.align_ylabels()
    chart.key(entries + drawing.event_key(panels[0]))
    return chart


@styled()
def plot_starts(scenario: Scenario, reach: Floats, outcomes: Sequence[Integers]) -> Chart:
    """`outcomes` has a grid for each plane, of places in `OUTCOMES`."""
    chart, panels = drawing.plane_chart(scenario)
    region, colours = scenario.region, np.array([to_rgb(colour) for colour in OUTCOMES.values()])
    for (axes, plane), grid in zip(panels, outcomes, strict=True):
        starts = drawing.outline(
            axes, plane, region.start_centre, region.start, edgecolor=INK, linestyle="--"
        )
        drawing.show_grid(axes, colours[grid], drawing.extent(plane, region.target, reach))
    entries = [(Patch(color=colour), name) for name, colour in OUTCOMES.items()]
    hatch_forbidden(scenario, panels)
    entries += forbidden_key(chart.axes)
    chart.key([*entries, (starts, "start box"), (axes.patches[0], "stable region")], columns=7)
    return chart


@styled()
def plot_margins(records: RecordedRuns) -> Chart:
    """The margin to each of the first constraints against time, over all the runs."""
    scenario, constraints = records.scenario, records.scenario.constraints[:MOST_MARGINS_PLOTTED]
    count, features = len(constraints), _shown(records)
    chart, panels = drawing.time_chart(scenario, count, 1.1 if count > 1 else 1.5, columns_for(count))
    for constraint, axes in zip(constraints, panels, strict=True):
        margins = constraint.margin(features)
        entries = _envelope(axes, scenario, np.where(np.isfinite(margins), margins, np.nan), count)
        entries.append((axes.axhline(0, color=RED, linewidth=0.8), "broken below this"))
        axes.set(title=label(constraint.name), ylabel="margin\n(half-widths)")
    chart.key(entries + drawing.event_key(panels[0]), columns=6)
    return chart


@styled()
def plot_sweeps(sweeps: Sequence[Sweep]) -> Chart:
    columns = min(len(sweeps), 3)
    chart = Chart(1.9 * -(-len(sweeps) // columns) + 0.3)
    for axes, sweep in zip(chart.panels(len(sweeps), columns, sharey=True), sweeps, strict=True):
        entries = [
            (axes.plot([100 * point.share(name) for point in sweep.points], line, **style)[0], words)
            for name, words, line, style in (
                ("passed", "runs passed", "o-", {"color": BLUE, "markersize": 7, "markerfacecolor": "white"}),
                ("held", "runs held", ".--", {"color": GREEN, "markersize": 4}),
                ("time_inside", "mean time inside", ":", {"color": GREY}),
            )
        ]
        every = -(-len(sweep.points) // (36 // columns))
        axes.set_xticks(range(0, len(sweep.points), every), [label(p.label) for p in sweep.points[::every]])
        if sum(len(point.label) + 1 for point in sweep.points) > 84 // columns:
            axes.tick_params(axis="x", labelrotation=60)
        axes.set(xlabel=label(sweep.key), ylim=(-5, 105))
        axes.grid(axis="y", alpha=0.3, linewidth=0.5)
    chart.axes[0].set_ylabel("share (%)")
    chart.key(entries)
    return chart


@styled()
def plot_differences(name: str, differences: Mapping[str, Mapping[str, PairedDifference]]) -> Chart:
    """For each measure and rival, the difference as a share of the rival's mean, with its interval."""
    rivals = list(next(iter(differences.values())))
    chart = Chart(0.26 * len(rivals) + 0.85)
    panels = chart.panels(len(differences), len(differences), sharey=True)
    for axes, (measure, by_rival) in zip(panels, differences.items(), strict=True):
        shares = {
            row: 100 * np.array([each.mean, each.low, each.high]) / each.base
            for row, each in enumerate(by_rival.values())
            if each.base > 0
        }
        # A far worse rival would flatten the close contests, so it is written at the edge.
        close = [np.abs(share).max() for share in shares.values() if abs(share[0]) < 50]
        reach = 1.15 * max([*close, 1.0]) if close else 115.0
        for row, (mean, low, high) in shares.items():
            colour = RED if low > 0 else GREEN if high < 0 else GREY
            if abs(mean) < reach:
                axes.plot([low, high], [row, row], "-", mean, row, "o", color=colour, markersize=4)
            else:
                size = percent(abs(mean) / 100)
                words, side = (f"← −{size}", "left") if mean < 0 else (f"+{size} →", "right")
                axes.text(np.sign(mean) * reach, row, words, color=colour, ha=side, va="center", size=7)
        axes.axvline(0, color=INK, linewidth=0.6)
        axes.set(title=measure, xlim=(-reach, reach), ylim=(len(rivals) - 0.5, -0.5))
        axes.locator_params(axis="x", nbins=4)
    panels[0].set_yticks(range(len(rivals)), [label(rival) for rival in rivals], color=INK, size=8)
    chart.supxlabel(
        f"{label(name)} minus the baseline, as a share of the baseline (%); left is better", size=8
    )
    return chart


def _shown(records: RecordedRuns) -> Floats:
    return np.where(
        records.diverged[:, None, None], in_view(records.scenario, records.features), records.features
    )


def _envelope(axes: Axes, scenario: Scenario, values: Floats, panels: int) -> list[tuple[Any, str]]:
    """Bands over the runs that are still going. A thinned band takes in all that its steps did."""
    running = np.isfinite(values).sum(axis=0)
    ranked, steps = np.sort(values, axis=0), np.arange(values.shape[1])

    def level(share: float) -> Floats:
        return np.asarray(ranked[np.maximum(np.ceil(share * running).astype(int) - 1, 0), steps])

    bins = drawing.bins_for(5 * panels)
    edges = steps[:: -(-len(steps) // bins)]
    shape: Any = "post" if len(edges) < len(steps) else None
    times, entries = np.append(edges, steps[-1]) * scenario.dt, []
    bands = [(0.0, "#BFDAEC", "all runs"), (0.05, "#74B0D6", "5% to 95%")] if len(values) > 1 else []
    for tail, colour, name in bands:
        low, high = np.fmin.reduceat(level(tail), edges), np.fmax.reduceat(level(1 - tail), edges)
        band = np.append(low, low[-1]), np.append(high, high[-1])
        entries.append((axes.fill_between(times, *band, step=shape, color=colour, linewidth=0), name))
    median = level(0.5)
    kept = drawing.thinned(median, bins)
    line = axes.plot(kept * scenario.dt, median[kept], color="#0B4A73", linewidth=0.8)[0]
    return [(line, "median" if len(values) > 1 else "this run"), *entries]
