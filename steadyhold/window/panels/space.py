"""The state space: the stable region, the precedents and the trail, in half-widths from the target."""

import math
from functools import partial
from itertools import pairwise, product

import numpy as np
from pygame import FRect

from steadyhold.window import theme
from steadyhold.window.canvas import Canvas, Hotspot, Point, camera, ring
from steadyhold.window.decisions import Rules
from steadyhold.window.history import History
from steadyhold.window.panels import forbidden, proved_edge
from steadyhold.window.session import Pick, Session
from steadyhold.window.widgets import button, button_width, panel
from steadyhold_core.arrays import Floats, Integers

TRAIL_STEPS = 240
_CORNERS = np.array(list(product((0, 1), repeat=3)))
_EDGES = [(one, other) for one in range(8) for other in range(one) if (one ^ other).bit_count() == 1]
_FACES = [(0, 1, 3, 2), (4, 5, 7, 6), (0, 1, 5, 4), (2, 3, 7, 6), (0, 2, 6, 4), (1, 3, 7, 5)]
_PICKING_DISTANCE = 9
_CLOSING_IN = 0.993  # A step. The view widens at once to hold the state, and closes in slowly.


class Projection:
    """From features to the panel. Two features lie flat, and one lies along a line."""

    def __init__(self, room: FRect, session: Session) -> None:
        simulation, view = session.simulation, session.view
        self.region, self.axes = simulation.scenario.region, view.axes
        self.centre = np.array(room.center)
        sizes = np.linalg.norm(
            self.region.errors(simulation.recent.features[-TRAIL_STEPS:])[:, self.axes], axis=1
        )
        widest = float((sizes[::-1] * _CLOSING_IN ** np.arange(len(sizes))).max())
        self.reach = max(1.15 * widest, 3.6) / view.zoom
        """How many half-widths lie between the centre and the nearer edge."""
        self.size = min(room.w, room.h) / 2 / self.reach
        self.camera = camera(view.yaw, view.pitch) if len(self.axes) == 3 else np.diag([1.0, -1, 1])

    def errors(self, features: Floats) -> Floats:
        errors = np.zeros((len(features), 3))
        errors[:, : len(self.axes)] = self.region.errors(features[:, : len(self.region.target)])[:, self.axes]
        return errors

    def of_errors(self, errors: Floats) -> Floats:
        return np.asarray(self.centre + self.size * errors @ self.camera[:2].T)

    def __call__(self, features: Floats) -> Floats:
        return self.of_errors(self.errors(features))

    def states_at(self, points: Floats) -> Floats:
        """Of a view that lies flat, and so has all the features."""
        states, count = np.tile(self.region.target, (len(points), 1)), len(self.axes)
        errors = ((points - self.centre) / self.size * self.camera.diagonal()[:2])[:, :count]
        states[:, self.axes] += errors * self.region.half_width[self.axes]
        return states

    def corners(self, lower: Floats, upper: Floats) -> Floats:
        """Of a box in features, cut to what is near the view."""
        sides = (
            (np.array([lower, upper])[:, : len(self.region.target)] - self.region.target)
            / self.region.half_width
        )[:, self.axes]
        low, high = np.clip(np.pad(sides, ((0, 0), (0, 3 - len(self.axes)))), -4 * self.reach, 4 * self.reach)
        if len(self.axes) == 1:
            low[1], high[1] = -0.85 * self.reach, 0.85 * self.reach
        return self.of_errors(np.where(_CORNERS, high, low))


