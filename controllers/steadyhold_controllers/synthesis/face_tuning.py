"""Moving a rule list's faces to where they cost least, within the room that keeps it correct."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.synthesis.regret import Visits
from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_recognizer.rules.boxes import Boxes, readable_face
from steadyhold_recognizer.rules.room import Side, face_room, is_correct
from steadyhold_recognizer.rules.rule_list import Recognizer

_SIDES: tuple[Side, Side] = ("lower", "upper")
_NEW_FACE_PRICE = 5  # A face is added only for this many times the gain that moving one needs.


class _Stakes(NamedTuple):
    """The states for which it matters whether one rule takes them, and which at most one of its faces keeps out."""

    columns: Floats
    gain: Floats
    """What each saves by being taken, rather than left to the later rules. Infinite for a precedent."""
    is_outside: Flags


class _Sample:
    """The precedents and the visits, on their way down a list."""

    def __init__(self, recognizer: Recognizer, visits: Visits, actions: Sequence[str]) -> None:
        known, labels = recognizer.precedents, [actions.index(str(label)) for label in recognizer.labels]
        self.columns = np.ascontiguousarray(np.vstack([known.states, visits.states]).T)
        self.is_undecided = np.ones(self.columns.shape[1], bool)
        self._regret = np.vstack([~known.admissible, visits.regret[:, labels]])
        self._precedents = len(known)

    def stakes(self, boxes: Boxes, rule: int, otherwise: Integers) -> _Stakes:
        """`otherwise` is the action that each state gets if the rule leaves it."""
        misses = _misses(boxes, rule, self.columns)
        rows = np.flatnonzero((misses <= 1) & self.is_undecided & (otherwise != boxes.actions[rule]))
        gain = self._regret[rows, otherwise[rows]] - self._regret[rows, boxes.actions[rule]]
        rows, gain = rows[gain != 0], gain[gain != 0]
        gain[rows < self._precedents] *= np.inf
        return _Stakes(self.columns.take(rows, axis=1), gain, misses[rows] > 0)


def with_face(recognizer: Recognizer, rule: int, feature: int, side: Side, value: float) -> Recognizer:
    rules = list(recognizer.rules)
    bounds = getattr(rules[rule], side).copy()
    bounds[feature] = value
    rules[rule] = replace(rules[rule], **{side: bounds})
    return recognizer.with_rules(rules)


def with_least_regret(
    recognizer: Recognizer, visits: Visits, actions: Sequence[str], least_gain: float
) -> Recognizer:
    """Give each face of a correct list in turn the place of least regret in `visits`, if that saves `least_gain`.

    A rule that saves less than that, and that no precedent needs, goes.
    """
    sample, rule = _Sample(recognizer, visits, actions), 0
    # Faces move from the top down, so what the later rules do can be worked out at the start.
    for otherwise in _later_actions(recognizer.boxes, sample.columns):
        stakes = sample.stakes(recognizer.boxes, rule, otherwise)
        if stakes.gain[~stakes.is_outside].sum() < least_gain:
            shorter = recognizer.with_rules(recognizer.rules[:rule] + recognizer.rules[rule + 1 :])
            if is_correct(shorter):
                recognizer = shorter
                continue
        for feature, side in product(range(len(sample.columns)), _SIDES):
            if (place := _better_place(recognizer, rule, feature, side, stakes, least_gain)) is not None:
                recognizer = with_face(recognizer, rule, feature, side, place)
                stakes = sample.stakes(recognizer.boxes, rule, otherwise)
        sample.is_undecided &= _misses(recognizer.boxes, rule, sample.columns) > 0
        rule += 1
    return recognizer


def _misses(boxes: Boxes, rule: int, columns: Floats) -> Integers:
    """How many of a rule's faces keep each state out."""
    misses = np.zeros(columns.shape[1], np.uint8)
    for values, lower, upper in zip(columns, boxes.lower[rule], boxes.upper[rule], strict=True):
        if lower > -np.inf:
            misses += (values <= lower).view(np.uint8)
        if upper < np.inf:
            misses += (values > upper).view(np.uint8)
    return misses


def _later_actions(boxes: Boxes, columns: Floats) -> list[Integers]:
    """For each rule but the last, the action that the rules after it give to each state."""
    later, given = [], np.empty(columns.shape[1], np.int16)
    for rule in range(len(boxes.actions) - 1, 0, -1):
        given = given.copy()
        given[np.flatnonzero(_misses(boxes, rule, columns) == 0)] = boxes.actions[rule]
        later.append(given)
    return later[::-1]  # type: ignore[return-value]


def _better_place(
    recognizer: Recognizer, rule: int, feature: int, side: Side, stakes: _Stakes, least_gain: float
) -> float | None:
    """Where one face should go, if that is worth a move."""
    now, outward = getattr(recognizer.boxes, side)[rule, feature], (1.0 if side == "upper" else -1.0)
    depths, saved = _savings(stakes, feature, side, now)
    needed = least_gain * (1 if np.isfinite(now) else _NEW_FACE_PRICE)
    if saved.max() <= needed:
        return None
    inner, outer = np.sort(outward * np.array(face_room(recognizer, rule, feature, side)))
    first, last = np.searchsorted(depths, [inner, outer])
    edges, saved = np.concatenate([[inner], depths[first:last], [outer]]), saved[first : last + 1]
    best = int(saved.argmax())
    if saved[best] <= needed or not np.isfinite(inner):
        return None
    # Any place that saves nearly as much will do, which leaves room for a number that reads well.
    worse = np.flatnonzero(saved < saved[best] - least_gain / 2)
    start, end = worse[worse < best].max(initial=-1) + 1, worse[worse > best].min(initial=len(saved))
    return readable_face(*np.sort(outward * edges[[start, end]]).tolist())


def _savings(stakes: _Stakes, feature: int, side: Side, now: float) -> tuple[Floats, Floats]:
    """The depths, outward along a face, of the visits that it could pass; and what it saves just short of each.

    The last saving is for a place past them all. Precedents stop it a little later than their guard cubes would.
    """
    values = stakes.columns[feature]
    is_past = values > now if side == "upper" else values <= now
    rows = np.flatnonzero(is_past == stakes.is_outside)  # No other face keeps these out.
    depths, gain = values[rows] * (1.0 if side == "upper" else -1.0), stakes.gain[rows]
    inner, outer = depths[gain == np.inf].max(initial=-np.inf), depths[gain == -np.inf].min(initial=np.inf)
    free = np.flatnonzero((inner < depths) & (depths < outer))
    # A coarse sensor gives many states one depth, and no face can part those.
    depths, places = np.unique(depths[free], return_inverse=True)
    saved = np.concatenate([[0.0], np.bincount(places, gain[free]).cumsum()])
    return depths, saved - gain[free][~is_past[rows[free]]].sum()
