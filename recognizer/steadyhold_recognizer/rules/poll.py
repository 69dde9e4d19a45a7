"""A vote of several rule lists on states between the precedents.

Every correct list guesses between precedents, and their majority guesses better than any one of them.
"""

import copy
from collections.abc import Sequence

import numpy as np

from steadyhold_core.arrays import Flags, Floats
from steadyhold_recognizer.precedents import Precedents
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.lookup.prediction import actions_of
from steadyhold_recognizer.signals import extend

_PROBES = 12_000
_PLACES = np.array([0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8, 0.1, 0.9])
_PROBES_TO_MOVE = 2
"""A face leaves the middle of its room only if that suits at least this many more probes."""


class Poll:
    """Probe states around the precedents, and the action that most voters give each."""

    def __init__(self, voters: Sequence[Boxes], precedents: Precedents, random: np.random.Generator) -> None:
        near = random.integers(len(precedents), size=_PROBES)
        with np.errstate(over="ignore"):
            spread = 0.7 * precedents.separation[near, None] * precedents.scale
            probes = (precedents.states[near] + spread * random.normal(size=spread.shape)).clip(
                *precedents.range
            )
        probes = np.nan_to_num(extend(probes, precedents.signals))
        votes = np.array([actions_of(boxes, probes) for boxes in voters])
        self._verdicts = votes[(votes[:, None] == votes).sum(axis=0).argmax(axis=0), np.arange(_PROBES)]
        self._columns = probes.T.copy()

    def agreement(self, boxes: Boxes) -> int:
        """Count the probes on which a rule list sides with the majority."""
        return int((actions_of(boxes, self._columns.T.copy()) == self._verdicts).sum())

    def best_place(self, bounds: Floats, face: int, action: int, low: float, high: float) -> float:
        """Give the share of the way from `low` to `high` at which a face of a box suits most probes."""
        features = len(self._columns)
        widest = bounds.copy()
        widest[face] = high if face < features else low
        column, places = self._columns[face % features], low * (1 - _PLACES) + high * _PLACES
        # The other probes fall on the same side of every place.
        between = np.flatnonzero((places.min() < column) & (column <= places.max()))
        inside = between[_inside(self._columns.take(between, axis=1), widest)]
        gains = np.where(self._verdicts[inside] == action, 1, -1)
        below = column[inside] <= places[:, None]
        suited = (below if face < features else ~below) @ gains
        suited[0] += _PROBES_TO_MOVE - 1
        return float(_PLACES[suited.argmax()])

    def outside(self, bounds: Floats) -> "Poll":
        """Give the poll of the probes that a box leaves to later rules."""
        rest, left = copy.copy(self), ~_inside(self._columns, bounds)
        rest._columns, rest._verdicts = self._columns.compress(left, axis=1), self._verdicts[left]
        return rest


def _inside(columns: Floats, bounds: Floats) -> Flags:
    upper, lower = bounds.reshape(2, -1, 1)
    return np.asarray(((lower < columns) & (columns <= upper)).all(axis=0))
