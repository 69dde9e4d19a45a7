"""The actions, with the one in command lit. Holding one down commands it."""

import math
from functools import partial

from pygame import FRect

from steadyhold.window import theme
from steadyhold.window.canvas import Canvas, Hotspot, Point
from steadyhold.window.session import Session
from steadyhold.window.widgets import paged

_MOST_SHOWN = 24
_TITLE_WIDTH = 92


def draw(canvas: Canvas, rect: FRect, session: Session) -> None:
    names, now = list(session.simulation.scenario.actions), session.simulation.action
    canvas.box(rect, theme.PANEL, theme.LINE, radius=6)
    canvas.text("ACTIONS", (rect.x + 12, rect.centery - 9), theme.ACCENT, 12, "bold")
    count = f"{len(names)}, scroll" if len(names) > _MOST_SHOWN else f"{len(names)} classes"
    canvas.text(count, (rect.x + 12, rect.centery + 9), theme.DIM)
    room = FRect(rect.x + _TITLE_WIDTH, rect.y + 4, rect.w - _TITLE_WIDTH - 6, rect.h - 8)
    shown = paged(canvas, rect, session.view, "actions", range(len(names)), _MOST_SHOWN)
    # Each column is as wide as its names need, and they share what is left over, or lacking.
    rows = 1 if len(shown) <= 6 else 2
    columns = [shown[first : first + rows] for first in range(0, len(shown), rows)]
    needs = [max(min(canvas.width_of(names[action]), 160) for action in column) + 32 for column in columns]
    spare = min((room.w - sum(needs)) / len(columns), 60)
    widths = [need + spare if spare >= 0 else need * room.w / math.fsum(needs) for need in needs]

    def press(name: str, _at: Point) -> None:
        session.manual.pressed = name

    x = room.x
    for column, width in zip(columns, widths, strict=True):
        for row, action in enumerate(column):
            chip = FRect(x, room.centery + (row - rows / 2) * room.h / 2, width - 2, room.h / 2)
            style, lit = session.styles[action], action == now
            if lit:
                colour = theme.rgb(style.colour)
                canvas.box(chip, theme.mix(theme.PANEL, colour, 0.25), colour, radius=4)
            elif session.live and chip.collidepoint(canvas.mouse):
                canvas.box(chip, theme.RAISED, radius=4)
            canvas.marker((chip.x + 12, chip.centery), style, 12)
            canvas.text(
                names[action],
                (chip.x + 23, chip.centery),
                theme.WHITE if lit else theme.DIM,
                width=chip.w - 25,
            )
            canvas.hotspots.append(Hotspot(chip, press=partial(press, names[action])))
        x += width
