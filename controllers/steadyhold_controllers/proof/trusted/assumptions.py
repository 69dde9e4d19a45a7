"""What a proof assumes of the loop, and the loops that it refuses."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from steadyhold_controllers.proof.trusted.flow import enclosure_steps
from steadyhold_controllers.proof.trusted.images import inside, unwrapped
from steadyhold_controllers.scenario_like import ScenarioLike
from steadyhold_sim.plants.plant import same
from steadyhold_sim.world import World

_MOST_SUBSTEPS = 32


def why_unprovable(world: World) -> str | None:
    if world.plant.features is not same:
        return "its features are not the plant's whole state"
    if (substeps := enclosure_steps(world)) > _MOST_SUBSTEPS:
        return f"its fastest motion needs {substeps} steps a period, and a proof takes up to {_MOST_SUBSTEPS}"
    if (np.diff(inside(world.region.target, world.region.half_width), axis=0) <= 0).any():
        return "region.half_width is lost in the rounding of region.target"
    if (
        unwrapped(world, world.region.half_width) != inside(world.region.target, world.region.half_width)
    ).any():
        return "region.wraps lets an angle, or a reading of it, wrap within the stable region"
    return None


def assumptions(scenario: ScenarioLike, spreads: Mapping[str, Any]) -> list[str]:
    """In words. `spreads` has the dispersion of each parameter that has one."""
    world, features, inputs = scenario.world, scenario.feature_names, scenario.input_names
    sensors, actuators = world.sensors, world.actuators

    def each(names: tuple[str, ...], centres: Any, bounds: Any) -> str:
        return ", ".join(
            f"{name} {f'{centre:g} ' if centre else ''}± {bound:g}"
            for name, centre, bound in zip(names, centres, bounds, strict=True)
        )

    def numbers(values: Any) -> str:
        return ", ".join(f"{value:g}" for value in np.ravel(values))

    parameters = "; ".join(
        f"{name} = {numbers(value)}"
        + (f" ± {numbers(100 * np.array(spreads[name]))}%" if name in spreads else "")
        for name, value in world.parameters.items()
    )
    listed = [
        f"The plant is {world.plant.name}" + (f", with {parameters}." if parameters else "."),
        f"An action is chosen every {world.dt:g} s, acts at once, and is held until the next. Nothing fails.",
        f"The disturbance is anything within {each(inputs, 0 * actuators.gain, world.disturbance.uniform)}.",
        f"The sensor error is anything within {each(features, sensors.bias, sensors.error_bound)}.",
    ]
    if (actuators.gain != 1).any() or actuators.thrust_error.any():
        gains = each(inputs, actuators.gain, np.abs(actuators.gain) * actuators.thrust_error)
        listed.append(f"The actuators' gains are anything within {gains}.")
    return [*listed, "The system's sin, exp and the like err by under 100 units in the last place."]
