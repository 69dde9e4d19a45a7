"""How each action is shown, in the window and the report alike: a colour and a marker, never colour alone."""

from dataclasses import dataclass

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


def action_styles(count: int, idle: int) -> list[Style]:
    """A style for each of `count` actions. The `idle` one is a grey dot."""
    styles = [
        Style(COLOURS[(rank - 1) % len(COLOURS)], MARKERS[rank % len(MARKERS)], rank // len(MARKERS) % 2 == 0)
        for rank in range(1, count)
    ]
    styles.insert(idle, Style(IDLE_COLOUR, MARKERS[0], filled=True))
    return styles
