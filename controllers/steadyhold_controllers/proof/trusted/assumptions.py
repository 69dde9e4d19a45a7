"""What a proof assumes of the loop, and the loops that it refuses."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from steadyhold_controllers.proof.trusted.flow import enclosure_steps
from steadyhold_controllers.proof.trusted.images import MOST_FEATURES, inside, unwrapped
from steadyhold_controllers.proof.trusted.memory import entry_counts
from steadyhold_controllers.proof.trusted.modes import MOST_MODES, transitions
from steadyhold_controllers.proof.trusted.polytope_images import MOST_ENTRIES
from steadyhold_controllers.scenario_like import ScenarioLike
from steadyhold_core.confidence import round_up
from steadyhold_sim.hardware.noise import Noise
from steadyhold_sim.plants.plant import Plant, same
from steadyhold_sim.world import World

SIGMAS = 6.0
_MOST_SUBSTEPS = 32


def bounded(world: World, sigmas: float) -> World:
    """The world that is proved: its state is its features, and its Gaussian noise ends at so many deviations.

    A steady load is one more disturbance.
    """

    def cut(noise: Noise) -> Noise:
        return Noise(noise.uniform + sigmas * noise.gaussian, 0 * noise.gaussian)

    plant, sensors = world.plant, world.sensors
    if plant.feature_derivative:
        names = tuple(f"feature {place}" for place in range(len(world.region.target)))
        world = replace(
            world, plant=Plant(plant.name, f"{plant.key} in features", plant.feature_derivative, names)
        )
    if _gaussian_draws(world):
        world = replace(
            world, disturbance=cut(world.disturbance), sensors=replace(sensors, noise=cut(sensors.noise))
        )
    if world.load.any():
        pushes = world.disturbance._replace(uniform=world.disturbance.uniform + world.load)
        world = replace(world, disturbance=pushes, load=0 * world.load)
    return world


def chance_beyond(world: World, sigmas: float) -> float:
    """A bound on the chance that some Gaussian draw of a run is beyond so many deviations."""
    return min(_gaussian_draws(world) * math.erfc(sigmas / math.sqrt(2)), 1.0)


def _gaussian_draws(world: World) -> int:
    return (world.steps + 1) * int(
        np.count_nonzero([*world.disturbance.gaussian, *world.sensors.noise.gaussian])
    )


def why_unprovable(world: World) -> str | None:
    world, region = bounded(world, 0.0), world.region
    if world.plant.features is not same:
        return "its features are not the plant's whole state"
    if world.plant.is_map and world.actuators.lag.any():
        return "actuators.lag acts within a period, and a map has no time within one"
    if region.wraps.any() and (world.sensors.outputs or world.estimator):
        return "region.wraps is not covered together with sensors.measures or an estimator"
    if (estimator := world.estimator) and (estimator.wraps.any() or estimator.output_wraps.any()):
        return "its estimator wraps an angle, which the proof does not model"
    if estimator and estimator.period not in (1, world.sensors.period):
        return "its estimator was made for another sensors.period"
    if len(transitions(world)) > MOST_MODES:
        return f"actuators.dwell and sensors.period give the loop over {MOST_MODES} modes, the most that a proof takes"
    if (entries := sum(entry_counts(world))) > MOST_ENTRIES:
        return f"with all that it remembers the loop has {entries} states, and a proof takes up to {MOST_ENTRIES}"
    if (substeps := enclosure_steps(world)) > _MOST_SUBSTEPS:
        return f"its fastest motion needs {substeps} steps a period, and a proof takes up to {_MOST_SUBSTEPS}"
    if (np.diff(inside(region.target, region.half_width), axis=0) <= 0).any():
        return "region.half_width is lost in the rounding of region.target"
    if (unwrapped(world, region.half_width) != inside(region.target, region.half_width))[
        :, ~region.is_free
    ].any():
        return "region.wraps lets an angle, or a reading of it, wrap within the stable region"
    return None


def why_no_paving(world: World) -> str | None:
    if (features := len(world.region.target)) > MOST_FEATURES:
        return f"it has {features} features, and a paving takes up to {MOST_FEATURES}"
    if world.sensors.delay or world.actuators.delay or world.actuators.lag.any():
        return "delay and lag give the loop a memory, which a paving does not take"
    if len(transitions(world)) > 1:
        return "actuators.dwell and sensors.period give the loop a memory, which a paving does not take"
    if world.estimator or world.sensors.outputs:
        return "a paving takes neither an estimator nor sensors.measures"
    if world.region.is_free.any():
        return "region.half_width leaves a feature free, and a paving needs a bound on each"
    return None


def assumptions(scenario: ScenarioLike, spreads: Mapping[str, Any], sigmas: float) -> list[str]:
    """In words. `spreads` has the dispersion of each parameter that has one."""
    world, features, inputs = bounded(scenario.world, sigmas), scenario.output_names, scenario.input_names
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
    pushes = each(inputs, 0 * actuators.gain, world.disturbance.uniform)
    listed = [
        f"The plant is {world.plant.name}" + (f", with {parameters}." if parameters else "."),
        f"An action is chosen every {world.dt:g} s, and is held until the next. Nothing fails.",
        f"The disturbance is steady through each period, at anything within {pushes}.",
        f"The sensor error is anything within {each(features, sensors.bias, sensors.error_bound)}.",
    ]
    if chance := chance_beyond(scenario.world, sigmas):
        listed.append(
            f"These take Gaussian noise up to {sigmas:g} σ. The chance that a run of {world.steps * world.dt:g} s "
            f"has a draw beyond that is at most {round_up(chance, 2):.2g}."
        )
    if sensors.delay:
        listed.append(f"Readings are {sensors.delay:g} s old. Before a run they are those of its start.")
    if sensors.period > 1:
        listed.append(
            f"A reading is taken every {sensors.period * world.dt:g} s, and is held until the next."
        )
    if actuators.dwell.any():
        listed.append(f"An input that has changed is held for at least {numbers(actuators.dwell)} s.")
    if actuators.delay:
        listed.append(f"Commands take effect {actuators.delay:g} s late. Before a run they are the idle one.")
    if any(round(delay / world.dt, 9) % 1 for delay in (sensors.delay, actuators.delay)):
        listed.append("A delay that ends within a period gives a weighted mean of the values on either side.")
    if actuators.lag.any():
        listed.append(f"The actuators lag by {numbers(actuators.lag)} s, and are at rest when a run starts.")
    if (actuators.gain != 1).any() or actuators.thrust_error.any():
        gains = each(inputs, actuators.gain, np.abs(actuators.gain) * actuators.thrust_error)
        listed.append(f"The actuators' gains are anything within {gains}.")
    return [*listed, "The system's sin, exp and the like err by under 100 units in the last place."]
