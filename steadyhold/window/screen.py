"""One session on one surface: where the panels go, and where each key and click goes."""

import math
from typing import NamedTuple

import pygame
from pygame import FRect

from steadyhold.window import theme
from steadyhold.window.canvas import Canvas, Hotspot, Layers, Point
from steadyhold.window.commands import all_commands
from steadyhold.window.panels import controls, craft, decision, header, legend, overlays, space, strips
from steadyhold.window.session import Menu, Session

_GAP, _MARGIN = 8, 10
_HEADER, _LEGEND, _TOOLBAR, _CONSOLE = 52, 56, 28, 300
_LEAST_DRAG = 4


class Layout(NamedTuple):
    header: FRect
    craft: FRect
    space: FRect
    decision: FRect
    legend: FRect
    strips: FRect
    console: FRect
    toolbar: FRect


def layout(whole: FRect) -> Layout:
    room = whole.inflate(-2 * _MARGIN, -2 * _MARGIN)
    free = room.h - _HEADER - _LEGEND - _TOOLBAR - 4 * _GAP
    across = room.w - 2 * _GAP
    rows = (
        (_HEADER, [room.w]),
        (0.645 * free, [0.26 * across, 0.385 * across, 0.355 * across]),
        (_LEGEND, [room.w]),
        (0.355 * free, [room.w - _CONSOLE - _GAP, _CONSOLE]),
        (_TOOLBAR, [room.w]),
    )
    rects, y = [], room.y
    for height, widths in rows:
        rects += [
            FRect(room.x + sum(widths[:place]) + place * _GAP, y, width, height)
            for place, width in enumerate(widths)
        ]
        y += height + _GAP
    return Layout(*rects)


class Screen:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.hotspots: list[Hotspot] = []
        self._mouse: Point = (-1, -1)
        self._layers: Layers = {}
        self._units_a_point = 1.0
        self._held: Hotspot | None = None
        self._pressed_at: Point | None = None
        """Where the button went down, until the mouse is dragged away."""

    def draw(self, surface: pygame.Surface, pixels_a_point: float = 1.0) -> None:
        """On a scaled screen the mouse moves in points, each of which is `pixels_a_point` of the surface."""
        canvas, session = Canvas(surface, self._mouse, self._layers), self.session
        places = layout(canvas.rect)
        surface.fill(theme.BACKGROUND)
        panels = header, craft, space, decision, legend, strips, controls
        for panel, rect in zip(panels, places, strict=False):
            panel.draw(canvas, rect, session)
        controls.toolbar(canvas, places.toolbar, session)
        overlays.draw(canvas, places.toolbar.top - _GAP, session)
        self.hotspots, self._units_a_point = canvas.hotspots, pixels_a_point / canvas.scale

    def handle(self, event: pygame.Event) -> None:
        manual = self.session.manual
        with self.session.telling_errors():
            if event.type == pygame.KEYDOWN:
                self._key(_key_of(event))
            elif event.type == pygame.KEYUP:
                manual.keys.discard(_key_of(event))
            elif event.type == pygame.WINDOWFOCUSLOST:
                manual.keys, manual.pressed = set(), None
            elif event.type == pygame.MOUSEWHEEL:
                if (spot := self._under_mouse("wheel")) and spot.wheel:
                    spot.wheel(event.y)
            elif event.type == pygame.MOUSEMOTION:
                self._move(event.pos)
            elif (
                event.type in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEBUTTONUP)
                and event.button == pygame.BUTTON_LEFT
            ):
                self._move(event.pos)
                self._press() if event.type == pygame.MOUSEBUTTONDOWN else self._release()
            self.session.steer()

    def _key(self, key: int) -> None:
        session = self.session
        if session.menu and key != pygame.K_ESCAPE:
            self._menu_key(session.menu, key)
            return
        session.manual.keys.add(key)
        for command in all_commands(session):
            if key in command.keys:
                command.do()

    def _menu_key(self, menu: Menu, key: int) -> None:
        if key in (pygame.K_RETURN, pygame.K_KP_ENTER):
            self.session.take(menu.choices[menu.chosen])
        else:
            menu.move((key == pygame.K_DOWN) - (key == pygame.K_UP))

    def _move(self, position: Point) -> None:
        before = self._mouse
        self._mouse = x, y = (
            (position[0] + 0.5) * self._units_a_point,
            (position[1] + 0.5) * self._units_a_point,
        )
        if self._pressed_at and math.dist(self._pressed_at, self._mouse) > _LEAST_DRAG:
            self._pressed_at = None
        if self._held and self._held.drag and not self._pressed_at:
            self._held.drag(self._mouse, (x - before[0], y - before[1]))

    def _press(self) -> None:
        self._held, self._pressed_at = self._under_mouse("press", "click"), self._mouse
        if self._held and self._held.press:
            self._held.press(self._mouse)

    def _release(self) -> None:
        held, self._held, self.session.manual.pressed = self._held, None, None
        if held and held.click and self._pressed_at:
            held.click(self._pressed_at)
        if held and held.release:
            held.release()

    def _under_mouse(self, *gestures: str) -> Hotspot | None:
        for spot in reversed(self.hotspots):
            if spot.rect.collidepoint(self._mouse) and any(getattr(spot, gesture) for gesture in gestures):
                return spot
        return None


def _key_of(event: pygame.Event) -> int:
    """On a keyboard with no Latin letters, a key stands for the letter that it has on a US one."""
    place = getattr(event, "scancode", 0) - pygame.KSCAN_A
    return int(pygame.K_a + place if event.key > 127 and 0 <= place < 26 else event.key)
