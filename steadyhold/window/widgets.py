"""The pieces that panels share."""

import math
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from pygame import FRect

from steadyhold.window import theme
from steadyhold.window.canvas import Canvas, Hotspot
from steadyhold.window.session import View

Item = TypeVar("Item")

TITLE_HEIGHT = 30
_LEAST_REACH = 1.5


def panel(canvas: Canvas, rect: FRect, title: str, remark: str = "") -> FRect:
    """Draw a titled panel, and give the room inside it."""
    canvas.box(rect, theme.PANEL, theme.LINE, radius=6)
    taken = canvas.text(title, (rect.x + 12, rect.y + 16), theme.ACCENT, 12, "bold")
    if remark:
        canvas.text(remark, (taken.right + 10, rect.y + 16), theme.DIM, width=rect.right - taken.right - 20)
    return FRect(rect.x + 10, rect.y + TITLE_HEIGHT, rect.w - 20, rect.h - TITLE_HEIGHT - 10)


def button_width(canvas: Canvas, cap: str, label: str) -> float:
    return canvas.width_of(cap, 11, "bold") + canvas.width_of(label) + 26


def button(
    canvas: Canvas, rect: FRect, cap: str, label: str, do: Callable[[], object], lit: bool = False
) -> None:
    """A label after the key that does the same."""
    fill = theme.mix(theme.RAISED, theme.ACCENT, 0.18) if rect.collidepoint(canvas.mouse) else theme.RAISED
    canvas.box(rect, theme.ACCENT if lit else fill, radius=5)
    left = rect.x + max((rect.w - button_width(canvas, cap, label)) / 2, 0) + 9
    key = canvas.text(cap, (left, rect.centery), theme.BACKGROUND if lit else theme.ACCENT, 11, "bold")
    ink = theme.BACKGROUND if lit else theme.TEXT
    canvas.text(label, (key.right + 8, rect.centery), ink, width=rect.right - key.right - 10)
    canvas.hotspots.append(Hotspot(rect, press=lambda _: do()))


def progress_bar(canvas: Canvas, rect: FRect, share: float | None, clock: float) -> None:
    """With no share to show, a block swings to and fro."""
    canvas.box(rect, theme.LINE, radius=2)
    left, width = (0.375 * (1 - math.cos(2.5 * clock)), 0.25) if share is None else (0, share)
    canvas.box(FRect(rect.x + left * rect.w, rect.y, max(width * rect.w, 2), rect.h), theme.ACCENT, radius=2)


def paged(
    canvas: Canvas, rect: FRect, view: View, name: str, items: Sequence[Item], most: int
) -> Sequence[Item]:
    """The page of `items` to show in `rect`, where the mouse's wheel turns the pages."""
    pages = math.ceil(len(items) / most)
    page = view.pages.get(name, 0)

    def turn(notches: int) -> None:
        view.pages[name] = min(max(view.pages.get(name, 0) - notches, 0), pages - 1)

    if pages > 1:
        canvas.box(FRect(rect.right + 3, rect.y + rect.h * page / pages, 3, rect.h / pages), theme.ACCENT)
    canvas.hotspots.append(Hotspot(rect, wheel=turn))
    return items[page * most : (page + 1) * most]


def reach_for(error: float) -> float:
    """The half-range, in half-widths, of a chart that holds `error`. It doubles, so that scales seldom change."""
    return _LEAST_REACH * 2.0 ** math.ceil(math.log2(max(error / _LEAST_REACH, 1)))


def figure(value: float, unit_size: float, digits: int = 2) -> str:
    """`value`, to `digits` places of the size that matters for it, such as a half-width."""
    places = digits - math.floor(math.log10(unit_size))
    if abs(value) >= 1e29:
        return "overflow"
    if places <= 5 and abs(value) < 1e5 and abs(value) <= 1e4 * unit_size:
        text = f"{value:z.{max(places, 0)}f}"
    else:
        text = re.sub(r"e\+?(-?)0?", r"e\1", f"{value:.{digits}e}").removesuffix("e0") if value else "0"
    return text.replace("-", "−")
