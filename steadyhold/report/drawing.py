"""What all plots share: their style, safe labels, thinning, and the planes that feature space is shown in."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from typing import Any, Literal

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, NullFormatter

from steadyhold.phrases import number
from steadyhold_core.arrays import Floats, Integers
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.goal import Region

INK, GREY, BLUE, GREEN, ORANGE, RED = "#1C2430", "#6B7585", "#0072B2", "#009E73", "#E69F00", "#D55E00"
REGION: dict[str, Any] = {"facecolor": "#DDF1E9", "edgecolor": GREEN, "linewidth": 0.6}
WIDTH = 7.2  # inches: the text width of an A4 page
MOST_PLANES = 3
CELLS_A_SIDE = 240  # of a map

_LONGEST_LABEL = 28
_LEAST_PIXELS = 400
_FREE_IN_ENVELOPES = 100
_MOST_EVENTS = 40
_STYLE = {
    "font.size": 8,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.color": INK,
    "text.hinting": "no_hinting",  # It is slow, and only for coarse pixels.
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 5),
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.0,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "svg.fonttype": "none",  # Text stays text, so the viewer finds a font for any script.
    "svg.hashsalt": "steadyhold",
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in (("color", GREY), ("labelsize", 7))},
}

Plane = tuple[int, int | None]
"""The features across and up. A plant with one feature has none up."""


@contextmanager
def styled() -> Iterator[None]:
    """Our style in place of the user's, as a block or a decorator."""
    with matplotlib.style.context(["default", _STYLE]):
        yield


