"""Flying a classifier: its features are matched to the scenario's, and its labels to the actions."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from steadyhold_controllers.bound_rules import BoundRules
from steadyhold_controllers.controller import batch_policy
from steadyhold_core.arrays import Floats, Indices
from steadyhold_core.jit.kernels import each_lane, inline, kernel
from steadyhold_recognizer.names import Actions, action_index, action_indices, feature_columns, model_features
from steadyhold_recognizer.rules.index import build_index
from steadyhold_recognizer.rules.lookup import Index, first_rules
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_sim.loop.policy import Policy


def classifier_policy(model: Any, features: Sequence[str], actions: Actions) -> Policy:
    """Anything with `predict` is called once a step for all runs."""
    return batch_policy(chooser(model, features, actions))


def chooser(model: Any, features: Sequence[str], actions: Actions) -> Callable[[Floats], Any]:
    """Turn a model with `predict` into a function from rows of `features` to places among `actions`."""
    own = model_features(model, features)
    columns = feature_columns(own, features)
    labels = list(getattr(model, "labels", getattr(model, "classes_", ())))
    known = dict(zip(labels, action_indices(labels, actions), strict=True))
    wants_frame = hasattr(model, "feature_names_in_") and find_spec("pandas") is not None

    def choose(states: Floats) -> Any:
        rows: Any = states[:, columns]
        if wants_frame:  # A pipeline may pick its columns by name.
            rows = import_module("pandas").DataFrame(rows, columns=own)
        answers, places = np.unique(model.predict(rows), return_inverse=True)
        return np.array([known[it] if it in known else action_index(it, actions) for it in answers])[places]

    return choose


class _RuleTables(NamedTuple):
    actions: Index
    """The rules' index, with each rule's action in its place."""
    least: Floats
    most: Floats


def rule_list_policy(recognizer: Recognizer, features: Sequence[str], actions: Actions) -> Policy:
    return bound_policy(BoundRules(recognizer, features, actions))


def bound_policy(rules: BoundRules) -> Policy:
    as_given = rules.columns == list(range(len(rules.features)))
    index, (least, most) = (
        rules.recognizer.index if as_given else build_index(rules.boxes),
        rules.recognizer.range,
    )
    to_actions = index._replace(rules=rules.boxes.actions.astype(np.int32).take(index.rules))
    tables = _RuleTables(to_actions, rules.placed(least, -np.inf), rules.placed(most, np.inf))
    return Policy(decide_by_rules, tables, {"steps_out_of_range": 1}, ("steps_out_of_range",))


@partial(kernel, allocates=False)
def decide_by_rules(tables: _RuleTables, memory: Floats, measured: Floats, action: Indices) -> None:
    first_rules(tables.actions, measured, action)
    for feature in range(len(measured)):
        strays = 0
        for lane in each_lane(len(action)):
            strays += _is_out_of_range(tables, measured, feature, lane)
        if strays:  # It is rare, and counting a step once for all its features is slower.
            _count_out_of_range(tables, measured, memory[0])
            break


@inline
def _count_out_of_range(tables: _RuleTables, measured: Floats, steps: Floats) -> None:
    for lane in range(len(steps)):
        for feature in range(len(measured)):
            if _is_out_of_range(tables, measured, feature, lane):
                steps[lane] += 1
                break


@inline
def _is_out_of_range(tables: _RuleTables, measured: Floats, feature: int, lane: int) -> Any:
    value = measured[feature, lane]
    return (value < tables.least[feature]) | (value > tables.most[feature])
