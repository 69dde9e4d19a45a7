"""How far a rule list can change and stay correct: exact, on whole guard cubes."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_recognizer.precedents import Precedents
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.radius import RadiusSearch, nearest_wrong, neighbourhoods
from steadyhold_recognizer.rules.rule_list import Recognizer

Side = Literal["lower", "upper"]


def is_correct(recognizer: Recognizer) -> bool:
    """Say whether every state in every guard cube gets an action that the cube's precedent admits.

    With signals, a cube is taken with every value that each signal has on it, so a yes is safe.
    """
    known = recognizer.precedents
    everywhere = np.full(known.extended.shape[1], np.inf)
    # On an infinite scale every distance is zero, so a search ends at its first wrong state.
    searches = _cubes_within(known, -everywhere, everywhere)
    return all(np.isinf(nearest_wrong(recognizer.boxes, search, everywhere)[0]).all() for search in searches)


def face_room(recognizer: Recognizer, rule: int, feature: int, side: Side) -> tuple[float, float]:
    """Give the least and the greatest value, both allowed, that one face of a correct list can take.

    With the other faces fixed, the list stays correct, and the face within the range. A face does not pass
    the opposite one. An open side has room if it could be closed; otherwise both ends are its infinity.
    """
    if side not in ("lower", "upper"):
        raise InputError(f'side = {side!r}. Give "lower" or "upper".')
    boxes, known = recognizer.boxes, recognizer.precedents
    rule = range(len(boxes.actions))[rule]
    lower, upper = boxes.lower[rule, feature], boxes.upper[rule, feature]
    now = upper if side == "upper" else lower
    least, most = known.extended_range[0][feature], np.nextafter(known.extended_range[1][feature], -np.inf)
    if rule == len(boxes.actions) - 1 or least > most:
        return float(now), float(now)
    # Moved out, the face gives states to this rule; moved in, it leaves them to later ones.
    outward = _moved(boxes, rule, feature, side, np.inf if side == "upper" else -np.inf)
    inward = _without(boxes, rule)
    down, up = (inward, outward) if side == "upper" else (outward, inward)
    start, end = (lower, np.inf) if side == "upper" else (-np.inf, upper)
    below = _nearest_fault(down, known, *_slab(boxes, rule, feature, start, now), feature, downward=True)
    above = _nearest_fault(up, known, *_slab(boxes, rule, feature, now, end), feature, downward=False)
    low, high = max(least, start, below), min(most, end, np.nextafter(above, -np.inf))
    return (float(low), float(high)) if low <= high else (float(now), float(now))


def _without(boxes: Boxes, rule: int) -> Boxes:
    kept = np.arange(len(boxes.actions)) != rule
    return Boxes(boxes.lower[kept], boxes.upper[kept], boxes.actions[kept])


def _moved(boxes: Boxes, rule: int, feature: int, side: Side, value: float) -> Boxes:
    bounds = getattr(boxes, side).copy()
    bounds[rule, feature] = value
    return boxes._replace(**{side: bounds})


def _slab(boxes: Boxes, rule: int, feature: int, start: float, end: float) -> tuple[Floats, Floats]:
    """Give a rule's box with other bounds on one feature."""
    lower, upper = boxes.lower[rule].copy(), boxes.upper[rule].copy()
    lower[feature], upper[feature] = start, end
    return lower, upper


def _cubes_within(known: Precedents, lower: Floats, upper: Floats) -> Iterable[RadiusSearch]:
    """Give the parts of guard cubes in the box `lower < x <= upper`, in groups, each from its least corner."""
    low, high = known.extended_cubes
    chosen: Integers = known.tree.order
    for feature in np.flatnonzero(np.isfinite(lower) | np.isfinite(upper)):
        chosen = chosen[(high[chosen, feature] > lower[feature]) & (low[chosen, feature] <= upper[feature])]
    for group in neighbourhoods(chosen) if (lower < upper).all() else ():
        first = np.maximum(low[group], np.nextafter(lower, np.inf))
        yield RadiusSearch(first, first, np.minimum(high[group], upper), known.set_of[group], known.sets)


def _nearest_fault(
    boxes: Boxes, known: Precedents, lower: Floats, upper: Floats, feature: int, downward: bool
) -> float:
    """Give the least value of `feature` (`downward`: the greatest) among wrong states of cubes in a box."""
    nearest = -np.inf if downward else np.inf
    along = np.where(
        np.arange(len(lower)) == feature, np.append(known.scale, np.ones(len(known.signals))), np.inf
    )
    for search in _cubes_within(known, lower, upper):
        origins, far_ends = (search.high, search.low) if downward else (search.low, search.high)
        search = search._replace(origins=origins.copy())
        # Distances are rounded, so look again on the near side of each find.
        while True:
            clip = np.maximum if downward else np.minimum
            far_ends[:, feature] = clip(
                far_ends[:, feature], np.nextafter(nearest, np.inf if downward else -np.inf)
            )
            distances, states = nearest_wrong(boxes, search, along)
            faults = states[distances < np.inf, feature]
            if not len(faults):
                break
            nearest = faults.max() if downward else faults.min()
    return nearest
