"""What is held, by what and against what; the clock; and whether it is held."""

import numpy as np
from pygame import FRect

from steadyhold.phrases import listed
from steadyhold.window import theme
from steadyhold.window.canvas import Canvas
from steadyhold.window.decisions import Rules
from steadyhold.window.session import Session
from steadyhold.window.simulation import Recording, Simulation
from steadyhold_core.confidence import round_up
from steadyhold_scenarios.events import describe

_STATUS_WIDTH, _CLOCK_WIDTH = 236, 150
_STICK_KEYS = ("← →", "↓ ↑", "PgDn PgUp")


def draw(canvas: Canvas, rect: FRect, session: Session) -> None:
    simulation = session.simulation
    emblem(canvas, (rect.x + 22, rect.centery), 17)
    width = rect.w - _STATUS_WIDTH - _CLOCK_WIDTH - 64
    canvas.text(simulation.scenario.title, (rect.x + 52, rect.y + 14), theme.WHITE, 18, "bold", width=width)
    sentence, colour = _situation(session)
    canvas.text(sentence, (rect.x + 52, rect.y + 38), colour, 13, width=width)

    right = rect.right - _STATUS_WIDTH - 14
    places = 1 if simulation.scenario.dt >= 0.1 else 2 if simulation.scenario.dt >= 0.01 else 4
    clock = f"{simulation.step * simulation.scenario.dt:,.{places}f} s"
    canvas.text(clock, (right, rect.y + 15), theme.TEXT, 19, "mono", align=1, width=_CLOCK_WIDTH)
    pace = "paused" if session.paused else _pace(session.speed)
    pace = "ended" if simulation.has_ended else pace
    ink = theme.WARNING if session.paused else theme.DIM
    canvas.text(f"{'live' if session.live else 'replay'} · {pace}", (right, rect.y + 38), ink, align=1)

    word, detail, colour = status(simulation)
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


def status(simulation: Simulation) -> tuple[str, str, theme.Colour]:
    errors = np.abs(simulation.scenario.region.judged_errors(simulation.recent.features[-1]))
    name, worst = simulation.scenario.feature_names[int(errors.argmax())], errors.max()
    if simulation.failure:
        return "✕ STOPPED", "by an error", theme.BAD
    if simulation.fault:
        return "✕ FAILED", "the plant gave no number", theme.BAD
    if simulation.diverged:
        return "✕ DIVERGED", f"{name} ran away at step {simulation.step:,}", theme.BAD
    if simulation.broken_at is not None:
        return "✕ NOT HELD", f"broke a constraint at {simulation.broken_at:g} s", theme.BAD
    if not simulation.is_inside:
        return "⚠ OUTSIDE", f"{name} at {round_up(worst, 3):g} times its limit", theme.WARNING
    if simulation.has_stayed:
        return "✓ HELD", f"{name} at {worst:.0%} of its limit", theme.GOOD
    settle = simulation.judged_from * simulation.scenario.dt
    if simulation.is_judged:
        return "INSIDE", f"but not held since {simulation.scenario.region.settle:g} s", theme.WARNING
    return "INSIDE", f"judged from {settle:g} s on", theme.ACCENT


def _situation(session: Session) -> tuple[str, theme.Colour]:
    simulation, live = session.simulation, session.live
    scenario = simulation.scenario
    if session.awaited and session.manual.mode == "auto":
        return (
            "No control yet: this is the plant left alone, while its controller is prepared.",
            theme.WARNING,
        )
    if live and simulation.has_ended:
        return "The run has ended. R starts it again, and S saves it.", theme.WARNING
    if isinstance(simulation, Recording) and simulation.run.judgement.unjudged:
        return " ".join(simulation.run.judgement.unjudged), theme.WARNING
    if live and session.manual.mode == "hand":
        stick = ", ".join(
            f"{keys} {name}" for keys, name in zip(_STICK_KEYS, scenario.input_names, strict=False)
        )
        advice = f"You are in control: {stick}, Shift for strong; or hold down an action. P saves precedents."
        return f"{simulation.news} {advice}".lstrip(), theme.WARNING
    if live and session.manual.mode == "off":
        return "Control is off, and nothing holds it. C turns control back on.", theme.WARNING
    if simulation.override:
        return f"The controller is overridden with {simulation.override}. {simulation.news}", theme.WARNING
    if simulation.news:
        return f"The controller {simulation.controller_name} is in command. {simulation.news}", theme.WARNING
    who = f"The controller {simulation.controller_name}"
    if isinstance(rules := simulation.decisions, Rules):
        who = f"{len(rules.recognizer.rules)} rules from {rules.recognizer.precedents.training_count:,} precedents"
    if faults := simulation.log.between(0, simulation.step + bool(live), ["fault"]):
        return f"{who} in command. Fault: {'; '.join(describe(fault) for _, fault in faults)}.", theme.WARNING
    if simulation.controller_name == "none":
        return "No controller is in command.", theme.DIM
    foes = [slider.label.lower() for slider in session.sliders if slider.stated]
    against = f", against {listed(foes)}" if foes else ""
    return f"{who} must keep the state in the green box{against}.", theme.DIM
