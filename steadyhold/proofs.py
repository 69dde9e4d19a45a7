"""Proving that a controller holds a scenario, and checking a certificate."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np

from steadyhold.design import coverage
from steadyhold.design.cache import Arrays, design_key, kept_arrays
from steadyhold.design.catalog import controller_for, name_of
from steadyhold.design.trial import undisturbed
from steadyhold.export.number_formats import number_format
from steadyhold.export.rounding import UnboundedRoundingError, rounding_of
from steadyhold.runs.run import Run, simulate
from steadyhold_controllers.budget import Budget
from steadyhold_controllers.controller import Controller
from steadyhold_controllers.proof.attempt import Attempt, Method
from steadyhold_controllers.proof.result import Proof
from steadyhold_controllers.proof.search.refinement import Found
from steadyhold_controllers.proof.trusted.assumptions import SIGMAS, assumptions, why_unprovable
from steadyhold_controllers.proof.trusted.certificate import (
    MOST_CELLS,
    load_certificate,
)
from steadyhold_controllers.proof.trusted.intervals import NotOnIntervalsError
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario
from steadyhold_sim.loop.batch import simulate_runs

BUDGET = 1_000_000
_LEAST_BUDGET = 1000
_OF_ESTIMATES = (
    "The set bounds the estimator's state too. Its share is that of the states with a right estimate."
)
_MOST_SIGMAS = 30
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
    return attempt_proof(
        load_scenario(scenario), controller, checked_budget(budget), reach, method, float(sigmas), number
    )[0]


def check_certificate(
    scenario: Scenario | PathLike, controller: Any, certificate: PathLike, *, number: str = "double"
) -> Proof:
    """Verify a saved certificate for this scenario and controller (None for its own), with no search."""
    scenario, stored = load_scenario(scenario), load_certificate(certificate)
    return _concluded(
        scenario, controller, stored.sigmas, number, lambda attempt: (attempt.check(stored), None)
    )[0]


def attempt_proof(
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
    may_leave = failure and len(failure.way_out) and not scenario.constraints
    if proof.has_set and may_leave and scenario.spec.region.envelope is None:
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
        reason = "only a rule list can be proved, and this is not one"
        if controller.name.endswith(".c"):
            reason += ". Give the .json file that it was exported from, and its --number"
        return Proof(scenario, controller.name, reason=reason), None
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


def checked_budget(budget: Any) -> int:
    if not (isinstance(budget, Integral) and _LEAST_BUDGET <= int(budget) <= MOST_CELLS):
        raise InputError(
            f"budget = {budget!r}. Give a whole number of cells, {_LEAST_BUDGET} to {MOST_CELLS}."
        )
    return int(budget)


def _escape(scenario: Scenario, controller: Controller, boxes: Floats, is_steady: bool) -> Run | None:
    """Simulate ordinary runs from within `boxes`, and record the first that is not held."""
    scenario, _ = undisturbed(scenario, _LONGEST_ESCAPE)
    if is_steady:
        if not (noise := scenario.world.disturbance.uniform).any():
            return None
        steady = (scenario.world.load + noise).tolist()
        scenario = scenario.with_overrides({"disturbance.uniform": 0.0, "disturbance.constant": steady})
    world, random = scenario.world, np.random.default_rng(0)
    budget = Budget.of(world)
    steps = budget.scaled(budget.steps(_ESCAPE_STEPS // world.integrator.substeps))
    runs = min(_ESCAPE_RUNS, max(steps // world.steps, 1))
    drawn = boxes[random.integers(len(boxes), size=runs)]
    starts = random.uniform(drawn[:, 0], drawn[:, 1])
    lost = np.flatnonzero(
        ~simulate_runs(world, controller.policy, 0, range(runs), starts)["held"] & (world.margin(starts) >= 0)
    )
    return simulate(scenario, controller, 0, run=int(lost[0]), start=starts[lost[0]]) if len(lost) else None
