"""A slice of the decision map through the state, and the reason for the action in words."""

import re

import numpy as np
import pygame
from pygame import FRect

from steadyhold.window import theme
from steadyhold.window.canvas import Canvas, Hotspot, Point, ring
from steadyhold.window.decisions import Probe, Rules
from steadyhold.window.panels import proved_edge
from steadyhold.window.session import Pick, Session
from steadyhold.window.widgets import figure, panel, reach_for
from steadyhold_core.arrays import Floats

_WORDS_HEIGHT = 104
_RECENT_STEPS = 24
_MARKER_PITCH = 27
_TINT = 0.27
_LONG_NUMBER = re.compile(r"(\.0*+\d{6})\d{2,}")  # Whole, a few of them would crowd out the other faces.


class Slice:
    """The plane of the first two axes, through the picked state or else the latest measurement."""

    def __init__(self, plot: FRect, session: Session) -> None:
        flight, view = session.flight, session.view
        region, self.plot, self.axes = flight.scenario.region, plot, view.axes[:2]
        self.state = view.pick.state if view.pick else flight.seen
        shown = np.vstack([flight.recent.features[-_RECENT_STEPS:], self.state])
        reach = reach_for(np.abs(region.errors(shown)[:, self.axes]).max()) / view.map_zoom
        self.half, self.middle = reach * region.half_width[self.axes], region.target[self.axes]
        if view.map_zoom > 1:  # Close in on the state, not on the target.
            self.middle = self.middle + (flight.seen[self.axes] - self.middle) * (1 - 1 / view.map_zoom)
        self._span = np.array([plot.w, -plot.h])[: len(self.axes)] / 2

    def __call__(self, states: Floats) -> Floats:
        points = np.tile(np.array(self.plot.center), (len(states), 1))
        points[:, : len(self.axes)] += (states[:, self.axes] - self.middle) / self.half * self._span
        return points

    def states_at(self, points: Floats) -> Floats:
        states = np.tile(self.state, (len(points), 1))
        offsets = (points - self.plot.center)[:, : len(self.axes)]
        states[:, self.axes] = self.middle + offsets / self._span * self.half
        return states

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
    flight, view = session.flight, session.view
    decisions, region = flight.decisions, flight.scenario.region
    remark = "click a cell to ask why" if decisions else "its latest decisions"
    room = panel(canvas, rect, "DECISION MAP", "Esc returns to the present" if view.pick else remark)
    margin = 62 if len(view.axes) > 1 else 0
    plot = FRect(room.x + margin, room.y, room.w - margin, room.h - _WORDS_HEIGHT - 22)
    cut = Slice(plot, session)
    canvas.box(plot, theme.WELL)
    with canvas.clipped(plot):
        if isinstance(decisions, Rules):
            _boxes(canvas, session, cut, decisions)
        elif decisions:
            _cells(canvas, session, cut, decisions)
        else:
            recent = flight.recent
            canvas.markers(cut(recent.measured), recent.action.astype(np.int64), session.styles, 8, 0.85)
        stable = cut.rectangles(
            (region.target - region.half_width)[None], (region.target + region.half_width)[None]
        )
        canvas.box(stable[0], None, theme.GOOD)
        canvas.line(cut(flight.recent.features[-_RECENT_STEPS:]), theme.DIM)
        if isinstance(decisions, Rules):
            _active_rule(canvas, cut, decisions)
        proved_edge.on_map(canvas, plot, session, cut, cut.state)
        spot = cut(cut.state[None])[0]
        canvas.circle(spot, 5, theme.WELL)
        canvas.circle(spot, 3.5, theme.ACCENT if view.pick else theme.WHITE)
    canvas.box(plot, None, theme.LINE)
    _scales(canvas, session, cut)
    _words(canvas, FRect(room.x, room.bottom - _WORDS_HEIGHT, room.w, _WORDS_HEIGHT), session, cut.state)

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
        points = cut.lattice(round(cut.plot.w / _MARKER_PITCH), round(cut.plot.h / _MARKER_PITCH))
        canvas.markers(points, rules.at(cut.states_at(points)), session.styles, 8, 0.6)

    key = rules, order.tolist(), cut.axes, cut.half.tolist(), cut.middle.tolist()
    canvas.layer("map", cut.plot, key, paint)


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