def draw(canvas: Canvas, rect: FRect, session: Session) -> None:
    simulation, view = session.simulation, session.view
    room = panel(canvas, rect, "STATE SPACE")
    _axis_buttons(canvas, rect, session)
    room.h -= 20
    canvas.box(room, theme.WELL, radius=4)
    project, region = Projection(room, session), simulation.scenario.region
    rules = simulation.decisions if isinstance(simulation.decisions, Rules) else None
    stable = project.corners(region.target - region.limit, region.target + region.limit)

    def backdrop() -> None:
        faces = [stable[list(face)].tolist() for face in _FACES]
        canvas.polygons(faces, [theme.mix(theme.WELL, theme.GOOD, 0.1)] * len(faces))
        _grid(canvas, project)
        if rules:
            _precedents(canvas, room, session, project, rules)
        if len(view.axes) < 3:
            forbidden.hatch(canvas, room, simulation.scenario, project.states_at)
        outline(canvas, stable, theme.GOOD)
        proved_edge.in_space(canvas, session, project)

    with canvas.clipped(room):
        key = simulation, rules, list(view.axes), view.yaw, view.pitch, project.reach, session.prover.found
        canvas.layer("space", room, key, backdrop)
        if simulation.ghost and simulation.ghost.history.last == simulation.step:
            _trail(canvas, project, simulation.ghost.history, theme.GHOST, hollow=True)
        _trail(canvas, project, simulation.recent, theme.WHITE)
        if view.pick and rules and view.pick.precedent is not None:
            rule = rules.precedent_rules[view.pick.precedent]
            if not rules.has_signals:
                outline(canvas, project.corners(rules.lower[rule], rules.upper[rule]), theme.DIM)
            points = project.of_errors(_places(project, rules, len(session.styles)))
            canvas.circle(points[view.pick.precedent], 9, theme.ACCENT, 2)
        _axis_names(canvas, room, session, project)
    _key(canvas, room, session, rules)

    def orbit(_at: Point, moved: Point) -> None:
        view.yaw += moved[0] / 120
        view.pitch = min(max(view.pitch + moved[1] / 120, -math.pi / 2), math.pi / 2)

    def zoom(notches: int) -> None:
        view.zoom = min(max(view.zoom * 1.2**notches, 0.05), 20)

    def pick(at: Point) -> None:
        view.pick = None
        if rules:
            points = project.of_errors(_places(project, rules, len(session.styles)))
            distances = np.linalg.norm(points - at, axis=1)
            if distances[nearest := int(distances.argmin())] <= _PICKING_DISTANCE:
                view.pick = Pick(rules.precedents[nearest], nearest)

    canvas.hotspots.append(Hotspot(room, drag=orbit, click=pick, wheel=zoom))


def outline(canvas: Canvas, corners: Floats, colour: theme.Colour) -> None:
    for edge in _EDGES:
        canvas.line(corners[list(edge)], colour)


def _axis_buttons(canvas: Canvas, rect: FRect, session: Session) -> None:
    if len(session.view.axes) < 3:
        return
    right = rect.right - 10
    for place in (2, 1, 0):
        name = session.simulation.scenario.feature_names[session.view.axes[place]]
        width = min(button_width(canvas, "XYZ"[place], name), 108)
        area = FRect(right - width, rect.y + 5, width, 21)
        button(canvas, area, "XYZ"[place], name, partial(session.choose_axis, place))
        right -= width + 4


def _grid(canvas: Canvas, project: Projection) -> None:
    reach, pitch = project.reach, 2.0 ** math.ceil(math.log2(project.reach / 4))
    faint = theme.mix(theme.WELL, theme.LINE, 0.75)
    if len(project.axes) == 3:
        for radius in np.arange(pitch, 1.45 * reach, pitch):
            canvas.line(project.of_errors(np.column_stack([radius * ring(49), np.zeros(49)])), faint)
    else:
        for axis, place in product(range(len(project.axes)), pitch * np.arange(-8, 9)):
            ends = np.roll([[place, -3 * reach], [place, 3 * reach]], axis, axis=1)
            canvas.line(project.of_errors(np.column_stack([ends, np.zeros(2)])), faint)
    for axis in np.eye(3)[: len(project.axes)]:
        canvas.line(
            project.of_errors(np.outer([-3 * reach, 3 * reach], axis)),
            theme.mix(theme.LINE, theme.FAINT, 0.4),
        )


