"""The general model, in exact arithmetic: operators turn a state into estimates, and a rule into answers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from steadyhold_core.arrays import Flags, Floats
from steadyhold_core.errors import InputError
from steadyhold_recognizer.precedents import gather
from steadyhold_recognizer.states import Label, as_one_state, as_training_table, name_features

Number = int | float | Fraction


@dataclass(frozen=True, eq=False)
class Sample:
    """Objects, and the classes that each belongs to. Classes may overlap."""

    objects: Floats
    """Shape (objects, features)."""
    member: Flags
    """Shape (objects, classes)."""
    labels: tuple[Label, ...]

    @classmethod
    def of(cls, states: ArrayLike, actions: ArrayLike) -> Self:
        """Make a sample from a table. A state listed with several actions is one object, in its commonest classes."""
        table, _, labels, codes = as_training_table(states, actions, None)
        merged = gather(table, codes, len(table), None, 0.0)
        return cls(merged.states, merged.admissible, labels)

    @cached_property
    def exact(self) -> list[list[Fraction]]:
        return [list(map(Fraction, row)) for row in self.objects.tolist()]


class _Evaluation:
    """One state's estimates, each worked out once however many terms share it."""

    def __init__(self, training: Sample, state: Sequence[Fraction]) -> None:
        self.training, self.state = training, state
        self._known: dict[tuple[Operator, int], Fraction] = {}

    def __call__(self, operator: "Operator", j: int) -> Fraction:
        if (operator, j) not in self._known:
            self._known[operator, j] = operator.estimate(self, j)
        return self._known[operator, j]


class Operator(ABC):
    """Gives a state an estimate for each class. Operators add, scale and multiply entry by entry."""

    def estimates(self, training: Sample, state: ArrayLike) -> list[Fraction]:
        values = _one_state(state, training)
        evaluate = _Evaluation(training, list(map(Fraction, values.tolist())))
        return [evaluate(self, j) for j in range(len(training.labels))]

    @abstractmethod
    def estimate(self, evaluate: _Evaluation, j: int) -> Fraction: ...

    @property
    @abstractmethod
    def degree(self) -> int:
        """The degree as a polynomial of elementary operators."""

    def __add__(self, other: "Operator | Number") -> "Operator":
        return Sum([self, _as_operator(other)])

    def __mul__(self, other: "Operator | Number") -> "Operator":
        return Product([self, _as_operator(other)])

    def __sub__(self, other: "Operator | Number") -> "Operator":
        return self + other * -1

    def __rsub__(self, other: Number) -> "Operator":
        return self * -1 + other

    __radd__ = __add__
    __rmul__ = __mul__


class Elementary(Operator):
    """One estimate-calculating operator.

    On each of the `supports` (sets of features), a state is close to a training object if at most `failures`
    of |x_k − a_k| ≤ `epsilon[k]` fail. Class j gets γ_i p(Ω) `switches[0]` / `norms[0]` for each close object
    of its own, and γ_i p(Ω) `switches[1]` / `norms[1]` for each other object that is not close. γ_i is
    `object_weights[i]`, or `other_weight` if that lacks i; p(Ω) sums `feature_weights` (or ones) over Ω.
    """

    def __init__(
        self,
        supports: Iterable[Iterable[int]],
        epsilon: Iterable[Number],
        *,
        failures: int = 0,
        object_weights: Mapping[int, Number] | None = None,
        other_weight: Number = 1,
        feature_weights: Iterable[Number] | None = None,
        switches: tuple[int, int] = (1, 1),
        norms: tuple[Number, Number] = (1, 1),
    ) -> None:
        self.supports = [sorted(set(support)) for support in supports]
        self.epsilon = [value if value == math.inf else _exact(value) for value in epsilon]
        features = len(self.epsilon)
        weights = [1] * features if feature_weights is None else list(map(_exact, feature_weights))
        if len(weights) != features or any(k not in range(features) for each in self.supports for k in each):
            raise InputError(
                f"There are {features} thresholds, so give {features} feature weights, "
                f"and support sets of features from 0 to {features - 1}."
            )
        if failures < 0 or not set(switches) <= {0, 1} or min(norms) <= 0:
            raise InputError("Give failures of 0 or more, switches of 0 or 1, and positive norms.")
        self.failures = failures
        self.object_weights = {i: _exact(weight) for i, weight in (object_weights or {}).items()}
        self.other_weight = _exact(other_weight)
        self._support_weights = [sum(weights[k] for k in support) for support in self.supports]
        self._own, self._foreign = (
            switch / _exact(norm) for switch, norm in zip(switches, norms, strict=True)
        )

    @property
    def degree(self) -> int:
        return 1

    def estimate(self, evaluate: _Evaluation, j: int) -> Fraction:
        training, state = evaluate.training, evaluate.state
        objects = range(len(training.objects))
        if len(self.epsilon) != len(state) or any(i not in objects for i in self.object_weights):
            raise InputError(f"The operator does not fit {len(objects)} objects of {len(state)} features.")
        total = Fraction(0)
        for i in objects if self.other_weight else self.object_weights:
            own, anchor = bool(training.member[i, j]), training.exact[i]
            for support, weight in zip(self.supports, self._support_weights, strict=True):
                close = sum(abs(state[k] - anchor[k]) > self.epsilon[k] for k in support) <= self.failures
                if close == own:
                    vote = self._own if own else self._foreign
                    total += self.object_weights.get(i, self.other_weight) * weight * vote
        return total


