"""A scenario's `[alarm]`, made into a controller and put to the test."""

import math
from dataclasses import dataclass

from steadyhold.design.cache import design_key, kept_document
from steadyhold.design.estimation import designed
from steadyhold.design.synthesize import checked_seed, synthesize
from steadyhold_controllers.alarm.fault_alarm import FaultAlarm
from steadyhold_controllers.alarm.thresholds import SHORTEST_WINDOW, Watch, alarms_to_confirm
from steadyhold_controllers.kinds.alarm_controller import NEEDS_EVERY_FEATURE
from steadyhold_controllers.rule_list_policy import rule_list_policy
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_core.settings import whole
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_scenarios.checking import bad_value
from steadyhold_scenarios.events import thruster
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario


@dataclass(frozen=True)
class AlarmErrors:
    """What windows in which the thruster fired did, on a healthy craft and on one with this `loss`."""

    loss: float
    healthy_windows: int
    false_alarms: int
    faulty_windows: int
    misses: int
    error: float
    """Prior-weighted, as the alarm's bound is."""
    standard_error: float

    def meets(self, bound: float) -> bool:
        """Within sampling error."""
        return self.error <= bound + 3 * self.standard_error


def fault_alarm(scenario: Scenario | PathLike) -> FaultAlarm:
    """The scenario's recognizer under an alarm on `alarm.actuator`, with a second one made without that."""
    scenario = load_scenario(scenario)
    if scenario.sensors.outputs:
        raise InputError(f"{scenario.source}: {NEEDS_EVERY_FEATURE}")
    # A filter would smooth over the fault that it looks for.
    if designed(scenario).world.estimator is not None:
        scenario = scenario.with_overrides({"estimator.enabled": False})
    stated = scenario.spec.alarm
    actuator = stated.actuator or scenario.input_names[0]

    def make() -> FaultAlarm:
        index, sign = thruster("alarm.actuator", actuator, scenario.input_names)
        left = {
            name: command for name, command in scenario.actions.items() if not _uses(command[index], sign)
        }
        if not 0 < len(left) < len(scenario.actions):
            raise bad_value(
                "alarm.actuator", actuator, "should be used by some of the actions, and not by all."
            )
        if scenario.spec.synthesis.table is not None:
            raise InputError(
                f"{scenario.source}: synthesis.table has no precedents for the craft without {actuator}. "
                "An alarm needs the teacher: remove the table."
            )
        nominal = synthesize(scenario)
        watch = _watch(scenario, nominal, actuator, stated.window or SHORTEST_WINDOW)
        residual, loss = watch.residual(), (min(stated.loss), max(stated.loss))
        if stated.window:
            window, game = stated.window, watch.game(residual, *loss, stated.prior)
        else:
            window, game = watch.long_enough(residual, *loss, stated.prior)
        confirm = stated.confirm or alarms_to_confirm(game)
        # The spare rules seldom run, so their last few percent of fuel are not worth a closed-loop synthesis.
        degraded = synthesize(
            scenario.pinned().with_overrides({"actions": left, "synthesis.closed_loop": False})
        )
        actions = tuple(scenario.actions)
        return FaultAlarm(actuator, actions, loss, window, confirm, game, residual, nominal, degraded)

    key = design_key(scenario, "alarm", dict(stated), dict(scenario.spec.synthesis))
    with scenario.naming_file():
        return FaultAlarm.from_dict(kept_document(key, lambda: make().to_dict()))


def alarm_errors(
    scenario: Scenario | PathLike, windows: int = 10_000, seed: int = 0, alarm: FaultAlarm | None = None
) -> list[AlarmErrors]:
    """Count the alarm's errors over at least `windows` fresh windows of each kind, at each end of `alarm.loss`."""
    scenario, count = load_scenario(scenario), whole("windows", windows, 1, 10**9)
    alarm, seed = alarm or fault_alarm(scenario), checked_seed(seed)
    watch, prior = _watch(scenario, alarm.nominal, alarm.actuator, alarm.window), alarm.game.prior
    healthy, found = watch.windows(alarm.residual, 0.0, alarm.threshold, count, seed), []
    for loss in sorted(set(alarm.loss)):
        faulty = watch.windows(alarm.residual, loss, alarm.threshold, count, seed)
        misses = faulty.seen - faulty.alarms
        parts = (
            (prior, healthy.alarms / healthy.seen, healthy.seen),
            (1 - prior, misses / faulty.seen, faulty.seen),
        )
        error = sum(weight * rate for weight, rate, _ in parts)
        deviation = math.sqrt(sum(weight**2 * rate * (1 - rate) / seen for weight, rate, seen in parts))
        found.append(AlarmErrors(loss, healthy.seen, healthy.alarms, faulty.seen, misses, error, deviation))
    return found


def _uses(level: float, sign: int) -> bool:
    return level != 0 and level * sign >= 0


def _watch(scenario: Scenario, nominal: Recognizer, actuator: str, window: int) -> Watch:
    rules = rule_list_policy(nominal, scenario.feature_names, list(scenario.actions))
    return Watch(
        scenario.design_world, rules, *thruster("alarm.actuator", actuator, scenario.input_names), window
    )