def _active_rule(canvas: Canvas, cut: Slice, rules: Rules) -> None:
    why = rules.explain(cut.state)
    canvas.box(
        cut.rectangles(rules.lower[[why.rule]], rules.upper[[why.rule]])[0], None, theme.WHITE, width=2
    )
    if np.isfinite(why.radius):
        edge, count = np.tile(cut.state, (41, 1)), len(cut.axes)
        edge[:, cut.axes] += ring(41)[:, :count] * np.minimum(
            why.radius * np.minimum(rules.scale[cut.axes], 1e30), 50 * cut.half
        )
        canvas.line(cut(edge), theme.ACCENT, 2)


def _scales(canvas: Canvas, session: Session, cut: Slice) -> None:
    scenario, plot = session.flight.scenario, cut.plot
    for place, feature in enumerate(cut.axes):
        ends = [figure(cut.middle[place] + side * cut.half[place], cut.half[place], 1) for side in (-1, 1)]
        name, unit = scenario.feature_names[feature], scenario.feature_units[feature]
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


def _words(canvas: Canvas, area: FRect, session: Session, state: Floats) -> None:
    flight, pick = session.flight, session.view.pick
    decisions, names = flight.decisions, list(flight.scenario.actions)
    canvas.box(area, theme.RAISED, radius=4)
    inner, conditions, foot = area.inflate(-20, 0), [], ""
    if isinstance(decisions, Rules):
        why = decisions.explain(state)
        action: int | None = int(decisions.actions[why.rule])
        head = f"Rule {why.rule + 1} of {len(decisions.actions)}"
        faces = [_LONG_NUMBER.sub(r"\1…", face.replace("<=", "≤")) for face in why.faces]
        conditions = [f"{'and' if count else 'if'} {face}" for count, face in enumerate(faces)]
        conditions = conditions or ["otherwise: no earlier rule applies"]
        foot = f"Stability radius {why.radius:.2g} · {len(why.precedents)} precedents behind this rule"
        foot = foot if why.in_range else f"Stability radius {why.radius:.2g} · beyond the precedents' range"
    else:
        head = flight.controller_name
        action = (
            int(decisions.at(state[None])[0]) if decisions and (pick or flight.override) else flight.action
        )
        conditions = (
            "It has no rules to read. The map shows what it would do after coasting."
            if decisions
            else "It has no rules to read, and is not asked about other states. The marks show what was commanded."
        ).split()
    aside = "overridden" if flight.override and not pick else ""
    if pick:
        aside = "picked cell"
        if pick.precedent is not None and isinstance(decisions, Rules):
            aside = f"precedent {decisions.precedent_rows[pick.precedent] + 1}"
    y = inner.y + 17
    right = canvas.text(aside, (inner.right, y), theme.ACCENT if pick else theme.WARNING, align=1).left - 8
    x = canvas.text(head, (inner.x, y), theme.TEXT, 14, "bold", width=150).right + 8
    if action is not None:
        x = canvas.text("→", (x, y), theme.DIM, 14).right + 14
        canvas.marker((x, y), session.styles[action], 13)
        canvas.text(names[action], (x + 12, y), theme.TEXT, 14, "bold", width=right - x - 12)
    for row, line in enumerate(canvas.wrapped(conditions, inner.w, 3, 12)):
        canvas.text(
            line, (inner.x, inner.y + 38 + 17 * row), theme.TEXT if foot else theme.DIM, width=inner.w
        )
    if foot:
        canvas.circle((inner.x + 5, inner.bottom - 13), 5, theme.ACCENT, 1.5)
        canvas.text(foot, (inner.x + 16, inner.bottom - 13), theme.DIM, width=inner.w - 16)
