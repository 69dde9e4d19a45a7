"""What the companion classifiers share: the rule list's contract of fit, predict, decide and save."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_recognizer import storage
from steadyhold_recognizer.held_out import HeldOut, hold_out
from steadyhold_recognizer.precedents import Precedents, count_errors, gather
from steadyhold_recognizer.states import (
    Label,
    as_one_state,
    as_states,
    as_training_table,
    check_labels,
    label_array,
    name_features,
    require_finite,
)
from steadyhold_recognizer.stored_arrays import damaged, read_arrays

Chooser = Callable[[Any, Floats, Integers], None]
"""(tables, points, out): write the position of a label for each column of scaled features."""

_STATES_AT_ONCE = 256
_LARGEST_VALUE = 1e150


class Classifier(ABC):
    """A subclass keeps each argument of its constructor under the same name, and learns the arrays in `stored`."""

    kind: ClassVar[str]
    stored: ClassVar[dict[str, tuple[str, ...]]]
    """Each array that is saved, with the names of its axes."""
    reach: ClassVar[float] = 1e9
    """Scaled features are clipped to this, either way."""

    labels: tuple[Label, ...]
    feature_names: tuple[str, ...]
    least: Floats
    most: Floats
    centre: Floats
    spread: Floats
    """A feature is scaled as (value - centre) / spread."""

    def fit(
        self, states: ArrayLike, actions: ArrayLike, *, feature_names: Sequence[str] | None = None
    ) -> Self:
        """Learn from `states` (rows, features) and a label for each row."""
        fitted, table, codes = self._begun(states, actions, feature_names)
        fitted._learn(table, codes)
        self.__dict__ = vars(fitted)  # Only now, so that a fit that fails loses nothing.
        return self

    def predict(self, states: ArrayLike) -> NDArray[Any]:
        """Give the action of each row of `states`."""
        codes = self._codes(self._checked(states))
        return label_array(self.labels)[codes]

    def decide(self, state: ArrayLike) -> Label:
        """Give the action of one state."""
        code = int(self._codes(self._one_state(state))[0])
        return self.labels[code]

    def errors(self, states: ArrayLike, actions: ArrayLike) -> int:
        """Count a log's rows that get another action; if no row repeats, the states that get none of theirs."""
        table = self._checked(states)
        return count_errors(table, actions, self.predict(table))

    def held_out_accuracy(
        self, states: ArrayLike, actions: ArrayLike, share: float = 0.2, confidence: float = 0.95
    ) -> HeldOut:
        """Fit a twin without a random `share` of the distinct states, and try it on those."""
        twin, table, codes = self._begun(states, actions, None)
        labels = twin.labels

        def answer(seen: Floats, seen_codes: Integers, unseen: Floats) -> Integers:
            twin.fit(seen, label_array(labels)[seen_codes])
            return np.array([labels.index(label) for label in twin.labels])[twin._codes(unseen)]

        return hold_out(_gathered(table, codes), answer, share, confidence, seed=0)

    @property
    def range(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each feature among the precedents."""
        return self.least, self.most

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    @property
    @abstractmethod
    def size(self) -> str:
        """How large the fitted classifier is, in words."""

    @abstractmethod
    def compiled(self) -> tuple[Chooser, Any]:
        """The kernel that decides, and its tables."""

    def describe(self) -> list[str]:
        return [f"{self.kind}: {self.size}"]

    def with_arrays(self, **arrays: NDArray[Any]) -> Self:
        """Give a classifier that differs in these of its stored arrays."""
        other = copy.copy(self)
        vars(other).update(arrays)
        other._restore()
        return other

    def save(self, path: PathLike) -> None:
        storage.save(path, self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """Give what `save` writes, ready for JSON."""
        self.require_fitted()
        named = {"settings": self.settings, "features": list(self.feature_names), "labels": list(self.labels)}
        return (
            storage.header(self.kind) | named | {name: getattr(self, name).tolist() for name in self._axes()}
        )

    @classmethod
    def from_dict(cls, document: Any) -> Self:
        storage.kind_of(document, [cls.kind])
        try:
            model = cls(**document["settings"])
            model.labels = check_labels(document["labels"])
            model.feature_names = name_features(document["features"], len(document["features"]))
            sizes = {"features": len(model.feature_names), "labels": len(set(model.labels))}
            if not sizes["features"] or not 0 < sizes["labels"] == len(model.labels):
                raise ValueError("it needs features, and labels that differ")
            vars(model).update(read_arrays(document, cls._axes(), sizes))
            if not (model.spread > 0).all():
                raise ValueError("spread should be positive")
            model._restore()
        except (KeyError, TypeError, ValueError) as error:
            raise damaged(error) from error
        return model

    def require_fitted(self) -> None:
        if "labels" not in vars(self):
            raise InputError(
                f"This {type(self).__name__} has learnt nothing yet. Call its fit(states, actions)."
            )

    def __str__(self) -> str:
        return "\n".join(self.describe()) if "labels" in vars(self) else repr(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.size if 'labels' in vars(self) else 'not fitted'}>"

    @abstractmethod
    def _learn(self, states: Floats, codes: Integers) -> None:
        """Set the arrays in `stored`."""

    def _restore(self) -> None:  # noqa: B027
        """Check the stored arrays, which may have been read as floats, and make what is derived from them."""

    def _scaling(self, states: Floats) -> tuple[Floats, Floats]:
        """Standardize. Dividing by the range first keeps the squares of very small or large values exact enough."""
        span = np.where(self.most > self.least, self.most - self.least, 1.0)
        unit = (states - self.least) / span
        deviation = unit.std(axis=0) * span
        return self.least + unit.mean(axis=0) * span, np.where(deviation > 0, deviation, 1.0)

    def _begun(
        self, states: ArrayLike, actions: ArrayLike, feature_names: Sequence[str] | None
    ) -> tuple[Self, Floats, Integers]:
        """A blank twin that knows the table's names, labels and scaling; and the table."""
        twin = type(self)(**self.settings)
        table, twin.feature_names, twin.labels, codes = as_training_table(states, actions, feature_names)
        twin.least, twin.most = table.min(axis=0), table.max(axis=0)
        if (largest := np.abs(table).max()) > _LARGEST_VALUE:
            raise InputError(
                f"A state holds {largest:g}, and the limit is {_LARGEST_VALUE:g}. Use other units."
            )
        twin.centre, twin.spread = twin._scaling(table)
        return twin, table, codes

    def _checked(self, states: ArrayLike) -> Floats:
        self.require_fitted()
        table = as_states(states, self.feature_names)
        require_finite(table, self.feature_names)
        return table

    def _one_state(self, state: ArrayLike) -> Floats:
        self.require_fitted()
        return as_one_state(state, self.feature_names)

    def _scaled(self, states: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.clip((states - self.centre) / self.spread, -self.reach, self.reach)

    def _codes(self, states: Floats) -> Integers:
        (choose, tables), codes = self.compiled(), np.empty(len(states), np.int32)
        points = self._scaled(states)
        for first in range(0, len(states), _STATES_AT_ONCE):
            part = slice(first, first + _STATES_AT_ONCE)
            choose(tables, np.ascontiguousarray(points[part].T), codes[part])
        return codes

    @classmethod
    def _axes(cls) -> dict[str, tuple[str, ...]]:
        return dict.fromkeys(("least", "most", "centre", "spread"), ("features",)) | cls.stored


def one_label_each(states: Floats, codes: Integers) -> tuple[Floats, Integers]:
    """The distinct states. One that admits several actions takes that of the nearest state that has only one, or
    else, if it does not admit that, the one that most states admit."""
    known = _gathered(states, codes)
    admitting = np.bincount(known.set_of) @ known.sets
    chosen, free = (known.sets * admitting).argmax(axis=1)[known.set_of], known.choices > 1
    if free.any() and not free.all():
        from scipy.spatial import KDTree

        points = known.states / known.scale
        nearby = chosen[~free][KDTree(points[~free]).query(points[free])[1]]
        chosen[free] = np.where(known.sets[known.set_of[free], nearby], nearby, chosen[free])
    return known.states, chosen


def _gathered(states: Floats, codes: Integers) -> Precedents:
    return gather(states, codes, len(states), None, 0.0)
