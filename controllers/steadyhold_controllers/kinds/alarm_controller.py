"""The fault alarm and its two rule lists as a controller."""

from functools import cached_property

from steadyhold_controllers.alarm.fault_alarm import FaultAlarm
from steadyhold_controllers.bound_rules import BoundRules
from steadyhold_controllers.controller import Controller, Counters
from steadyhold_core.errors import InputError
from steadyhold_sim.loop.policy import Policy

NEEDS_EVERY_FEATURE = "The fault alarm needs a reading of every feature. Remove sensors.measures."


class AlarmController(Controller):
    model: FaultAlarm
    model_type, is_stored = FaultAlarm, True

    def new_policy(self) -> Policy:
        if self.reads_outputs:
            raise InputError(NEEDS_EVERY_FEATURE)
        return self.model.policy(self.scenario.feature_names, self.scenario.actions)

    @property
    def wanted_names(self) -> tuple[str, ...]:
        return ()

    def rules_in_command(self, counters: Counters, steps_ago: int = 0) -> tuple[BoundRules, str]:
        usual, spare = self._rules
        if counters.get("steps_degraded", 0) > steps_ago:
            return spare, f"The alarm on {self.model.actuator} went off, and the spare rules took over."
        return usual, ""

    @cached_property
    def _rules(self) -> list[BoundRules]:
        names = self.scenario.feature_names, self.scenario.actions
        return [BoundRules(rules, *names) for rules in (self.model.nominal, self.model.degraded)]
