"""The reason for the action in words, under the decision map."""

import re

from pygame import FRect

from steadyhold.phrases import percent
from steadyhold.window import theme
from steadyhold.window.canvas import Canvas
from steadyhold.window.decisions import Rules
from steadyhold.window.session import Session
from steadyhold_core.arrays import Floats

_PITCH = 17
_FRAME = 53
_USUAL_ROWS, _MOST_LISTS_SHOWN = 3, 4
_LONG_NUMBER = re.compile(r"(\.0*+\d{6})\d{2,}")  # Whole, a few of them would crowd out the other faces.


def height(session: Session) -> float:
    rules, rows = session.simulation.decisions, _USUAL_ROWS
    if isinstance(rules, Rules):
        rows = max(min(len(rules.recognizer.lists), _MOST_LISTS_SHOWN) + rules.has_signals, rows)
    return _FRAME + _PITCH * rows


def draw(canvas: Canvas, area: FRect, session: Session, state: Floats) -> None:
    simulation, pick = session.simulation, session.view.pick
    decisions, names = simulation.decisions, list(simulation.scenario.actions)
    canvas.box(area, theme.RAISED, radius=4)
    inner = area.inflate(-20, 0)
    if isinstance(decisions, Rules):
        action: int | None = int(decisions.at(state[None])[0])
        head = _rules(canvas, inner, decisions, state)
    else:
        head = simulation.controller_name
        action = (
            int(decisions.at(state[None])[0])
            if decisions and (pick or simulation.override)
            else simulation.action
        )
        words = (
            "It has no rules to read. The map shows what it would do after coasting."
            if decisions
            else "It has no rules to read, and is not asked about other states. The marks show what was commanded."
        )
        for row, line in enumerate(canvas.wrapped(words.split(), inner.w, _USUAL_ROWS, 12)):
            canvas.text(line, (inner.x, _row(inner, row)), theme.DIM, width=inner.w)
    aside = "overridden" if simulation.override and not pick else ""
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


def _row(inner: FRect, row: int) -> float:
    return inner.y + 38 + _PITCH * row


def _rules(canvas: Canvas, inner: FRect, rules: Rules, state: Floats) -> str:
    """Write the rule that fires in each list, the signals and the radius. Gives the heading."""
    why, recognizer = rules.explain(state), rules.recognizer
    if why is None:
        return "A signal has no value"
    rows = round((inner.h - _FRAME) / _PITCH) - rules.has_signals
    if len(why.fired) == 1:
        head = f"Rule {why.rule + 1} of {len(recognizer.rules)}"
        faces = [f"{'and' if count else 'if'} {_short(face)}" for count, face in enumerate(why.faces)]
        for row, line in enumerate(
            canvas.wrapped(faces or ["otherwise: no earlier rule applies"], inner.w, rows, 12)
        ):
            canvas.text(line, (inner.x, _row(inner, row)), theme.TEXT, width=inner.w)
        fires = f"fires on {percent(rules.shares[why.rule])} of {rules.shared}"
    else:
        head, fires = f"{len(why.fired)} lists", f"shares of {rules.shared}"
        for row, (rule, words) in enumerate(list(why.fired.items())[:rows]):
            y = _row(inner, row)
            share = canvas.text(percent(rules.shares[rule]), (inner.right, y), theme.DIM, align=1)
            canvas.text(
                f"{rule + 1}. {_short(words)}", (inner.x, y), theme.TEXT, width=share.left - inner.x - 8
            )
    if why.signals:
        tested = " ".join(why.faces).split()
        values = sorted(why.signals.items(), key=lambda pair: pair[0] not in tested)
        line = " · ".join(f"{name} = {value:.3g}" for name, value in values)
        canvas.text(line, (inner.x, _row(inner, rows)), theme.ACCENT, width=inner.w)
    remark = fires if why.in_range else "beyond the precedents' range"
    canvas.circle((inner.x + 5, inner.bottom - 13), 5, theme.ACCENT, 1.5)
    foot = f"Stability radius {why.radius:.2g} · {remark}"
    canvas.text(foot, (inner.x + 16, inner.bottom - 13), theme.DIM, width=inner.w - 16)
    return head


def _short(words: str) -> str:
    return _LONG_NUMBER.sub(r"\1…", words.replace("<=", "≤"))
