"""Simulating the companion classifiers in the compiled loop, and teaching one as it runs."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from steadyhold_controllers.classifier_policies import classifier_policy
from steadyhold_core.arrays import Floats, Indices, Integers
from steadyhold_core.jit.kernels import inline, kernel
from steadyhold_recognizer.classifier import Classifier
from steadyhold_recognizer.methods.approximation.potential import choose as by_potentials
from steadyhold_recognizer.methods.partitions.forest import choose as by_partitions
from steadyhold_recognizer.methods.partitions.random_partitions import Partitions
from steadyhold_recognizer.methods.templates.polynomials import choose as by_polynomials
from steadyhold_recognizer.names import Actions, action_indices, feature_columns, label_of
from steadyhold_sim.loop.policy import Policy, first_rows


class _ClassifierMemory(NamedTuple):
    points: int  # The features, scaled
    steps_out_of_range: int = 1
    beyond: int = 1  # How many features are out of range in this step


class _Wiring(NamedTuple):
    rows: _ClassifierMemory
    tables: Any
    columns: Integers
    least: Floats
    most: Floats
    centre: Floats
    spread: Floats
    reach: float
    action_of_label: Indices


@dataclass(frozen=True)
class PartitionsPupil:
    """Takes corrections into a copy of `model`, which it makes at the first of them."""

    model: Partitions
    features: Sequence[str]
    actions: Actions
    is_copy: bool = False

    def taught(self, measured: Floats, action: int) -> Policy:
        model = self.model if self.is_copy else copy.copy(self.model)
        teach(model, measured, action, self.features, self.actions)
        pupil = replace(self, model=model, is_copy=True)
        return replace(companion_policy(model, self.features, self.actions), pupil=pupil)


def teach(
    model: Partitions, measured: Floats, action: int, features: Sequence[str], actions: Actions
) -> None:
    """Add a scenario's state and action to a model, in the model's own order and labels."""
    state = measured[feature_columns(model.feature_names, features)]
    model.correct(state, label_of(action, model.labels, actions))


def companion_policy(model: Classifier, features: Sequence[str], actions: Actions) -> Policy:
    model.require_fitted()
    choose, tables = model.compiled()
    if choose not in _DECIDERS:
        return classifier_policy(model, features, actions)
    memory = _ClassifierMemory(points=len(model.centre))
    wiring = _Wiring(
        first_rows(memory),
        tables,
        np.array(feature_columns(model.feature_names, features), np.int64),
        *model.range,
        model.centre,
        model.spread,
        model.reach,
        np.array(action_indices(model.labels, actions), np.int32),
    )
    pupil = PartitionsPupil(model, features, actions) if isinstance(model, Partitions) else None
    return Policy(_DECIDERS[choose], wiring, memory._asdict(), ("steps_out_of_range",), pupil)


@inline
def _scaled(wiring: _Wiring, memory: Floats, measured: Floats) -> Floats:
    count, beyond = memory[wiring.rows.steps_out_of_range], memory[wiring.rows.beyond]
    points = memory[wiring.rows.points : wiring.rows.points + len(wiring.centre)]
    for row in range(len(points)):
        values = measured[wiring.columns[row]]
        scaled = points[row]
        least = wiring.least[row]
        most = wiring.most[row]
        centre, spread, reach = wiring.centre[row], wiring.spread[row], wiring.reach
        for lane in range(len(count)):
            beyond[lane] += (values[lane] < least) | (values[lane] > most)
            scaled[lane] = min(max((values[lane] - centre) / spread, -reach), reach)
    for lane in range(len(count)):
        count[lane] += beyond[lane] > 0.0
        beyond[lane] = 0.0
    return points


@inline
def _name_actions(wiring: _Wiring, action: Indices) -> None:
    for lane in range(len(action)):
        action[lane] = wiring.action_of_label[np.uint32(action[lane])]


@kernel
def _decide_by_partitions(wiring: _Wiring, memory: Floats, measured: Floats, action: Indices) -> None:
    by_partitions(wiring.tables, _scaled(wiring, memory, measured), action)
    _name_actions(wiring, action)


@kernel
def _decide_by_potentials(wiring: _Wiring, memory: Floats, measured: Floats, action: Indices) -> None:
    by_potentials(wiring.tables, _scaled(wiring, memory, measured), action)
    _name_actions(wiring, action)


@kernel
def _decide_by_polynomials(wiring: _Wiring, memory: Floats, measured: Floats, action: Indices) -> None:
    by_polynomials(wiring.tables, _scaled(wiring, memory, measured), action)
    _name_actions(wiring, action)


_DECIDERS: dict[Any, Any] = {
    by_partitions: _decide_by_partitions,
    by_potentials: _decide_by_potentials,
    by_polynomials: _decide_by_polynomials,
}
