"""Proposing sparse linear signals with short coefficients, from the borders between pairs of actions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_recognizer.names import unit_of
from steadyhold_recognizer.precedents import Precedents
from steadyhold_recognizer.rules.learning.polytopes import Effort, Parting, Polytope
from steadyhold_recognizer.signals import LinearSignal, Signal, free_names

_MOST_ACTIONS = 8
_MOST_SIGNALS = 16
_FEWEST_ON_A_SIDE = 5
_STEPS, _STEPS_A_FEATURE = 700, 60
_NEAREST = 3000
"""A border is placed finely by so many precedents, those nearest to it."""
_PARALLEL = 0.95
"""Borders whose sums are correlated so well may share a signal."""
_NEARLY_EXACT, _MOST_TERMS_TO_BE_EXACT = 0.06, 3
_MOST_DIGITS = 6
_LARGEST_VALUE = 1e100


class _Border(NamedTuple):
    """The precedents that a face should part."""

    rows: Integers
    is_above: Flags


class _Direction(NamedTuple):
    weights: Floats
    """Of the standardized features."""
    borders: list[_Border]


def proposed_signals(known: Precedents, sampled: Integers, names: Sequence[str]) -> list[LinearSignal]:
    """Find the borders among the `sampled` precedents, and place them among all. They have no names yet."""
    usable = np.abs(known.range).max(axis=0) < _LARGEST_VALUE
    usable[usable] = known.states[:, usable].std(axis=0) > 1 / _LARGEST_VALUE
    if usable.sum() < 2:
        return []
    values = known.states[:, usable]
    spread = values.std(axis=0)
    points = np.column_stack([(values - values.mean(axis=0)) / spread, np.ones(len(values))])
    directions: list[_Direction] = []
    for direction in _faces(known, points, sampled):
        _join(directions, direction, points[:, :-1], sampled)
    signals: dict[tuple[float, ...], LinearSignal] = {}
    for weights, borders in directions[:_MOST_SIGNALS]:
        coefficients = np.zeros(len(names))
        coefficients[usable] = _shortened(weights / spread, borders, values)
        if np.count_nonzero(coefficients) > 1 and tuple(coefficients) not in signals:
            unit = unit_of(names[(coefficients == 1).argmax()])
            signals[tuple(coefficients)] = LinearSignal("", coefficients, unit)
    return list(signals.values())


def numbered(signals: Sequence[Signal], names: Sequence[str]) -> tuple[Signal, ...]:
    """Name signals s1, s2, ..., passing over the features' `names`."""
    free = free_names(names)
    return tuple(replace(signal, name=next(free)) for signal in signals)


def _faces(known: Precedents, points: Floats, sampled: Integers) -> Iterator[_Direction]:
    """Give the sloping faces that part the commonest actions, pair by pair."""
    common = np.argsort(-known.admitting(), kind="stable")
    admits = known.sets[:, common[:_MOST_ACTIONS]].T[:, known.set_of]
    effort, is_sampled = Effort(_STEPS + _STEPS_A_FEATURE * points.shape[1]), np.zeros(len(known), bool)
    is_sampled[sampled] = True
    parted = []
    rows: Integers
    for one, other in combinations(admits, 2):
        rows = np.flatnonzero(one != other)
        seen = rows[is_sampled[rows]]
        if effort.steps > 0 and min(one[seen].sum(), other[seen].sum()) >= _FEWEST_ON_A_SIDE:
            parting = Parting(points[seen], one[seen], effort)
            if (face := parting.one_face()) is not None:
                parted.append((_Border(rows, one[rows]), parting, face))
    for (rows, is_inside), parting, face in parted:
        # Either action may be the one whose region is convex.
        turned = Parting(parting.points, ~parting.inside, effort)
        inner, outer = parting.several_faces(face), turned.several_faces(face._replace(weights=-face.weights))
        if turned.length(outer) < parting.length(inner):
            inner, is_inside = outer, ~is_inside
        yield from _sloping_faces(inner, points, rows, is_inside)


def _sloping_faces(
    polytope: Polytope, points: Floats, rows: Integers, is_inside: Flags
) -> Iterator[_Direction]:
    normals = polytope.weights / np.linalg.norm(polytope.weights[:, :-1], axis=1, keepdims=True)
    depths = normals @ points[rows].T
    for face, normal in enumerate(normals):
        if np.count_nonzero(normal[:-1]) > 1:
            others = np.delete(depths, face, axis=0).min(axis=0, initial=np.inf)
            concerned = np.flatnonzero(is_inside | (others > np.maximum(depths[face], 0)))
            nearest = concerned[np.argsort(np.abs(depths[face, concerned]))[:_NEAREST]]
            yield _Direction(normal[:-1], [_Border(rows[nearest], is_inside[nearest])])


