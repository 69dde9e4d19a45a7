"""What is worked out once for a scenario and then kept: its teacher, precedents, recognizer and baselines."""

from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np

from steadyhold.design.cache import Arrays, design_key, kept_arrays, kept_document
from steadyhold.design.logs import logged_precedents, table_digest
from steadyhold_controllers.classical.optimizing import tune_law
from steadyhold_controllers.classical.switching import SwitchingFamily
from steadyhold_controllers.classical.switching_law import SwitchingLaw
from steadyhold_controllers.controller import OFF_SEEDS
from steadyhold_controllers.synthesis.closed_loop import Synthesis
from steadyhold_controllers.synthesis.sampling import draw_precedents
from steadyhold_controllers.synthesis.warming import compiling_aside
from steadyhold_controllers.teacher.grid_value import GridValue
from steadyhold_controllers.teacher.look_ahead import Teacher, TeacherSettings, solve_grids
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_recognizer.states import as_states
from steadyhold_recognizer.tables.table import Table
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario


def checked_seed(seed: Any, name: str = "seed") -> int:
    if not (isinstance(seed, Integral) and 0 <= int(seed) < OFF_SEEDS):
        raise InputError(f"{name} = {seed!r}. Give a whole number from 0 to 2**63 - 1.")
    return int(seed)


def teacher(scenario: Scenario) -> Teacher:
    world, settings = scenario.design_world, TeacherSettings(**dict(scenario.spec.teacher))

    def solve() -> Arrays:
        grids = enumerate(solve_grids(world, settings))
        return {
            f"{name}{number}": np.asarray(part) for number, grid in grids for name, part in vars(grid).items()
        }

    kept = kept_arrays(design_key(scenario, "teacher"), solve)
    grids = [
        GridValue(kept[f"features{n}"].tolist(), kept[f"nodes{n}"], kept[f"values{n}"])
        for n in range(len(kept) // 3)
    ]
    return Teacher(world, settings, grids)


def precedents(scenario: Scenario | PathLike, seed: int | None = None) -> Table:
    """The scenario's precedents: `.states`, and in `.actions` the name of the teacher's best action for each.

    If the scenario names a `synthesis.table`, they are that file's rows.
    """
    scenario = load_scenario(scenario)
    settings = scenario.spec.synthesis
    if settings.table is not None:
        return logged_precedents(scenario)
    states, actions = draw_precedents(teacher(scenario), settings.precedents, _seed(scenario, seed))
    return Table(states, np.array(list(scenario.actions))[actions], scenario.feature_names)


def synthesize(
    scenario: Scenario | PathLike, seed: int | None = None, control_states: Floats | None = None
) -> Recognizer:
    """The scenario's recognizer, whose labels are action names. `seed` defaults to its `synthesis.seed`.

    `control_states` join the control sample, labelled by the teacher.
    """
    scenario = load_scenario(scenario)
    settings, seed, features = scenario.spec.synthesis, _seed(scenario, seed), scenario.feature_names
    control = np.empty((0, len(features))) if control_states is None else as_states(control_states, features)

    def make() -> Recognizer:
        with compiling_aside():
            table = precedents(scenario, seed)
        if settings.table is not None:
            if len(control):
                raise InputError(
                    f"{scenario.source} learns from a table, so no teacher can label control states."
                )
            blank = Recognizer(settings.margin, scenario.region.half_width, seed)
            return blank.fit(table.states, table.actions, feature_names=features)
        synthesis = Synthesis(
            teacher(scenario),
            features,
            table.states,
            settings.margin,
            seed,
            settings.most_rules,
            settings.near_best,
        )
        if not settings.closed_loop:
            return synthesis.open_loop(control)
        recognizer = synthesis.closed_loop(control)
        return _made_provable(scenario, recognizer, seed) if settings.provable else recognizer

    inputs = settings.model_dump(exclude={"seed"}), seed, table_digest(scenario), control.tolist()
    return Recognizer.from_dict(kept_document(design_key(scenario, "avo", *inputs), lambda: make().to_dict()))


def _made_provable(scenario: Scenario, recognizer: Recognizer, seed: int) -> Recognizer:
    from steadyhold.design.coverage import uncovered
    from steadyhold_controllers.proof.search.hardening import with_proved_set
    from steadyhold_controllers.proof.trusted.intervals import NotOnIntervalsError

    with suppress(NotOnIntervalsError):  # `prove` says why there can be no proof.
        if not uncovered(scenario.with_overrides({"events": []})):
            return with_proved_set(teacher(scenario), recognizer, np.random.default_rng(seed))
    return recognizer


def switching_family(scenario: Scenario, kind: str) -> SwitchingFamily:
    return SwitchingFamily(
        kind, scenario.design_world, scenario.switching, scenario.feature_names, scenario.input_names
    )


def tuned_law(scenario: Scenario, kind: str) -> SwitchingLaw:
    def tune() -> dict[str, float]:
        return tune_law(switching_family(scenario, kind), seed=0).parameters

    return SwitchingLaw(kind, kept_document(design_key(scenario, kind), tune))


def _seed(scenario: Scenario, seed: int | None) -> int:
    return scenario.spec.synthesis.seed if seed is None else checked_seed(seed)
