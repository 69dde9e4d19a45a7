"""A rule list mapped onto a scenario's features and actions, for the loop, the proof, the window and the report."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_recognizer.names import Actions, action_indices, feature_columns
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.rule_list import Recognizer


class BoundRules:
    """States are rows of the scenario's features, and actions are places among the scenario's."""

    def __init__(self, recognizer: Recognizer, features: Sequence[str], actions: Actions) -> None:
        if not hasattr(recognizer, "law"):
            raise InputError("The recognizer has no rules yet. Call its fit(states, actions) first.")
        self.recognizer, self.features = recognizer, tuple(features)
        self.columns = feature_columns(recognizer.feature_names, features)
        """Where each of the recognizer's features is among the scenario's."""
        own, of_label = recognizer.boxes, np.array(action_indices(recognizer.labels, actions), np.int64)
        self.boxes = Boxes(
            self.placed(own.lower, -np.inf), self.placed(own.upper, np.inf), of_label[own.actions]
        )

    def placed(self, values: Floats, unread: Any) -> Floats:
        """From the recognizer's order to the scenario's, with `unread` for the features that it does not read."""
        full = np.full((*values.shape[:-1], len(self.features)), unread)
        full[..., self.columns] = values
        return full

    def rule_of(self, states: Floats) -> Integers:
        return self.recognizer.rule_of(states[:, self.columns])

    def actions_at(self, states: Floats) -> Integers:
        return self.boxes.actions[self.rule_of(states)]
