"""Whether a scenario's controllers get an estimator, and which."""

from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from steadyhold.design.cache import design_key, kept_document
from steadyhold_controllers.budget import Budget
from steadyhold_controllers.classical.family import Values
from steadyhold_controllers.classical.lqr_look_ahead import LookAheadFamily
from steadyhold_controllers.classical.optimizing import tuned_parameters
from steadyhold_controllers.classical.switching_law import LOOK_AHEAD
from steadyhold_controllers.estimator_file import from_document, to_document
from steadyhold_controllers.estimators.joint_family import JointFamily, estimator_at, law_part
from steadyhold_controllers.estimators.kalman import EstimatorDesign
from steadyhold_controllers.scoring import quick_score
from steadyhold_core.errors import InputError
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.estimator import Estimator
from steadyhold_sim.world import World

LOOK_AHEAD_EFFORT = (32, 60)
"""Runs a try, and tries a parameter. Every synthesis waits for this law, so it gets less time than its rivals."""

_WORTH_A_FILTER = 0.02  # of the cost. Without one, a controller is simpler to read, to export and to prove.
_RUNS_COMPARED = 256


class Designed(NamedTuple):
    world: World
    """The scenario's `design_world`, with the estimator."""
    look_ahead: Values | None = None
    """That law's parameters, if they were tuned on the way."""

    @property
    def document(self) -> dict[str, Any] | None:
        return None if self.world.estimator is None else to_document(self.world.estimator)


_DESIGNED: WeakKeyDictionary[Scenario, Designed] = WeakKeyDictionary()


def designed(scenario: Scenario) -> Designed:
    if scenario not in _DESIGNED:
        try:
            _DESIGNED[scenario] = _designed(scenario)
        except InputError as error:
            raise InputError(
                f"{scenario.source}: {str(error).removeprefix(f'{scenario.source}: ')}"
            ) from error
    return _DESIGNED[scenario]


def seen_names(scenario: Scenario) -> tuple[str, ...]:
    """The columns that the scenario's own controllers read."""
    estimator = designed(scenario).world.estimator
    return scenario.feature_names if estimator is None else estimator.names


def _designed(scenario: Scenario) -> Designed:
    world, stated = scenario.design_world, scenario.spec.estimator
    sensors, actuators = world.sensors, world.actuators
    if stated.enabled is False or (scenario.spec.synthesis.table and not sensors.outputs):
        if sensors.outputs:
            raise InputError(
                "with sensors.measures, controllers are designed on an estimate. Remove estimator.enabled = false."
            )
        return Designed(world)
    names = scenario.feature_names, scenario.input_names, scenario.output_names
    design = EstimatorDesign(world, *names, stated.load)
    is_needed = bool(sensors.outputs or world.load.any() or world.targets or stated.enabled or stated.load)
    is_late = bool(sensors.delay or sensors.period > 1 or actuators.delay or actuators.lag.any())
    plain = design.as_measured()
    unfiltered = replace(world, estimator=plain) if plain.shows_last.any() else world
    if not (is_needed or is_late):
        return Designed(unfiltered)
    kept = kept_document(
        design_key(scenario, "estimator"),
        lambda: _search(design, stated.model_error, None if is_needed else unfiltered),
    )
    if kept["estimator"] is None:
        return Designed(unfiltered, kept["law"])
    return Designed(replace(world, estimator=from_document(kept["estimator"])), kept["law"])


def _search(design: EstimatorDesign, model_error: float | None, unfiltered: World | None) -> dict[str, Any]:
    """The tuned filter, unless the `unfiltered` world will do and the look-ahead is about as good there."""

    def found(estimator: Estimator | None, law: Values | None) -> dict[str, Any]:
        return {"estimator": estimator and to_document(estimator), "law": law}

    names = design.features, design.inputs
    try:
        design.check()
        world = replace(design.world, estimator=estimator_at(design, model_error, {}))
    except InputError:
        if unfiltered is None:
            raise
        return found(None, None)
    joint = JointFamily(LOOK_AHEAD, world, *names, design, model_error)
    if not joint.exists:
        return found(world.estimator if unfiltered is None else None, None)
    values = tuned_parameters(joint, *LOOK_AHEAD_EFFORT)
    if unfiltered is not None:
        rival, runs = LookAheadFamily(LOOK_AHEAD, unfiltered, *names), Budget.of(world).runs(_RUNS_COMPARED)
        rivals_values = tuned_parameters(rival, *LOOK_AHEAD_EFFORT)
        lost, objective = quick_score(world, joint.policy(values), 0, runs).rank
        rivals_rank = quick_score(unfiltered, rival.policy(rivals_values), 0, runs).rank
        if rivals_rank <= (lost, objective + _WORTH_A_FILTER):
            return found(None, rivals_values)
    return found(estimator_at(design, model_error, values), law_part(values))
