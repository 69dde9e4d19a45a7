"""A scenario's precedents and its recognizer, which is worked out once and then kept."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from steadyhold.design.cache import design_key, kept_document
from steadyhold.design.coverage import uncovered
from steadyhold.design.estimation import designed, seen_names
from steadyhold.design.logs import logged_precedents, table_digest
from steadyhold.design.teaching import first_law, teacher, teacher_choice
from steadyhold.design.vocabulary import stated_signals, vocabulary
from steadyhold_controllers.budget import Budget
from steadyhold_controllers.controller import OFF_SEEDS
from steadyhold_controllers.synthesis.closed_loop import CostGoal, Verifier, synthesize_rules
from steadyhold_controllers.synthesis.drafting import PrecedentStates
from steadyhold_controllers.synthesis.sampling import draw_precedents
from steadyhold_controllers.synthesis.synthesis_settings import SynthesisSettings
from steadyhold_controllers.synthesis.warming import compiling_aside
from steadyhold_controllers.teacher.choice import TRIAL_RUNS, TeacherChoice
from steadyhold_controllers.teacher.obstacles import obstacles
from steadyhold_controllers.teacher.teachers import Teacher
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_recognizer.states import as_states
from steadyhold_recognizer.tables.table import Table
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario

# What rules may cost over their teacher. Within these bounds, they are to be a little cheaper than the look-ahead.
# The other laws take longer to tune than a whole synthesis, and are seldom better than the teacher.
_LEAST_EXCESS, _MOST_EXCESS, _UNDERCUT = 0.005, 0.015, 0.005
_EXCESS_WITH_NO_RIVAL = 0.05


def checked_seed(seed: Any, name: str = "seed") -> int:
    if not (isinstance(seed, Integral) and 0 <= int(seed) < OFF_SEEDS):
        raise InputError(f"{name} = {seed!r}. Give a whole number from 0 to 2**63 - 1.")
    return int(seed)


def precedents(scenario: Scenario | PathLike, seed: int | None = None) -> Table:
    """The scenario's precedents: `.states`, and in `.actions` the name of the teacher's best action for each.

    If the scenario names a `synthesis.table`, they are that file's rows.
    """
    scenario = load_scenario(scenario)
    settings = scenario.spec.synthesis
    if settings.table is not None:
        return logged_precedents(scenario)
    states, actions = draw_precedents(teacher(scenario), settings.precedents, seed_for(scenario, seed))
    return Table(states, np.array(list(scenario.actions))[actions], seen_names(scenario))


def synthesize(
    scenario: Scenario | PathLike, seed: int | None = None, control_states: Floats | None = None
) -> Recognizer:
    """The scenario's recognizer, whose labels are action names. `seed` defaults to its `synthesis.seed`.

    `control_states` join the control sample, labelled by the teacher.
    """
    scenario = load_scenario(scenario)
    stated, seed = scenario.spec.synthesis, seed_for(scenario, seed)
    features = seen_names(scenario) if stated.table is None else scenario.feature_names
    control = np.empty((0, len(features))) if control_states is None else as_states(control_states, features)

    def make() -> Recognizer:
        if stated.table is not None and len(control):
            raise InputError(
                f"{scenario.source} learns from a table, so no teacher can label control states."
            )
        if stated.rules and not (stated.table is None and stated.closed_loop):
            raise InputError(
                f"{scenario.source}: only a synthesis in closed loop, from the teacher, can keep to a number of "
                "rules. Remove synthesis.rules, or else synthesis.table and synthesis.closed_loop."
            )
        if stated.table is None and stated.closed_loop:
            return in_closed_loop(scenario, seed, control, _invariance(scenario) if stated.provable else None)
        region = scenario.region if stated.table else designed(scenario).world.seen_region
        table, blank = precedents(scenario, seed), Recognizer(stated.margin, region.half_width, seed)
        labelled: Any = (
            np.array(list(scenario.actions))[teacher(scenario).best(control)] if len(control) else []
        )
        blank.fit(
            np.vstack([table.states, control]),
            [*table.actions, *labelled],
            feature_names=features,
            training=len(table.states),
            signals=stated_signals(scenario, features)
            or (None if stated.table and stated.learn_signals else ()),
        )
        return blank if stated.table else _with_estimator(blank, scenario)

    inputs = stated.model_dump(exclude={"seed"}), seed, table_digest(scenario), control.tolist()
    return Recognizer.from_dict(kept_document(design_key(scenario, "avo", *inputs), lambda: make().to_dict()))


def in_closed_loop(
    scenario: Scenario,
    seed: int | None,
    control: Floats,
    verifier: Callable[[Teacher], Verifier | None] | None,
) -> Recognizer:
    with compiling_aside():
        choice = teacher_choice(scenario)
    stated, taught, seed = scenario.spec.synthesis, teacher(scenario), seed_for(scenario, seed)
    states = draw_precedents(taught, stated.precedents, seed)[0]
    words = vocabulary(scenario)
    world = taught.world
    runs = Budget.of(world).runs(TRIAL_RUNS)
    reasons = []
    if choice.held < 1:
        reasons = obstacles(world, taught.policy(), runs, scenario.feature_names, words.inputs)
    settings = SynthesisSettings(
        seed,
        stated.margin,
        stated.admitted if stated.near_best else 0.0,
        stated.rules or stated.most_rules,
        stated.learn_signals,
    )
    # Rules would not hold what their teacher loses.
    settings = replace(
        settings, rounds=Budget.of(world).scaled(settings.rounds, 4) if choice.held > 0.5 else 2
    )
    sample, goal = PrecedentStates(np.vstack([states, control]), len(states)), _goal(scenario, choice, taught)
    recognizer = synthesize_rules(
        taught, words, sample, goal, settings, verifier(taught) if verifier else None
    )
    recognizer.notes |= {"envelope": world.region.envelope.tolist(), "obstacles": reasons}
    return _with_estimator(recognizer, scenario)


def _with_estimator(recognizer: Recognizer, scenario: Scenario) -> Recognizer:
    if (document := designed(scenario).document) is not None:
        recognizer.notes["estimator"] = document
    return recognizer


def _goal(scenario: Scenario, choice: TeacherChoice, taught: Teacher) -> CostGoal:
    if choice.saving == 1:
        goal = CostGoal(
            taught.policy(), 1 + (_MOST_EXCESS if scenario.constraints else _EXCESS_WITH_NO_RIVAL)
        )
    else:
        bounds = (1 - choice.saving) * (1 + np.array([_LEAST_EXCESS, _MOST_EXCESS]))
        goal = CostGoal(first_law(scenario).policy(), np.clip(1 - _UNDERCUT, *bounds))
    return goal._replace(is_enough=not scenario.spec.synthesis.rules)


def _invariance(scenario: Scenario) -> Callable[[Teacher], Verifier | None] | None:
    """None where no paving applies. `prove` then says why, or tries a polytope."""
    from steadyhold_controllers.proof.search.counterexamples import invariance_verifier
    from steadyhold_controllers.proof.trusted.assumptions import why_no_paving

    if uncovered(scenario.with_overrides({"events": []})) or why_no_paving(designed(scenario).world):
        return None
    return invariance_verifier


def seed_for(scenario: Scenario, seed: int | None) -> int:
    return scenario.spec.synthesis.seed if seed is None else checked_seed(seed)