def _axis_names(canvas: Canvas, room: FRect, session: Session, project: Projection) -> None:
    """Each where the positive end of its axis leaves the panel."""
    taken: list[FRect] = []
    for direction, feature in zip(project.camera[:2].T, project.axes, strict=False):
        name = session.simulation.scenario.feature_names[feature]
        label = FRect(0, 0, min(canvas.width_of(name, 12, "bold"), 120) + 12, 19)
        spare = np.array([room.w - label.w, room.h - label.h]) / 2 - 4
        label.center = tuple(project.centre + direction / max(np.abs(direction / spare).max(), 1e-9))
        if label.collidelist(taken) < 0 and np.linalg.norm(direction) > 0.05:
            canvas.box(label, theme.RAISED, radius=4)
            canvas.text(name, label.center, theme.TEXT, 12, "bold", align=0.5, width=label.w - 10)
            taken.append(label)


def _places(project: Projection, rules: Rules, actions: int) -> Floats:
    """Of the precedents, in half-widths."""
    errors = project.errors(rules.precedents)
    if len(project.axes) == 1:  # A row for each action, or they would hide one another.
        errors[:, 1] = 1.6 * project.reach * (0.5 - (rules.actions[rules.precedent_rules] + 0.5) / actions)
    return errors


def _precedents(canvas: Canvas, room: FRect, session: Session, project: Projection, rules: Rules) -> None:
    """From the back to the front, and the nearer half brighter."""
    errors, actions = _places(project, rules, len(session.styles)), rules.actions[rules.precedent_rules]
    points = project.of_errors(errors)
    order: Integers = np.argsort(errors @ project.camera[2], kind="stable")
    order = order[(np.abs(points[order] - room.center) < np.array(room.size) / 2).all(axis=1)]
    for part, size, opacity in zip(np.array_split(order, 2), (7, 8), (0.55, 0.85), strict=True):
        canvas.markers(points[part], actions[part], session.styles, size, opacity)


def _trail(
    canvas: Canvas, project: Projection, history: History, colour: theme.Colour, hollow: bool = False
) -> None:
    trail = history.features[-TRAIL_STEPS:]
    errors = project.errors(trail)
    points = project.of_errors(errors)
    shares = (0.25, 0.4, 0.65, 1.0)
    ages = [TRAIL_STEPS, TRAIL_STEPS // 2, TRAIL_STEPS // 5, TRAIL_STEPS // 12, 0]
    for (older, newer), share in zip(pairwise(ages), shares, strict=True):
        rows = slice(max(len(points) - older - 1, 0), max(len(points) - newer, 0))
        for part in np.split(points[rows], project.region.seams(trail[rows])):
            canvas.line(part, theme.mix(theme.WELL, colour, share), 2 if share == 1 and not hollow else 1)
    if hollow:
        canvas.circle(points[-1], 5.5, colour, 2)
        return
    if len(project.axes) == 3:  # A plumb line to the rings shows how high the state is.
        canvas.line([points[-1], project.of_errors(errors[-1] * (1, 1, 0))], theme.FAINT)
    canvas.glow(points[-1], 20, colour)
    canvas.circle(points[-1], 6, theme.WELL)
    canvas.circle(points[-1], 4.5, colour)


def _key(canvas: Canvas, room: FRect, session: Session, rules: Rules | None) -> None:
    y, ghost = room.bottom + 15, session.simulation.ghost
    canvas.circle((room.x + 7, y), 4.5, theme.WHITE)
    x = canvas.text("state", (room.x + 17, y), theme.DIM).right + 14
    canvas.box(FRect(x, y - 5, 10, 10), None, theme.GOOD)
    x = canvas.text("stable region", (x + 16, y), theme.DIM).right + 14
    if session.simulation.scenario.constraints and len(session.view.axes) < 3:
        canvas.box(FRect(x, y - 5, 10, 10), theme.mix(theme.WELL, theme.BAD, 0.3), theme.BAD)
        x = canvas.text("forbidden", (x + 16, y), theme.DIM).right + 14
    if rules:
        canvas.marker((x + 5, y), session.styles[-1], 10)
        x = canvas.text(f"{len(rules.precedents)} precedents", (x + 15, y), theme.DIM).right + 14
    if ghost:
        canvas.circle((x + 5, y), 5, theme.GHOST, 2)
        canvas.text(ghost.controller.name, (x + 15, y), theme.GHOST, width=room.right - x - 15)
    elif len(session.view.axes) == 3:
        canvas.text("drag to orbit", (room.right - 2, y), theme.FAINT, align=1, width=room.right - x)
