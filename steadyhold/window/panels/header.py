"""What is held, by what and against what; the clock; and whether it is held."""

import numpy as np
from pygame import FRect

from steadyhold.phrases import listed
from steadyhold.window import theme
from steadyhold.window.canvas import Canvas
from steadyhold.window.decisions import Rules
from steadyhold.window.flight import Flight, Recording
from steadyhold.window.session import Session
from steadyhold_core.confidence import round_up
from steadyhold_scenarios.events import describe

_STATUS_WIDTH, _CLOCK_WIDTH = 236, 150
_STICK_KEYS = ("← →", "↓ ↑", "PgDn PgUp")


def draw(canvas: Canvas, rect: FRect, session: Session) -> None:
    flight = session.flight
    emblem(canvas, (rect.x + 22, rect.centery), 17)
    width = rect.w - _STATUS_WIDTH - _CLOCK_WIDTH - 64
    canvas.text(flight.scenario.title, (rect.x + 52, rect.y + 14), theme.WHITE, 18, "bold", width=width)
    sentence, colour = _situation(session)
    canvas.text(sentence, (rect.x + 52, rect.y + 38), colour, 13, width=width)

    right = rect.right - _STATUS_WIDTH - 14
    places = 1 if flight.scenario.dt >= 0.1 else 2 if flight.scenario.dt >= 0.01 else 4
    clock = f"{flight.step * flight.scenario.dt:,.{places}f} s"
    canvas.text(clock, (right, rect.y + 15), theme.TEXT, 19, "mono", align=1, width=_CLOCK_WIDTH)
    pace = "paused" if session.paused else _pace(session.speed)
    pace = "ended" if flight.has_ended else pace
    ink = theme.WARNING if session.paused else theme.DIM
    canvas.text(f"{'live' if session.live else 'replay'} · {pace}", (right, rect.y + 38), ink, align=1)

    word, detail, colour = status(flight)
    badge = FRect(rect.right - _STATUS_WIDTH, rect.y, _STATUS_WIDTH, rect.h)
    canvas.box(badge, theme.mix(theme.BACKGROUND, colour, 0.14), colour, radius=6)
    canvas.text(word, (badge.centerx, badge.y + 18), colour, 20, "bold", align=0.5)
    canvas.text(detail, (badge.centerx, badge.y + 39), theme.TEXT, align=0.5, width=badge.w - 16)


def _pace(speed: float) -> str:
    if speed == 1:
        return "real time"
    return f"speed ×1/{1 / speed:,.0f}" if (1 / speed).is_integer() else f"speed ×{speed:,.6g}"


def emblem(canvas: Canvas, centre: tuple[float, float], radius: float) -> None:
    """A state held in its box."""
    canvas.circle(centre, radius, theme.ACCENT, radius / 11)
    canvas.box(FRect(centre, (0, 0)).inflate(radius, radius), None, theme.GOOD, width=radius / 11)
    canvas.circle(centre, radius / 5, theme.WHITE)


def status(flight: Flight) -> tuple[str, str, theme.Colour]:
    errors = np.abs(flight.scenario.region.judged_errors(flight.recent.features[-1]))
    name, worst = flight.scenario.feature_names[int(errors.argmax())], errors.max()
    if flight.failure:
        return "✕ STOPPED", "by an error", theme.BAD
    if flight.fault:
        return "✕ FAILED", "the plant gave no number", theme.BAD
    if flight.diverged:
        return "✕ DIVERGED", f"{name} ran away at step {flight.step:,}", theme.BAD
    if flight.broken_at is not None:
        return "✕ NOT HELD", f"broke a constraint at {flight.broken_at:g} s", theme.BAD
    if not flight.is_inside:
        return "⚠ OUTSIDE", f"{name} at {round_up(worst, 3):g} times its limit", theme.WARNING
    if flight.has_stayed:
        return "✓ HELD", f"{name} at {worst:.0%} of its limit", theme.GOOD
    settle = flight.judged_from * flight.scenario.dt
    if flight.is_judged:
        return "INSIDE", f"but not held since {flight.scenario.region.settle:g} s", theme.WARNING
    return "INSIDE", f"judged from {settle:g} s on", theme.ACCENT


def _situation(session: Session) -> tuple[str, theme.Colour]:
    flight, live = session.flight, session.live
    scenario = flight.scenario
    if session.awaited and session.pilot.mode == "auto":
        return (
            "No control yet: this is the plant left alone, while its controller is prepared.",
            theme.WARNING,
        )
    if live and flight.has_ended:
        return "The flight has ended. R starts it again, and S saves it.", theme.WARNING
    if isinstance(flight, Recording) and flight.run.judgement.unjudged:
        return " ".join(flight.run.judgement.unjudged), theme.WARNING
    if live and session.pilot.mode == "hand":
        stick = ", ".join(
            f"{keys} {name}" for keys, name in zip(_STICK_KEYS, scenario.input_names, strict=False)
        )
        advice = f"You are flying: {stick}, Shift for strong; or hold down an action. P saves precedents."
        return f"{flight.news} {advice}".lstrip(), theme.WARNING
    if live and session.pilot.mode == "off":
        return "Control is off, and nothing holds it. C turns control back on.", theme.WARNING
    if flight.override:
        return f"The controller is overridden with {flight.override}. {flight.news}", theme.WARNING
    if flight.news:
        return f"The controller {flight.controller_name} is in command. {flight.news}", theme.WARNING
    who = f"The controller {flight.controller_name}"
    if isinstance(rules := flight.decisions, Rules):
        who = f"{len(rules.recognizer.rules)} rules from {rules.recognizer.precedents.training_count:,} precedents"
    if faults := flight.log.between(0, flight.step + bool(live), ["fault"]):
        return f"{who} in command. Fault: {'; '.join(describe(fault) for _, fault in faults)}.", theme.WARNING
    if flight.controller_name == "none":
        return "No controller is in command.", theme.DIM
    foes = [slider.label.lower() for slider in session.sliders if slider.stated]
    against = f", against {listed(foes)}" if foes else ""
    return f"{who} must keep the state in the green box{against}.", theme.DIM
