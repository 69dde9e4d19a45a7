"""The sliders and buttons of a live run, or the result of a recorded one; and the toolbar."""

import math
from collections.abc import Callable
from functools import partial

from pygame import FRect

from steadyhold.window import commands, theme
from steadyhold.window.canvas import Canvas, Hotspot, Point
from steadyhold.window.interventions import FACTORS, Slider
from steadyhold.window.session import Session
from steadyhold.window.simulation import LiveSimulation, Recording
from steadyhold.window.widgets import button, button_width, panel
from steadyhold_core.confidence import percent_at_least

_RESULTS: tuple[tuple[str, str, Callable[[float], str]], ...] = (
    ("cost", "Cost", "{:.4g}".format),
    ("impulse", "Impulse", "{:.4g}".format),
    ("settling_time", "Settling time", "{:.4g} s".format),
    ("time_inside", "Time inside", percent_at_least),
    ("switches", "Switches", "{:,}".format),
)
_RESULT_COLOURS = {"PASS": theme.GOOD, "FAIL": theme.BAD, "NOT JUDGED": theme.WARNING}


def draw(canvas: Canvas, rect: FRect, session: Session) -> None:
    simulation = session.simulation
    if isinstance(simulation, Recording):
        _result(canvas, panel(canvas, rect, "WHOLE RUN", "drag the charts to scrub"), simulation)
    elif isinstance(simulation, LiveSimulation):
        room = panel(canvas, rect, "INTERVENE", "try to break it")
        pitch = (room.h - 74) / len(session.sliders)
        for row, slider in enumerate(session.sliders):
            _slider(canvas, FRect(room.x, room.y + row * pitch, room.w, pitch), session, simulation, slider)
        for place, command in enumerate(commands.live_commands(session)):
            area = FRect(
                room.x + place % 2 * (room.w / 2 + 3), room.bottom - 66 + place // 2 * 36, room.w / 2 - 3, 30
            )
            button(canvas, area, command.cap, command.label, command.do, command.lit)


def toolbar(canvas: Canvas, rect: FRect, session: Session) -> None:
    groups = [
        commands.time_commands(session),
        commands.run_commands(session),
        [commands.help_command(session)],
    ]
    widths = [[button_width(canvas, one.cap, one.label) + 6 for one in group] for group in groups]
    gap, x = (rect.w - sum(width + 4 for group in widths for width in group) + 4) / 2, rect.x
    for group, sizes in zip(groups, widths, strict=True):
        for command, width in zip(group, sizes, strict=True):
            button(
                canvas, FRect(x, rect.y, width, rect.h), command.cap, command.label, command.do, command.lit
            )
            x += width + 4
        x += gap


def _slider(
    canvas: Canvas, area: FRect, session: Session, simulation: LiveSimulation, slider: Slider
) -> None:
    track, y, last = FRect(area.x + 98, area.centery - 2, area.w - 156, 4), area.centery, len(FACTORS) - 1
    canvas.text(slider.label, (area.x + 2, y), theme.TEXT if slider.stated else theme.FAINT)
    canvas.box(track, theme.LINE, radius=2)
    if not slider.stated:
        canvas.text("none", (area.right - 2, y), theme.FAINT, align=1)
        return
    stated, knob = (track.x + track.w * notch / last for notch in (FACTORS.index(1), session.notch(slider)))
    canvas.rule((stated, y - 7), (stated, y + 7), theme.FAINT)
    canvas.box(FRect(track.x, track.y, knob - track.x, track.h), theme.ACCENT, radius=2)
    canvas.circle((knob, y), 6.5, theme.TEXT)
    factor = slider.factor(simulation.in_force(slider.topic))
    ink = theme.TEXT if math.isclose(factor, 1) else theme.WARNING
    canvas.text(f"×{factor:.3g}", (area.right - 2, y), ink, align=1, width=46)

    def move(at: Point, _moved: Point = (0, 0)) -> None:
        session.slide(simulation, slider, round((at[0] - track.x) / track.w * last))

    canvas.hotspots.append(Hotspot(track.inflate(24, 22), press=move, drag=move))


def _result(canvas: Canvas, room: FRect, recording: Recording) -> None:
    metrics, result = recording.run.metrics, recording.run.judgement.result
    rows = [("Verdict", result), ("Outcome", "diverged" if metrics["diverged"] else recording.run.outcome)]
    rows += [
        (label, worded(metrics[name]) if math.isfinite(metrics[name]) else "none")
        for name, label, worded in _RESULTS
    ]
    pitch = min(room.h / len(rows), 34)
    for row, (label, value) in enumerate(rows):
        write = partial(canvas.text, size=13, width=room.w / 2)
        y = room.y + (row + 0.5) * pitch
        if row:
            canvas.rule((room.x + 2, y - pitch / 2), (room.right - 2, y - pitch / 2), theme.RAISED)
        write(label, (room.x + 2, y), theme.DIM)
        write(value, (room.right - 2, y), theme.TEXT if row else _RESULT_COLOURS[result], align=1)
