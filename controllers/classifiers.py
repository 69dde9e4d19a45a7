"""Flying a classifier: its features are matched to the scenario's, and its labels to the actions."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from controllers.controller import batch_policy
from recognizer.boxes import Boxes
from recognizer.errors import InputError, suggest
from recognizer.index import build_index
from recognizer.lookup import Index, first_rules
from recognizer.rule_list import Recognizer
from sim.arrays import Floats, Indices
from sim.loop import Policy
from steadyhold_jit import each_lane, inline, kernel


def feature_columns(own: Sequence[str], scenario: Sequence[str]) -> list[int]:
    """Which of the scenario's features each of a classifier's is: by name if all names match, else by place."""
    if set(own) <= set(scenario):
        return [scenario.index(name) for name in own]
    if len(own) != len(scenario) or any(
        name in scenario and name != at for name, at in zip(own, scenario, strict=True)
    ):
        raise InputError(
            f"The controller reads {', '.join(own)}, but the scenario's features are {', '.join(scenario)}. "
            "Use one made for this scenario, or name its features alike."
        )
    return list(range(len(own)))


def action_index(label: Any, names: Sequence[str]) -> int:
    """A label is an action's name or, where no action is named by a number, its place from 0."""
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, str) and label in names:
        return names.index(label)
    if type(label) in (int, float):
        numbers = [_number(name) for name in names]
        if label in numbers:
            return numbers.index(label)
        if all(number is None for number in numbers) and label in range(len(names)):
            return int(label)
    raise InputError(
        f"The controller gives {label!r}, which is not one of the actions. {suggest(str(label), names)}"
    )


def label_of(action: int, labels: Sequence[Any], names: Sequence[str]) -> Any:
    """The label, of the same sort as `labels`, that `action_index` turns into `action`."""
    known = {action_index(label, names): label for label in labels}
    if isinstance(labels[0], str) or action in known:
        return known.get(action, names[action])
    return action if (number := _number(names[action])) is None else number


def classifier_policy(model: Any, features: Sequence[str], actions: Sequence[str]) -> Policy:
    """A rule list flies in the compiled loop; anything else with `predict` is called once a step for all runs."""
    if isinstance(model, Recognizer):
        return rule_list_policy(model, features, actions)
    columns = feature_columns(getattr(model, "feature_names", features), features)

    def choose(states: Floats) -> Any:
        labels, places = np.unique(model.predict(states[:, columns]), return_inverse=True)
        return np.array([action_index(label, actions) for label in labels])[places]

    return batch_policy(choose)


class _RuleTables(NamedTuple):
    actions: Index
    """The rules' index, with each rule's action in its place."""
    least: Floats
    most: Floats


def rule_list_policy(recognizer: Recognizer, features: Sequence[str], actions: Sequence[str]) -> Policy:
    if not hasattr(recognizer, "boxes"):
        raise InputError("The recognizer has no rules yet. Call its fit(states, actions) first.")
    columns = feature_columns(recognizer.feature_names, features)

    def spread(values: Floats, open_face: float) -> Floats:
        full = np.full((*values.shape[:-1], len(features)), open_face)
        full[..., columns] = values
        return full

    boxes, (least, most) = recognizer.boxes, recognizer.range
    action_of_label = np.array([action_index(label, actions) for label in recognizer.labels], np.int32)
    as_given = columns == list(range(len(features)))
    index = (
        recognizer.index
        if as_given
        else build_index(Boxes(spread(boxes.lower, -np.inf), spread(boxes.upper, np.inf), boxes.actions))
    )
    to_actions = index._replace(rules=action_of_label[boxes.actions].take(index.rules))
    tables = _RuleTables(to_actions, spread(least, -np.inf), spread(most, np.inf))
    return Policy(decide_by_rules, tables, memory_rows=1, counters=("steps_out_of_range",))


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


def _number(name: str) -> float | None:
    try:
        return float(name)
    except ValueError:
        return None
