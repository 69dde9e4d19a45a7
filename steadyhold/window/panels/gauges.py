"""Instruments that suit any plant: a dial for each feature, and a bar for each input."""

import math

import numpy as np
from pygame import FRect

from steadyhold.window import theme
from steadyhold.window.canvas import Canvas, ring
from steadyhold.window.interventions import commands
from steadyhold.window.session import Session
from steadyhold.window.widgets import figure, paged

_MOST_DIALS, _MOST_BARS, _BAR_PITCH = 6, 4, 19
_SWEEP = math.radians(115)


def dials(canvas: Canvas, room: FRect, session: Session) -> None:
    """The needle stands upright at the target, and the green arc is the stable region."""
    scenario, values = session.simulation.scenario, session.simulation.recent.features[-1]
    region, shift = scenario.region, session.simulation.recent.shift[-1]
    shown = paged(canvas, room, session.view, "dials", range(len(values)), _MOST_DIALS)
    columns = 1 if len(shown) <= 2 else 2
    rows = math.ceil(len(shown) / columns)
    wide, high = room.w / columns, (room.h - 8) / rows
    radius = min(wide / 2 - 14, (high - 34) / 1.4)
    for place, feature in enumerate(shown):
        top = room.y + 4 + place // columns * high + (high - 1.4 * radius - 26) / 2
        centre = np.array([room.x + (place % columns + 0.5) * wide, top + radius + 2])
        error = region.errors(values)[feature]
        reach = max(region.envelope[feature] / region.half_width[feature], 1.5)
        _dial(
            canvas,
            centre,
            radius,
            float(np.clip(error / reach, -1, 1)),
            1.0 if region.is_free[feature] else 1 / reach,
        )
        value = figure(values[feature] + shift[feature], region.half_width[feature])
        reading = f"{value} {scenario.feature_units[feature]}"
        canvas.text(
            f"{scenario.feature_names[feature]}  {reading}",
            (centre[0], centre[1] + 0.42 * radius + 14),
            theme.TEXT if abs(error) <= 1 or region.is_free[feature] else theme.WARNING,
            align=0.5,
            width=wide - 10,
        )


def _dial(canvas: Canvas, centre: np.ndarray, radius: float, share: float, stable: float) -> None:
    def arc(reach: float, count: int) -> np.ndarray:
        return ring(count, -math.pi / 2 - reach * _SWEEP, -math.pi / 2 + reach * _SWEEP)

    for reach, colour in ((1.0, theme.LINE), (stable, theme.GOOD)):
        band = np.vstack([radius * arc(reach, 33), 0.88 * radius * arc(reach, 33)[::-1]])
        canvas.polygons([(centre + band).tolist()], [colour])
    for tick in arc(1, 13):
        canvas.line([centre + 0.74 * radius * tick, centre + 0.82 * radius * tick], theme.FAINT)
    along = np.array([math.sin(share * _SWEEP), -math.cos(share * _SWEEP)])
    across = np.array([-along[1], along[0]]) * radius * 0.045
    ink = theme.TEXT if abs(share) <= stable else theme.WARNING
    canvas.polygons([(centre + np.array([across, 0.9 * radius * along, -across])).tolist()], [ink])
    canvas.circle(centre, 0.085 * radius, ink)


def actuators(canvas: Canvas, room: FRect, session: Session) -> float:
    """Along the foot of `room`, a bar for what each input gave and a tick for its command. Gives the height."""
    simulation, scenario = session.simulation, session.simulation.scenario
    height = _BAR_PITCH * min(len(scenario.input_names), _MOST_BARS)
    area, table = FRect(room.x, room.bottom - height, room.w, height), commands(scenario)
    idle = np.zeros(table.shape[1])
    asked, given = (
        (idle, idle)
        if simulation.action is None
        else (table[simulation.action], simulation.recent.applied[-1])
    )
    for row, input in enumerate(paged(canvas, area, session.view, "inputs", range(len(idle)), _MOST_BARS)):
        y, full = area.y + (row + 0.5) * _BAR_PITCH + 2, float(np.abs(table[:, input]).max()) or 1.0
        track = FRect(area.x + 66, y - 4, area.w - 130, 8)
        start, end, tick = (
            track.centerx + track.w / 2 * min(max(value / full, -1), 1)
            for value in (0, given[input], asked[input])
        )
        canvas.text(scenario.input_names[input], (area.x + 2, y), theme.DIM, width=60)
        canvas.box(track, theme.RAISED, radius=2)
        canvas.box(FRect(min(start, end), track.y, abs(end - start), track.h), theme.WARNING)
        canvas.rule((tick, y - 6), (tick, y + 5), theme.TEXT, 2)
        canvas.text(
            figure(given[input], full), (area.right - 2, y), theme.TEXT, 12, "mono", align=1, width=60
        )
    return height
