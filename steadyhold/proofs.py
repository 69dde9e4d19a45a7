"""Proving that a controller holds a scenario, checking a certificate, and synthesizing until it is proved."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np

from steadyhold.design import coverage, synthesize
from steadyhold.design.cache import Arrays, design_key, kept_arrays
from steadyhold.design.catalog import controller_for, name_of
from steadyhold.design.trial import TriedRecognizer, tried, undisturbed
from steadyhold.export.number_formats import number_format
from steadyhold.export.rounding import UnboundedRoundingError, rounding_of
from steadyhold.runs.run import Run, simulate
from steadyhold_controllers.budget import Budget
from steadyhold_controllers.controller import Controller
from steadyhold_controllers.proof.attempt import Attempt, Method
from steadyhold_controllers.proof.result import Proof
from steadyhold_controllers.proof.search.banded_laws import BandedLaws
from steadyhold_controllers.proof.search.counterexamples import counterexamples
from steadyhold_controllers.proof.search.refinement import Found
from steadyhold_controllers.proof.trusted.assumptions import SIGMAS, assumptions, bounded, why_unprovable
from steadyhold_controllers.proof.trusted.certificate import (
    MOST_CELLS,
    load_certificate,
)
from steadyhold_controllers.proof.trusted.intervals import NotOnIntervalsError
from steadyhold_controllers.synthesis.visits import Visits
from steadyhold_controllers.teacher.teachers import Teacher
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_core.progress import task
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario
from steadyhold_sim.loop.batch import fly

BUDGET = 1_000_000
_LEAST_BUDGET = 1000
_OF_ESTIMATES = (
    "The set bounds the estimator's state too. Its share is that of the states with a right estimate."
)
_MOST_SIGMAS = 30
_FEATURES_WORTH_PAVING = 3  # With more, a paving that fails takes longer than a better design.
_REACHES = (0.75, 0.5)
_ESCAPE_RUNS = 2048
_ESCAPE_STEPS = 3_000_000
_LONGEST_ESCAPE = 100_000


def prove(
    scenario: Scenario | PathLike,
    controller: Any = None,
    *,
    budget: int = BUDGET,
    reach: bool = True,
    method: Method = "auto",
    sigmas: float = SIGMAS,
    number: str = "double",
) -> Proof:
    """Prove that a rule list holds the scenario's plant, for every disturbance and sensor error within its bounds.

    `.holds` says that there is a set in the stable region that the loop never leaves, and that no real run from the
    start box was lost. With `reach`, the part of the start box that must get to that set is found too. Each
    search gives up at `budget` cells, or as much work. The set is a "paving" or a "polytope", by default whichever
    `method` proves more. Gaussian noise is covered up to `sigmas` standard deviations. With the `number` "float",
    "int32" or "int16", the proof is of the C that is exported in those, with its rounding.
    """
    if method not in get_args(Method):
        raise InputError(f"method = {method!r}. Give one of {', '.join(get_args(Method))}.")
    if not (isinstance(sigmas, Real) and 0 < float(sigmas) <= _MOST_SIGMAS):
        raise InputError(
            f"sigmas = {sigmas!r}. Give a number of standard deviations, over 0 and up to {_MOST_SIGMAS}."
        )
    return _attempt(
        load_scenario(scenario), controller, _checked_budget(budget), reach, method, float(sigmas), number
    )[0]


def check_certificate(
    scenario: Scenario | PathLike, controller: Any, certificate: PathLike, *, number: str = "double"
) -> Proof:
    """Verify a saved certificate for this scenario and controller (None for its own), with no search."""
    scenario, stored = load_scenario(scenario), load_certificate(certificate)
    return _concluded(
        scenario, controller, stored.sigmas, number, lambda attempt: (attempt.check(stored), None)
    )[0]


def synthesize_proved(
    scenario: Scenario | PathLike, seed: int | None = None, *, budget: int = BUDGET
) -> tuple[TriedRecognizer, Proof]:
    """Synthesize, and design for the proof until it is whole. Gives the best, which may fall short.

    So it does on Ctrl-C. The recognizer has a `trial`, as that of `synthesize` has.
    """
    scenario = load_scenario(scenario)
    recognizer, proof = learnt_from_proofs(scenario, seed, _checked_budget(budget))
    return tried(scenario, recognizer), proof


def learnt_from_proofs(
    scenario: Scenario, seed: int | None, budget: int = BUDGET
) -> tuple[Recognizer, Proof]:
    """The best of some attempts, which end once every start is proved to arrive in time, or on Ctrl-C.

    The recognizer's `notes["attempts"]` says what each showed.
    """
    usual = synthesize.synthesize(scenario, seed)
    best, notes = (usual, Proof(scenario, name_of(usual), reason="it was stopped")), []
    failures: list[Found] = []
    is_few = len(scenario.feature_names) <= _FEATURES_WORTH_PAVING
    designs: dict[str, Callable[[], Recognizer | None]] = {"the usual rules": lambda: usual}
    if scenario.spec.synthesis.table is None and not coverage.uncovered(scenario):
        for reach in _REACHES:
            designs[f"bands that keep within {reach:g} half-widths"] = partial(_banded, scenario, seed, reach)
        designs["rules that learn from failed cells"] = lambda: (
            _taught(scenario, seed, budget) if failures and best[1].start_share != 1 else None
        )
    try:
        for number, (title, design) in enumerate(designs.items(), 1):
            with task(f"Attempt {number} of up to {len(designs)}, with a budget of {budget:,}: {title}"):
                if (recognizer := design()) is None:
                    continue
                method: Method = "auto" if is_few else "polytope"
                proof, failure = _attempt(scenario, recognizer, budget, True, method)
            failures += [failure] if failure and number == 1 else []
            notes.append(f"Attempt {number}, {title}: {proof.verdict}")
            best = (recognizer, proof) if number == 1 or proof.progress > best[1].progress else best
            if best[1].progress == 1 or (number > 1 and best[1].holds and best[1].start_share == 1):
                break
    except KeyboardInterrupt:
        notes.append("Stopped, and kept the best so far.")
    best[0].notes["attempts"] = notes
    return best


def _banded(scenario: Scenario, seed: int | None, reach: float) -> Recognizer | None:
    stated = scenario.spec.synthesis
    if scenario.output_names != scenario.feature_names or not stated.learn_signals:
        return None
    try:
        laws = BandedLaws(scenario, bounded(scenario.world, SIGMAS))
    except (NotOnIntervalsError, np.linalg.LinAlgError):
        return None
    if (gains := laws.tuned(reach, stated.seed if seed is None else seed)) is None:
        return None
    recognizer = laws.recognizer(gains, scenario.region.typical(stated.precedents))
    recognizer.notes["tolerance"] = "none, since the precedents are labelled by the bands themselves"
    return recognizer if len(recognizer.rules) <= (stated.rules or stated.most_rules or np.inf) else None


def _taught(scenario: Scenario, seed: int | None, budget: int) -> Recognizer:
    """A synthesis with the paving as its verifier."""
    random, control = np.random.default_rng(0), np.empty((0, len(scenario.feature_names)))

    def verify(teacher: Teacher, candidate: Recognizer) -> tuple[float, Visits | None]:
        proof, failure = _attempt(scenario, candidate, budget, reach=True, method="paving")
        shown = 1.0 if proof.holds and proof.start_share == 1 else proof.progress
        return shown, failure and counterexamples(teacher, failure, random)

    return synthesize.in_closed_loop(scenario, seed, control, lambda teacher: partial(verify, teacher))


def _attempt(
    scenario: Scenario,
    given: Any,
    budget: int,
    reach: bool,
    method: Method = "auto",
    sigmas: float = SIGMAS,
    number: str = "double",
) -> tuple[Proof, Found | None]:
    """The proof, and the search that fell short, if one did."""
    proof, failure = _concluded(
        scenario, given, sigmas, number, lambda attempt: attempt.search(budget, reach, method)
    )
    if proof.has_set and failure and len(failure.way_out) and scenario.spec.region.envelope is None:
        advice = "The rules were taught only within the default: state a wider region.envelope"
        proof = replace(proof, reason=f"{proof.reason}. {advice}")
    return proof, failure


def _concluded(
    scenario: Scenario,
    given: Any,
    sigmas: float,
    number: str,
    work: Callable[[Attempt], tuple[Proof, Found | None]],
) -> tuple[Proof, Found | None]:
    """What `work` gives, or a proof of nothing that says why there can be none."""
    stored = number_format(number)
    if reason := coverage.uncovered(scenario):
        named = scenario.spec.controller if given is None else given
        name = os.fspath(named) if isinstance(named, str | os.PathLike) else name_of(named)
        return Proof(scenario, name, reason=reason), None
    controller = controller_for(scenario, given)
    if (rules := controller.decision_list()) is None:
        return Proof(
            scenario, controller.name, reason="only a rule list can be proved, and this is not one"
        ), None
    blank = Proof(scenario, controller.name, estimator=controller.policy.estimator)
    if reason := why_unprovable(blank.world):
        return replace(blank, reason=reason), None

    def keep(key: list[Any], make: Callable[[], Arrays], is_stale: Callable[[Arrays], bool]) -> Arrays:
        """A user's plant may read data that the key misses, so what was proved of it is checked again."""
        return kept_arrays(
            design_key(scenario, *key), make, lambda kept: scenario.built_in is None and is_stale(kept)
        )

    assumed, (bound, _) = (
        assumptions(scenario, scenario.spec.dispersion, sigmas),
        controller.rules_in_command({}),
    )
    if stored.bits < 64 and bound is not None:
        try:
            rounding, words = rounding_of(bound, blank.estimator, stored)
        except UnboundedRoundingError as error:
            return replace(blank, reason=str(error)), None
        rules, assumed = rules._replace(rounding=rounding), [*assumed, words]
    blank = replace(blank, assumptions=[*assumed, _OF_ESTIMATES] if blank.estimator else assumed)
    try:
        return work(Attempt(blank, rules, sigmas, partial(_escape, scenario, controller), keep))
    except NotOnIntervalsError as error:
        reason = f"the plant cannot be evaluated on intervals, as {error}. Write it with arithmetic and steadyhold.ops"
        return replace(blank, reason=reason), None


def _checked_budget(budget: Any) -> int:
    if not (isinstance(budget, Integral) and _LEAST_BUDGET <= int(budget) <= MOST_CELLS):
        raise InputError(
            f"budget = {budget!r}. Give a whole number of cells, {_LEAST_BUDGET} to {MOST_CELLS}."
        )
    return int(budget)


def _escape(scenario: Scenario, controller: Controller, boxes: Floats) -> Run | None:
    """Fly ordinary runs from within `boxes`, and record the first that is not held."""
    scenario, _ = undisturbed(scenario, _LONGEST_ESCAPE)
    world, random = scenario.world, np.random.default_rng(0)
    budget = Budget.of(world)
    steps = budget.scaled(budget.steps(_ESCAPE_STEPS // world.integrator.substeps))
    runs = min(_ESCAPE_RUNS, max(steps // world.steps, 1))
    drawn = boxes[random.integers(len(boxes), size=runs)]
    starts = random.uniform(drawn[:, 0], drawn[:, 1])
    lost = np.flatnonzero(
        ~fly(world, controller.policy, 0, range(runs), starts)["held"] & (world.margin(starts) >= 0)
    )
    return simulate(scenario, controller, 0, run=int(lost[0]), start=starts[lost[0]]) if len(lost) else None
