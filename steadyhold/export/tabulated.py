"""A rule list as the tables that exported C runs through, what C makes of them, and how far it can err."""

import math
from typing import Any, NamedTuple

import numpy as np

from steadyhold.export.expression_rounding import expression_rounding
from steadyhold.export.number_formats import (
    FLOAT_ROUNDING,
    FLOAT_UNDERFLOW,
    MARGIN,
    PRODUCT_ROUNDING,
    NumberFormat,
    check_sizes,
    float_sum_rounding,
)
from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_recognizer.signals import LinearSignal

_HEADROOM = {"int32": 16, "int16": 3}
"""Counts span at least so many times the range of the precedents."""
_MOST_IGNORED_BITS = 4  # It leaves the 12 of a usual converter. A sum loses too many already.


class Face(NamedTuple):
    """It holds where its column's rank is at least `bound`; or, if it `is_upper`, where that is less."""

    bound: int
    column: int
    is_upper: bool


class TabledRule(NamedTuple):
    faces: list[Face]
    result: int
    """Those of all the lists add up to a place in the law's table."""


class Tabulated:
    """The columns are the features and then the signals. A stored x stands for `origins + steps * x`."""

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
        self._check()
        self.origins, self.steps = self._scales()
        self.stored_weights = number.weights(
            self.weights * self.steps[: self.features] / self.steps[self.features :, None]
        )
        self.column_bits = (len(self.steps) - 1).bit_length()
        self.code_bits = self.column_bits + 2
        can_spare = number.bits == 16 and self.code_bits <= _MOST_IGNORED_BITS and not recognizer.signals
        self.ignored_bits = self.code_bits if can_spare else 0
        """If any, so many low bits of each bound hold its face's code, and no comparison heeds them."""
        self.lists = [self._rules(place) for place in range(len(recognizer.law.lists))]

    def around_precedents(self, times: float) -> Floats:
        """A box of features, so many times as wide as their range. It ends where counts saturate."""
        least, most = self.recognizer.range
        middle, radius = least / 2 + most / 2, most / 2 - least / 2
        box = middle + np.outer([-times, times], np.where(radius > 0, radius, np.maximum(abs(middle), 1.0)))
        if not self.number.is_fixed:
            return np.asarray(box)
        span = self.steps * (self.number.largest * (1 - 4 * FLOAT_ROUNDING) - 2**self.ignored_bits)
        return np.asarray(box.clip(*(self.origins + np.outer([-1, 1], span))[:, : self.features]))

    @property
    def is_read(self) -> Any:
        """For each feature, whether a face or a signal depends on it."""
        flags = (self.recognizer.law.faces[: self.features] > 0) | self.weights.any(axis=0)
        for signal in self.expressions.values():
            flags[signal.expression.columns] = True
        return flags

    def stored(self, states: Floats) -> Any:
        with np.errstate(over="ignore"):
            return self.number.stored((states - self.origins[: self.features]) / self.steps[: self.features])

    def code(self, face: Face, is_last: bool) -> int:
        return face.is_upper | face.column << 1 | (not is_last) << self.code_bits - 1

    def columns(self, stored: Any) -> Any:
        """The stored features and signals, for rows of stored features."""
        values = np.zeros((len(stored), len(self.steps)), self.number.dtype)
        values[:, : self.features] = stored
        with np.errstate(all="ignore"):
            for signal, feature in np.argwhere(self.stored_weights):
                weight = self.stored_weights[signal, feature]
                values[:, self.features + signal] += self.number.product(weight, values[:, feature])
            for column, expression in self.expressions.items():
                values[:, column] = expression.values(np.asarray(stored, float))
        return values

    def decisions(self, stored: Any) -> Integers:
        """What C returns for each row of stored features, but for the rounding inside an expression."""
        values = self.columns(stored)
        ranks, total = self.number.ranks(values).T, np.zeros(len(values), np.int64)
        for rules in self.lists:
            rows = np.arange(len(values))
            for faces, result in rules:
                holds = np.all(
                    [(ranks[k, rows] >= bound) != is_upper for bound, k, is_upper in faces], axis=0
                )
                total[rows[holds]] += result
                if not len(rows := rows[~holds]):
                    break
        return np.where(np.isfinite(values).all(axis=1), self.recognizer.law.table.ravel()[total], -1)

    def rounding(self, box: Floats) -> Floats:
        """How far from its exact value C may read each column, for features in `box`. Infinite if that is unknown.

        It allows for a reading that passed through a float, and was then cut or rounded to a count.
        """
        if self.number.bits == 64:
            return np.zeros(len(self.steps))
        sizes, terms, reach = abs(self.weights), np.count_nonzero(self.weights, axis=1), abs(box).max(axis=0)
        of_features = FLOAT_ROUNDING * reach + FLOAT_UNDERFLOW
        if self.number.is_fixed:
            of_features += (1 + 2**self.ignored_bits // 2) * self.steps[: self.features]
            of_sums = PRODUCT_ROUNDING * terms * self.steps[self.features :]
        else:
            of_sums = float_sum_rounding(sizes @ (reach + of_features), terms)
        errors = np.concatenate([of_features, sizes @ of_features + of_sums])
        for column, signal in self.expressions.items():
            errors[column] = expression_rounding(signal.expression, box)
        return np.asarray(errors * MARGIN)

    def _check(self) -> None:
        number = self.number
        if number.is_fixed and self.expressions:
            name = next(iter(self.expressions.values())).name
            raise InputError(
                f"The signal {name} is no weighted sum, so {number.name} cannot compute it. Use float."
            )
        if number.is_fixed and np.count_nonzero(self.weights, axis=1).max(initial=0) > number.largest / 8:
            raise InputError(f"A signal has too many terms for {number.name}. Use int32.")
        reach = np.abs(self.recognizer.range).max(axis=0)
        check_sizes(number, np.append(reach, self.weights), "The features and weights")

    def _scales(self) -> tuple[Floats, Floats]:
        number, columns = self.number, self.features + len(self.weights)
        if not number.is_fixed:
            return np.zeros(columns), np.ones(columns)
        limits, origins = np.array(self.recognizer.range), np.zeros(self.features)
        if number.bits == 16:  # It has no bits to spare for the way from zero.
            origins = limits.mean(axis=0).astype(np.float32).astype(float)
        reach = abs(limits - origins).max(axis=0)
        steps = number.steps_for(
            _HEADROOM[number.name] * np.where(np.ptp(limits, axis=0), reach, abs(limits[0]))
        )
        of_sums = number.sum_steps(self.weights * steps)
        return np.append(origins, self.weights @ origins), np.append(steps, np.where(of_sums, of_sums, 1.0))

    def _rules(self, place: int) -> list[TabledRule]:
        law, always = self.recognizer.law, Face(-(2 ** (self.number.bits - 1)), 0, False)
        stride, rules = math.prod(law.table.shape[place + 1 :]), []
        for *box, level in zip(*law.lists[place].boxes, strict=True):
            sides = np.argwhere(np.isfinite(box).T).tolist()
            faces = [Face(self._bound(box[side][k], k), k, bool(side)) for k, side in sides]
            rules.append(TabledRule(faces or [always], stride * int(level)))
        return rules

    def _bound(self, face: float, column: int) -> int:
        bound, unit = (
            self.number.rank_above((face - self.origins[column]) / self.steps[column]),
            2**self.ignored_bits,
        )
        return int(min((bound + unit // 2) // unit * unit, 2 ** (self.number.bits - 1) - unit))
