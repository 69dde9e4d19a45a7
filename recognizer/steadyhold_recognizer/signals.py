"""Signals: named functions of the features, which rules test as they test a feature.

A table's *extended* form has the features and then the signals as columns.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_recognizer.states import as_numbers, number

MAX_SIGNALS = 64


@dataclass(frozen=True, init=False)
class LinearSignal:
    """A weighted sum of the features, with a coefficient for each.

    Its value is defined to the bit: the nonzero terms, each rounded to a double, are added in the features' order.
    """

    name: str
    coefficients: tuple[float, ...]
    unit: str

    def __init__(self, name: str, coefficients: ArrayLike, unit: str = "") -> None:
        weights = as_numbers(coefficients, f"The coefficients of the signal {name}")
        if weights.ndim != 1 or not weights.any() or not np.isfinite(weights).all():
            raise InputError(
                f"The signal {name} has the coefficients {weights.tolist()}. "
                "Give a finite number for each feature, not all zero."
            )
        vars(self).update(name=str(name), coefficients=tuple((weights + 0.0).tolist()), unit=str(unit))

    @property
    def terms(self) -> list[tuple[int, float]]:
        """The feature and the coefficient of each term, in the order of addition."""
        return [(feature, weight) for feature, weight in enumerate(self.coefficients) if weight]

    @property
    def size(self) -> int:
        """What it adds to the count of faces."""
        return len(self.terms)

    def values(self, states: Floats) -> Floats:
        return self._sum(states, states)

    def bounds(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest value in each box. Rounding is monotonic, so corners give them exactly."""
        return self._sum(low, high), self._sum(high, low)

    def formula(self, names: Sequence[str]) -> str:
        words = [
            f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else number(abs(weight)) + ' * '}{names[k]}"
            for k, weight in self.terms
        ]
        text = " ".join(words)
        return text[2:] if text[0] == "+" else f"-{text[2:]}"

    def check(self, names: Sequence[str]) -> None:
        if len(self.coefficients) != len(names):
            raise InputError(
                f"The signal {self.name} has {len(self.coefficients)} coefficients. "
                f"Give one for each of {', '.join(names)}."
            )

    def _sum(self, if_positive: Floats, if_negative: Floats) -> Floats:
        total = np.zeros(len(if_positive))
        with np.errstate(over="ignore", invalid="ignore"):
            for feature, weight in self.terms:
                total += weight * (if_positive if weight > 0 else if_negative)[:, feature]
        return total


Signal = LinearSignal


def check_signals(given: Iterable[Signal], names: Sequence[str]) -> tuple[Signal, ...]:
    """Give the signals, if they suit features with these names."""
    signals, taken = tuple(given), set(names)
    if len(signals) > MAX_SIGNALS:
        raise InputError(f"There are {len(signals):,} signals, and the limit is {MAX_SIGNALS}.")
    for signal in signals:
        if not isinstance(signal, Signal):
            raise InputError(f"One signal is {signal!r}. Give a LinearSignal(name, coefficients).")
        if not signal.name or signal.name in taken:
            raise InputError(
                f"A signal is named {signal.name!r}. Give each a name that no feature or other signal has."
            )
        taken.add(signal.name)
        signal.check(names)
    return signals


def extend(states: Floats, signals: Sequence[Signal]) -> Floats:
    return np.column_stack([states, *(signal.values(states) for signal in signals)]) if signals else states


def extend_boxes(low: Floats, high: Floats, signals: Sequence[Signal]) -> tuple[Floats, Floats]:
    """Give closed boxes of the features with bounds on the signals too. A bound that is not known is infinite."""
    if not signals:
        return low, high
    least, most = np.transpose([signal.bounds(low, high) for signal in signals], (1, 2, 0))
    return np.hstack([low, np.fmax(least, -np.inf)]), np.hstack([high, np.fmin(most, np.inf)])