def _join(directions: list[_Direction], new: _Direction, points: Floats, sampled: Integers) -> None:
    """Add a direction to the list, or its border to one that is there, if a single signal parts them as well."""
    new = _sharpened(new, points)
    for place, old in enumerate(directions):
        likeness = np.corrcoef(np.array([old.weights, new.weights]) @ points[sampled].T)[0, 1]
        if abs(likeness) < _PARALLEL:
            continue
        weights, ((rows, is_above),) = new.weights * np.sign(likeness), new.borders
        borders = [*old.borders, _Border(rows, is_above == (likeness > 0))]
        allowed = _with_slack(_errors(*old, points) + _errors(*new, points))
        for start in old.weights, weights, (old.weights + weights) / 2:
            joint = _sharpened(_Direction(start, borders), points)
            if _errors(*joint, points) <= allowed:
                directions[place] = joint
                return
    directions.append(new)


def _sharpened(direction: _Direction, points: Floats) -> _Direction:
    """Turn a direction, by logistic regression, so that it parts all its borders exactly if it can.

    It takes a few more terms if that leaves no error, but no more than there were: an error costs a rule.
    """
    borders, features, errors = direction.borders, points.shape[1], _errors(*direction, points)
    offsets = np.repeat(np.eye(len(borders)), [len(border.rows) for border in borders], axis=0)
    rows, is_above = map(np.concatenate, zip(*borders, strict=True))
    parting = Parting(np.hstack([points[rows], offsets]), is_above, Effort(0))
    fit = parting.fitted(np.append(direction.weights, np.ones(len(borders)))[None] * 1e-9, 0.0)
    if (left := _errors(fit.weights[0, :features], borders, points)) <= errors:
        direction, errors = _Direction(fit.weights[0, :features], borders), left
    spare = min(errors, _MOST_TERMS_TO_BE_EXACT, features - int(np.count_nonzero(direction.weights)))
    for _ in range(spare if errors < _NEARLY_EXACT * len(rows) else 0):
        fit = parting.with_a_term_more(fit)
        if not _errors(fit.weights[0, :features], borders, points):
            direction = _Direction(fit.weights[0, :features], borders)
            break
    return direction._replace(weights=direction.weights / np.linalg.norm(direction.weights))


def _errors(weights: Floats, borders: list[_Border], values: Floats) -> int:
    """Count the precedents on the wrong side, with the best threshold for each border."""
    used, errors = np.flatnonzero(weights), 0
    for rows, is_above in borders:
        sums = values[rows[:, None], used] @ weights[used]
        order = sums.argsort()
        passed = np.where(is_above[order], 1, -1).cumsum()[:-1]
        errors += int((~is_above).sum() + passed[np.diff(sums[order]) > 0].min(initial=0))
    return errors


def _with_slack(errors: int) -> int:
    """Where a border is not exact anyway, a few errors more are no reason for more signals or digits."""
    return errors + errors // 8


def _shortened(weights: Floats, borders: list[_Border], values: Floats) -> Floats:
    """Give the coefficients with the fewest digits that part the borders as well. One of them is 1."""
    used, allowed = np.flatnonzero(weights), _with_slack(_errors(weights, borders, values))

    def serves(coefficients: Floats, pivot: int) -> bool:
        return _errors(coefficients * np.sign(weights[pivot]), borders, values) <= allowed

    pivots = used[np.argsort(-np.abs(weights[used]) * values[borders[0].rows][:, used].std(axis=0))].tolist()
    for digits in range(1, _MOST_DIGITS + 1):
        options = [
            (np.array([_rounded(it, digits) for it in weights / weights[pivot]]), pivot) for pivot in pivots
        ]
        short, pivot = next((option for option in options if serves(*option)), options[0])
        if serves(short, pivot):
            break
    for feature in reversed(pivots):
        for fewer in range(1, digits):
            trial = short.copy()
            trial[feature] = _rounded(weights[feature] / weights[pivot], fewer)
            if serves(trial, pivot):
                short = trial
                break
    return short


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