class Chart(Figure):
    """A matplotlib figure that shows itself in a notebook, with no pyplot."""

    def __init__(self, height: float) -> None:
        super().__init__(figsize=(WIDTH, height), layout="constrained")

    @styled()
    def encoded(self, kind: str) -> bytes:
        file, dateless = io.BytesIO(), {"Date": None} if kind == "svg" else None
        with warnings.catch_warnings():
            if kind == "svg":
                warnings.filterwarnings("ignore", "Glyph .* missing from font")
            with self._laid_out():
                self.savefig(file, format=kind, dpi=200, metadata=dateless)
        return file.getvalue()

    @contextmanager
    def _laid_out(self) -> Iterator[None]:
        """With a layout engine attached, `savefig` draws everything twice."""
        if engine := self.get_layout_engine():
            engine.execute(self)
        self.set_layout_engine(None)
        try:
            yield
        finally:
            self.set_layout_engine(engine)

    def _repr_svg_(self) -> str:
        return self.encoded("svg").decode()

    def panels(self, count: int, columns: int, order: Literal["C", "F"] = "C", **shared: Any) -> list[Axes]:
        grid = list(self.subplots(-(-count // columns), columns, squeeze=False, **shared).ravel(order))
        for spare in grid[count:]:
            spare.remove()
        for axes in grid[:count]:  # They lie within the tick labels, and are slow to measure.
            axes.spines[:].set_in_layout(False)
        return grid[:count]

    def key(self, entries: Sequence[tuple[Any, str]], columns: int = 5) -> None:
        handles, names = zip(*entries, strict=True)
        self.legend(handles, names, loc="outside lower center", ncols=columns, columnspacing=1.4)


def label(name: object, unit: str = "", separator: str = " ") -> str:
    """A user's words as plain text: matplotlib reads $ as mathematics, and SVG holds no control characters."""

    def plain(text: str) -> str:
        text = re.sub("[\x00-\x1f\ud800-\udfff\ufffe\uffff]", " ", text)
        return (text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…").replace("$", r"\$")

    return plain(str(name)) + (f"{separator}({plain(unit)})" if unit else "")


def feature_label(scenario: Scenario, feature: int, separator: str = " ") -> str:
    return label(scenario.feature_names[feature], scenario.feature_units[feature], separator)


def plain_log_ticks(axis: Axis) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value) if value < 1e6 else f"{value:.0e}"))
    axis.set_minor_formatter(NullFormatter())


def thinned(values: Floats, bins: int) -> Integers:
    """The steps to draw: both ends, and the least and the greatest of each bin, so that no peak is lost."""
    if len(values) <= 2 * bins:
        return np.arange(len(values))
    size = -(-len(values) // bins)
    rows = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    least = np.where(np.isnan(rows), np.inf, rows).argmin(axis=1)
    greatest = np.where(np.isnan(rows), -np.inf, rows).argmax(axis=1)
    steps = np.arange(len(rows)) * size + np.stack([least, greatest])
    return np.unique(np.append(steps, [0, len(values) - 1]))


def bins_for(lines: int) -> int:
    """The more lines share a chart, the smaller each is drawn, and the fewer points it needs."""
    return int(np.clip(3000 // lines, 80, 700))


def time_chart(scenario: Scenario, count: int, height: float, columns: int) -> tuple[Chart, list[Axes]]:
    """`count` panels against time, each `height` inches tall, with the events marked."""
    chart = Chart(height * -(-count // columns) + 0.75)
    panels, rows = chart.panels(count, columns, order="F", sharex=True), -(-count // columns)
    for axes in (*panels[rows - 1 :: rows], panels[-1]):
        axes.set_xlabel("time (s)")
        axes.tick_params(labelbottom=True)
    for step in sorted({step for step, _ in scenario.timed_events})[:_MOST_EVENTS]:
        for axes in panels if step < scenario.steps else ():
            axes.axvline(step * scenario.dt, color=ORANGE, linewidth=0.9, linestyle="--", gid="event")
    panels[0].set_xlim(0, scenario.steps * scenario.dt)
    return chart, panels


def shade(axes: Axes, low: float, high: float) -> tuple[Any, str]:
    """The stable band. Its edges stay in sight above any envelope."""
    for edge in (low, high):
        axes.axhline(edge, color=GREEN, linewidth=0.6, zorder=1.5)
    return axes.axhspan(low, high, zorder=0, **REGION), "stable region"


def event_key(axes: Axes) -> list[tuple[Any, str]]:
    return [(line, "event") for line in axes.lines if line.get_gid() == "event"][:1]


def usual_reach(region: Region) -> Floats:
    """How far from the target ordinary runs go: a stated envelope need not hold the starts."""
    return np.maximum(region.envelope, np.abs(region.start_centre - region.target) + region.start)


def planes(scenario: Scenario) -> Sequence[Plane]:
    """Up to three pairs of features: with many, those that the baselines switch on together, or neighbours."""
    count = len(scenario.feature_names)
    if count <= 3:
        return [*combinations(range(count), 2)] or [(0, None)]
    wiring = () if scenario.switching is None else scenario.switching[:, :count]
    wired = [(int(both[0]), int(both[1])) for both in map(np.flatnonzero, wiring) if len(both) > 1]
    pairs = wired or [(min(first, count - 2), min(first + 1, count - 1)) for first in range(0, count, 2)]
    return [*dict.fromkeys(pairs)][:MOST_PLANES]


def plane_chart(
    scenario: Scenario, rows: int = 1, key_height: float = 0.3
) -> tuple[Chart, list[tuple[Axes, Plane]]]:
    """A labelled panel for each of the scenario's planes, `rows` times over, with the stable region outlined."""
    shown = planes(scenario)
    if len(shown) == 1:
        chart = Chart((1.3 if shown[0][1] is None else 3.0) + key_height)
        panels = chart.panels(rows, rows)
    else:
        chart = Chart(rows * 2.15 + key_height)
        panels = chart.panels(rows * len(shown), len(shown))
    for axes, (across, up) in zip(panels, [*shown] * rows, strict=True):
        axes.set_xlabel(feature_label(scenario, across))
        axes.locator_params(nbins=4)
        if up is None:
            axes.set_yticks([])
        else:
            axes.set_ylabel(feature_label(scenario, up))
        region = scenario.region
        box = outline(axes, (across, up), region.target, region.half_width, edgecolor=INK, gid="region")
        # Stretched only now, so that a free feature does not widen the view.
        reach = np.where(region.is_free, _FREE_IN_ENVELOPES * region.envelope, region.half_width)
        left, right, bottom, top = extent((across, up), region.target, reach)
        box.set_bounds(left, bottom, right - left, top - bottom)
    return chart, list(zip(panels, [*shown] * rows, strict=True))


def outline(axes: Axes, plane: Plane, centre: Floats, reach: Floats, **style: Any) -> Rectangle:
    left, right, bottom, top = extent(plane, centre, reach)
    box = Rectangle((left, bottom), right - left, top - bottom, fill=False, linewidth=0.9, zorder=3, **style)
    axes.add_patch(box)
    return box


def extent(plane: Plane, centre: Floats, reach: Floats) -> tuple[float, float, float, float]:
    across, up = plane
    bottom, top = (0.0, 1.0) if up is None else (centre[up] - reach[up], centre[up] + reach[up])
    return centre[across] - reach[across], centre[across] + reach[across], bottom, top


def plane_grid(plane: Plane, centre: Floats, reach: Floats, side: int) -> Floats:
    """The states at the middles of a grid's cells, indexed [up, across]. Other features stay at `centre`."""
    (across, up), middles = plane, (2 * np.arange(side) + 1) / side - 1
    states = np.tile(centre, (1 if up is None else side, side, 1))
    states[:, :, across] += reach[across] * middles
    if up is not None:
        states[:, :, up] += reach[up] * middles[:, None]
    return states


def show_grid(axes: Axes, colours: Any, box: tuple[float, float, float, float]) -> None:
    times = -(-_LEAST_PIXELS // colours.shape[1])  # Some PDF viewers blur a picture of few pixels.
    axes.imshow(
        np.rint(255 * colours).astype(np.uint8).repeat(times, axis=0).repeat(times, axis=1),
        extent=box,
        origin="lower",
        aspect="auto",
        interpolation="none",
    )
