"""Constraints in a report's plots."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import PathPatch

from steadyhold.report.drawing import RED, Plane, plane_grid
from steadyhold_core.arrays import Floats
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.constraints import least_margin

_CELLS_A_SIDE = 200
_FAR = 1e6  # half-widths
_STYLE: dict[str, Any] = {
    "facecolor": to_rgba(RED, 0.12),
    "edgecolor": RED,
    "linewidth": 0.7,
    "hatch": "////",
}


def hatch_forbidden(scenario: Scenario, panels: Sequence[tuple[Axes, Plane]], is_slice: bool = True) -> None:
    """Hatch what the constraints forbid in each panel, as far as it now reaches.

    A slice has the other features at their targets. In a projection they vary, so it shows only the constraints
    that do not read them.
    """
    region = scenario.region
    for axes, plane in panels:
        if shown := tuple(
            each for each in scenario.constraints if is_slice or set(each.columns) <= set(plane)
        ):
            centre, reach = region.target.copy(), region.half_width.copy()
            for feature, (low, high) in zip(plane, (axes.get_xlim(), axes.get_ylim()), strict=True):
                if feature is not None:
                    centre[feature], reach[feature] = (low + high) / 2, (high - low) / 2
            hatch_negative(axes, least_margin(shown, region, plane_grid(plane, centre, reach, _CELLS_A_SIDE)))


def hatch_negative(axes: Axes, margins: Floats) -> None:
    """`margins` are at the middles of cells that fill the panel, indexed [up, across]."""
    if not (margins < 0).any():
        return
    view = axes.get_xlim(), axes.get_ylim()
    # With a cell more all round, so that the panel's border is not drawn as an edge.
    across, up = (
        low + (high - low) * (np.arange(-1, count + 1) + 0.5) / count
        for (low, high), count in zip(view, margins.shape[::-1], strict=True)
    )
    area = axes.contourf(across, up, np.pad(np.clip(margins, -_FAR, _FAR), 1, "edge"), [-2 * _FAR, 0])
    area.remove()  # A patch's hatching takes a colour in every version of matplotlib.
    axes.add_patch(PathPatch(area.get_paths()[0], zorder=2, gid="forbidden", **_STYLE))
    axes.set(xlim=view[0], ylim=view[1])


def forbidden_key(panels: Sequence[Axes]) -> list[tuple[Any, str]]:
    return [
        (patch, "forbidden") for axes in panels for patch in axes.patches if patch.get_gid() == "forbidden"
    ][:1]
