"""What a proof covers of a scenario, and its searches, kept on disk."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from pydantic import BaseModel

from steadyhold.design.cache import Arrays, design_key, kept_arrays
from steadyhold_controllers.controller import Controller
from steadyhold_controllers.proof.search import claims
from steadyhold_controllers.proof.search.refinement import Found
from steadyhold_controllers.proof.trusted.certificate import controller_digest, paving_arrays, paving_from
from steadyhold_controllers.proof.trusted.checker import approach_fault, invariant_fault
from steadyhold_controllers.proof.trusted.flow import enclosure_steps
from steadyhold_controllers.proof.trusted.images import MOST_FEATURES
from steadyhold_controllers.proof.trusted.paving import Paving
from steadyhold_recognizer.names import action_indices, feature_columns
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.plants.plant import same

_MOST_SUBSTEPS = 32

# A key that is not listed here must be at its default, so an effect added to the simulator is refused until the
# proof is taught it. None stands for all of a section's keys.
_COVERED: dict[str, set[str] | None] = {
    "disturbance": {"uniform"},
    "sensors": {"uniform", "bias", "quantum"},
    "actuators": {"names", "wheels", "gain", "thrust_error", "arm", "specific_impulse"},
    "region": {"target", "half_width", "start", "start_centre", "envelope", "abort", "settle", "dwell"},
    "features": {"names", "units"},
    **dict.fromkeys(("dt", "substeps", "tolerance", "plant", "dispersion", "actions", "inputs")),
    # These change nothing about how a given rule list flies.
    **dict.fromkeys(("version", "title", "expect", "controller", "duration", "cost", "requirements")),
    **dict.fromkeys(("switching", "teacher", "synthesis", "partitions", "potential", "template", "alarm")),
}
_WHY_NOT = {
    "gaussian": "is noise with no bound",
    "random_walk": "is noise with no bound",
    "drift": "grows without bound",
    "delay": "gives the loop a memory",
    "lag": "gives the loop a memory",
    "minimum_impulse": "gives the loop a memory",
    "events": "change the loop in flight",
}


def uncovered(scenario: Scenario) -> str | None:
    """Why no proof can be tried, whatever the controller."""
    reasons = [
        f"{key} {_WHY_NOT.get(key.rpartition('.')[2], 'is an effect that the proof does not model')}"
        for key in _uncovered_keys(scenario.spec)
    ]
    if scenario.region.is_free.any():
        reasons.append("region.half_width leaves a feature free, and the proof needs a bound on each")
    if len(scenario.feature_names) > MOST_FEATURES:
        reasons.append(
            f"it has {len(scenario.feature_names)} features, and a proof takes up to {MOST_FEATURES}"
        )
    elif not reasons and scenario.world.plant.features is not same:
        reasons.append("its features are not the plant's whole state")
    elif not reasons and (substeps := enclosure_steps(scenario.world)) > _MOST_SUBSTEPS:
        reasons.append(
            f"its fastest motion needs {substeps} steps a period, and a proof takes up to {_MOST_SUBSTEPS}"
        )
    elif not reasons and (np.diff(claims.region_box(scenario.world), axis=0) <= 0).any():
        reasons.append("region.half_width is lost in the rounding of region.target")
    return "; ".join(reasons) or None


def _uncovered_keys(spec: BaseModel) -> Iterator[str]:
    for section, value in spec:
        if section not in _COVERED:
            if _is_set(spec, section):
                yield section
        elif (covered := _COVERED[section]) is not None:
            yield from (f"{section}.{key}" for key, _ in value if key not in covered and _is_set(value, key))


def _is_set(section: BaseModel, key: str) -> bool:
    value, default = (
        getattr(section, key),
        type(section).model_fields[key].get_default(call_default_factory=True),
    )
    return any(item != default for item in value) if isinstance(value, tuple) else bool(value != default)


def rules_of(scenario: Scenario, controller: Controller) -> Boxes | None:
    """The controller as ordered boxes over the scenario's features and actions, if it is a rule list."""
    model = controller.model
    if isinstance(model, Recognizer):
        actions = np.take(action_indices(model.labels, scenario.actions), model.boxes.actions).tolist()
    elif controller.name == "none" and model is None:
        actions = [scenario.world.idle]
    else:
        return None
    upper = np.full((len(actions), len(scenario.feature_names)), np.inf)
    lower = -upper
    if model is not None:
        columns = feature_columns(model.feature_names, scenario.feature_names)
        lower[:, columns], upper[:, columns] = model.boxes.lower, model.boxes.upper
    return Boxes(lower, upper, np.array(actions, np.int64))


def assumptions(scenario: Scenario) -> list[str]:
    world, features, inputs = scenario.world, scenario.feature_names, scenario.input_names
    sensors, actuators = world.sensors, world.actuators

    def each(names: tuple[str, ...], centres: Any, bounds: Any) -> str:
        return ", ".join(
            f"{name} {f'{centre:g} ' if centre else ''}± {bound:g}"
            for name, centre, bound in zip(names, centres, bounds, strict=True)
        )

    def numbers(values: Any) -> str:
        return ", ".join(f"{value:g}" for value in np.atleast_1d(values))

    spreads = scenario.spec.dispersion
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
    return listed


def invariant_set(scenario: Scenario, rules: Boxes, budget: int) -> Found:
    return _kept(
        scenario,
        rules,
        ["set", budget],
        lambda: claims.find_invariant_set(scenario.world, rules, budget),
        lambda paving: invariant_fault(paving, scenario.world, rules),
    )


def approach(scenario: Scenario, rules: Boxes, goal: Paving, budget: int) -> Found:
    """`goal` is what `invariant_set` gave on the same budget."""
    return _kept(
        scenario,
        rules,
        ["approach", budget],
        lambda: claims.find_approach(scenario.world, rules, goal, budget),
        lambda paving: approach_fault(paving, claims.APPROACH_STEPS, goal, scenario.world, rules),
    )


def _kept(
    scenario: Scenario,
    rules: Boxes,
    what: list[Any],
    find: Callable[[], Found],
    fault_of: Callable[[Paving], str | None],
) -> Found:
    def make() -> Arrays:
        found = find()
        return paving_arrays(found.paving, "paving") | {"way_out": found.way_out, "suspects": found.suspects}

    def is_stale(arrays: Arrays) -> bool:
        """A user's plant may read data that the key misses, so what was proved of it is checked again."""
        return bool(scenario.built_in is None and fault_of(paving_from(arrays, "paving")))

    arrays = kept_arrays(design_key(scenario, "proof", controller_digest(rules), *what), make, is_stale)
    return Found(paving_from(arrays, "paving"), arrays["way_out"], arrays["suspects"])
