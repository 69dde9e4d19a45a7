"""Flying a classifier: its features are matched to the scenario's, and its labels to the actions."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from steadyhold_controllers.bound_rules import BoundRules
from steadyhold_controllers.controller import batch_policy
from steadyhold_core.arrays import Floats, Indices, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.jit.arithmetic import greater
from steadyhold_core.jit.kernels import each_lane, inline, kernel, on_stack
from steadyhold_core.programs import Program, program_of, run_program
from steadyhold_recognizer.names import Actions, action_index, action_indices, feature_columns, model_features
from steadyhold_recognizer.rules.lookup import Index, first_rules
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_recognizer.signals import ExpressionSignal
from steadyhold_sim.loop.policy import Policy


def classifier_policy(model: Any, features: Sequence[str], actions: Actions) -> Policy:
    """Anything with `predict` is called once a step for all runs."""
    return batch_policy(chooser(model, features, actions))


def is_agent(model: Any) -> bool:
    """Whether it is like a model of Stable-Baselines3, whose actions are places, whatever their values."""
    return all(hasattr(model, name) for name in ("predict", "observation_space", "action_space"))


def agents_actions(agent: Any, observations: Any) -> Integers:
    return np.asarray(agent.predict(observations, deterministic=True)[0])


def chooser(model: Any, features: Sequence[str], actions: Actions) -> Callable[[Floats], Any]:
    """Turn a model with `predict` into a function from rows of `features` to places among `actions`."""
    if is_agent(model):
        shape, count = model.observation_space.shape, getattr(model.action_space, "n", "continuous")
        if (shape, count) != ((len(features),), len(actions)):
            raise InputError(
                f"The agent has observations of the shape {shape} and {count} actions, and here are "
                f"{len(features)} features and {len(actions)} actions. Train it on this scenario's environment."
            )
        return lambda states: agents_actions(model, states) if len(states) else np.empty(0, np.int64)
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


_BLOCK = 256


class _RuleTables(NamedTuple):
    actions: Index
    """The rules' index, with each rule's action in its place."""
    least: Floats
    most: Floats
    sources: Integers
    """The features that it reads, to be copied into memory. None are, if the index can read the measurement."""
    weights: Floats
    """[signal, source]; all zero for an expression."""
    program: Program
    programmed: Integers
    """The column that each of the program's expressions fills."""
    otherwise: int
    """The action where one of those has no finite value."""


def rule_list_policy(recognizer: Recognizer, features: Sequence[str], actions: Actions) -> Policy:
    return bound_policy(BoundRules(recognizer, features, actions))


def bound_policy(rules: BoundRules) -> Policy:
    """Every rule list has tables of the same types, so a new one compiles nothing."""
    recognizer, signals, (least, most) = rules.recognizer, rules.flat.signals, rules.recognizer.range
    is_direct = not signals and rules.columns == list(range(len(rules.columns)))
    sources = np.array([] if is_direct else rules.columns, np.int64)
    expressions = {
        column: signal.expression
        for column, signal in enumerate(signals, len(sources))
        if isinstance(signal, ExpressionSignal)
    }
    program = program_of(list(expressions.values()))
    tables = _RuleTables(
        recognizer.index._replace(rules=rules.flat.actions.astype(np.int32).take(recognizer.index.rules)),
        rules.placed(least, -np.inf),
        rules.placed(most, np.inf),
        sources,
        rules.flat.weights[:, sources].copy(order="C"),
        program,
        np.array(list(expressions), np.int64),
        int(rules.flat.actions[-1]),
    )
    memory = {"steps_out_of_range": 1, "columns": len(sources) + len(signals), "program": len(program.values)}
    return Policy(decide_by_rules, tables, memory, ("steps_out_of_range",))


@partial(kernel, allocates=False)
def decide_by_rules(tables: _RuleTables, memory: Floats, measured: Floats, action: Indices) -> None:
    columns = measured
    if len(tables.sources):
        columns = memory[1:]
        _extend(tables, measured, columns)
    first_rules(tables.actions, columns, action)
    for place in range(len(tables.programmed)):
        values = columns[tables.programmed[place]]
        for lane in each_lane(len(action)):
            action[lane] = action[lane] if abs(values[lane]) < np.inf else tables.otherwise
    for feature in range(len(measured)):
        strays = 0
        for lane in each_lane(len(action)):
            strays += _is_out_of_range(tables, measured, feature, lane)
        if strays:  # It is rare, and counting a step once for all its features is slower.
            _count_out_of_range(tables, measured, memory[0])
            break


@inline
def _extend(tables: _RuleTables, measured: Floats, columns: Floats) -> None:
    """As `Recognizer.extended`, to the bit: the same products, added in the same order."""
    features, lanes = len(tables.sources), measured.shape[1]
    for feature in range(features):
        values, copied = measured[tables.sources[feature]], columns[feature]
        for lane in each_lane(lanes):
            copied[lane] = values[lane]
    for signal in range(len(tables.weights)):
        total = columns[features + signal]
        for lane in each_lane(lanes):
            total[lane] = 0.0
        for feature in range(features):
            weight, values = tables.weights[signal, feature], columns[feature]
            if weight != 0.0:
                for lane in each_lane(lanes):
                    total[lane] += weight * values[lane]
    if len(tables.programmed):
        room = columns[features + len(tables.weights) :]
        run_program(tables.program, columns, room)
        for place in range(len(tables.programmed)):
            values, copied = room[tables.program.results[place]], columns[tables.programmed[place]]
            for lane in each_lane(lanes):
                copied[lane] = values[lane]


@inline
def _count_out_of_range(tables: _RuleTables, measured: Floats, steps: Floats) -> None:
    stray = on_stack(1, _BLOCK, np.float64)[0]
    for first in range(0, len(steps), _BLOCK):
        count = min(_BLOCK, len(steps) - first)
        for lane in each_lane(count):
            stray[lane] = 0.0
        for feature in range(len(measured)):
            for lane in each_lane(count):
                is_out = _is_out_of_range(tables, measured, feature, np.uint64(first + lane))
                stray[lane] = greater(stray[lane], 1.0 if is_out else 0.0) + 0.0
        for lane in each_lane(count):
            steps[np.uint64(first + lane)] += stray[lane]


@inline
def _is_out_of_range(tables: _RuleTables, measured: Floats, feature: int, lane: Any) -> Any:
    value = measured[feature, lane]
    return (value < tables.least[feature]) | (value > tables.most[feature])
