"""Plots of what a recognizer decides."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from steadyhold.design.catalog import with_estimator
from steadyhold.map_axes import MapPlane, axes_of
from steadyhold.palette import Style, action_styles
from steadyhold.report import drawing
from steadyhold.report.constraint_plots import forbidden_key, hatch_forbidden, hatch_negative
from steadyhold.report.drawing import BLUE, CELLS_A_SIDE, GREEN, INK, MOST_PLANES, RED, Chart, label, styled
from steadyhold_controllers.bound_rules import BoundRules
from steadyhold_controllers.controller import Controller
from steadyhold_controllers.seen_space import SeenSpace
from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.files import PathLike
from steadyhold_recognizer.names import feature_columns, model_features
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario
from steadyhold_sim.constraints import least_margin

_ROOM_FOR_A_MARKER = 4
_MOST_MARKERS_AN_ACTION = 4
_MOST_IN_KEY = 40


def own_features(controller: Controller, states: Floats) -> Floats:
    """States as the controller sees them, in the columns that its classifier reads."""
    names = controller.seen_names
    return states[..., feature_columns(model_features(controller.model, names), names)]


@styled()
def plot_decisions(scenario: Scenario | PathLike, recognizer: Any) -> Chart:
    """The action in planes through the target: over the envelope, then close up. Any classifier will do."""
    scenario = load_scenario(scenario)
    controller = with_estimator(scenario, "", recognizer)
    region, styles = scenario.region, action_styles(len(scenario.actions), scenario.idle)
    chart, panels = drawing.plane_chart(scenario, rows=2, key_height=_key_height(styles))
    seen: set[int] = set()
    for place, (axes, plane) in enumerate(panels):
        close = place >= len(panels) // 2
        reach = 1.2 * region.half_width if close else region.envelope
        grid = drawing.plane_grid(plane, region.target, reach, CELLS_A_SIDE)
        states = controller.space.completed(grid.reshape(-1, grid.shape[-1]))
        actions = controller.actions_at(states).reshape(grid.shape[:2])
        # The close view marks what lies in the region.
        marked = actions if close else np.where(region.contains(grid), -1, actions)
        seen |= _paint(axes, drawing.extent(plane, region.target, reach), actions, marked, styles)
    hatch_forbidden(scenario, panels)
    _key(chart, scenario, seen, styles)
    return chart


def signal_planes(space: SeenSpace, rules: BoundRules) -> list[MapPlane]:
    """The signals with the most faces, one from each list if there are several; each with a column that is related."""
    axes, lists, planes = axes_of(space, rules), rules.recognizer.lists, dict[frozenset[int], MapPlane]()
    for each in lists:
        faces = rules.placed(np.isfinite(each.boxes[:2]).sum(axis=(0, 1)), 0)
        busiest = [column for column in np.argsort(-faces, kind="stable").tolist() if column in axes]
        signals = [column for column in busiest if column >= len(rules.features) and faces[column]]
        for signal in signals[: MOST_PLANES if len(lists) == 1 else 1]:
            related = [column for column in busiest if axes[column].weights @ axes[signal].weights]
            for other in [*related, *busiest]:
                plane = MapPlane([axes[signal], axes[other]], space.region.half_width)
                if not plane.is_flat and frozenset((signal, other)) not in planes:
                    planes[frozenset((signal, other))] = plane
                    break
    return list(planes.values())[:MOST_PLANES]


@styled()
def plot_on_signals(
    scenario: Scenario, space: SeenSpace, rules: BoundRules, planes: Sequence[MapPlane]
) -> Chart:
    region, styles = space.region, action_styles(len(scenario.actions), scenario.idle)
    chart, seen = Chart((3.0 if len(planes) == 1 else 2.3) + _key_height(styles)), set[int]()
    for axes, plane in zip(chart.panels(len(planes), len(planes)), planes, strict=True):
        centre, reach = plane.values(region.target), 1.2 * plane.half_width
        states = plane.states(
            drawing.plane_grid((0, 1), centre, reach, CELLS_A_SIDE), space.completed(scenario.region.target)
        )
        actions = rules.actions_at(states.reshape(-1, states.shape[-1])).reshape(states.shape[:2])
        seen |= _paint(axes, drawing.extent((0, 1), centre, reach), actions, actions, styles)
        hatch_negative(
            axes,
            least_margin(scenario.constraints, scenario.region, states[..., : len(scenario.feature_names)]),
        )
        axes.plot(*plane.region_outline(region.target).T, color=INK, linewidth=0.9)
        across, up = (label(axis.name, axis.unit) for axis in plane.axes)
        axes.set(xlabel=across, ylabel=up)
        axes.locator_params(nbins=4)
    _key(chart, scenario, seen, styles)
    return chart


@styled()
def plot_sizes(rules: Floats, costs: Floats, held: Floats, chosen: int) -> Chart:
    chart, is_held = Chart(2.2), held >= 1
    (axes,) = chart.panels(1, 1)
    entries = [(axes.axvline(chosen, color=INK, linestyle=":"), "this list's size")]
    if is_held.any():
        entries.append(
            (axes.plot(rules[is_held], costs[is_held], "o-", color=BLUE, markersize=4)[0], "held every run")
        )
    if not is_held.all():
        entries.append((axes.plot(rules[~is_held], costs[~is_held], "x", color=RED)[0], "lost some runs"))
    if 0 < 10 * costs.min() < costs.max():  # Lost runs would flatten the rest.
        axes.set_yscale("log")
        drawing.plain_log_ticks(axes.yaxis)
    axes.set(xlabel="rules", ylabel="cost")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(alpha=0.3, linewidth=0.5)
    chart.key(entries)
    return chart


@styled()
def plot_radii(precedents: Floats, visited: Floats, sensor_errors: Floats, unit: str) -> Chart:
    chart = Chart(2.2)
    (axes,) = chart.panels(1, 1)
    shares = np.linspace(0.005, 1, 200)  # One state next to a face would add empty decades.
    entries = []
    for values, name, colour, line in (
        (sensor_errors, "sensor error", RED, "--"),
        (visited, "radius of visited states", BLUE, "-"),
        (precedents, "radius of precedents", GREEN, "-."),
    ):
        if (usable := values[np.isfinite(values) & (values > 0)]).size:
            curve = axes.plot(np.quantile(usable, shares), 100 * shares, line, color=colour, linewidth=1.3)
            entries.append((curve[0], name))
    axes.set(xscale="log", xlabel=f"distance ({unit})", ylabel="share below it (%)", ylim=(0, 101))
    drawing.plain_log_ticks(axes.xaxis)
    axes.grid(alpha=0.3, linewidth=0.5)
    chart.key(entries)
    return chart


def _paint(
    axes: Axes,
    box: tuple[float, float, float, float],
    actions: Integers,
    marked: Integers,
    styles: Sequence[Style],
) -> set[int]:
    """Fill `box` with a grid of actions, put markers in the patches of `marked`, and give the actions shown."""
    colours = (0.5 + 0.5 * np.array([to_rgb(style.colour) for style in styles]))[actions]
    colours[:, 1:][actions[:, 1:] != actions[:, :-1]] = colours[1:][actions[1:] != actions[:-1]] = 1.0
    drawing.show_grid(axes, colours, box)
    (left, right, bottom, top), (rows, columns) = box, actions.shape
    for row, column in _roomiest_cells(marked):
        x, y = left + (right - left) * (column + 0.5) / columns, bottom + (top - bottom) * (row + 0.5) / rows
        axes.plot(x, y, **_marker(styles[marked[row, column]]))
    return set(np.unique(actions).tolist())


def _key_height(styles: Sequence[Style]) -> float:
    return 0.17 * -(-min(len(styles), _MOST_IN_KEY) // 5) + 0.1


def _key(chart: Chart, scenario: Scenario, seen: set[int], styles: Sequence[Style]) -> None:
    names = list(scenario.actions)
    entries = [(Line2D([], [], **_marker(styles[action])), label(names[action])) for action in sorted(seen)]
    chart.key(entries[:_MOST_IN_KEY] + forbidden_key(chart.axes))


def _roomiest_cells(actions: Integers) -> Iterator[tuple[int, ...]]:
    """The middle of each patch of one action that has room for a marker."""
    from scipy import ndimage

    cells = actions[0] if len(actions) == 1 else actions  # The strip of one feature has no top or foot.
    for action, box in enumerate(ndimage.find_objects(cells + 1)):
        if box is None:
            continue
        mask, corner = np.pad(cells[box] == action, 1), np.array([side.start - 1 for side in box])
        depth, patches = ndimage.distance_transform_cdt(mask), ndimage.label(mask)[0]
        for patch in np.unique(patches[depth >= _ROOM_FOR_A_MARKER])[:_MOST_MARKERS_AN_ACTION]:
            own = np.where(patches == patch, depth, 0)
            deepest = np.argwhere(own == own.max())
            yield (0, *corner + deepest[len(deepest) // 2])[-2:]


def _marker(style: Style) -> dict[str, Any]:
    face, edge = (style.colour, INK) if style.filled else ("white", style.colour)
    edges = {"markeredgecolor": edge, "markeredgewidth": 0.5 if style.filled else 1.2}
    return {"marker": style.marker, "linestyle": "", "markersize": 5.5, "markerfacecolor": face, **edges}
