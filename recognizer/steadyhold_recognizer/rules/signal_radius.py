"""Radii in the features' own space, for rules that test signals."""

import numpy as np

from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_recognizer.precedents import Precedents
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.guards import go_wrong
from steadyhold_recognizer.signals import extend_boxes

_OCTAVES = 64
_BISECTIONS = 14


def signal_radii(boxes: Boxes, known: Precedents, states: Floats, set_of: Integers, sets: Flags) -> Floats:
    """Give a safe bound on each state's distance to an action outside its set.

    It is the half-width of a cube on which the bounds on the signals show every action to be right.
    """
    safe, unsafe = np.full(len(states), -float(_OCTAVES)), np.full(len(states), float(_OCTAVES))
    for _ in range(_BISECTIONS):
        middle = (safe + unsafe) / 2
        with np.errstate(over="ignore"):
            reach = 2 ** middle[:, None] * known.scale
            low, high = extend_boxes(states - reach, states + reach, known.signals)
        wrong = go_wrong(boxes, low, high, set_of, sets)
        safe, unsafe = np.where(wrong, safe, middle), np.where(wrong, middle, unsafe)
    return np.where(safe > -_OCTAVES, 2**safe, 0.0)
