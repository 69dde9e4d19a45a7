"""Strip charts: each feature between its limits, the margin, the actions and the fuel. In a recording they scrub."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from pygame import FRect

from steadyhold.window import theme
from steadyhold.window.canvas import Canvas, Hotspot, Point
from steadyhold.window.history import History
from steadyhold.window.session import Session
from steadyhold.window.simulation import LiveSimulation, Recording, Simulation
from steadyhold.window.widgets import figure, paged, panel, reach_for
from steadyhold_core.arrays import Floats, Integers
from steadyhold_scenarios.events import describe

_MOST_FEATURES, _MOST_LANES_A_COLUMN = 8, 5
_LABEL_WIDTH, _VALUE_WIDTH, _AXIS_HEIGHT = 78, 114, 14
_BAND = 0.55  # Of a chart. Beyond it the scale is logarithmic, so that a kick does not flatten the rest.
_BROKEN = 0.3  # Of the chart of the margin.
_MOST_POINTS = 1200
_PIXELS_A_HALF_WIDTH = 20  # When a target is dragged.
_MOST_EVENTS_MARKED = 60
_HOW_TO_READ = "each green band is a limit; beyond it the scale is logarithmic"


@dataclass(frozen=True)
class _Thinned:
    """A history with few enough points to draw. Each feature keeps its extremes, so that no spike is lost."""

    steps: Integers
    features: Floats
    shift: Floats
    measured: Floats
    """At `action_steps`."""
    margin: Floats
    fuel: Floats
    action_steps: Integers
    actions: Integers


@lru_cache(2)  # The run's and the ghost's; a recording's is worked out once.
def _thinned(history: History) -> _Thinned:
    count = len(history.features)
    if count <= _MOST_POINTS + 1:
        rows = np.arange(count)
        features, margin = history.features, history.margin
    else:
        starts = np.linspace(0, count - 1, _MOST_POINTS // 2).astype(int)
        extremes = [fold.reduceat(history.features, starts) for fold in (np.minimum, np.maximum)]
        rows, features = starts.repeat(2), np.stack(extremes, axis=1).reshape(2 * len(starts), -1)
        margin = np.minimum.reduceat(history.margin, starts).repeat(2)
    decided = np.unique(rows[rows < count - 1])
    actions = history.action[decided].astype(np.int64)
    return _Thinned(
        history.first + rows,
        features,
        history.shift[rows],
        history.measured[decided],
        margin,
        history.fuel[rows],
        history.first + decided,
        actions,
    )


def _has_filter(simulation: Simulation) -> bool:
    return simulation.controller.estimator is not None and simulation.controller.estimator.filters


def _scale(errors: Floats, shifts: Floats, marks: Floats) -> Callable[[Floats], Floats]:
    """From half-widths off the first target to heights. It is linear over the limits of all the targets shown."""
    low, high = min(shifts.min(), marks.min()) - 1, max(shifts.max(), marks.max()) + 1
    middle, half = (low + high) / 2, (high - low) / 2
    reach = reach_for(np.abs(errors + shifts - middle).max() / half)

    def heights(values: Floats) -> Floats:
        shares = (values - middle) / half
        beyond = np.log(np.maximum(np.abs(shares), 1)) / math.log(reach)
        return np.asarray(0.5 + (_BAND * np.clip(shares, -1, 1) + (1 - _BAND) * np.sign(shares) * beyond) / 2)

    return heights


class _Lane:
    def __init__(self, canvas: Canvas, rect: FRect, session: Session) -> None:
        self.canvas, self.rect, self.session, self.simulation = canvas, rect, session, session.simulation
        self.plot = FRect(rect.x + _LABEL_WIDTH, rect.y + 2, rect.w - _LABEL_WIDTH - _VALUE_WIDTH, rect.h - 4)
        history, self.end = self.simulation.charted
        self.first, self.own = history.first, _thinned(history)
        self.ghost = _thinned(self.simulation.ghost.history) if self.simulation.ghost else None
        canvas.box(self.plot, theme.WELL)

    def x(self, steps: Integers | int) -> Floats:
        return np.asarray(self.plot.x + (steps - self.first) * (self.plot.w / (self.end - self.first)))

    def y(self, heights: Floats) -> Floats:
        """`heights` run from 0 at the foot of the plot to 1 at its top."""
        return self.plot.bottom - 2 - heights * (self.plot.h - 4)

    def curves(self, heights: Callable[[_Thinned], Floats], colour: theme.Colour) -> None:
        with self.canvas.clipped(self.plot):
            for data, ink in ((self.ghost, theme.GHOST), (self.own, colour)):
                if data:
                    self.canvas.line(np.column_stack([self.x(data.steps), self.y(heights(data))]), ink)

    def labels(self, name: str, remark: str, value: str, colour: theme.Colour = theme.TEXT) -> None:
        x, y = self.rect.x + 2, self.rect.centery
        roomy = bool(remark) and self.rect.h >= 31
        self.canvas.text(name, (x, y - 7 * roomy), theme.TEXT, width=_LABEL_WIDTH - 6)
        if roomy:
            self.canvas.text(remark, (x, y + 8), theme.FAINT, 11, width=_LABEL_WIDTH - 6)
        self.canvas.text(value, (self.rect.right - 2, y), colour, align=1, width=_VALUE_WIDTH - 8)

    def feature(self, feature: int) -> None:
        scenario, now = self.simulation.scenario, self.simulation.recent
        target, half = scenario.region.target[feature], scenario.region.half_width[feature]
        is_free, own, dragged = scenario.region.is_free[feature], self.own, self.session.view.dragged
        shifts = own.shift[:, feature] / half
        marks = [self.simulation.target[feature], *(dragged[1:] if dragged and dragged[0] == feature else ())]
        moved = (np.array(marks) - target) / half
        scale = _scale((own.features[:, feature] - target) / half, shifts, moved)
        if not is_free:
            self._bands(shifts, moved[0], scale)

        def heights(data: _Thinned) -> Floats:
            return scale((data.features[:, feature] + data.shift[:, feature] - target) / half)

        if _has_filter(self.simulation):
            estimates = (
                own.measured[:, feature] + own.shift[own.steps.searchsorted(own.action_steps), feature]
            )
            with self.canvas.clipped(self.plot):
                points = [self.x(own.action_steps), self.y(scale((estimates - target) / half))]
                self.canvas.line(np.column_stack(points), theme.ACCENT)
        self.curves(heights, theme.TEXT)
        value, ink = now.features[-1, feature] + now.shift[-1, feature], theme.TEXT
        if len(marks) > 1:
            y, value, ink = float(self.y(scale(moved[1:]))[0]), marks[1], theme.GOOD
            self.canvas.rule((self.plot.left, y), (self.plot.right - 1, y), theme.GOOD, 2)
        elif not is_free and abs(now.features[-1, feature] - target) > half:
            ink = theme.WARNING
        limit = "free" if is_free else f"±{half:.3g}".replace("e-0", "e−")
        reading = f"{figure(value, half)} {scenario.feature_units[feature]}".strip()
        self.labels(scenario.feature_names[feature], limit, reading, ink)
        if self.session.live and not is_free:
            self._let_drag(self.session.live, feature)

    def _bands(self, shifts: Floats, present: float, scale: Callable[[Floats], Floats]) -> None:
        """The limits under each target. Beyond the last step they are those of the `present` one."""
        changes = np.flatnonzero(np.diff(shifts))[-_MOST_EVENTS_MARKED:]
        edges = [self.plot.left, *self.x(self.own.steps[[*changes, -1]]).tolist(), self.plot.right]
        for left, right, middle in zip(
            edges, edges[1:], [*shifts[[*changes, -1]].tolist(), present], strict=False
        ):
            top, foot = self.y(scale(np.array([middle + 1, middle - 1]))).tolist()
            self.canvas.box(
                FRect(left, top, right - left, foot - top), theme.mix(theme.WELL, theme.GOOD, 0.1)
            )
            for y in (top, foot) if right > left + 1 else ():
                self.canvas.rule((left, y), (right - 1, y), theme.mix(theme.WELL, theme.GOOD, 0.5))

    def _let_drag(self, simulation: LiveSimulation, feature: int) -> None:
        view, half = self.session.view, simulation.scenario.region.half_width[feature]

        def drag(_at: Point, moved: Point) -> None:
            before = view.dragged[1] if view.dragged else float(simulation.target[feature])
            view.dragged = feature, before - moved[1] * half / _PIXELS_A_HALF_WIDTH

        release = partial(self.session.drop_target, simulation)
        self.canvas.hotspots.append(Hotspot(self.plot, press=lambda _: None, drag=drag, release=release))

    def margin(self) -> None:
        """To the nearest constraint. The scale is linear near 0, and logarithmic far from it."""
        plot, now = self.plot, self.simulation.recent.margin[-1]
        least, most = np.arcsinh([min(self.own.margin.min(), 0.0), max(self.own.margin.max(), 1.0)])
        scale = max(most / (1 - _BROKEN), -least / _BROKEN)
        edge = plot.bottom - 2 - _BROKEN * (plot.h - 4)
        self.canvas.box(
            FRect(plot.x, edge, plot.w, plot.bottom - edge), theme.mix(theme.WELL, theme.BAD, 0.2)
        )
        self.canvas.rule((plot.left, edge), (plot.right - 1, edge), theme.BAD)
        self.curves(lambda data: _BROKEN + np.arcsinh(data.margin) / scale, theme.TEXT)
        self.labels("margin", "half-widths", f"{now:+.3g}", theme.TEXT if now >= 0 else theme.BAD)

    def actions(self) -> None:
        """A bar for each step that is not idle, and as many markers as there is room for."""
        session, plot, own = self.session, self.plot, self.own
        changes = np.flatnonzero(np.diff(own.actions, prepend=-1))
        edges = self.x(np.append(own.action_steps[changes], own.steps[-1])).tolist()
        marked, free_from = [], plot.x + 4
        for action, left, right in zip(own.actions[changes].tolist(), edges, edges[1:], strict=False):
            if action != session.idle:
                bar = FRect(left, plot.y + 13, max(right - left, 1 / self.canvas.scale), plot.h - 13)
                self.canvas.box(bar, theme.rgb(session.styles[action].colour))
                if free_from <= bar.centerx <= plot.right - 4:
                    marked.append((bar.centerx, action))
                    free_from = bar.centerx + 9
        if marked:
            spots, kinds = [(x, plot.y + 6.5) for x, _ in marked], np.array([action for _, action in marked])
            self.canvas.markers(spots, kinds, session.styles, 8)
        now = self.simulation.action
        self.labels("action", "", "" if now is None else list(self.simulation.scenario.actions)[now])

    def fuel(self) -> None:
        both = [data.fuel for data in (self.own, self.ghost) if data]
        least, most = min(fuel[0] for fuel in both), max(fuel[-1] for fuel in both)
        self.curves(lambda data: (data.fuel - least) / (most - least or 1), theme.WARNING)
        scenario, spent = self.simulation.scenario, self.simulation.recent.fuel[-1]
        name = "fuel" if scenario.actuators.burns_propellant else "effort"
        self.labels(name, "", figure(spent, spent or 1) + (" N·m·s" if scenario.built_in else ""))


def draw(canvas: Canvas, rect: FRect, session: Session) -> None:
    simulation, dt = session.simulation, session.simulation.scenario.dt
    past = simulation.log.between(simulation.step - simulation.span, simulation.step + bool(session.live))
    remark = f"at {past[-1][0] * dt:g} s, {describe(past[-1][1])}" if past else _HOW_TO_READ
    remark += " · the estimate is blue" if _has_filter(simulation) else ""
    remark += " · drag a band to move its target" if session.live and not past else ""
    room = panel(canvas, rect, "TELEMETRY", remark)
    room.h -= _AXIS_HEIGHT - 4
    everything = range(len(simulation.scenario.feature_names))
    features = paged(canvas, room, session.view, "strips", everything, _MOST_FEATURES)
    charts: list[Callable[[_Lane], None]] = [partial(_Lane.feature, feature=feature) for feature in features]
    if simulation.scenario.constraints:
        charts.append(_Lane.margin)
    half = math.ceil(len(charts) / 2)
    columns = [[*charts, _Lane.actions, _Lane.fuel]]
    if len(columns[0]) > _MOST_LANES_A_COLUMN:
        columns = [[*charts[:half], _Lane.actions], [*charts[half:], _Lane.fuel]]
    for place, column in enumerate(columns):
        width, y = (room.w + 16) / len(columns) - 16, room.y
        weights = [1.0 if chart in charts else 0.72 for chart in column]
        for chart, weight in zip(column, weights, strict=True):
            lane = _Lane(
                canvas,
                FRect(room.x + place * (width + 16), y, width, room.h * weight / sum(weights)),
                session,
            )
            chart(lane)
            y = lane.rect.bottom
        _time_axis(canvas, FRect(lane.plot.x, room.y + 2, lane.plot.w, room.h - 4), lane)


def _time_axis(canvas: Canvas, area: FRect, lane: _Lane) -> None:
    simulation, dt = lane.simulation, lane.simulation.scenario.dt
    seconds = (lane.end - lane.first) * dt
    least = seconds * 80 / area.w
    pitch = min(
        size for size in 10.0 ** math.floor(math.log10(least)) * np.array([1, 2, 5, 10]) if size >= least
    )
    for count in range(math.ceil(lane.first * dt / pitch), math.floor(lane.end * dt / pitch) + 1):
        x = area.x + (count * pitch - lane.first * dt) / seconds * area.w
        canvas.text(f"{count * pitch:,.8g} s", (x, area.bottom + 10), theme.FAINT, 11, align=0.5)
    for step, _ in simulation.log.between(lane.first, lane.end)[-_MOST_EVENTS_MARKED:]:
        x = float(lane.x(step))
        canvas.rule((x, area.top), (x, area.bottom), theme.mix(theme.WELL, theme.WARNING, 0.5))
        canvas.polygons(
            [[(x - 3.5, area.top - 4), (x + 3.5, area.top - 4), (x, area.top + 1)]], [theme.WARNING]
        )
    if isinstance(simulation, Recording):
        _cursor(canvas, area, lane, simulation)


def _cursor(canvas: Canvas, area: FRect, lane: _Lane, recording: Recording) -> None:
    x = float(lane.x(recording.step))
    canvas.shade(FRect(x, area.y, area.right - x, area.h), theme.PANEL, 0.6)
    canvas.rule((x, area.top), (x, area.bottom), theme.ACCENT, 2)
    canvas.circle((x, area.top), 4, theme.ACCENT)

    def seek(at: Point, _moved: Point = (0, 0)) -> None:
        lane.session.paused = True
        recording.seek(round((at[0] - area.x) / area.w * lane.end))

    canvas.hotspots.append(Hotspot(area.inflate(16, 8), press=seek, drag=seek))
