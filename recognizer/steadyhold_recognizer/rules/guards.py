"""Which guard cubes a list of boxes decides wrongly, and shrinking those that a face cuts."""

import numpy as np

from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_recognizer.parts import in_parts
from steadyhold_recognizer.precedents import MOST_HALVINGS, Precedents, halved
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.radius import RadiusSearch, nearest_wrong, neighbourhoods

_ROWS_A_TASK = 8192


def go_wrong(boxes: Boxes, low: Floats, high: Floats, set_of: Integers, sets: Flags) -> Flags:
    """Say of each closed box whether a point in it gets an action outside its set."""
    boxes, columns = boxes.narrowed()
    low, high = low.take(columns, axis=1), high.take(columns, axis=1)
    # On an infinite scale every distance is zero, so a search ends at its first wrong state.
    unscaled, wrong = np.full(low.shape[1], np.inf), np.zeros(len(low), bool)
    for group in neighbourhoods(np.arange(len(low))):
        search = RadiusSearch(low[group], low[group], high[group], set_of[group], sets)
        wrong[group] = nearest_wrong(boxes, search, unscaled)[0] < np.inf
    return wrong


def shrunk_to_fit(known: Precedents, boxes: Boxes) -> Precedents:
    """Give the precedents with each guard cube halved until `boxes` decide all of it rightly."""
    halvings, order = np.zeros(len(known), np.uint8), known.tree.order
    guard = known.whole_guard

    def shrink(start: int, stop: int) -> None:
        rows = order[start:stop]
        while len(rows) and halvings[rows[0]] <= MOST_HALVINGS:
            low, high = known.cubes_around(rows, halved(guard[rows], halvings[rows]))
            rows = rows[go_wrong(boxes, low, high, known.set_of[rows], known.sets)]
            halvings[rows] += 1

    in_parts("Checking the guard cubes", shrink, len(known), _ROWS_A_TASK)
    if len(wrong := np.flatnonzero(halvings > MOST_HALVINGS)):
        raise InputError(
            f"The rules are wrong on {len(wrong):,} of {len(known):,} precedents, "
            f"such as {known.states[wrong[0]].tolist()}."
        )
    return known.but(halvings=halvings if halvings.any() else None)
