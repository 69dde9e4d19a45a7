"""Designing rules for the proof, until every start is proved to arrive."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np

from steadyhold.design import coverage, synthesize
from steadyhold.design.catalog import controller_for
from steadyhold.design.estimation import designed, seen_names
from steadyhold.design.trial import TriedRecognizer, tried
from steadyhold.proofs import BUDGET, attempt_proof, checked_budget
from steadyhold_controllers.action_sets import has_a_choice
from steadyhold_controllers.budget import Budget
from steadyhold_controllers.estimators.joint_family import estimator_at
from steadyhold_controllers.estimators.kalman import EstimatorDesign
from steadyhold_controllers.proof.attempt import MOST_FEATURES_PAVED_QUICKLY, Method
from steadyhold_controllers.proof.result import Proof
from steadyhold_controllers.proof.search.banded_laws import BandedLaws
from steadyhold_controllers.proof.search.counterexamples import Counterexamples
from steadyhold_controllers.proof.trusted.assumptions import SIGMAS, bounded, why_no_paving, why_unprovable
from steadyhold_controllers.proof.trusted.intervals import NotOnIntervalsError
from steadyhold_controllers.scoring import score
from steadyhold_controllers.synthesis.closed_loop import Verifier
from steadyhold_controllers.synthesis.visits import Visits
from steadyhold_controllers.teacher.teachers import Teacher
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_core.progress import task
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario
from steadyhold_sim.estimator import Estimator
from steadyhold_sim.hardware.noise import Noise
from steadyhold_sim.world import World

_NAME = "the synthesized rules"
_SHARES_OF_BUDGET = 4  # A synthesis tries to prove several lists, and each gets one of these.
_RUNS_COMPARED = 256
_HOPEFUL_REACH = 2.0  # The bound on the worst case is loose, most of all with a delay.
_REACHES = (0.75, 0.5)
_DISTURBANCE_FACTORS, _MODEL_ERROR = (2.0, 6.0, 20.0), 0.1


def synthesize_proved(
    scenario: Scenario | PathLike, seed: int | None = None, *, budget: int = BUDGET
) -> tuple[TriedRecognizer, Proof]:
    """Synthesize, and design for the proof until it is whole. Gives the best, which may fall short.

    So it does on Ctrl-C. The recognizer has a `trial`, as that of `synthesize` has.
    """
    scenario = load_scenario(scenario)
    recognizer, proof = designed_for_proof(scenario, seed, checked_budget(budget))
    return tried(scenario, recognizer), proof


def designed_for_proof(
    scenario: Scenario, seed: int | None, budget: int = BUDGET
) -> tuple[Recognizer, Proof]:
    """The best of some attempts, which end once every start is proved to arrive in time, or on Ctrl-C.

    The recognizer's `notes["attempts"]` says what each showed, and `notes["cost_over_usual"]` the price of the proof.
    """
    usual = synthesize.synthesize(scenario, seed)
    best, notes = (usual, Proof(scenario, _NAME, reason="it was stopped")), []
    has_counterexamples = False
    # With more features, a paving that fails takes longer than a better design.
    is_few = len(scenario.feature_names) <= MOST_FEATURES_PAVED_QUICKLY
    designs: dict[str, Callable[[], Recognizer | None]] = {"the usual rules": lambda: usual}
    if scenario.spec.synthesis.table is None and not coverage.uncovered(scenario):
        laws = cache(partial(_banded_laws, scenario))
        bands = {
            f"bands that keep within {reach:g} half-widths": partial(_banded, scenario, laws, seed, reach)
            for reach in (_REACHES if scenario.spec.synthesis.learn_signals else ())
        }
        game = {}
        if is_few and not why_no_paving(designed(scenario).world):
            game["rules that learn from the safety game"] = lambda: (
                _taught(scenario, seed, budget) if has_counterexamples and best[1].start_share != 1 else None
            )
        # Bands are quicker to make, but know nothing of constraints.
        designs |= {**game, **bands} if scenario.constraints else {**bands, **game}
    try:
        for number, (title, design) in enumerate(designs.items(), 1):
            with task(f"Attempt {number} of up to {len(designs)}, with a budget of {budget:,}: {title}"):
                if (recognizer := design()) is None:
                    notes.append(f"Attempt {number}, {title}: none were found.")
                    continue
                method: Method = "auto" if is_few else "polytope"
                proof, failure = attempt_proof(scenario, recognizer, budget, True, method)
            if number == 1:
                has_counterexamples = failure is not None
            notes.append(f"Attempt {number}, {title}: {proof.verdict}")
            best = (recognizer, proof) if number == 1 or proof.progress > best[1].progress else best
            if best[1].progress == 1 or (number > 1 and best[1].holds and best[1].start_share == 1):
                break
    except KeyboardInterrupt:
        notes.append("Stopped, and kept the best so far.")
    best[0].notes["attempts"] = notes
    if best[0] is not usual:
        costs = [_mean_cost(scenario, each) for each in (best[0], usual)]
        best[0].notes["cost_over_usual"] = costs[0] / (costs[1] or 1.0)
    return best[0], replace(best[1], controller=_NAME)


def _mean_cost(scenario: Scenario, recognizer: Recognizer) -> float:
    world = scenario.design_world
    return score(
        world, controller_for(scenario, recognizer).policy, 0, Budget.of(world).runs(_RUNS_COMPARED)
    ).cost


def _banded(
    scenario: Scenario, banded: Callable[[], BandedLaws | None], seed: int | None, reach: float
) -> Recognizer | None:
    stated, laws = scenario.spec.synthesis, banded()
    if laws is None or (gains := laws.tuned(reach, synthesize.seed_for(scenario, seed))) is None:
        return None
    recognizer = laws.recognizer(gains, scenario.region.typical(stated.precedents))
    return recognizer if len(recognizer.rules) <= (stated.rules or stated.most_rules or np.inf) else None


def _banded_laws(scenario: Scenario) -> BandedLaws | None:
    """On the readings, if those may do; or else on the estimator that leaves the worst case most room.

    An estimator adds states, which makes a proof harder.
    """
    world, found = bounded(scenario.world, SIGMAS), list[BandedLaws]()
    if not has_a_choice(world.commands):
        return None
    for estimator in _estimators(scenario, world):
        if why_unprovable(seen := replace(world, estimator=estimator)):
            continue
        with suppress(NotOnIntervalsError, np.linalg.LinAlgError):
            found.append(BandedLaws(scenario, seen))
            if estimator is None and found[0].least_reach <= _HOPEFUL_REACH:
                break
    return min(found, key=lambda laws: laws.least_reach, default=None)


def _estimators(scenario: Scenario, world: World) -> Iterator[Estimator | None]:
    """A Kalman filter trusts the disturbance to average out. The worst case does not, and calls for a quicker one."""
    stated = scenario.spec.estimator
    names = (scenario.feature_names, scenario.input_names, scenario.output_names)
    if not (world.sensors.outputs or stated.enabled):
        yield None
    usual = designed(scenario).world.estimator
    if usual is None or not usual.filters:
        return
    yield usual
    for factor in _DISTURBANCE_FACTORS if stated.model_error is None else ():
        pushed = replace(
            scenario.design_world,
            disturbance=Noise(factor * world.disturbance.uniform, world.disturbance.gaussian),
        )
        with suppress(InputError):
            design = EstimatorDesign(pushed, *names, bool(stated.load))
            yield estimator_at(design, factor * _MODEL_ERROR, {})


def _taught(scenario: Scenario, seed: int | None, budget: int) -> Recognizer:
    """A synthesis with the paving as its verifier."""

    def verifier(teacher: Teacher) -> Verifier:
        counterexamples = Counterexamples(teacher, bounded(scenario.world, SIGMAS))

        def verify(candidate: Recognizer) -> tuple[float, Visits | None]:
            proof, failure = attempt_proof(
                scenario, candidate, budget // _SHARES_OF_BUDGET, reach=True, method="paving"
            )
            shown = 1.0 if proof.holds and proof.start_share == 1 else proof.progress
            return shown, failure and counterexamples.of(failure)

        return verify

    return synthesize.in_closed_loop(scenario, seed, np.empty((0, len(seen_names(scenario)))), verifier)
