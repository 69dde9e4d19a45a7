"""What a controller would do at other states, in the scenario's features and actions."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from steadyhold_controllers.alarm.fault_alarm import FaultAlarm
from steadyhold_core.arrays import Floats, Integers
from steadyhold_recognizer.names import action_indices, feature_columns
from steadyhold_recognizer.rules.explanation import Explanation
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.loop.policy import Policy

MOST_PRECEDENTS_DRAWN = 2000
_REST_IN_PROBES = 8  # A slow controller's map may take a ninth of the time.


class Rules:
    """A rule list, whose map is exact: its boxes, painted from the last to the first."""

    def __init__(self, scenario: Scenario, recognizer: Recognizer) -> None:
        self.recognizer, self._count = recognizer, len(scenario.feature_names)
        self._columns = feature_columns(recognizer.feature_names, scenario.feature_names)
        boxes, known = recognizer.boxes, recognizer.precedents
        of_label = np.array(action_indices(recognizer.labels, scenario.actions))
        self.actions: Integers = of_label[boxes.actions]
        self.lower, self.upper = self._spread(boxes.lower, -np.inf), self._spread(boxes.upper, np.inf)
        self.scale = self._spread(known.scale, np.inf)
        self.precedent_rows = np.arange(
            0, known.training_count, -(-known.training_count // MOST_PRECEDENTS_DRAWN)
        )
        self.precedents = self._spread(known.states[self.precedent_rows], scenario.region.target)
        self.precedent_rules = recognizer.rule_of(known.states[self.precedent_rows])
        self._explained: tuple[bytes, Explanation] | None = None
        self.explain(scenario.region.target)  # Compiles now, and not in the first frame.

    def at(self, states: Floats) -> Integers:
        return self.actions[self.recognizer.rule_of(states[:, self._columns])]

    def explain(self, state: Floats) -> Explanation:
        if self._explained is None or self._explained[0] != state.tobytes():
            self._explained = state.tobytes(), self.recognizer.explain(state[self._columns])
        return self._explained[1]

    def cut_by(self, state: Floats, axes: Sequence[int]) -> Integers:
        """The rules whose boxes the slice through `state` along `axes` passes through."""
        holds = (self.lower < state) & (state <= self.upper)
        holds[:, list(axes)] = True
        return np.flatnonzero(holds.all(axis=1))

    def _spread(self, values: Floats, unread: Any) -> Floats:
        full = np.full((*values.shape[:-1], self._count), unread)
        full[..., self._columns] = values
        return full


class Probe:
    """Any other controller of ours, asked on a grid as if it had coasted until now."""

    def __init__(self, scenario: Scenario, policy: Policy) -> None:
        self.policy, self._idle = policy, scenario.world.idle
        self.cells = (48 if policy.pupil else 96) if policy.is_compiled else 32  # Partitions are slow to ask.
        self._kept: tuple[Any, Integers] | None = None
        self._rests_until = 0.0

    def at(self, states: Floats) -> Integers:
        policy, actions = self.policy, np.full(len(states), self._idle, np.int32)
        memory = np.zeros((policy.memory_rows, len(states)))
        policy.decide(policy.params, memory, np.ascontiguousarray(states.T), actions)
        return actions.astype(np.int64)

    def at_leisure(self, states: Floats, frame: Any) -> Integers:
        """As `at`; but while the map's `frame` is the same, a slow controller's answer serves for a while."""
        began = time.perf_counter()
        if self._kept is None or self._kept[0] != frame or began > self._rests_until:
            self._kept = frame, self.at(states)
            self._rests_until = began + (time.perf_counter() - began) * (1 + _REST_IN_PROBES)
        return self._kept[1]


Decisions = Rules | Probe | None
"""None where the controller cannot be asked: a user's Python, or one that a run only names."""


def decisions_of(scenario: Scenario, model: Any, policy: Policy | None = None) -> Decisions:
    model = model.nominal if isinstance(model, FaultAlarm) else model
    if isinstance(model, Recognizer):
        return Rules(scenario, model)
    return Probe(scenario, policy) if policy else None
