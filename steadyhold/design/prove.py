"""Proving that a controller holds a scenario, checking a certificate, and synthesizing until it is proved."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from steadyhold.design import coverage, synthesize
from steadyhold.design.catalog import controller_for, name_of
from steadyhold.design.proof import ESCAPED, Place, Proof
from steadyhold.design.trial import TriedRecognizer, tried, undisturbed
from steadyhold.runs.run import Run
from steadyhold.runs.single import simulate
from steadyhold_controllers.controller import Controller
from steadyhold_controllers.proof.search.claims import APPROACH_STEPS, start_box
from steadyhold_controllers.proof.search.counterexamples import PATCHES, probe
from steadyhold_controllers.proof.search.hardening import with_proved_set
from steadyhold_controllers.proof.search.refinement import MOST_LINKS, Found
from steadyhold_controllers.proof.trusted.certificate import (
    MOST_CELLS,
    Certificate,
    controller_digest,
    load_certificate,
    scenario_digest,
)
from steadyhold_controllers.proof.trusted.checker import fault_in
from steadyhold_controllers.proof.trusted.intervals import NotOnIntervalsError
from steadyhold_controllers.proof.trusted.paving import Paving, shares_of
from steadyhold_controllers.proof.trusted.pieces import actions_in, reader_for
from steadyhold_controllers.synthesis.mending import mended, worst_decided
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_core.progress import task
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario
from steadyhold_sim.loop.batch import fly

BUDGET = 1_000_000
_LEAST_BUDGET = 1000
_BUDGET_ONCE_REFUTED = 20_000  # Enough to show where.
_ESCAPE_RUNS = 2048
_ESCAPE_STEPS = 3_000_000
_LONGEST_ESCAPE = 100_000
_CYCLES_SHOWN = 50
_MOST_ROUNDS = 8
_PATIENCE = 3
_LESSONS = 40
_ARITHMETIC = "The system's sin, exp and the like err by under 100 units in the last place."


def prove(
    scenario: Scenario | PathLike, controller: Any = None, *, budget: int = BUDGET, reach: bool = True
) -> Proof:
    """Prove that a rule list holds the scenario's plant, for every disturbance and sensor error within its bounds.

    `.holds` says that there is a set in the stable region that the loop never leaves, and that no real run from the
    start box was lost. With `reach`, the part of the start box that must get to that set is found too. Each of the
    two searches gives up at `budget` cells.
    """
    return _attempt(load_scenario(scenario), controller, _checked_budget(budget), reach)[0]


def check_certificate(scenario: Scenario | PathLike, controller: Any, certificate: PathLike) -> Proof:
    """Verify a saved certificate for this scenario and controller (None for its own), with no search."""
    scenario, stored = load_scenario(scenario), load_certificate(certificate)
    blank, flown, rules = _subject(scenario, controller)
    if flown is None or rules is None:
        return blank
    try:
        fault = fault_in(stored, scenario.world, rules)
    except NotOnIntervalsError as error:
        return replace(blank, reason=_not_on_intervals(error))
    if fault:
        return replace(blank, reason=f"the certificate is rejected: {fault}")
    return _flown_from_the_starts(replace(blank, certificate=stored), flown)


def synthesize_proved(
    scenario: Scenario | PathLike, seed: int | None = None, *, budget: int = BUDGET
) -> tuple[TriedRecognizer, Proof]:
    """Synthesize, and learn from where the proof fails until it is whole. Gives the best, which may fall short.

    The states that fail join the control sample for a new synthesis. Once that has a proved set, its rules are
    mended in place. The recognizer has a `trial`, as that of `synthesize` has.
    """
    scenario = load_scenario(scenario)
    recognizer, proof = learnt_from_proofs(scenario, seed, _checked_budget(budget))
    return tried(scenario, recognizer), proof


def learnt_from_proofs(
    scenario: Scenario, seed: int | None, budget: int = BUDGET
) -> tuple[Recognizer, Proof]:
    control, random = np.empty((0, len(scenario.feature_names))), np.random.default_rng(0)
    recognizer, probes = synthesize.synthesize(scenario, seed), []
    attempts: list[tuple[Recognizer, Proof]] = []
    with task("Learning from the proof") as report:
        while True:
            proof, failure = _attempt(scenario, recognizer, budget, reach=True)
            attempts.append((recognizer, proof))
            best = max(
                attempts, key=lambda pair: (pair[1].holds, pair[1].start_share or 0.0, pair[1].region_share)
            )
            stalled = best[1].has_set and best not in attempts[-_PATIENCE:]
            untaught = scenario.spec.synthesis.table is not None
            if (
                failure is None
                or not len(failure.suspects)
                or untaught
                or stalled
                or len(attempts) == _MOST_ROUNDS
            ):
                return best
            teacher = synthesize.teacher(scenario)
            probes.append(probe(teacher, failure, random))
            if proof.has_set and len(attempts) > 1:
                recognizer = mended(teacher, recognizer, probes, PATCHES)
            else:
                control = np.vstack([control, worst_decided(teacher, recognizer, probes[-1], _LESSONS)])
                recognizer = with_proved_set(teacher, synthesize.synthesize(scenario, seed, control), random)
            report(len(attempts) / _MOST_ROUNDS)


def _attempt(scenario: Scenario, given: Any, budget: int, reach: bool) -> tuple[Proof, Found | None]:
    """The proof, and the search that fell short, if one did."""
    blank, controller, rules = _subject(scenario, given)
    if controller is None or rules is None:
        return blank, None
    world, target = scenario.world, scenario.region.target
    escape = _escape(scenario, controller, np.array([[target, target]]))
    budget = min(budget, _BUDGET_ONCE_REFUTED) if escape else budget
    try:
        found = coverage.invariant_set(scenario, rules, budget)
    except NotOnIntervalsError as error:
        return replace(blank, reason=_not_on_intervals(error), escape=escape), None
    if escape or len(found.way_out) or found.paving.rank.max() < 0:
        reason = (
            "a run that starts on the target is not held"
            if escape
            else _shortfall(found, budget, "the stable region")
        )
        escape = escape or _escape(scenario, controller, start_box(world)[None])
        return replace(blank, reason=reason, where=_places(scenario, rules, found), escape=escape), found
    certificate = Certificate(
        controller_digest(rules), scenario_digest(world), found.paving, None, APPROACH_STEPS
    )
    if not reach:
        return _flown_from_the_starts(replace(blank, certificate=certificate), controller), None
    try:
        found = coverage.approach(scenario, rules, found.paving, budget)
    except NotOnIntervalsError as error:
        return replace(blank, reason=_not_on_intervals(error)), None
    proof = replace(blank, certificate=replace(certificate, approach=found.paving))
    if proof.start_share == 1:
        return _flown_from_the_starts(proof, controller), None
    reason = _shortfall(found, budget, "the surroundings of region.envelope")
    if len(found.way_out) and scenario.spec.region.envelope is None:
        reason += ". The rules were taught only within the default: state a wider region.envelope"
    proof = replace(proof, reason=reason, where=_places(scenario, rules, found))
    return _flown_from_the_starts(proof, controller), found


def _flown_from_the_starts(proof: Proof, controller: Controller) -> Proof:
    """A set says nothing of the way to it, and a start that must reach it may still do so too late."""
    scenario, starts = proof.scenario, start_box(proof.scenario.world)
    escape = _escape(scenario, controller, starts[None])
    if escape is None and proof.certificate and proof.certificate.approach and proof.start_share != 1:
        escape = _escape(scenario, controller, _unproved_part(starts, proof.certificate.approach))
    return replace(proof, escape=escape, reason=proof.reason or ESCAPED) if escape else proof


def _subject(scenario: Scenario, given: Any) -> tuple[Proof, Controller | None, Boxes | None]:
    """A proof of nothing yet; and the rules to prove, unless that proof says why there can be none."""
    if reason := coverage.uncovered(scenario):
        named = scenario.spec.controller if given is None else given
        return Proof(scenario, named if isinstance(named, str) else name_of(named), reason=reason), None, None
    controller = controller_for(scenario, given)
    if (rules := coverage.rules_of(scenario, controller)) is None:
        return (
            Proof(scenario, controller.name, reason="only a rule list can be proved, and this is not one"),
            None,
            None,
        )
    assumptions = [*coverage.assumptions(scenario), _ARITHMETIC]
    return Proof(scenario, controller.name, assumptions=assumptions), controller, rules


def _checked_budget(budget: Any) -> int:
    if not (isinstance(budget, Integral) and _LEAST_BUDGET <= int(budget) <= MOST_CELLS):
        raise InputError(
            f"budget = {budget!r}. Give a whole number of cells, {_LEAST_BUDGET} to {MOST_CELLS}."
        )
    return int(budget)


def _not_on_intervals(error: NotOnIntervalsError) -> str:
    return (
        f"the plant cannot be evaluated on intervals, as {error}. Write it with arithmetic and steadyhold.ops"
    )


def _shortfall(found: Found, budget: int, domain: str) -> str:
    limit = f"the search gave up within its budget of {budget:,} cells and {MOST_LINKS:,} links"
    if len(found.way_out):
        return f"{limit}, with a way out of {domain} not ruled out"
    return f"{limit}, with cells left where the loop may linger for ever" if len(found.suspects) else limit


def _places(scenario: Scenario, rules: Boxes, found: Found) -> list[Place]:
    boxes = (
        found.way_out if len(found.way_out) else found.suspects[:: 1 + len(found.suspects) // _CYCLES_SHOWN]
    )
    names, reader = np.array(list(scenario.actions)), reader_for(scenario.world, rules, found.paving.box)
    return [
        Place(tuple(box.mean(axis=0).tolist()), tuple(names[given].tolist()))
        for box, given in zip(boxes, actions_in(reader, boxes), strict=True)
    ]


def _unproved_part(box: Floats, paving: Paving) -> Floats:
    cells = paving.leaves(proved=False).boxes
    touched = cells[shares_of(box, cells) > 0]
    return np.clip(touched, *box) if len(touched) else box[None]


def _escape(scenario: Scenario, controller: Controller, boxes: Floats) -> Run | None:
    """Fly ordinary runs from within `boxes`, and record the first that is not held."""
    scenario, _ = undisturbed(scenario, _LONGEST_ESCAPE)
    world, random = scenario.world, np.random.default_rng(0)
    runs = min(
        _ESCAPE_RUNS,
        _ESCAPE_STEPS // (world.steps * (world.integrator.substeps if world.is_compiled else 1000)),
    )
    runs = max(runs, 1)
    drawn = boxes[random.integers(len(boxes), size=runs)]
    starts = random.uniform(drawn[:, 0], drawn[:, 1])
    lost = np.flatnonzero(~fly(world, controller.policy, 0, range(runs), starts)["held"])
    return simulate(scenario, controller, 0, run=int(lost[0]), start=starts[lost[0]]) if len(lost) else None