class Constant(Operator):
    def __init__(self, value: Number) -> None:
        self.value = _exact(value)

    @property
    def degree(self) -> int:
        return 0

    def estimate(self, evaluate: _Evaluation, j: int) -> Fraction:
        return self.value


class _Compound(Operator):
    def __init__(self, parts: Iterable[Operator]) -> None:
        self.parts = list(parts)

    @cached_property
    def degree(self) -> int:
        return max((part.degree for part in self.parts), default=0)


class Sum(_Compound):
    def __add__(self, other: Operator | Number) -> Operator:
        return Sum([*self.parts, _as_operator(other)])  # Flat, so that a long sum does not nest deep.

    def estimate(self, evaluate: _Evaluation, j: int) -> Fraction:
        return sum((evaluate(term, j) for term in self.parts), Fraction(0))


class Product(_Compound):
    def __mul__(self, other: Operator | Number) -> Operator:
        return Product([*self.parts, _as_operator(other)])

    @cached_property
    def degree(self) -> int:
        return sum(factor.degree for factor in self.parts)

    def estimate(self, evaluate: _Evaluation, j: int) -> Fraction:
        product = Fraction(1)
        for factor in self.parts:
            product *= evaluate(factor, j)
            if not product:
                break
        return product


class ByClass(_Compound):
    """Takes the estimate for class j from the j-th operator."""

    def estimate(self, evaluate: _Evaluation, j: int) -> Fraction:
        return evaluate(self.parts[j], j)


@dataclass(frozen=True)
class ThresholdRule:
    """Answers False below `low`, True above `high`, and refuses (None) from one to the other."""

    low: Number = Fraction(1, 3)
    high: Number = Fraction(2, 3)

    def __post_init__(self) -> None:
        if not self.low <= self.high:
            raise InputError(f"The thresholds are {self.low} and {self.high}. Give the lower one first.")

    def __call__(self, estimate: Fraction) -> bool | None:
        return False if estimate < self.low else True if estimate > self.high else None


@dataclass(frozen=True, eq=False)
class Algorithm:
    """An operator over a training sample, followed by a threshold rule."""

    training: Sample
    operator: Operator
    rule: ThresholdRule = ThresholdRule()
    clip: bool = False
    """Whether a state is first clipped to the training objects' range."""

    def estimates(self, state: ArrayLike) -> list[Fraction]:
        """Give the estimate for each of `training.labels`."""
        values, objects = _one_state(state, self.training), self.training.objects
        if self.clip:
            values = np.clip(values, objects.min(axis=0), objects.max(axis=0))
        return self.operator.estimates(self.training, values)

    def answers(self, state: ArrayLike) -> list[bool | None]:
        """Tell for each of `training.labels` whether the state is in that class; None is a refusal."""
        return list(map(self.rule, self.estimates(state)))

    def classes(self, state: ArrayLike) -> list[Label]:
        """Give the labels of the classes that the state is put in."""
        return [label for label, yes in zip(self.training.labels, self.answers(state), strict=True) if yes]


def _one_state(state: ArrayLike, training: Sample) -> Floats:
    return as_one_state(state, name_features(None, training.objects.shape[1])).ravel()


def _exact(value: Number) -> Fraction:
    try:
        return Fraction(value.item() if isinstance(value, np.generic) else value)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"An operator was given {value!r} in place of a finite number.") from error


def _as_operator(value: Operator | Number) -> Operator:
    return value if isinstance(value, Operator) else Constant(value)
