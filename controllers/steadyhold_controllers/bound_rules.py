"""A rule list mapped onto a scenario's features and actions, for the loop, the proof, the window and the report."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_recognizer.names import Actions, action_indices, feature_columns
from steadyhold_recognizer.rules.lookup.prediction import look_up
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_recognizer.signals import LinearSignal, Signal, extend


class EstimatorRounding(NamedTuple):
    """What exported code may add to an estimator's values, while its readings and then its state are in a box."""

    covered: Floats
    first_step: Floats
    each_step: Floats
    """These two are added to its state,"""
    seen: Floats
    """and this to what the rules are shown."""


class Rounding(NamedTuple):
    """How far exported code may read each feature and signal from its value, while the features are in a box."""

    errors: Floats
    covered: Floats
    estimator: EstimatorRounding | None = None

    @property
    def arrays(self) -> tuple[Floats, ...]:
        return self.errors, self.covered, *(self.estimator or ())


class DecisionList(NamedTuple):
    """The first rule with `lower < x <= upper` decides, where x is the scenario's features and then the signals."""

    lower: Floats
    upper: Floats
    actions: Integers
    signals: tuple[Signal, ...] = ()
    columns: tuple[int, ...] = ()
    """The features that the signals take, in order."""
    rounding: Rounding | None = None

    @property
    def slack(self) -> Floats:
        """How far each column may be misread."""
        return np.zeros(self.lower.shape[1]) if self.rounding is None else self.rounding.errors

    @property
    def estimator_rounding(self) -> EstimatorRounding | None:
        return None if self.rounding is None else self.rounding.estimator

    def has_slack_for(self, box: Floats) -> bool:
        """Whether `slack` holds for all readings in this box."""
        if self.rounding is None:
            return True
        least, most = self.rounding.covered
        return bool(((least <= box) & (box <= most)).all())

    @property
    def weights(self) -> Floats:
        """[signal, feature]; all zero for a signal that is not linear."""
        weights = np.zeros((len(self.signals), self.lower.shape[1] - len(self.signals)))
        for row, signal in zip(weights, self.signals, strict=True):
            if isinstance(signal, LinearSignal):
                row[list(self.columns)] = signal.coefficients
        return weights

    def extended(self, states: Floats) -> Floats:
        own = states[:, list(self.columns)]
        return np.column_stack([states, *(signal.values(own) for signal in self.signals)])

    def admitting(self, states: Floats) -> Flags:
        """Which rules (columns) hold each row of `states`, whether or not an earlier one does."""
        values = self.extended(states)[:, None]
        return np.asarray(((self.lower < values) & (values <= self.upper)).all(axis=2))


class BoundRules:
    """States are rows of the scenario's features, and actions are places among the scenario's."""

    def __init__(self, recognizer: Recognizer, features: Sequence[str], actions: Actions) -> None:
        if not hasattr(recognizer, "law"):
            raise InputError("The recognizer has no rules yet. Call its fit(states, actions) first.")
        self.recognizer, self.features = recognizer, tuple(features)
        self.columns = feature_columns(recognizer.feature_names, features)
        """Where each of the recognizer's features is among the scenario's."""
        own, of_label = recognizer.boxes, np.array(action_indices(recognizer.labels, actions), np.int64)
        faces = self.placed(own.lower, -np.inf), self.placed(own.upper, np.inf)
        self.flat = DecisionList(*faces, of_label[own.actions], recognizer.signals, tuple(self.columns))

    def placed(self, values: Floats, unread: Any) -> Floats:
        """From the recognizer's order to the scenario's, with `unread` for the features that it does not read.

        Values for signals stay at the end.
        """
        full, count = np.full((*values.shape[:-1], len(self.features)), unread), len(self.columns)
        full[..., self.columns] = values[..., :count]
        return np.concatenate([full, values[..., count:]], axis=-1)

    def rule_of(self, states: Floats) -> Integers:
        """The place in `flat` of the rule that decides each row; -1 where a signal has no finite value."""
        table = extend(states[:, self.columns], self.flat.signals)
        found, are_finite = look_up(
            self.recognizer.decider.index, table, np.arange(len(self.flat.actions), dtype=np.int64)
        )
        return found if are_finite else np.where(np.isfinite(table).all(axis=1), found, -1)

    def actions_at(self, states: Floats) -> Integers:
        """Where a signal has no value it is that of the last rule, as in the loop."""
        return self.flat.actions[self.rule_of(states)]

    def firings(self, states: Floats) -> Integers:
        """On how many of `states` each of the recognizer's `rules` fires."""
        fired = self.recognizer.rules_of_boxes[self.rule_of(states)]
        return np.bincount(fired.ravel(), minlength=len(self.recognizer.rules))

    @property
    def column_names(self) -> list[str]:
        """The recognizer's, with the features spelt as in the scenario."""
        return [
            *(self.features[column] for column in self.columns),
            *(each.name for each in self.flat.signals),
        ]
