"""Signals: named functions of the features, which rules test as they test a feature.

A table's *extended* form has the features and then the signals as columns.
"""

import itertools
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_core.expressions import Expression, ExpressionError, quoted
from steadyhold_core.jit.kernels import each_lane, inline
from steadyhold_core.programs import compiled_values
from steadyhold_recognizer.expression_bounds import expression_bounds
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
    def features(self) -> list[int]:
        """The places of those that it uses. Each counts as a face."""
        return [feature for feature, _ in self.terms]

    def values(self, states: Floats) -> Floats:
        return self._sum(states, states)

    def bounds(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest value in each box. Rounding is monotonic, so corners give them exactly."""
        return self._sum(low, high), self._sum(high, low)

    def formula(self, names: Sequence[str]) -> str:
        words = [
            f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else number(abs(weight)) + ' * '}{quoted(names[k])}"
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


@dataclass(frozen=True)
class ExpressionSignal:
    """An expression over the features. `parse_signal` makes one."""

    name: str
    expression: Expression
    unit: str = ""

    @property
    def features(self) -> list[int]:
        return self.expression.columns

    def values(self, states: Floats) -> Floats:
        return compiled_values(self.expression, states)

    def bounds(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Safe bounds on its values in each box, or NaN where none is known."""
        return expression_bounds(self.expression, low, high)

    def formula(self, names: Sequence[str]) -> str:
        """As it was written, so with the names that it was read with."""
        return " ".join(self.expression.text.split())

    def check(self, names: Sequence[str]) -> None:
        if self.expression.names != tuple(names):
            raise InputError(
                f"The signal {self.name} was read for the features {', '.join(self.expression.names)}, "
                f"and these are {', '.join(names)}. Give its text instead, as in signals={{name: text}}."
            )


Signal = LinearSignal | ExpressionSignal
Signals = Iterable[Signal] | Mapping[str, str]
"""Signals, or the text of each by its name."""


def parse_signal(name: str, text: str, names: Sequence[str], unit: str = "") -> Signal:
    """Read a signal over features with these names. A weighted sum of them becomes a `LinearSignal`."""
    if not isinstance(text, str):
        raise InputError(f"The signal {name} is {text!r}. Give it as text, such as 'angle + 0.3 * rate'.")
    try:
        expression = Expression.parse(text, names)
    except ExpressionError as error:
        raise InputError(f"The signal {name}: {error}") from None
    if not expression.columns:
        raise InputError(f"The signal {name} is {text!r}, a constant. Use some of {', '.join(names)}.")
    weights = _coefficients(expression)
    return ExpressionSignal(name, expression, unit) if weights is None else LinearSignal(name, weights, unit)


def _coefficients(expression: Expression) -> Floats | None:
    """Give a coefficient for each feature, if the expression is their weighted sum."""
    is_constant = [step.operation == "constant" for step in expression.steps]
    for operation, operands, _ in expression.steps:
        constants = [is_constant[place] for place in operands]
        is_sum = operation in ("add", "subtract", "negative") and not any(constants)
        is_multiple = (operation == "multiply" and any(constants)) or (operation == "divide" and constants[1])
        if operands and not (is_sum or is_multiple):
            return None
    weights = expression(np.eye(len(expression.names)))
    return weights if weights.any() and np.isfinite(weights).all() else None


def check_signals(given: Signals, names: Sequence[str]) -> tuple[Signal, ...]:
    """Give the signals, if they suit features with these names."""
    if isinstance(given, Mapping):
        given = [parse_signal(str(name), text, names) for name, text in given.items()]
    is_listed = isinstance(given, Iterable) and not isinstance(given, str)
    signals: tuple[Any, ...] = tuple(given) if is_listed else (given,)
    taken = set(names)
    if len(signals) > MAX_SIGNALS:
        raise InputError(f"There are {len(signals):,} signals, and the limit is {MAX_SIGNALS}.")
    for signal in signals:
        if not isinstance(signal, Signal):
            raise InputError(
                f"One signal is {signal!r}. "
                "Give a list of LinearSignal(name, coefficients), or a dict such as {'s': 'x + 2 * y'}."
            )
        if not signal.name or signal.name in taken:
            raise InputError(
                f"A signal is named {signal.name!r}. Give each a name that no feature or other signal has."
            )
        taken.add(signal.name)
        signal.check(names)
    return signals


def weights_of(signals: Sequence[Signal], features: int) -> Floats | None:
    """Give a row of coefficients for each signal, if all are linear."""
    rows = [signal.coefficients for signal in signals if isinstance(signal, LinearSignal)]
    return np.array(rows).reshape(len(rows), features) if len(rows) == len(signals) else None


@inline
def add_sums(weights: Floats, columns: Floats, lanes: int) -> None:
    """In compiled code, fill the rows after the features with linear signals, to the bit as they are defined."""
    signals, features = weights.shape
    for signal in range(signals):
        row = features + signal
        for lane in each_lane(lanes):
            columns[row, lane] = 0.0
        for feature in range(features):
            weight = weights[signal, feature]
            for lane in each_lane(lanes if weight else 0):
                columns[row, lane] += weight * columns[feature, lane]


def extend(states: Floats, signals: Sequence[Signal]) -> Floats:
    return np.column_stack([states, *(signal.values(states) for signal in signals)]) if signals else states


def extend_boxes(low: Floats, high: Floats, signals: Sequence[Signal]) -> tuple[Floats, Floats]:
    """Give closed boxes of the features with bounds on the signals too. A bound that is not known is infinite."""
    if not signals:
        return low, high
    least, most = np.transpose([signal.bounds(low, high) for signal in signals], (1, 2, 0))
    return np.hstack([low, np.fmax(least, -np.inf)]), np.hstack([high, np.fmin(most, np.inf)])


def free_names(taken: Container[str]) -> Iterator[str]:
    """For signals that are learned: s1, s2 and so on."""
    return (name for name in map("s{}".format, itertools.count(1)) if name not in taken)
