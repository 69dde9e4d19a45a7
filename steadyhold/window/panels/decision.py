"""A slice of the decision map through the state."""

from typing import Any

import numpy as np
import pygame
from numpy.typing import NDArray
from pygame import FRect

from steadyhold.window import theme
from steadyhold.window.canvas import Canvas, Hotspot, Point, ring
from steadyhold.window.decisions import Probe, Rules
from steadyhold.window.panels import forbidden, proved_edge, reasons
from steadyhold.window.session import Pick, Session
from steadyhold.window.widgets import figure, panel, reach_for
from steadyhold_core.arrays import Flags, Floats
from steadyhold_sim.goal import Region

_RECENT_STEPS = 24
_MARKER_PITCH = 27
_TINT = 0.27
_FAR = 1e6  # half-widths
_CELL_PITCH = 2


class Slice:
    """The plane of the first two axes, through the picked state or else the latest measurement."""

    def __init__(self, plot: FRect, session: Session) -> None:
        simulation, view = session.simulation, session.view
        region, self.plot, self.plane = simulation.controller.space.region, plot, session.map_plane()
        self._completed, self._features = (
            simulation.controller.space.completed,
            len(simulation.scenario.feature_names),
        )
        self.axes, self.is_on_signals = view.map_columns, bool(view.signals)
        self.state = view.pick.state if view.pick else simulation.seen
        shown = region.wrapped(
            np.vstack([self._completed(simulation.recent.features[-_RECENT_STEPS:]), self.state])
        )
        errors = self.plane.values(shown - region.target) / self.plane.half_width
        self.reach = reach_for(np.abs(errors).max()) / view.map_zoom
        self.half, self.middle = self.reach * self.plane.half_width, self.plane.values(region.target)
        if view.map_zoom > 1:  # Close in on the state, not on the target.
            self.middle = self.middle + (self.plane.values(simulation.seen) - self.middle) * (
                1 - 1 / view.map_zoom
            )
        self._span = np.array([plot.w, -plot.h])[: len(self.axes)] / 2

    def __call__(self, states: Floats) -> Floats:
        states = self._completed(states)
        return self.points_of(self.plane.values(states) if self.is_on_signals else states[:, self.axes])

    def points_of(self, values: Floats) -> Floats:
        points = np.tile(np.array(self.plot.center), (len(values), 1))
        points[:, : len(self.axes)] += (values - self.middle) / self.half * self._span
        return points

    def states_at(self, points: Floats) -> Floats:
        offsets = (points - self.plot.center)[:, : len(self.axes)]
        return self.plane.states(self.middle + offsets / self._span * self.half, self.state)

    def features_at(self, points: Floats) -> Floats:
        return self.states_at(points)[:, : self._features]

    def lattice(self, columns: int, rows: int) -> Floats:
        """The centres of cells, column by column."""
        across, down = np.meshgrid(
            (np.arange(columns) + 0.5) / columns, (np.arange(rows) + 0.5) / rows, indexing="ij"
        )
        return np.asarray(
            self.plot.topleft + np.column_stack([across.ravel(), down.ravel()]) * self.plot.size
        )

    def rectangles(self, lower: Floats, upper: Floats) -> list[FRect]:
        """Of boxes in features, a row each. Open sides end just outside the plot."""
        bounds = self.plot.inflate(8, 8)
        low, high = (np.clip(self(side), bounds.topleft, bounds.bottomright) for side in (lower, upper))
        if len(self.axes) == 1:
            low[:, 1], high[:, 1] = bounds.bottom, bounds.top
        return [
            FRect(x, y, right - x, foot - y)
            for (x, foot), (right, y) in zip(low.tolist(), high.tolist(), strict=True)
        ]


