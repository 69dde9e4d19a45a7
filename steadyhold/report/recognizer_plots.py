"""Plots of what a recognizer decides."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D

from steadyhold.design.catalog import kind_of
from steadyhold.palette import Style, action_styles
from steadyhold.report import drawing
from steadyhold.report.drawing import BLUE, GREEN, INK, RED, Chart, label, styled
from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.files import PathLike
from steadyhold_recognizer.names import feature_columns, model_features
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario

_CELLS_A_SIDE = 240
_ROOM_FOR_A_MARKER = 4
_MOST_MARKERS_AN_ACTION = 4
_MOST_IN_KEY = 40


def own_features(scenario: Scenario, model: Any, states: Floats) -> Floats:
    """States in the scenario's features, as the classifier reads them."""
    names = scenario.feature_names
    return states[..., feature_columns(model_features(model, names), names)]


@styled()
def plot_decisions(scenario: Scenario | PathLike, recognizer: Any) -> Chart:
    """The action in planes through the target: over the envelope, then close up. Any classifier will do."""
    scenario = load_scenario(scenario)
    controller = kind_of(recognizer)("", recognizer, scenario)
    region, styles = scenario.region, action_styles(len(scenario.actions), scenario.idle)
    key_rows = -(-min(len(styles), _MOST_IN_KEY) // 5)
    chart, panels = drawing.plane_chart(scenario, rows=2, key_height=0.17 * key_rows + 0.1)
    tints, seen = 0.5 + 0.5 * np.array([to_rgb(style.colour) for style in styles]), set()
    for place, (axes, plane) in enumerate(panels):
        close = place >= len(panels) // 2
        reach = 1.2 * region.half_width if close else region.envelope
        grid = drawing.plane_grid(plane, region.target, reach, _CELLS_A_SIDE)
        actions = controller.actions_at(grid.reshape(-1, grid.shape[-1])).reshape(grid.shape[:2])
        colours = tints[actions]
        colours[:, 1:][actions[:, 1:] != actions[:, :-1]] = colours[1:][actions[1:] != actions[:-1]] = 1.0
        drawing.show_grid(axes, colours, drawing.extent(plane, region.target, reach))
        seen |= set(np.unique(actions).tolist())
        if not close:  # The close view marks what lies in the region.
            actions = np.where(region.contains(grid), -1, actions)
        for cell in _roomiest_cells(actions):
            x, y = grid[cell][plane[0]], 0.5 if plane[1] is None else grid[cell][plane[1]]
            axes.plot(x, y, **_marker(styles[actions[cell]]))
    names = list(scenario.actions)
    entries = [(Line2D([], [], **_marker(styles[action])), label(names[action])) for action in sorted(seen)]
    chart.key(entries[:_MOST_IN_KEY])
    return chart


@styled()
def plot_radii(precedents: Floats, in_flight: Floats, sensor_errors: Floats, unit: str) -> Chart:
    chart = Chart(2.2)
    (axes,) = chart.panels(1, 1)
    shares = np.linspace(0.005, 1, 200)  # One state next to a face would add empty decades.
    entries = []
    for values, name, colour, line in (
        (sensor_errors, "sensor error", RED, "--"),
        (in_flight, "radius of states met in flight", BLUE, "-"),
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
