"""What a user can do to any scenario, as the keys of events."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_scenarios.dissipation import dissipative
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.schema import Event

Keys = dict[str, Any]

FACTORS = (0.0, 0.25, 0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 20.0)
"""A slider's notches, as multiples of the scenario's value."""


@dataclass(frozen=True)
class Slider:
    label: str
    kind: str
    parameter: str | None = None
    stated: float = 1.0
    """0 where the scenario has nothing to scale."""

    @property
    def topic(self) -> str:
        return f"set {self.parameter}" if self.parameter else self.kind

    def keys(self, factor: float) -> Keys:
        if self.parameter:
            value = float(f"{factor * self.stated:.15g}")  # Else the event reads 0.0045000000000000005.
            return {"kind": "set", "parameter": self.parameter, "value": value}
        return {"kind": self.kind, "factor": factor}

    def factor(self, latest: Event | None) -> float:
        if latest is None or not self.stated:
            return 1.0
        return float(np.mean(latest.value or 0.0)) / self.stated if latest.factor is None else latest.factor


def sliders(scenario: Scenario) -> list[Slider]:
    scalars = {name: value for name, value in scenario.parameters.items() if not isinstance(value, tuple)}
    name = next(iter(dissipative(scalars)), None)
    return [
        Slider("Dissipation", "set", name, scalars[name] if name else 0.0),
        Slider("Disturbance", "disturbance", stated=float(np.any([*scenario.disturbance, scenario.load]))),
        Slider("Sensor noise", "noise", stated=float(np.any(scenario.sensors.noise))),
    ]


def kick(scenario: Scenario, seed: int, step: int) -> Keys:
    """Out of the stable region, but no farther than runs start, in the features that start well outside it."""
    region, random = scenario.region, np.random.default_rng([seed, step])
    far = region.start >= 2 * region.half_width
    size = 0.8 * region.start * far if far.any() else 1.6 * region.half_width
    change = size * random.choice([-1, 1], len(size)) * random.uniform(0.75, 1, len(size))
    return {"kind": "kick", "change": [float(f"{value:.3g}") for value in change]}


def faults(scenario: Scenario) -> list[Keys]:
    found: list[Keys] = []
    for name, levels, is_thruster in zip(
        scenario.input_names, commands(scenario).T, scenario.actuators.is_thruster, strict=True
    ):
        found.append({"kind": "dead", "actuator": name})
        if is_thruster:
            found += [{"kind": "dead", "actuator": sign + name} for sign in "+-"]
        elif scenario.built_in:
            found.append({"kind": "seized", "actuator": name})
        if levels.any():
            weakest = min(levels[levels != 0], key=lambda level: (abs(level), -level))
            found.append({"kind": "stuck", "actuator": name, "value": float(weakest)})
    return found + [{"kind": "frozen", "feature": name} for name in scenario.output_names]


def commands(scenario: Scenario) -> Floats:
    return np.array(list(scenario.actions.values()))


def stick_action(scenario: Scenario, signs: Floats, strong: bool) -> str:
    """The action that best pushes each input the way of `signs`, and the other inputs least."""
    table = commands(scenario)
    agreement, others = np.sign(table) @ signs, (table[:, signs == 0] != 0).sum(axis=1)
    if agreement.max() <= 0:
        return list(scenario.actions)[scenario.world.idle]
    size = np.abs(table).sum(axis=1)
    return list(scenario.actions)[int(np.lexsort((-size if strong else size, others, -agreement))[0])]