def draw(canvas: Canvas, rect: FRect, session: Session) -> None:
    simulation, view = session.simulation, session.view
    decisions, region = simulation.decisions, simulation.controller.space.region
    remark = "click a cell to ask why" if decisions else "its latest decisions"
    if isinstance(decisions, Rules) and decisions.bound.flat.weights.any():
        remark = "click to ask why · X, Y for signals"
    if simulation.recent.shift[-1].any():
        remark = "as if the target had not moved"
    room = panel(canvas, rect, "DECISION MAP", "Esc returns to the present" if view.pick else remark)
    words = reasons.height(session)
    margin = 62 if len(view.axes) > 1 else 0
    plot = FRect(room.x + margin, room.y, room.w - margin, room.h - words - 22)
    cut = Slice(plot, session)
    canvas.box(plot, theme.WELL)
    with canvas.clipped(plot):
        if isinstance(decisions, Rules):
            (_sloping if decisions.has_signals else _boxes)(canvas, session, cut, decisions)
        elif decisions:
            _cells(canvas, session, cut, decisions)
        else:
            recent = simulation.recent
            canvas.markers(cut(recent.measured), recent.action.astype(np.int64), session.styles, 8, 0.85)
        forbidden.hatch(canvas, plot, simulation.scenario, cut.features_at)
        _stable_region(canvas, cut, region)
        trail = simulation.recent.features[-_RECENT_STEPS:]
        for stretch in np.split(trail, simulation.scenario.region.seams(trail)):
            canvas.line(cut(stretch), theme.DIM)
        if isinstance(decisions, Rules):
            _active_rule(canvas, cut, decisions, region.half_width)
        proved_edge.on_map(
            canvas, plot, session, cut, cut.state, np.flatnonzero(cut.plane.moves.any(axis=0)).tolist()
        )
        spot = cut(cut.state[None])[0]
        canvas.circle(spot, 5, theme.WELL)
        canvas.circle(spot, 3.5, theme.ACCENT if view.pick else theme.WHITE)
    canvas.box(plot, None, theme.LINE)
    _scales(canvas, cut)
    reasons.draw(canvas, FRect(room.x, room.bottom - words, room.w, words), session, cut.state)

    def pick(at: Point) -> None:
        view.pick = Pick(cut.states_at(np.array([at]))[0]) if decisions else None

    def zoom(notches: int) -> None:
        view.map_zoom = min(max(view.map_zoom * 2.0**notches, 1 / 16), 16)

    canvas.hotspots.append(Hotspot(plot, click=pick, wheel=zoom))


def tint(session: Session, action: int, share: float = _TINT) -> theme.Colour:
    return theme.mix(theme.WELL, theme.rgb(session.styles[action].colour), share)


def _boxes(canvas: Canvas, session: Session, cut: Slice, rules: Rules) -> None:
    order = rules.cut_by(cut.state, cut.axes)[::-1]

    def paint() -> None:
        areas = cut.rectangles(rules.lower[order], rules.upper[order])
        for action, area in zip(rules.actions[order].tolist(), areas, strict=True):
            if area.colliderect(cut.plot):
                canvas.box(area, tint(session, action), tint(session, action, 0.5))
        _markers(canvas, session, cut, rules)

    key = rules, order.tolist(), cut.axes, cut.half.tolist(), cut.middle.tolist()
    canvas.layer("map", cut.plot, key, paint)


def _sloping(canvas: Canvas, session: Session, cut: Slice, rules: Rules) -> None:
    """Rules on signals are asked on a fine grid. The part that the present rules decide is outlined."""
    active, region = int(rules.bound.rule_of(cut.state[None])[0]), session.simulation.controller.space.region

    def paint() -> None:
        shape = round(cut.plot.w / _CELL_PITCH), round(cut.plot.h / _CELL_PITCH)
        fired = rules.bound.rule_of(cut.states_at(cut.lattice(*shape))).reshape(shape)
        actions = range(len(session.styles))
        fills = [*(tint(session, action, share) for share in (_TINT, 0.5) for action in actions)]
        palette = np.array([*fills, theme.WHITE, theme.WELL], np.uint8)
        paints = np.where(fired < 0, -1, rules.actions[fired] + len(actions) * _borders(fired))
        paints[_borders(fired == active)] = -2
        area, picture = canvas.pixels(cut.plot), pygame.surfarray.make_surface(palette.take(paints, axis=0))
        canvas.surface.blit(pygame.transform.smoothscale(picture.convert(32), area.size), area)
        _markers(canvas, session, cut, rules)

    frame = cut.axes, cut.half.tolist(), cut.middle.tolist()
    canvas.layer("map", cut.plot, (rules, active, frame, _off_the_plane(cut, rules, region)), paint)


