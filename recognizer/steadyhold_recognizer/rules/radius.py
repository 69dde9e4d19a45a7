"""The nearest state that gets a wrong action: the one search behind radii and exact checks of correctness.

Boxes here are closed sets of doubles, so touching, holding and subtracting are exact.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_core.jit.kernels import each_lane, kernel
from steadyhold_recognizer.precedents import LARGEST, Precedents
from steadyhold_recognizer.rules.boxes import Boxes

_GROUP, _GROUPS_AT_ONCE = 512, 32
_FEW_RULES = 100
_REACHES = [2.0**power for power in range(-7, 1)]


class RadiusSearch(NamedTuple):
    """For each origin, look between `low` and `high` for an action outside `sets[set_of]`."""

    origins: Floats
    low: Floats
    high: Floats
    set_of: Integers
    sets: Flags


def nearest_wrong(boxes: Boxes, search: RadiusSearch, scale: Floats) -> tuple[Floats, Floats]:
    """Give each origin's distance to its nearest wrong state (infinite if there is none), and that state."""
    low, high = np.maximum(search.low, -LARGEST), np.minimum(search.high, LARGEST)
    boxes = boxes.meeting(low, high)
    first, last = np.nextafter(boxes.lower, np.inf), np.minimum(boxes.upper, LARGEST)
    distances, states = np.full(len(low), np.inf), np.empty_like(low)
    # A piece loses each box at most once, and leaves at most two pieces a feature on the stack when it does.
    pieces = np.empty((2 * low.shape[1] * len(first) + 2, 2, low.shape[1]))
    with np.errstate(over="ignore"):  # For when numba is off, and NumPy runs the kernel.
        _search(
            first,
            last,
            boxes.actions,
            np.array(search.origins, order="C"),
            low,
            high,
            search.set_of.astype(np.int64),
            search.sets,
            np.array(scale),
            pieces,
            np.empty(len(first), np.int64),
            np.empty(len(first)),
            distances,
            states,
        )
    return distances, states


def state_radii(boxes: Boxes, states: Floats, actions: Integers, scale: Floats) -> Floats:
    """Give the distance from each state, which gets one of `actions`, to another action.

    A long list cuts the far space into very many pieces, so it is searched in growing cubes.
    """
    taken, set_of = np.unique(actions, return_inverse=True)
    sets = taken[:, None] == np.arange(boxes.actions.max() + 1)
    found, rows = np.full(len(states), np.inf), np.arange(len(states))
    for reach in [*_REACHES, np.inf] if len(boxes.actions) > _FEW_RULES else [np.inf]:
        if len(rows):
            found[rows] = _within(boxes, states[rows], set_of[rows], sets, scale, reach)
            rows = rows[found[rows] > reach / 1.001]
    return found


def least_radius(boxes: Boxes, precedents: Precedents) -> float:
    """Give the least distance from a precedent to an action that it does not admit."""
    return PrecedentRadii(boxes, precedents, precedents.scale).least()[0]


