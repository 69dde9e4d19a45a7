"""The proved set's edge, dotted over the state space and the decision map."""

from collections.abc import Callable
from itertools import combinations

from pygame import FRect

from steadyhold.window import theme
from steadyhold.window.canvas import Canvas
from steadyhold.window.session import Session
from steadyhold_core.arrays import Floats

_COLOUR = theme.mix(theme.GOOD, theme.WHITE, 0.45)

Place = Callable[[Floats], Floats]


def in_space(canvas: Canvas, session: Session, project: Place) -> None:
    """In each plane of two axes through the target."""
    if found := session.prover.found:
        axes = session.view.axes
        for plane in combinations(axes, min(len(axes), 2)):
            _dots(canvas, project(found.rim(session.simulation.scenario.region.target, list(plane))), 1.5)


def on_map(
    canvas: Canvas, plot: FRect, session: Session, cut: Place, through: Floats, moving: list[int]
) -> None:
    found, x, y = session.prover.found, plot.x + 4, plot.y + 4
    if (
        found and len(moving) <= 2 and len(through) == len(session.simulation.scenario.feature_names)
    ):  # The set is sampled along the features.
        _dots(canvas, cut(found.rim(through, moving)), 2)
    if caption := session.prover.caption:
        canvas.box(FRect(x, y, canvas.width_of(caption, 11) + 12, 18), theme.WELL, radius=4)
        canvas.text(caption, (x + 6, y + 9), _COLOUR if found and found.holds else theme.DIM, 11)


def _dots(canvas: Canvas, points: Floats, size: float) -> None:
    for x, y in (points - size / 2).tolist():
        canvas.surface.fill(_COLOUR, canvas.pixels(FRect(x, y, size, size)))
