"""A scenario's `[[events]]`, turned into effects on the loop, and into words."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_scenarios.checking import BadValueError, bad_value, index_of, one_each
from steadyhold_scenarios.plants import BuiltIn, checked_parameters
from steadyhold_scenarios.schema import Event
from steadyhold_sim.effects import (
    Confine,
    Correct,
    Effect,
    Freeze,
    Kick,
    Override,
    Retarget,
    ScaleNoise,
    SetParameters,
    Weaken,
)
from steadyhold_sim.hardware.actuators import Actuators
from steadyhold_sim.plants.plant import Parameters


class EventContext(Protocol):
    """What an event may name of its scenario."""

    feature_names: tuple[str, ...]
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    parameters: Parameters
    built_in: BuiltIn | None
    actuators: Actuators

    @property
    def actions(self) -> dict[str, Floats]: ...


# For each kind, the keys that it takes and how it reads.
_KINDS = {
    "kick": (("change",), "kick of {change}"),
    "dead": (("actuator",), "{actuator} dies"),
    "weak": (("actuator", "factor"), "{actuator} falls to {factor:g} times its strength"),
    "stuck": (("actuator", "value"), "{actuator} sticks at {value}"),
    "frozen": (("feature",), "the {feature} sensor freezes"),
    "seized": (("actuator",), "{actuator} seizes"),
    "set": (("parameter", "value"), "plant.{parameter} becomes {value}"),
    "noise": (("factor",), "sensor noise becomes {factor:g} times the stated"),
    "disturbance": (("factor",), "the disturbance becomes {factor:g} times the stated"),
    "target": (("target",), "the target moves to {target}"),
    "override": (("action",), "the controller is overridden with {action}"),
    "release": ((), "the controller is back in command"),
    "correct": (("action",), "the operator teaches {action} for this state"),
}


def describe(event: Event) -> str:
    target = ", ".join(f"{value:g}" for value in np.ravel(event.target or 0.0))
    return _KINDS[event.kind][1].format(**dict(event) | {"target": target})


def effects_of(event: Event, scenario: EventContext, key: str = "event") -> list[Effect]:
    """What `event` does to a batch. `key` names it in errors."""
    wanted = _KINDS[event.kind][0]
    if {name for name, value in event if value is not None} != {"time", "kind", *wanted}:
        raise bad_value(
            f"{key}.kind", event.kind, f"takes exactly the keys {', '.join(('time', 'kind', *wanted))}."
        )
    if event.change is not None:
        return [Kick(one_each(f"{key}.change", event.change, scenario.feature_names))]
    if event.feature is not None:
        return [Freeze(index_of(f"{key}.feature", event.feature, scenario.output_names))]
    if event.target is not None:
        return [Retarget(one_each(f"{key}.target", event.target, scenario.feature_names))]
    if event.factor is not None and event.actuator is not None:
        return [Weaken(*thruster(f"{key}.actuator", event.actuator, scenario.input_names), event.factor)]
    if event.factor is not None:
        return [ScaleNoise(event.kind == "noise", event.factor)]
    if event.action is not None:
        action = index_of(f"{key}.action", event.action, list(scenario.actions))
        return [Correct(action) if event.kind == "correct" else Override(action)]
    if event.actuator is not None:
        return _actuator_fault(event, event.actuator, scenario, key)
    if event.parameter is not None and event.value is not None:
        index_of(f"{key}.parameter", event.parameter, list(scenario.parameters))
        if np.shape(event.value) != np.shape(scenario.parameters[event.parameter]):
            raise bad_value(f"{key}.value", event.value, f"should have the form of plant.{event.parameter}.")
        checked_parameters(scenario.built_in, {**scenario.parameters, event.parameter: event.value})
        return [SetParameters({event.parameter: event.value})]
    return [Override(None)]


def thruster(key: str, name: str, inputs: Sequence[str]) -> tuple[int, int]:
    """An input's position and a direction. "+tx" and "-tx" are the two thrusters of the pair "tx", which has 0."""
    names = [prefix + input_name for prefix in ("", "+", "-") for input_name in inputs]
    side, index = divmod(index_of(key, name, names), len(inputs))
    return index, (0, 1, -1)[side]


def _actuator_fault(event: Event, actuator: str, scenario: EventContext, key: str) -> list[Effect]:
    names = scenario.input_names
    if event.kind == "dead":
        index, sign = thruster(f"{key}.actuator", actuator, names)
        return [Confine(index, -math.inf if sign > 0 else 0.0, math.inf if sign < 0 else 0.0)]
    index = index_of(f"{key}.actuator", actuator, names)
    if event.value is not None:
        level = float(one_each(f"{key}.value", event.value, [actuator])[0])
        return [Confine(index, level, level)]
    if scenario.built_in is None or scenario.actuators.is_thruster[index]:
        raise BadValueError(
            f"{key}: only a built-in plant's wheel can seize, and {actuator} is not one. Use the kinds dead and set."
        )
    return [Confine(index, 0.0, 0.0), SetParameters(scenario.built_in.plant.seizure)]
