"""One attempt at a proof: the searches of each method that fits, and real runs that may refute what they leave open."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.estimator_file import to_document
from steadyhold_controllers.proof.result import ESCAPED, Place, Proof, RecordedRun
from steadyhold_controllers.proof.search.claims import (
    APPROACH_STEPS,
    find_approach,
    find_invariant_set,
    insist,
    is_paved_first,
    start_box,
)
from steadyhold_controllers.proof.search.polytope_search import Shortfall, find_arrival, find_polytope
from steadyhold_controllers.proof.search.refinement import MOST_LINKS, Found
from steadyhold_controllers.proof.trusted.assumptions import bounded, why_no_paving
from steadyhold_controllers.proof.trusted.certificate import (
    Certificate,
    KeptPolytope,
    controller_digest,
    formulas,
    paving_arrays,
    paving_from,
    polytope_arrays,
    polytope_from,
    scenario_digest,
)
from steadyhold_controllers.proof.trusted.checker import (
    approach_fault,
    arrival_fault,
    fault_in,
    invariant_fault,
    polytope_fault,
)
from steadyhold_controllers.proof.trusted.memory import memory_of
from steadyhold_controllers.proof.trusted.paving import Paving, shares_of
from steadyhold_core.arrays import Floats
from steadyhold_sim.world import World

Arrays = Mapping[str, Any]
Keep = Callable[[list[Any], Callable[[], dict[str, Any]], Callable[[Arrays], bool]], Arrays]
"""(key, make, is_stale): a cache."""
Method = Literal["auto", "paving", "polytope"]

_BUDGET_ONCE_REFUTED = 20_000  # Enough to show where.
_CYCLES_SHOWN = 50
MOST_FEATURES_PAVED_QUICKLY = 3
_READINGS_TRIED = 256


@dataclass(frozen=True)
class Attempt:
    """Its methods raise `NotOnIntervalsError` for a plant that cannot be evaluated on intervals."""

    blank: Proof
    """A proof of nothing yet, which names the scenario and the controller."""
    rules: DecisionList
    sigmas: float
    escape_from: Callable[[Floats, bool], RecordedRun | None]
    """Simulates ordinary runs from within some boxes, and gives the first that is not held.

    If told to, it keeps each run's disturbance steady. Noise averages out, so that is nearer to the worst case.
    """
    keep: Keep

    def search(self, budget: int, reach: bool, method: Method) -> tuple[Proof, Found | None]:
        """The proof, and the paving's search, if one fell short.

        A paving takes any shape, and a polytope any number of features. The second is tried if the first falls short.
        """
        world = bounded(self.blank.world, self.sigmas)
        if (unfit := why_no_paving(world)) and method == "paving":
            return replace(self.blank, reason=unfit), None
        methods: list[Callable[[World, int, bool], tuple[Proof, Found | None]]]
        if method != "auto" or unfit:
            methods = [self._paved if method == "paving" else self._enclosed]
        elif is_paved_first(world):
            methods = [self._paved, self._enclosed]
        else:
            methods = [self._enclosed, self._paved]
        target = np.array([[world.region.target] * 2])
        if escape := self.escape_from(target, False) or self.escape_from(target, True):
            locate = self._paved if self._paved in methods else self._enclosed
            proof, found = locate(world, min(budget, _BUDGET_ONCE_REFUTED), False)
            reason = "a run that starts on the target is not held"
            return replace(self.blank, reason=reason, where=proof.where, escape=escape), found
        proofs, failure = list[Proof](), None
        for search in methods:
            proof, found = search(world, budget, reach)
            proofs.append(proof)
            failure = failure or found
            # Where only the set is asked for, its size is the result, and a paving in three features is quick.
            is_large = proof.region_share > 0.5 or len(world.region.target) > MOST_FEATURES_PAVED_QUICKLY
            if proof.has_set and (proof.arrives_in_time if reach else is_large):
                break
        best = max(proofs, key=lambda proof: (proof.progress, proof.region_share, len(proof.where)))
        return self._simulated(best), failure if best.reason else None

    def check(self, certificate: Certificate) -> Proof:
        if fault := fault_in(certificate, self.blank.world, self.rules):
            return replace(self.blank, reason=f"the certificate is rejected: {fault}")
        return self._simulated(replace(self.blank, certificate=certificate))

    def _proved(self, world: World, kept: Paving | KeptPolytope, approach: Paving | None = None) -> Proof:
        steps = APPROACH_STEPS if isinstance(kept, Paving) else 1
        subject = controller_digest(self.rules), scenario_digest(world)
        certificate = Certificate(*subject, kept, approach, steps, formulas(self.rules), self.sigmas)
        return replace(self.blank, certificate=certificate)

    def _paved(self, world: World, budget: int, reach: bool) -> tuple[Proof, Found | None]:
        found = self._kept(
            ["set", budget],
            lambda: find_invariant_set(world, self.rules, budget),
            lambda paving: invariant_fault(paving, world, self.rules),
        )
        if len(found.way_out) or found.paving.rank.max() < 0:
            reason = _shortfall(found, budget, "the stable region", world)
            return replace(self.blank, reason=reason, where=self._places(world, _shown(found))), found
        goal = found.paving
        if not reach:
            return self._proved(world, goal), None
        found = self._kept(
            ["approach", budget],
            lambda: find_approach(world, self.rules, goal, budget),
            lambda paving: approach_fault(paving, APPROACH_STEPS, goal, world, self.rules),
        )
        if (proof := self._proved(world, goal, found.paving)).start_share == 1:
            return proof, None
        reason = _shortfall(found, budget, "the surroundings of region.envelope", world)
        return replace(proof, reason=reason, where=self._places(world, _shown(found))), found

    def _enclosed(self, world: World, budget: int, reach: bool) -> tuple[Proof, None]:
        def fault_of_set(kept: Arrays) -> str | None:
            return None if "reason" in kept else polytope_fault(polytope_from(kept), world, self.rules)

        def find_set() -> dict[str, Any]:
            found = find_polytope(world, self.rules, budget)
            if not isinstance(found, Shortfall):
                # The checker's solver starts afresh, and may end on looser bounds than the search's did.
                if not (fault := fault_of_set(arrays := polytope_arrays(found))):
                    return arrays
                found = Shortfall(f"the checker rejects the polytope that was found: {fault}")
            states = [] if found.state is None else [[found.state] * 2]
            return {"reason": np.array(found.reason), "where": np.array(states)}

        def fault_of_arrival(kept: Arrays) -> str | None:
            goal = polytope_from(kept)
            return fault_of_set(kept) or arrival_fault(paving_from(kept, "paving"), goal, world, self.rules)

        def find_starts() -> dict[str, Any]:
            goal, starts, left = find_arrival(world, self.rules, polytope_from(kept), budget)
            arrays = polytope_arrays(goal) | paving_arrays(starts, "paving") | {"where": left}
            insist(fault_of_arrival(arrays))
            return arrays

        kept = self.keep(self._key("polytope", budget), find_set, lambda kept: bool(fault_of_set(kept)))
        if "reason" in kept:
            where = self._places(world, kept["where"])
            return replace(self.blank, reason=str(kept["reason"]), where=where), None
        if not reach:
            return self._proved(world, polytope_from(kept)), None
        whole = self.keep(
            self._key("arrival", budget), find_starts, lambda kept: bool(fault_of_arrival(kept))
        )
        proof = self._proved(world, polytope_from(whole), paving_from(whole, "paving"))
        if proof.start_share == 1:
            return proof, None
        reason = "the polytopes that hold those runs did not shrink into the set, within the budget"
        return replace(proof, reason=reason, where=self._places(world, whole["where"])), None

    def _key(self, *what: Any) -> list[Any]:
        estimator = self.blank.estimator and to_document(self.blank.estimator)
        return ["proof", controller_digest(self.rules), self.sigmas, estimator, *what]

    def _kept(
        self, what: list[Any], find: Callable[[], Found], fault_of: Callable[[Paving], str | None]
    ) -> Found:
        def make() -> dict[str, Any]:
            found = find()
            boxes = {"way_out": found.way_out, "suspects": found.suspects}
            return paving_arrays(found.paving, "paving") | boxes

        arrays = self.keep(self._key(*what), make, lambda kept: bool(fault_of(paving_from(kept, "paving"))))
        return Found(paving_from(arrays, "paving"), arrays["way_out"], arrays["suspects"])

    def _simulated(self, proof: Proof) -> Proof:
        """A set says nothing of the way to it, and a start that must reach it may still do so too late."""
        starts = start_box(proof.scenario.world)
        escape = self.escape_from(starts[None], False)
        if escape is None and proof.certificate and proof.certificate.approach and proof.start_share != 1:
            escape = self.escape_from(_unproved_part(starts, proof.certificate.approach), False)
        return replace(proof, escape=escape, reason=proof.reason or ESCAPED) if escape else proof

    def _places(self, world: World, boxes: Floats) -> list[Place]:
        names, memory, random = np.array(world.action_names), memory_of(world), np.random.default_rng(0)
        places = []
        for box in boxes:
            wide = np.sort(memory.seen(memory.at_rest(box)), axis=0)
            wide += np.outer([-1, 1], np.abs(memory.seen.pushes).sum(axis=1))
            lower, upper = 2 * wide - wide.mean(axis=0)  # So that many fall on its faces and corners.
            readings = np.clip(random.uniform(lower, upper, (_READINGS_TRIED, len(lower))), *wide)
            given = np.unique(self.rules.actions[self.rules.admitting(readings).argmax(axis=1)])
            places.append(Place(tuple(box.mean(axis=0).tolist()), tuple(names[given].tolist())))
        return places


def _shown(found: Found) -> Floats:
    suspects = found.suspects
    return found.way_out if len(found.way_out) else suspects[:: 1 + len(suspects) // _CYCLES_SHOWN]


def _shortfall(found: Found, budget: int, domain: str, world: World) -> str:
    limit = f"the search gave up within its budget of {budget:,} cells and {MOST_LINKS:,} links"
    if len(found.way_out):
        broken = ", or to a broken constraint," if world.constraints else ""
        return f"{limit}, with a way out of {domain}{broken} not ruled out"
    return f"{limit}, with cells left where the loop may linger for ever" if len(found.suspects) else limit


def _unproved_part(box: Floats, paving: Paving) -> Floats:
    cells = paving.leaves(proved=False).boxes
    touched = cells[shares_of(box, cells) > 0]
    return np.clip(touched, *box) if len(touched) else box[None]