def _off_the_plane(cut: Slice, rules: Rules, region: Region) -> tuple[Any, ...]:
    """All that the picture takes from the state: what shifts a border, and which other faces are met."""
    flat, moving = rules.bound.flat, cut.plane.moves.any(axis=0)
    reads = (flat.weights != 0) | ~flat.weights.any(axis=1, keepdims=True)  # An expression may read any.
    sloping, origin = (reads & moving).any(axis=1), cut.states_at(np.array([cut.plot.center]))
    fixed, values = ~np.append(moving, sloping), flat.extended(origin)
    met = ((flat.lower < values) & (values <= flat.upper))[:, fixed].all(axis=1)
    return (origin[0] / region.half_width)[reads[sloping].any(axis=0)].round(9).tolist(), met.tobytes()


def _borders(cells: NDArray[Any]) -> Flags:
    differs = np.zeros(cells.shape, bool)
    differs[1:] = cells[1:] != cells[:-1]
    differs[:, 1:] |= cells[:, 1:] != cells[:, :-1]
    return differs


def _markers(canvas: Canvas, session: Session, cut: Slice, rules: Rules) -> None:
    points = cut.lattice(round(cut.plot.w / _MARKER_PITCH), round(cut.plot.h / _MARKER_PITCH))
    fired = rules.bound.rule_of(cut.states_at(points))
    canvas.markers(points[fired >= 0], rules.actions[fired[fired >= 0]], session.styles, 8, 0.6)


def _stable_region(canvas: Canvas, cut: Slice, region: Region) -> None:
    if cut.is_on_signals and len(cut.axes) == 2:
        canvas.line(cut.points_of(cut.plane.region_outline(region.target)), theme.GOOD)
    else:
        corners = np.sign(cut.plane.weights.sum(axis=0)) * np.minimum(region.limit, _FAR * region.half_width)
        canvas.box(
            cut.rectangles((region.target - corners)[None], (region.target + corners)[None])[0],
            None,
            theme.GOOD,
        )


def _cells(canvas: Canvas, session: Session, cut: Slice, probe: Probe) -> None:
    side, points = probe.cells, cut.lattice(probe.cells, probe.cells)
    frame = (cut.axes, cut.half.tolist(), id(session.view.pick))
    actions = probe.at_leisure(cut.states_at(points), frame).reshape(side, side)
    colours = np.array([tint(session, action) for action in range(len(session.styles))], np.uint8)
    area = canvas.pixels(cut.plot)
    canvas.surface.blit(
        pygame.transform.scale(pygame.surfarray.make_surface(colours[actions]), area.size), area
    )
    across, down = (slice(side // count // 2, None, side // count) for count in (16, 8))
    marked = points.reshape(side, side, 2)[across, down].reshape(-1, 2)
    canvas.markers(marked, actions[across, down].ravel(), session.styles, 8, 0.6)


def _active_rule(canvas: Canvas, cut: Slice, rules: Rules, half_width: Floats) -> None:
    if not rules.has_signals:
        active = rules.bound.rule_of(cut.state[None])
        canvas.box(cut.rectangles(rules.lower[active], rules.upper[active])[0], None, theme.WHITE, width=2)
    why = rules.explain(cut.state)
    if why and 0 < why.radius < np.inf:
        sizes = np.minimum(why.radius * np.minimum(rules.scale, 1e30), 50 * cut.reach * half_width)
        directions = np.linalg.qr((cut.plane.moves / sizes).T)[0].T * sizes
        canvas.line(cut(cut.state + ring(41)[:, : len(directions)] @ directions), theme.ACCENT, 2)


def _scales(canvas: Canvas, cut: Slice) -> None:
    plot = cut.plot
    for place, (name, unit, _) in enumerate(cut.plane.axes):
        ends = [figure(cut.middle[place] + side * cut.half[place], cut.half[place], 1) for side in (-1, 1)]
        if place == 0:
            y = plot.bottom + 11
            canvas.text(ends[0], (plot.left, y), theme.DIM, 11)
            canvas.text(ends[1], (plot.right, y), theme.DIM, 11, align=1)
            label = f"{name} ({unit})" if unit else name
            canvas.text(label, (plot.centerx, y), theme.TEXT, align=0.5, width=plot.w - 150)
        else:
            rows = (ends[1], plot.top + 7), (ends[0], plot.bottom - 7), (unit, plot.centery + 8)
            for words, y in rows:
                canvas.text(words, (plot.left - 5, y), theme.DIM, 11, align=1, width=64)
            canvas.text(name, (plot.left - 5, plot.centery - 8), theme.TEXT, align=1, width=64)
