"""How each action is shown, in the window and the report alike: a colour and a marker, never colour alone."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

COLOURS = ("#E69F00", "#56B4E9", "#009E73", "#CC79A7", "#F0E442", "#0072B2", "#D55E00")
"""Okabe and Ito's set, which stays distinct under each kind of colour blindness."""

IDLE_COLOUR = "#8A94A3"

MARKERS = ("o", "^", "v", "s", "D", ">", "<", "P", "X", "*")
"""By matplotlib's names. Each is used filled, then hollow, so 20 actions differ by marker alone."""


@dataclass(frozen=True)
class Style:
    colour: str
    marker: str
    filled: bool


def idle_action(commands: Collection[ArrayLike]) -> int:
    """As `World.idle`, for a recorded run too, which may have no world."""
    return int(np.argmin([np.abs(command).sum() for command in commands]))


def action_styles(commands: Collection[ArrayLike]) -> list[Style]:
    """A style for each action, given `scenario.actions.values()`. The one that does least is a grey dot."""
    styles = [
        Style(COLOURS[(rank - 1) % len(COLOURS)], MARKERS[rank % len(MARKERS)], rank // len(MARKERS) % 2 == 0)
        for rank in range(1, len(commands))
    ]
    styles.insert(idle_action(commands), Style(IDLE_COLOUR, MARKERS[0], filled=True))
    return styles
