"""Radii in the features' own space, for rules that test signals.

On linear signals a box is a polyhedron, and the radius is exact. On expressions it is a safe bound.
"""

import heapq
from itertools import count

import numpy as np

from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_recognizer.precedents import Precedents
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.guards import go_wrong
from steadyhold_recognizer.rules.radius import PrecedentRadii, neighbourhoods
from steadyhold_recognizer.signals import extend, extend_boxes, weights_of

_OCTAVES = 64
_BISECTIONS = 14
_THINNEST = 1e-10
"""In scaled units. A lower face moves in by this much, so that faces which only touch enclose nothing."""


def signal_radii(boxes: Boxes, known: Precedents, states: Floats, set_of: Integers, sets: Flags) -> Floats:
    """Give each state's scaled distance to an action outside its set."""
    if (weights := weights_of(known.signals, len(known.scale))) is None:
        return _safe_radii(boxes, known, states, set_of, sets)
    polyhedra = _Polyhedra(boxes, weights, known.scale)
    return np.array(list(map(polyhedra.distance, extend(states, known.signals), sets[set_of])))


def least_signal_radius(boxes: Boxes, known: Precedents) -> float:
    if (weights := weights_of(known.signals, len(known.scale))) is None:
        return float(_safe_radii(boxes, known, known.states, known.set_of, known.sets).min())
    polyhedra = _Polyhedra(boxes, weights, known.scale)

    def distance(row: int) -> float:
        return polyhedra.distance(known.extended[row], known.sets[known.set_of[row]])

    # Taking the signals as free features is quick, and tells which precedents could be nearest.
    stretch = float(np.linalg.norm(polyhedra.normals, 2))
    free = PrecedentRadii(boxes, known, polyhedra.scale)
    least = distance(free.least()[1])
    for rows in neighbourhoods(known.tree.order):
        found = free.of(rows, stretch * least)
        for place in found.argsort():
            if found[place] >= stretch * least:
                break
            least = min(least, distance(rows[place]))
    return least


def _safe_radii(boxes: Boxes, known: Precedents, states: Floats, set_of: Integers, sets: Flags) -> Floats:
    """Give the half-width of a cube on which the bounds on the signals show every action to be right."""
    safe, unsafe = np.full(len(states), -float(_OCTAVES)), np.full(len(states), float(_OCTAVES))
    for _ in range(_BISECTIONS):
        middle = (safe + unsafe) / 2
        with np.errstate(over="ignore"):
            reach = 2 ** middle[:, None] * known.scale
            low, high = extend_boxes(states - reach, states + reach, known.signals)
        wrong = go_wrong(boxes, low, high, set_of, sets)
        safe, unsafe = np.where(wrong, safe, middle), np.where(wrong, middle, unsafe)
    return np.where(safe > -_OCTAVES, 2**safe, 0.0)


class _Polyhedra:
    def __init__(self, boxes: Boxes, weights: Floats, scale: Floats) -> None:
        rows = np.vstack([np.eye(len(scale)), weights]) * scale
        self.boxes = boxes
        self.scale: Floats = np.hypot.reduce(np.abs(rows), axis=1)
        """How fast each column changes with scaled distance."""
        self.normals: Floats = rows / self.scale[:, None]

    def distance(self, origin: Floats, admitted: Flags) -> float:
        """Take the nearest piece of a wrong box. If an earlier box hides its nearest point, cut that box away."""
        with np.errstate(over="ignore"):
            lower, upper = (self.boxes.lower - origin) / self.scale, (self.boxes.upper - origin) / self.scale
        wrong, serial = np.flatnonzero(~admitted[self.boxes.actions]), count()
        bounds = np.maximum(lower[wrong], -upper[wrong]).max(axis=1, initial=0.0)
        # A piece waits first by a bound on its distance, and then by the distance, with its nearest point.
        pieces: list[tuple[float, int, int, Floats, Floats, Floats | None]] = [
            (bound, next(serial), rule, lower[rule], upper[rule], None)
            for bound, rule in zip(bounds.tolist(), wrong.tolist(), strict=True)
        ]
        heapq.heapify(pieces)
        while pieces:
            distance, _, rule, low, high, point = heapq.heappop(pieces)
            if point is None:
                if (step := self._shortest_step(low, high)) is not None:
                    point = (self.normals @ step).clip(np.nextafter(low, np.inf), high)
                    heapq.heappush(
                        pieces, (float(np.hypot.reduce(abs(step))), next(serial), rule, low, high, point)
                    )
                continue
            hides = ((lower[:rule] < point) & (point <= upper[:rule])).all(axis=1)
            if not hides.any():
                return distance
            for part in _outside(low, high, lower[hides.argmax()], upper[hides.argmax()]):
                bound = max(distance, part[0].max(), -part[1].min())
                heapq.heappush(pieces, (bound, next(serial), rule, *part, None))
        return np.inf

    def _shortest_step(self, low: Floats, high: Floats) -> Floats | None:
        """Give the shortest z with `low < normals @ z <= high`, if any: Lawson and Hanson's least-distance problem."""
        from scipy.optimize import nnls

        unit = max(low.max(), -high.min(), _THINNEST)
        if unit == np.inf or (low >= high).any():
            return None
        sides = np.concatenate([low + _THINNEST * max(unit, 1.0), -high]) / unit
        normals, sides = np.vstack([self.normals, -self.normals])[sides > -np.inf], sides[sides > -np.inf]
        if sides.max(initial=0.0) <= 0:
            return np.zeros(normals.shape[1])
        system, goal = np.vstack([normals.T, sides]), np.append(np.zeros(normals.shape[1]), 1.0)
        active = nnls(system, goal, maxiter=50 * len(sides))[0] > 0
        # The faces that it touches give the step more exactly than the residual does.
        step = np.linalg.lstsq(normals[active], sides[active], rcond=1e-9)[0]
        is_inside = (normals @ step - sides).min() * unit > -_THINNEST / 100 * max(unit, 1.0)
        return step * unit if is_inside else None


def _outside(
    low: Floats, high: Floats, shield_low: Floats, shield_high: Floats
) -> list[tuple[Floats, Floats]]:
    """Part what lies outside the shield into boxes, one for each face that cuts."""
    parts, columns = [], np.arange(len(low))
    for column in np.flatnonzero(low < shield_low):
        parts.append((low, np.where(columns == column, shield_low, high)))
        low = np.where(columns == column, shield_low, low)
    for column in np.flatnonzero(high > shield_high):
        parts.append((np.where(columns == column, shield_high, low), high))
        high = np.where(columns == column, shield_high, high)
    return parts
