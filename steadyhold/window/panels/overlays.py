"""What lies over the panels: a notice, a menu, the help; and the screen that waits for the first run."""

import math
from functools import partial
from typing import Any

from pygame import FRect

from steadyhold.window import commands, theme
from steadyhold.window.canvas import Canvas, Hotspot, Point
from steadyhold.window.jobs import BackgroundJob
from steadyhold.window.panels.header import emblem
from steadyhold.window.session import Choice, Menu, Session
from steadyhold.window.widgets import progress_bar
from steadyhold_scenarios.scenario import Scenario

_MENU_ROWS, _ROW = 20, 27

_READING = (
    ("Craft", "Plumes show the thrusters that fire. A bar is what an input gave; its tick, what was asked."),
    ("State space", "The dot must stay in the green box. Each marker is a precedent, shown by its action."),
    ("Decision map", "The action for each nearby state. The white box is the rule that fired."),
    ("Stability radius", "No state within the blue ring gets another action."),
)
_MOUSE = (
    ("Drag", "orbit the state space"),
    ("Wheel", "zoom, or turn a list's page"),
    ("Click", "explain a precedent or a cell"),
)
_MORE_KEYS = (("X Y Z", "choose the axes"), ("Esc", "close, or stop preparing"))
_LIVE_KEYS = (
    ("1 … 6", "move the three sliders"),
    ("Arrows", "by hand: inputs 1 and 2"),
    ("PgUp PgDn", "by hand: input 3"),
    ("Shift", "by hand: the strong action"),
    ("Hold down", "an action, to command it"),
)


def draw(canvas: Canvas, above: float, session: Session) -> None:
    if job := session.job:
        card = _card(canvas, above, 440, 52, theme.ACCENT)
        _progress(canvas, card.inflate(-32, -16), job, session.clock)
        above = card.top
    if notice := session.notice or session.simulation.failure or session.simulation.fault:
        width = min(canvas.width_of(notice, 13) + 16, 900)
        lines = len(canvas.wrapped(notice.split(), width, 4, 13))
        card = _card(canvas, above, width + 32, 19 * lines + 22, theme.WARNING)
        canvas.paragraph(notice, card.inflate(-32, -21), theme.TEXT, 13, align=0.5)
    if session.menu:
        _menu(canvas, session, session.menu)
    elif session.showing_help:
        _help(canvas, session)


def waiting(canvas: Canvas, scenario: Scenario, job: BackgroundJob[Any], clock: float) -> None:
    canvas.surface.fill(theme.BACKGROUND)
    x, y = canvas.rect.center
    emblem(canvas, (x, y - 170), 44)
    canvas.text("STEADYHOLD", (x, y - 98), theme.ACCENT, 14, "bold", align=0.5)
    canvas.text(scenario.title, (x, y - 52), theme.WHITE, 24, "bold", align=0.5, width=1160)
    canvas.paragraph(scenario.spec.expect, FRect(x - 380, y - 22, 760, 92), theme.DIM, 15, align=0.5)
    _progress(canvas, FRect(x - 220, y + 92, 440, 36), job, clock)
    remark = "The controller is made once, and kept for later starts."
    canvas.text(remark, (x, y + 152), theme.FAINT, align=0.5)


def _progress(canvas: Canvas, area: FRect, job: BackgroundJob[Any], clock: float) -> None:
    title, share = job.progress
    canvas.text(title, (area.x, area.y + 10), theme.TEXT, 13, width=area.w - 50)
    if share is not None:
        canvas.text(f"{share:.0%}", (area.right, area.y + 10), theme.DIM, 13, align=1)
    progress_bar(canvas, FRect(area.x, area.bottom - 9, area.w, 5), share, clock)


def _card(canvas: Canvas, above: float, width: float, height: float, edge: theme.Colour) -> FRect:
    card = FRect(canvas.rect.centerx - width / 2, above - height - 8, width, height)
    canvas.box(card, theme.RAISED, edge, radius=8)
    return card


def _dialog(canvas: Canvas, session: Session, title: str, width: float, height: float) -> FRect:
    """It takes all clicks, and one outside it closes it. Gives the room inside."""
    canvas.shade(canvas.rect, theme.BACKGROUND, 0.72)
    frame = FRect(canvas.rect.center, (0, 0)).inflate(width + 40, height + 70)
    canvas.box(frame, theme.PANEL, theme.FAINT, radius=10)
    canvas.text(title, (frame.x + 24, frame.y + 27), theme.WHITE, 15, "bold", width=width - 50)
    canvas.text("Esc", (frame.right - 22, frame.y + 27), theme.FAINT, 11, "bold", align=1)
    canvas.hotspots[:] = [
        Hotspot(canvas.rect, press=lambda _: session.dismiss()),
        Hotspot(frame, press=lambda _: None),
    ]
    return FRect(frame.x + 20, frame.y + 52, width, height)


def _menu(canvas: Canvas, session: Session, menu: Menu) -> None:
    first = menu.chosen // _MENU_ROWS * _MENU_ROWS
    shown, pages = menu.choices[first : first + _MENU_ROWS], math.ceil(len(menu.choices) / _MENU_ROWS)
    labels = min(max(canvas.width_of(choice.label, 13) for choice in menu.choices), 380) + 36
    details = min(max(canvas.width_of(choice.detail) for choice in menu.choices), 620) + 16
    title = f"{menu.title} ({first // _MENU_ROWS + 1} of {pages})" if pages > 1 else menu.title
    room = _dialog(canvas, session, title, max(labels + details, 460), _ROW * len(shown))

    def take(choice: Choice, _at: Point) -> None:
        session.take(choice)

    canvas.hotspots.append(Hotspot(canvas.rect, wheel=lambda notches: menu.move(-notches)))
    for row, choice in enumerate(shown):
        area, chosen = FRect(room.x, room.y + row * _ROW, room.w, _ROW), first + row == menu.chosen
        if chosen or area.collidepoint(canvas.mouse):
            canvas.box(area, theme.RAISED, theme.ACCENT if chosen else None, radius=5)
        canvas.text(choice.label, (area.x + 10, area.centery), theme.TEXT, 13, width=labels - 30)
        canvas.text(choice.detail, (area.x + labels, area.centery), theme.DIM, width=area.w - labels - 8)
        canvas.hotspots.append(Hotspot(area, press=partial(take, choice)))


def _help(canvas: Canvas, session: Session) -> None:
    keys = [(command.cap, command.help) for command in commands.all_commands(session) if command.help]
    keys += [*_MORE_KEYS, *_MOUSE, *(_LIVE_KEYS if session.live else ())]
    rows = math.ceil(len(keys) / 3)
    room = _dialog(canvas, session, "How to read and use it", 1000, _ROW * (len(_READING) + rows + 1))
    for row, (name, meaning) in enumerate(_READING):
        y = room.y + (row + 0.5) * _ROW
        canvas.text(name, (room.x + 4, y), theme.ACCENT, 13, "bold")
        canvas.text(meaning, (room.x + 140, y), theme.TEXT, 13, width=room.w - 140)
    top = room.y + (len(_READING) + 1) * _ROW
    canvas.rule((room.x, top - _ROW / 2), (room.right, top - _ROW / 2), theme.LINE)
    for place, (cap, meaning) in enumerate(keys):
        x, y = room.x + place // rows * room.w / 3, top + (place % rows + 0.5) * _ROW
        canvas.text(cap, (x + 82, y), theme.ACCENT, 12, "bold", align=1)
        canvas.text(meaning, (x + 96, y), theme.TEXT, 13, width=room.w / 3 - 96)
