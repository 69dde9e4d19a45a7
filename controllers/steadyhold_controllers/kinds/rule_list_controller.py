"""A recognizer's rules as a controller."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.bound_rules import BoundRules, DecisionList
from steadyhold_controllers.controller import Controller, Counters
from steadyhold_controllers.rule_list_policy import bound_policy
from steadyhold_controllers.tuning.knobs import Knobs
from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_recognizer.rules.room import Side, face_room, is_correct
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_sim.loop.policy import Policy

_SIDES: tuple[Side, Side] = ("lower", "upper")
_BISECTIONS = 12


class RuleListController(Controller):
    model: Recognizer
    is_stored = True
    model_type = Recognizer

    @classmethod
    def name_of(cls, model: Recognizer) -> str:
        return "recognizer"

    @cached_property
    def rules(self) -> BoundRules:
        return BoundRules(self.model, self.seen_names, self.scenario.actions)

    def new_policy(self) -> Policy:
        return bound_policy(self.rules)

    def actions_at(self, states: Floats) -> Integers:
        return self.rules.actions_at(states)

    def rules_in_command(self, counters: Counters, steps_ago: int = 0) -> tuple[BoundRules, str]:
        return self.rules, ""

    def decision_list(self) -> DecisionList:
        return self.rules.flat

    def knobs(self) -> Knobs:
        """Each face has the room that it would have alone, so faces moved together must then be placed one by one."""
        recognizer = self.model
        if not is_correct(recognizer):
            raise InputError(
                "These rules err on their own precedents, so no room keeps them correct. Fit them again."
            )
        bounds = np.array(
            [[rule.lower for rule in recognizer.rules], [rule.upper for rule in recognizer.rules]]
        )
        closed = np.isfinite(bounds)
        faces = [_Face(rule, column, _SIDES[side]) for side, rule, column in np.argwhere(closed).tolist()]
        low, high = np.reshape([_room(recognizer, face) for face in faces], (-1, 2)).T
        now, units = bounds[closed], np.where(high > low, high - low, 1.0) / 2

        def trial(at: Floats) -> Recognizer:
            moved = bounds.copy()
            moved[closed] = (now + units * at).clip(low, high)
            rules = zip(recognizer.rules, *moved, strict=True)
            return recognizer.with_rules(
                replace(rule, lower=lower, upper=upper) for rule, lower, upper in rules
            )

        def allowed(at: Floats) -> Recognizer:
            placed = recognizer
            for face, wanted, unit in zip(faces, now + units * at, units, strict=True):
                short = round(float(wanted), 2 - int(np.floor(np.log10(unit))))
                placed = _moved(placed, face, float(np.clip(short, *_room(placed, face))))
            return placed

        return Knobs(len(faces), trial, ((low - now) / units, (high - now) / units), allowed)


class _Face(NamedTuple):
    rule: int
    column: int
    side: Side


def _moved(recognizer: Recognizer, face: _Face, value: float) -> Recognizer:
    rules = list(recognizer.rules)
    bounds = getattr(rules[face.rule], face.side).copy()
    bounds[face.column] = value
    rules[face.rule] = replace(rules[face.rule], **{face.side: bounds})
    return recognizer.with_rules(rules)


def _room(recognizer: Recognizer, face: _Face) -> tuple[float, float]:
    """From where to where the face alone can move, and leave the rules correct."""
    if len(recognizer.lists) == 1:
        return face_room(recognizer, *face)
    # With a list for each input, it is a face of many boxes. A longer move changes all that a shorter one does.
    now, ends = float(getattr(recognizer.rules[face.rule], face.side)[face.column]), []
    for limits in recognizer.precedents.extended_range:
        right, wrong = now, float(limits[face.column])
        for _ in range(_BISECTIONS):
            middle = (right + wrong) / 2
            is_right = middle != wrong and is_correct(_moved(recognizer, face, middle))
            right, wrong = (middle, wrong) if is_right else (right, middle)
        ends.append(right)
    return ends[0], ends[1]
