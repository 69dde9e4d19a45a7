"""A scenario's tuned classical laws and its teacher, each worked out once and then kept."""

from dataclasses import replace
from functools import partial

import numpy as np

from steadyhold.design.cache import Arrays, design_key, kept_arrays, kept_document
from steadyhold.design.estimation import LOOK_AHEAD_EFFORT, designed
from steadyhold_controllers.classical.lqr_look_ahead import LookAheadFamily, QuadraticValue
from steadyhold_controllers.classical.optimizing import tuned_parameters
from steadyhold_controllers.classical.switching_law import LOOK_AHEAD, SwitchingLaw, law_family
from steadyhold_controllers.controller import no_control
from steadyhold_controllers.teacher.choice import Laws, TeacherChoice, TeacherSettings, choose_teacher
from steadyhold_controllers.teacher.grid_value import MOST_GRID_FEATURES, GridValue
from steadyhold_controllers.teacher.obstacles import obstacles
from steadyhold_controllers.teacher.teachers import Teacher
from steadyhold_core.errors import InputError
from steadyhold_scenarios.scenario import Scenario


def tuned_law(scenario: Scenario, kind: str) -> SwitchingLaw:
    found = designed(scenario)
    if kind == LOOK_AHEAD and found.look_ahead is not None:
        return SwitchingLaw(kind, found.look_ahead, found.document)
    effort = LOOK_AHEAD_EFFORT if kind == LOOK_AHEAD else (64, 100)
    tune = partial(tuned_parameters, law_family(kind, scenario, found.world), *effort)
    return SwitchingLaw(kind, kept_document(design_key(scenario, kind), tune), found.document)


def teacher(scenario: Scenario) -> Teacher:
    return teacher_choice(scenario).teacher(designed(scenario).world, _laws(scenario), _settings(scenario))


def teacher_choice(scenario: Scenario) -> TeacherChoice:
    def choose() -> Arrays:
        world = designed(scenario).world
        choice = choose_teacher(world, _laws(scenario), _settings(scenario))
        if choice is None:
            reasons = obstacles(world, no_control(world), 1, scenario.feature_names, scenario.input_names)
            raise InputError(
                f"{scenario.source}: near the target the inputs cannot steady the plant, and it has over "
                f"{MOST_GRID_FEATURES} coupled features, too many to search for another way. {' '.join(reasons)}"
            )
        arrays = {
            name: np.asarray(getattr(choice, name)) for name in TeacherChoice._fields if name != "grids"
        }
        for number, grid in enumerate(choice.grids):
            arrays |= {
                f"{name}{number}": np.asarray(getattr(grid, name)) for name in ("features", "nodes", "values")
            }
        return arrays

    kept = kept_arrays(design_key(scenario, "teacher"), choose)
    grids = [
        GridValue(kept[f"features{n}"].tolist(), kept[f"nodes{n}"], kept[f"values{n}"])
        for n in range(sum(name.startswith("nodes") for name in kept))
    ]
    return TeacherChoice(kept["envelope"], grids, *(kept[name].item() for name in TeacherChoice._fields[2:]))


def first_law(scenario: Scenario) -> QuadraticValue:
    """The look-ahead against which the teacher's `saving` is measured."""
    return _laws(scenario)[0]()


def _settings(scenario: Scenario) -> TeacherSettings:
    return TeacherSettings(**dict(scenario.spec.teacher))


def _laws(scenario: Scenario) -> Laws:
    world = designed(scenario).world
    family = LookAheadFamily(LOOK_AHEAD, world, scenario.feature_names, scenario.input_names)

    def usual() -> QuadraticValue:
        return family.value(tuned_law(scenario, LOOK_AHEAD).parameters)

    def unconstrained() -> QuadraticValue:
        free = replace(family, world=replace(world, constraints=()))
        tune = partial(tuned_parameters, free, *LOOK_AHEAD_EFFORT)
        return free.value(kept_document(design_key(scenario, "unconstrained"), tune))

    if not family.exists:
        return []
    return [unconstrained, usual] if world.constraints else [usual]