class PrecedentRadii:
    """Distances from precedents to actions that they do not admit, with signals taken as free features."""

    def __init__(self, boxes: Boxes, precedents: Precedents, scale: Floats) -> None:
        self._boxes, columns = boxes.narrowed()
        self._known, self._scale = precedents, scale[columns]
        self._states = precedents.extended.take(columns, axis=1)

    def of(self, rows: Integers, reach: float) -> Floats:
        """They are exact up to `reach`. The rows should be in their tree's order."""
        states, set_of, reach = self._states[rows], self._known.set_of[rows], 1.001 * reach
        with np.errstate(over="ignore"):
            low, high = states - reach * self._scale, states + reach * self._scale
        near = self._boxes.meeting(np.maximum(low, -LARGEST), high)
        parts = neighbourhoods(np.arange(len(rows)))
        return np.concatenate(
            [_within(near, states[it], set_of[it], self._known.sets, self._scale, reach) for it in parts]
        )

    def least(self) -> tuple[float, int]:
        """Give the least, and whose it is."""
        # A sample from all parts sets a bound first, so that no state far from a border is searched to the end.
        order = self._known.tree.order
        sample = order[:: 1 + len(order) // _GROUP]
        for reach in [*_REACHES, np.inf]:
            found = self.of(sample, reach)
            if (nearest := (float(found.min()), int(sample[found.argmin()])))[0] < reach:
                break
        for rows in neighbourhoods(order, _GROUP * _GROUPS_AT_ONCE):
            found = self.of(rows, nearest[0])
            nearest = min(nearest, (float(found.min()), int(rows[found.argmin()])))
        return nearest


def _within(
    boxes: Boxes, states: Floats, set_of: Integers, sets: Flags, scale: Floats, reach: float
) -> Floats:
    with np.errstate(over="ignore"):
        search = RadiusSearch(states, states - reach * scale, states + reach * scale, set_of, sets)
    return nearest_wrong(boxes, search, scale)[0]


def neighbourhoods(order: Integers, size: int = _GROUP) -> Iterator[Integers]:
    """Group precedents that are in their tree's order, so that few rules concern each group."""
    return (order[start : start + size] for start in range(0, len(order), size))


@partial(kernel, allocates=False)
def _search(
    first: Floats,
    last: Floats,
    actions: Integers,
    origins: Floats,
    low: Floats,
    high: Floats,
    set_of: Integers,
    sets: Flags,
    scale: Floats,
    pieces: Floats,
    met: Integers,
    bounds: Floats,
    distances: Floats,
    states: Floats,
) -> None:
    """Take from each wrong box the boxes before it, nearest box first, while it could be nearest."""
    features = len(scale)
    for row in range(len(origins)):
        # List the rules that meet the search's box, up to one that holds it all and so hides the rest.
        count = 0
        for rule in range(len(first)):
            k, holds = 0, True
            while k < features and max(first[rule, k], low[row, k]) <= min(last[rule, k], high[row, k]):
                holds &= (first[rule, k] <= low[row, k]) & (high[row, k] <= last[rule, k])
                k += 1
            if k < features:
                continue
            bound = np.inf
            if not sets[set_of[row], actions[rule]]:
                # The Chebyshev distance to a box is a lower bound that neither overflows nor underflows.
                bound = 0.0
                for k in range(features):
                    start, end = max(first[rule, k], low[row, k]), min(last[rule, k], high[row, k])
                    gap = max(start - origins[row, k], origins[row, k] - end) / scale[k]
                    bound = max(bound, min(gap, LARGEST))
            met[count], bounds[count] = rule, bound
            count += 1
            if holds:
                break
        while True:
            wrong, bound = -1, distances[row]
            for place in range(count):
                if bounds[place] < bound:
                    wrong, bound = place, bounds[place]
            if wrong < 0:
                break
            bounds[wrong] = np.inf
            for k in range(features):
                pieces[1, 0, k] = max(first[met[wrong], k], low[row, k])
                pieces[1, 1, k] = min(last[met[wrong], k], high[row, k])
            top = 1
            while top > 0:
                # Slot 0 holds the top piece's nearest state.
                distance = 0.0
                for k in range(features):
                    pieces[0, 0, k] = min(max(origins[row, k], pieces[top, 0, k]), pieces[top, 1, k])
                    gap = (pieces[0, 0, k] - origins[row, k]) / scale[k]
                    distance = min(np.hypot(distance, gap), LARGEST) if scale[k] < np.inf else distance
                if distance >= distances[row]:
                    top -= 1
                    continue
                shield, k = 0, 0
                while shield < wrong and k < features:
                    if first[met[shield], k] <= pieces[0, 0, k] <= last[met[shield], k]:
                        k += 1
                    else:
                        shield, k = shield + 1, 0
                if shield == wrong:
                    distances[row] = distance
                    for k in each_lane(features):
                        states[row, k] = pieces[0, 0, k]
                    top -= 1
                    continue
                # Peel off what lies outside the shield. The rest stays on top, and is dropped at the end.
                for face in range(2 * features):
                    side, k = face & 1, face >> 1
                    edge = last[met[shield], k] if side else first[met[shield], k]
                    if pieces[top, 1, k] > edge if side else pieces[top, 0, k] < edge:
                        for j in range(features):
                            pieces[top + 1, 0, j], pieces[top + 1, 1, j] = (
                                pieces[top, 0, j],
                                pieces[top, 1, j],
                            )
                        pieces[top, 1 - side, k] = np.nextafter(edge, np.inf if side else -np.inf)
                        top += 1
                        pieces[top, side, k] = edge
                top -= 1
