"""A recognizer's rules as a controller."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from steadyhold_controllers.bound_rules import BoundRules, DecisionList
from steadyhold_controllers.classifier_policies import bound_policy
from steadyhold_controllers.controller import Controller, Counters
from steadyhold_controllers.synthesis.face_tuning import with_face
from steadyhold_controllers.tuning.knobs import Knobs
from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_recognizer.rules.room import Side, face_room, is_correct
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_sim.loop.policy import Policy


class RuleListController(Controller):
    model: Recognizer
    is_stored = True
    flies = Recognizer

    @classmethod
    def name_of(cls, model: Recognizer) -> str:
        return "recognizer"

    @cached_property
    def rules(self) -> BoundRules:
        return BoundRules(self.model, self.scenario.feature_names, self.scenario.actions)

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
        sides: tuple[Side, Side] = ("lower", "upper")
        bounds = np.array([recognizer.boxes.lower, recognizer.boxes.upper])
        closed = np.isfinite(bounds)
        faces = [(rule, feature, sides[side]) for side, rule, feature in np.argwhere(closed).tolist()]
        low, high = np.reshape([face_room(recognizer, *face) for face in faces], (-1, 2)).T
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
                placed = with_face(placed, *face, float(np.clip(short, *face_room(placed, *face))))
            return placed

        return Knobs(len(faces), trial, ((low - now) / units, (high - now) / units), allowed)
