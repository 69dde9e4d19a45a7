"""A rule list as the two tables that exported C runs through, what C makes of them, and how far it can err."""

import math
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from steadyhold.export.number_formats import MOST_COUNTS, NumberFormat, steps_for
from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_recognizer.signals import LinearSignal

HEADROOM = 16
"""Fixed point spans at least so many times the range of the precedents."""

_FLOAT_ROUNDING, _FLOAT_UNDERFLOW = 2.0**-24, 2.0**-126
_ORDINARY = 2.0**80  # Sizes from its reciprocal to it leave a float room for products and sums.


class Term(NamedTuple):
    """Adds `weight` times a feature to a signal's column. In fixed point the weight is in units of 2⁻³²."""

    weight: Any
    feature: int
    column: int


class Comparison(NamedTuple):
    """Each way leads to a later comparison, or else to the count of them all plus the list's result."""

    face: int
    column: int
    if_at_most: int
    if_above: int


class Tabulated:
    def __init__(self, recognizer: Recognizer, number: NumberFormat) -> None:
        self.recognizer, self.number = recognizer, number
        self.features = len(recognizer.feature_names)
        self.weights = np.zeros((len(recognizer.signals), self.features))
        self.expressions: dict[int, Any] = {}
        """The signals that are no weighted sum, by column."""
        for place, signal in enumerate(recognizer.signals):
            if isinstance(signal, LinearSignal):
                self.weights[place] = signal.coefficients
            else:
                self.expressions[self.features + place] = signal
        self.reach = np.abs(recognizer.range).max(axis=0)
        """The size of each feature among the precedents."""
        self._check()
        self.steps = self._steps()
        """What a stored 1 stands for in each column."""
        self.terms = [self._term(*place) for place in np.argwhere(self.weights).tolist()]
        self.comparisons: list[Comparison] = []
        self.firsts: list[int] = []
        """For each rule, its first comparison, if it has one."""
        self.roots = self._link()

    @property
    def limits(self) -> Floats:
        """Beyond these the features saturate, or a float may overflow."""
        steps = self.steps[: self.features]
        return steps * (MOST_COUNTS - 128) if self.number.is_fixed else steps * _ORDINARY

    def stored(self, states: Floats) -> Any:
        return self.number.stored(states, self.steps[: self.features])

    def columns(self, stored: Any) -> Any:
        """The stored features and signals, for rows of stored features."""
        values = np.zeros((len(stored), len(self.steps)), self.number.dtype)
        values[:, : self.features] = stored
        with np.errstate(all="ignore"):
            for weight, feature, column in self.terms:
                product = weight * values[:, feature]
                values[:, column] += product >> 32 if self.number.is_fixed else product
            for column, signal in self.expressions.items():
                values[:, column] = signal.values(np.asarray(stored, float))
        return values

    def decisions(self, stored: Any) -> Integers:
        """What C returns for each row of stored features, but for the rounding inside an expression."""
        values, count = self.columns(stored), len(self.comparisons)
        ranks, total = self.number.ranks(values), np.zeros(len(values), np.int64)
        face, column, if_at_most, if_above = np.array(self.comparisons, np.int64).reshape(-1, 4).T
        for root in self.roots:
            at = np.full(len(values), root)
            while len(rows := np.flatnonzero(at < count)):
                now = at[rows]
                at[rows] = np.where(ranks[rows, column[now]] > face[now], if_above[now], if_at_most[now])
            total += at - count
        return np.where(np.isfinite(values).all(axis=1), self.recognizer.law.table.ravel()[total], -1)

    def rounding(self, reach: Floats) -> Floats:
        """How far from its exact value C may read each column, where no feature is larger than `reach`.

        It allows for a reading that passed through a float, and was then cut or rounded to a count.
        """
        if self.number.name == "double":
            return np.zeros(len(self.steps))
        sizes, counts = np.abs(self.weights), np.count_nonzero(self.weights, axis=1)
        of_features = _FLOAT_ROUNDING * reach + _FLOAT_UNDERFLOW
        if self.number.is_fixed:
            of_features += self.steps[: self.features]
            # A term is cut by less than a step, and its weight is off by at most half a step at the limit.
            of_sums = 1.5 * counts * self.steps[self.features :]
        else:
            growth = (1 + _FLOAT_ROUNDING) ** (counts + 1) - 1
            of_sums = growth * (sizes @ (reach + of_features)) + 2 * counts * _FLOAT_UNDERFLOW
        errors = np.concatenate([of_features, sizes @ of_features + of_sums]) * (1 + 1e-6)
        errors[list(self.expressions)] = np.inf
        return errors

    def _check(self) -> None:
        if self.number.is_fixed and self.expressions:
            name = next(iter(self.expressions.values())).name
            raise InputError(f"The signal {name} is no weighted sum, so int32 cannot compute it. Use float.")
        sizes = np.abs(np.append(self.reach, self.weights))
        if (
            self.number.bits == 32
            and (sizes > _ORDINARY).any() | ((sizes > 0) & (sizes < 1 / _ORDINARY)).any()
        ):
            raise InputError(
                f"The features and weights have sizes from {sizes[sizes > 0].min():.3g} to {sizes.max():.3g}, which "
                f"{self.number.name} cannot hold. Change their units, or use double."
            )

    def _steps(self) -> Floats:
        if not self.number.is_fixed:
            return np.ones(self.features + len(self.weights))
        steps = steps_for(HEADROOM * self.reach)
        # With room for twice the greatest sum of any 32-bit features, nothing can wrap.
        return np.concatenate([steps, steps_for(2.001 * 2.0**31 * (np.abs(self.weights) @ steps))])

    def _term(self, signal: int, feature: int) -> Term:
        weight, column = self.weights[signal, feature], self.features + signal
        if self.number.is_fixed:
            return Term(round(weight * self.steps[feature] / self.steps[column] * 2**32), feature, column)
        return Term(self.number.dtype(weight), feature, column)

    def _link(self) -> list[int]:
        """Lay out each rule's faces in order. One that fails leads to the next rule that might still match."""
        law, roots = self.recognizer.law, []
        count = int(law.faces.sum())
        for place, each in enumerate(law.lists):
            lower, upper, levels = each.boxes
            stride, first = math.prod(law.table.shape[place + 1 :]), len(self.comparisons)
            sides = [np.argwhere(np.isfinite(box).T).tolist() for box in zip(lower, upper, strict=True)]
            firsts = list(accumulate(map(len, sides), initial=first))
            results = [count + stride * level for level in levels.tolist()]
            entries = [firsts[rule] if faces else results[rule] for rule, faces in enumerate(sides)]
            for rule, faces in enumerate(sides):
                for number, (column, is_upper) in enumerate(faces, 1):
                    face = (upper if is_upper else lower)[rule, column]
                    could_match = upper[rule:, column] > face if is_upper else lower[rule:, column] < face
                    failed = entries[rule + int(could_match.argmax())]
                    passed = firsts[rule] + number if number < len(faces) else results[rule]
                    ways = (passed, failed) if is_upper else (failed, passed)
                    self.comparisons.append(
                        Comparison(self.number.face(face, self.steps[column]), column, *ways)
                    )
            self.firsts += firsts[:-1]
            roots.append(entries[0])
        return roots
