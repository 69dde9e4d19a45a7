"""What a controller would do at other states, in the scenario's features and actions."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from steadyhold_controllers.bound_rules import BoundRules
from steadyhold_controllers.controller import Controller, first_actions
from steadyhold_controllers.seen_space import SeenSpace
from steadyhold_core.arrays import Floats, Integers
from steadyhold_recognizer.rules.explanation import Explanation
from steadyhold_recognizer.rules.wording import noted_shares
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.loop.policy import Policy

MOST_PRECEDENTS_DRAWN = 2000
_REST_IN_PROBES = 8  # A slow controller's map may take a ninth of the time.


class Rules:
    """A rule list. With no signals its map is exact: its boxes, painted from the last to the first."""

    def __init__(self, space: SeenSpace, bound: BoundRules) -> None:
        self.bound, self.recognizer, self.at = bound, bound.recognizer, bound.actions_at
        self.lower, self.upper, self.actions = bound.flat[:3]
        recognizer, known = bound.recognizer, bound.recognizer.precedents
        self.scale = bound.placed(known.scale, np.inf)
        self.precedent_rows = np.arange(
            0, known.training_count, -(-known.training_count // MOST_PRECEDENTS_DRAWN)
        )
        self.precedents = bound.placed(known.states[self.precedent_rows], space.region.target)
        self.precedent_rules = recognizer.rule_of(known.states[self.precedent_rows])
        in_use = noted_shares(recognizer.notes, len(recognizer.rules))
        self.shares, self.shared = (
            (recognizer.fired, "precedents") if in_use is None else (in_use, "decisions")
        )
        """How often each rule fires, and on what."""
        self._explained: tuple[bytes, Explanation | None] | None = None
        self.explain(space.region.target)  # Compiles now, and not in the first frame.

    @property
    def has_signals(self) -> bool:
        return bool(self.bound.flat.signals)

    def explain(self, state: Floats) -> Explanation | None:
        """None where a signal has no value."""
        if self._explained is None or self._explained[0] != state.tobytes():
            is_defined = self.bound.rule_of(state[None])[0] >= 0
            why = self.recognizer.explain(state[self.bound.columns]) if is_defined else None
            self._explained = state.tobytes(), why
        return self._explained[1]

    def cut_by(self, state: Floats, axes: Sequence[int]) -> Integers:
        """The rules whose boxes the slice through `state` along `axes` passes through."""
        holds = (self.lower < state) & (state <= self.upper)
        holds[:, list(axes)] = True
        return np.flatnonzero(holds.all(axis=1))


class Probe:
    """Any other controller of ours, asked on a grid as if it had coasted until now."""

    def __init__(self, scenario: Scenario, policy: Policy) -> None:
        self.policy, self._idle = policy, scenario.world.idle
        self.cells = (48 if policy.pupil else 96) if policy.is_compiled else 32  # Partitions are slow to ask.
        self._kept: tuple[Any, Integers] | None = None
        self._rests_until = 0.0

    def at(self, states: Floats) -> Integers:
        return first_actions(self.policy, states, self._idle)

    def at_leisure(self, states: Floats, frame: Any) -> Integers:
        """As `at`; but while the map's `frame` is the same, a slow controller's answer serves for a while."""
        began = time.perf_counter()
        if self._kept is None or self._kept[0] != frame or began > self._rests_until:
            self._kept = frame, self.at(states)
            self._rests_until = began + (time.perf_counter() - began) * (1 + _REST_IN_PROBES)
        return self._kept[1]


Decisions = Rules | Probe | None
"""None where the controller cannot be asked: a user's Python, one that reads outputs, or one that a run only names."""


def decisions_of(scenario: Scenario, controller: Controller, is_live: bool) -> Decisions:
    if controller.reads_outputs:
        return None
    if rules := controller.rules_in_command({})[0]:
        return Rules(controller.space, rules)
    return Probe(scenario, controller.policy) if is_live and not controller.runs_alone else None
