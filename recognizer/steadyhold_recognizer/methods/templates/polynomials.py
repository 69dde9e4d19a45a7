"""Deciding by polynomials of the features, and printing them."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.jit.kernels import kernel
from steadyhold_recognizer.classifier import Chooser, Classifier
from steadyhold_recognizer.methods.templates.monomials import add_polynomials, word
from steadyhold_recognizer.states import number
from steadyhold_recognizer.stored_arrays import whole_numbers


class _PolynomialTables(NamedTuple):
    exponents: Integers
    coefficients: Floats
    levels: Floats


class PolynomialClassifier(Classifier):
    """Features are scaled to [-1, 1] and clipped there, since a polynomial runs wild outside its sample."""

    reach = 1.0
    stored: ClassVar = {
        "exponents": ("terms", "features"),
        "coefficients": ("polynomials", "terms"),
        "levels": ("labels", "axes"),
    }
    exponents: Integers
    coefficients: Floats
    levels: Floats
    """Each label's level on each axis: the label nearest to the axes' polynomials wins. With no axes, each label
    has a polynomial, and the highest wins."""

    @property
    def coefficient_count(self) -> int:
        return int(np.count_nonzero(self.coefficients))

    @property
    def size(self) -> str:
        return f"{self.coefficient_count:,} coefficients"

    def compiled(self) -> tuple[Chooser, Any]:
        arrays = self.exponents, self.coefficients, self.levels
        return choose, _PolynomialTables._make(map(np.ascontiguousarray, arrays))

    def describe(self) -> list[str]:
        """The law as a formula. Its numbers are exact."""
        names = [f"{name}'" for name in self.feature_names]
        lines = [
            f"{names[k]} = clip({_shifted(self.feature_names[k], self.centre[k])} / {number(self.spread[k])}, -1, 1)"
            for k in np.flatnonzero(self.exponents.any(axis=0))
        ]
        sums = [self._sum(row, names) for row in self.coefficients]
        if not self.levels.shape[1]:
            scores = [f"score({label}) = {text}" for label, text in zip(self.labels, sums, strict=True)]
            return [*lines, *scores, "The action is the one with the highest score."]
        axes = self._axis_names()
        lines += [f"{axis} = {text}" for axis, text in zip(axes, sums, strict=True)]
        places = [", ".join(map(number, levels)) for levels in self.levels]
        if places == list(map(str, self.labels)):
            return [*lines, f"The action is the nearest to {axes[0]} of {', '.join(places)}."]
        listed = "; ".join(f"{label} ({place})" for label, place in zip(self.labels, places, strict=True))
        return [*lines, f"The action is the nearest to ({', '.join(axes)}) of: {listed}."]

    def _axis_names(self) -> Sequence[str]:
        return [f"u{axis + 1}" for axis in range(self.levels.shape[1])]

    def _sum(self, coefficients: Floats, names: Sequence[str]) -> str:
        text = "".join(
            f" {'-' if value < 0 else '+'} "
            + "*".join(filter(None, [number(abs(value)), word(powers, names)]))
            for value, powers in zip(coefficients, self.exponents, strict=True)
            if value
        )
        return "-" + text[3:] if text.startswith(" -") else text[3:] or "0"

    def _scaling(self, states: Floats) -> tuple[Floats, Floats]:
        """The range, widened a little to numbers that are short to print."""
        half = self.most / 2 - self.least / 2
        half[half == 0] = 1.0
        digits = (1 - np.floor(np.log10(half))).astype(int).tolist()
        centre = np.array(list(map(round, (self.least / 2 + self.most / 2).tolist(), digits))) + 0.0
        reach = np.maximum(np.maximum(self.most - centre, centre - self.least), half).tolist()
        rounded = [(round(value, places), value, places) for value, places in zip(reach, digits, strict=True)]
        return centre, np.array([up if up >= value else round(up + 10.0**-n, n) for up, value, n in rounded])

    def _restore(self) -> None:
        self.exponents = whole_numbers("exponents", self.exponents, 0, 20)
        if len(self.coefficients) != (self.levels.shape[1] or len(self.labels)):
            raise ValueError("coefficients should have a row for each axis, or else for each label")


def _shifted(name: str, centre: float) -> str:
    return f"({name} {'-' if centre > 0 else '+'} {number(abs(centre))})" if centre else name


@kernel
def choose(tables: _PolynomialTables, points: Floats, out: Integers) -> None:
    (labels, axes), lanes = tables.levels.shape, len(out)
    values = np.zeros((len(tables.coefficients) + 2, lanes))
    add_polynomials(tables.exponents, tables.coefficients, points, values)
    best, score = values[-2], values[-1]
    for label in range(labels):
        for lane in range(lanes):
            score[lane] = 0.0 if axes else values[label, lane]
        for axis in range(axes):
            value, level = values[axis], tables.levels[label, axis]
            for lane in range(lanes):
                score[lane] -= (value[lane] - level) ** 2
        for lane in range(lanes):
            wins = (label == 0) | (score[lane] > best[lane])
            best[lane] = score[lane] if wins else best[lane]
            out[lane] = label if wins else out[lane]
