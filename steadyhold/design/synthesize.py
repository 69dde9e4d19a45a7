"""What is worked out once for a scenario and then kept: its teacher, precedents, recognizer and baselines."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from steadyhold.design.cache import Arrays, design_key, kept_arrays, kept_document
from steadyhold.design.coverage import uncovered
from steadyhold.design.estimation import LOOK_AHEAD_EFFORT, designed, seen_names
from steadyhold.design.logs import logged_precedents, table_digest
from steadyhold_controllers.bound_rules import BoundRules
from steadyhold_controllers.budget import Budget
from steadyhold_controllers.classical.lqr_look_ahead import LookAheadFamily, QuadraticValue
from steadyhold_controllers.classical.optimizing import tuned_parameters
from steadyhold_controllers.classical.switching_law import LOOK_AHEAD, SwitchingLaw, law_family
from steadyhold_controllers.controller import OFF_SEEDS, no_control
from steadyhold_controllers.seen_space import SeenSpace
from steadyhold_controllers.synthesis.closed_loop import CostGoal, Verifier, synthesize_rules
from steadyhold_controllers.synthesis.drafting import PrecedentStates, Vocabulary
from steadyhold_controllers.synthesis.sampling import draw_precedents
from steadyhold_controllers.synthesis.synthesis_settings import SynthesisSettings
from steadyhold_controllers.synthesis.visits import Visits
from steadyhold_controllers.synthesis.warming import compiling_aside
from steadyhold_controllers.teacher.choice import (
    TRIAL_RUNS,
    Laws,
    TeacherChoice,
    TeacherSettings,
    choose_teacher,
)
from steadyhold_controllers.teacher.grid_value import MOST_GRID_FEATURES, GridValue
from steadyhold_controllers.teacher.obstacles import obstacles
from steadyhold_controllers.teacher.teachers import Teacher
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_recognizer.signals import Signal, parse_signal
from steadyhold_recognizer.states import as_states
from steadyhold_recognizer.tables.table import Table
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario

# What rules may cost over their teacher. Within these bounds, they are to be a little cheaper than the look-ahead.
# The other laws take longer to tune than a whole synthesis, and are seldom better than the teacher.
_LEAST_EXCESS, _MOST_EXCESS, _UNDERCUT = 0.005, 0.015, 0.005
_EXCESS_WITH_NO_RIVAL = 0.05
_PROOF_CELLS = 250_000


def checked_seed(seed: Any, name: str = "seed") -> int:
    if not (isinstance(seed, Integral) and 0 <= int(seed) < OFF_SEEDS):
        raise InputError(f"{name} = {seed!r}. Give a whole number from 0 to 2**63 - 1.")
    return int(seed)


def tuned_law(scenario: Scenario, kind: str) -> SwitchingLaw:
    found = designed(scenario)
    if kind == LOOK_AHEAD and found.look_ahead is not None:
        return SwitchingLaw(kind, found.look_ahead, found.document)
    effort = LOOK_AHEAD_EFFORT if kind == LOOK_AHEAD else (64, 100)
    tune = partial(tuned_parameters, law_family(kind, scenario, found.world), *effort)
    return SwitchingLaw(kind, kept_document(design_key(scenario, kind), tune), found.document)


def teacher(scenario: Scenario) -> Teacher:
    return _choice(scenario).teacher(designed(scenario).world, _laws(scenario), _teacher_settings(scenario))


def precedents(scenario: Scenario | PathLike, seed: int | None = None) -> Table:
    """The scenario's precedents: `.states`, and in `.actions` the name of the teacher's best action for each.

    If the scenario names a `synthesis.table`, they are that file's rows.
    """
    scenario = load_scenario(scenario)
    settings = scenario.spec.synthesis
    if settings.table is not None:
        return logged_precedents(scenario)
    states, actions = draw_precedents(teacher(scenario), settings.precedents, _seed(scenario, seed))
    return Table(states, np.array(list(scenario.actions))[actions], seen_names(scenario))


def synthesize(
    scenario: Scenario | PathLike, seed: int | None = None, control_states: Floats | None = None
) -> Recognizer:
    """The scenario's recognizer, whose labels are action names. `seed` defaults to its `synthesis.seed`.

    `control_states` join the control sample, labelled by the teacher.
    """
    scenario = load_scenario(scenario)
    stated, seed, features = scenario.spec.synthesis, _seed(scenario, seed), scenario.feature_names
    features = seen_names(scenario) if stated.table is None else features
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
            is_provable = stated.provable and designed(scenario).world.estimator is None
            is_provable = is_provable and not uncovered(scenario.with_overrides({"events": []}))
            return in_closed_loop(scenario, seed, control, _invariance if is_provable else None)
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
            signals=_signals(scenario, features) or (None if stated.table and stated.learn_signals else ()),
        )
        return blank if stated.table else _with_estimator(blank, scenario)

    inputs = stated.model_dump(exclude={"seed"}), seed, table_digest(scenario), control.tolist()
    return Recognizer.from_dict(kept_document(design_key(scenario, "avo", *inputs), lambda: make().to_dict()))


def in_closed_loop(
    scenario: Scenario, seed: int | None, control: Floats, verifier: Callable[[Teacher], Verifier] | None
) -> Recognizer:
    with compiling_aside():
        choice = _choice(scenario)
    stated, taught, seed = scenario.spec.synthesis, teacher(scenario), _seed(scenario, seed)
    states, words, world = precedents(scenario, seed).states, _vocabulary(scenario), taught.world
    runs = Budget.of(world).runs(TRIAL_RUNS)
    reasons = (
        obstacles(world, taught.policy(), runs, scenario.feature_names, words.inputs)
        if choice.held < 1
        else []
    )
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
    recognizer = synthesize_rules(taught, words, sample, goal, settings, verifier and verifier(taught))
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
        goal = CostGoal(_laws(scenario)[0]().policy(), np.clip(1 - _UNDERCUT, *bounds))
    # No list meets this one, so cost alone decides among those of the stated size.
    return goal._replace(factor=goal.factor / 2) if scenario.spec.synthesis.rules else goal


def _invariance(taught: Teacher) -> Verifier:
    from steadyhold_controllers.proof.search.claims import find_invariant_set
    from steadyhold_controllers.proof.search.counterexamples import counterexamples
    from steadyhold_controllers.proof.trusted.assumptions import SIGMAS, bounded, why_no_paving
    from steadyhold_controllers.proof.trusted.intervals import NotOnIntervalsError

    world, random = bounded(taught.world, SIGMAS), np.random.default_rng(0)

    def verify(recognizer: Recognizer) -> tuple[float, Visits | None]:
        rules = BoundRules(recognizer, recognizer.feature_names, world.action_names).flat
        with suppress(NotOnIntervalsError):  # `prove` says why there can be no proof.
            if not why_no_paving(world) and len(
                (found := find_invariant_set(world, rules, _PROOF_CELLS)).way_out
            ):
                return 0.0, counterexamples(taught, found, random)
        return 1.0, None

    return verify


def _vocabulary(scenario: Scenario) -> Vocabulary:
    space = SeenSpace.of(scenario, designed(scenario).world.estimator)
    signals = _signals(scenario, space.names)
    if scenario.spec.synthesis.learn_signals:
        signals += tuple(_constraint_gaps(scenario, space.names))
    return Vocabulary(space.names, space.units, scenario.input_names, signals)


def _signals(scenario: Scenario, columns: tuple[str, ...]) -> tuple[Signal, ...]:
    return tuple(
        parse_signal(name, expression.text, columns) for name, expression in scenario.signals.items()
    )


def _constraint_gaps(scenario: Scenario, columns: tuple[str, ...]) -> Iterator[Signal]:
    """Rules can keep to a curved constraint only if they may test the gap between its two sides."""
    for count, stated in enumerate(scenario.spec.constraints, 1):
        name, sides = f"room{count}", re.split("[<>]=?", stated.holds or "")
        if len(sides) == 2 and name not in (*columns, *scenario.signals):
            larger, smaller = sides if ">" in str(stated.holds) else sides[::-1]
            with suppress(InputError):  # Its one comparison may be inside a call.
                yield parse_signal(name, f"{larger.strip()} - ({smaller.strip()})", columns)


def _teacher_settings(scenario: Scenario) -> TeacherSettings:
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


def _choice(scenario: Scenario) -> TeacherChoice:
    def choose() -> Arrays:
        world = designed(scenario).world
        choice = choose_teacher(world, _laws(scenario), _teacher_settings(scenario))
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


def _seed(scenario: Scenario, seed: int | None) -> int:
    return scenario.spec.synthesis.seed if seed is None else checked_seed(seed)
